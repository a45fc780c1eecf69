"""An input changes between the run's size check and the end of its reading."""

import gzip

from exports.locations.local import LocalStore

SIZE_CHECK = "size_check: {times: 2, every: 1m}"
JOIN = "{joins: [{input: {path: ref/names.csv}, keys: [id]}]}"


def test_a_file_that_changes_while_its_job_is_queued_gets_the_whole_size_check_again(site, clock):
    site.apply("queues: [{name: default, paused: true}]")
    site.define(process=SIZE_CHECK, exports="[out/all.csv]")
    site.write("inbox/a.csv", "id\n1\n")
    run = site.start()
    site.pass_time(clock, minutes=2)
    job = run.jobs.get(state="queued")
    site.write("inbox/a.csv", "id\n1\n2\n")
    site.apply("queues: [{name: default}]")

    site.pass_time(clock, job, seconds=119)

    assert ("stopped changing" in job.reason, site.names("out")) == (True, [])
    site.pass_time(clock, job, seconds=1)
    assert (job.state, site.rows("out/all.csv")) == ("succeeded", [["id"], ["1"], ["2"]])


def test_a_file_that_is_unreadable_because_it_is_being_sent_again_is_waited_for(site, clock, steps):
    whole = gzip.compress(b"id\n1\n2\n")
    site.define(input="inbox/*.gz", process=SIZE_CHECK, exports="[out/all.csv]")
    site.write("inbox/a.csv.gz", gzip.compress(b"id\n1\n"))
    steps.before(LocalStore, "fetch", lambda: site.write("inbox/a.csv.gz", whole[:-10]))
    run = site.start()

    site.pass_time(clock, minutes=2)

    assert (run.jobs.get().state, site.names("out")) == ("waiting", [])
    site.write("inbox/a.csv.gz", whole)
    site.pass_time(clock, run, minutes=3)
    assert (run.state, site.rows("out/all.csv")) == ("succeeded", [["id"], ["1"], ["2"]])


def test_a_reference_file_that_changes_while_it_is_read_delivers_nothing(site, steps):
    site.define(transform=JOIN, exports="[out/all.csv]")
    site.write("inbox/a.csv", "id\n1\n2\n")
    site.write("ref/names.csv", "id,name\n1,one\n2,two\n")
    steps.before(
        LocalStore,
        "fetch",
        lambda: site.write("ref/names.csv", "id,name\n1,one\n"),
        when=lambda store, path, scratch: path == "ref/names.csv",
    )

    assert ("ref/names.csv changed while it was read" in site.run().error, site.names("out")) == (True, [])


def test_a_reference_file_with_a_bad_row_delivers_nothing(site):
    site.define(transform=JOIN, max_rejects="5", exports="[out/all.csv]")
    site.write("inbox/a.csv", "id\n1\n2\n")
    site.write("ref/names.csv", "id,name\n1,one\n2\n")

    assert ("A reference file must be whole" in site.run().error, site.names("out")) == (True, [])
