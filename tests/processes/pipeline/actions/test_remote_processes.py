"""Whole processes whose files are on SFTP, FTPS and S3."""

import itertools

import pytest

from exports.locations.ftp import FtpStore
from exports.locations.s3 import S3Store
from exports.locations.sftp import SftpStore
from processes.models import Run
from tests.processes.pipeline.actions.helpers import add_location, contents, unwatched
from tests.support.server import wait_for, wait_until
from tests.support.site import log_of

A, B = b"id\n1\n", b"id\n2\n"
THERE = "{path: inbox/**/*.csv, location: there}"


def test_a_growing_file_is_waited_for_exported_and_archived(site, place, clock):
    add_location(site, place)
    place.put("inbox/east/a b [1].csv", A)
    place.put("archive/east/a b [1].csv", b"old")
    site.define(
        process="size_check: {times: 2, every: 1m}",
        input=THERE,
        exports="[{path: out/all.csv, location: there, line_ending: lf}]",
        after="[{copy: input, to: kept, location: default}, {move: input, to: archive}]",
    )
    run = site.run()
    site.pass_time(clock, run, seconds=90)
    place.put("inbox/east/a b [1].csv", whole := A + b"2\n")
    site.pass_time(clock, run, seconds=90)
    assert run.state == "waiting"

    site.pass_time(clock, run, minutes=2)

    assert run.state == "succeeded"
    assert place.contents() == {
        "archive/east/a b [1].csv": b"old",
        f"archive/east/a b [1]_{run.pk}.csv": whole,
        "out/all.csv": whole,
    }
    assert contents(site) == {"kept/east/a b [1].csv": whole}


@pytest.mark.parametrize(
    ("trip", "failing"), [(1, "read inbox"), (2, "write out"), (3, "read inbox"), (4, "write kept"), (6, "read inbox")]
)
def test_a_dropped_connection_is_retried_and_loses_no_file(site, remote_place, clock, monkeypatch, trip, failing):
    """The file travels to be read, as the export, down, up and down for its verified copy, and for its move."""
    content = b"id\n" + b"".join(b"%099d\n" % number for number in range(3000))
    add_location(site, remote_place)
    remote_place.put("inbox/a.csv", content)
    site.define(
        process="retry: {limit: 1, delay: 1m}",
        input=THERE,
        exports="[{path: out/all.csv, location: there, line_ending: lf}]",
        after="[{copy: input, to: kept}, {move: input, to: archive, location: default}]",
    )
    trips = itertools.count(1)

    def cut_halfway(transfer):
        def counted(*arguments):
            if next(trips) == trip:
                remote_place.relay.drop_after(len(content) // 2)
            transfer(*arguments)

        return counted

    for store, name in itertools.product([SftpStore, FtpStore, S3Store], ["_download", "_upload"]):
        monkeypatch.setattr(store, name, cut_halfway(getattr(store, name)))
    run = site.run()
    assert f"Waiting for retry 1 of 1, after: Cannot {failing}" in log_of(run)

    remote_place.relay.restore()
    site.pass_time(clock, run, minutes=1)

    assert run.state == "succeeded"
    assert unwatched(remote_place.contents()) == {"out/all.csv": content, "kept/a.csv": content}
    assert contents(site) == {"archive/a.csv": content}


def test_a_server_monitors_sftp_and_s3_and_moves_files_between_them(live, sftp_place, s3_place):
    add_location(live, sftp_place, "sftp")
    add_location(live, s3_place, "s3")
    for source, target in (("sftp", "s3"), ("s3", "sftp")):
        live.define(
            source,
            process="{monitoring: true, size_check: {times: 1, every: 50ms}}",
            input=f"{{path: inbox/*.csv, location: {source}}}",
            exports="[{path: all.csv, if_exists: append}]",
            after=f"[{{move: input, to: archive, location: {target}}}]",
        )
    live.serve(remote_scan_every="100ms")

    s3_place.put("inbox/b.csv", B)
    sftp_place.put("inbox/a.csv.part", A)
    (sftp_place.folder / "inbox/a.csv.part").rename(sftp_place.folder / "inbox/a.csv")

    wait_for(lambda: Run.objects.count() == 2, "both runs")
    for run in Run.objects.all():
        wait_until(run, "succeeded")
    assert (unwatched(sftp_place.contents()), s3_place.contents()) == ({"archive/b.csv": B}, {"archive/a.csv": A})
    assert sorted(live.rows("all.csv")) == [["1"], ["2"], ["id"]]


def test_killing_the_worker_during_a_move_loses_no_file(live, sftp_place):
    files = {f"{number}.csv": b"id\n" + b"%099d\n" % number * 2000 for number in range(3)}
    for name, content in files.items():
        live.write(f"inbox/{name}", content)
    add_location(live, sftp_place)
    live.define(after="[{move: input, to: archive, location: there}]")
    # The first file goes up and comes back to be verified. The second stalls on its way up.
    sftp_place.relay.stall_after(500_000)
    server, run = live.serve(), live.start()
    wait_for(lambda: sftp_place.relay.limit < 0, "the upload to stall")
    [worker] = server.workers()

    worker.suspend()
    assert len(sftp_place.contents()) == 2 and all("/.automator-" in path for path in sftp_place.contents())
    sftp_place.relay.restore()
    worker.kill()

    assert wait_until(run, "succeeded").jobs.get().attempts == 2
    assert (contents(live), sftp_place.contents()) == ({}, {f"archive/{name}": files[name] for name in files})
