"""Mail, webhooks and moves between locations, with something happening between their steps."""

import pytest

from exports.locations.sftp import SftpStore
from tests.processes.pipeline.actions.helpers import add_location, contents
from tests.support.remotes import sftp_place, sftp_server  # noqa: F401
from tests.support.steps import die, run_until_killed

A, B = b"id\n1\n", b"id\n2\n"


@pytest.mark.parametrize("kind", ["email", "webhook"])
def test_a_message_that_was_sent_just_before_a_crash_is_in_doubt_and_not_sent_again(site, steps, smtp, web, kind):
    site.write("inbox/a.csv", A)
    site.define(after="[{email: [ops@example.com]}]" if kind == "email" else f"[{{webhook: '{web.url}'}}]")
    steps.before_record("done", die)
    job = run_until_killed(site)

    site.settle(job)

    assert (job.held_for, len(smtp.messages + web.requests)) == ("doubt", 1)


@pytest.fixture
def archive(site, sftp_place):  # noqa: F811
    add_location(site, sftp_place)
    site.write("inbox/a.csv", A)
    site.define(after="[{move: input, to: archive, location: there}]")
    return sftp_place


def test_a_copy_that_was_taken_during_the_crash_is_not_sent_again_and_does_not_cost_the_original(site, steps, archive):
    steps.after(SftpStore, "rename", die)
    job = run_until_killed(site)
    (archive.folder / "archive/a.csv").unlink()

    site.settle(job)

    assert (job.state, contents(site), archive.contents()) == ("succeeded", {"inbox/a.csv": A}, {})


def test_a_version_that_arrives_while_its_predecessor_is_moved_is_not_deleted(site, steps, archive):
    steps.after(SftpStore, "rename", lambda: site.write("inbox/a.csv", B))

    site.run()

    assert (contents(site), archive.contents()) == ({"inbox/a.csv": B}, {"archive/a.csv": A})
