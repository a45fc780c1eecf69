"""What a server that is away or refuses does to a process that has no retry policy."""

import pytest

from exports import brokers
from processes.definitions.files import apply_data
from tests.processes.pipeline.actions.helpers import actions, add_location
from tests.support.site import log_of

ROWS = b"id\n1\n"


@pytest.mark.parametrize(
    ("keys", "afterwards"),
    [
        ({"input": "{path: a.csv, location: there}", "after": "[{move: input, to: old}]"}, {"old/a.csv": ROWS}),
        ({"exports": "[{path: b.csv, location: there, line_ending: lf}]"}, {"a.csv": ROWS, "b.csv": ROWS}),
        ({"after": "[{move: input, to: old, location: there}]"}, {"a.csv": ROWS, "old/b.csv": ROWS}),
    ],
    ids=["input", "export", "move"],
)
def test_a_location_that_is_briefly_away_is_waited_for(site, remote_place, clock, monkeypatch, keys, afterwards):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *arguments: 0)
    add_location(site, remote_place)
    remote_place.put("a.csv", ROWS)
    site.write("inbox/b.csv", ROWS)
    site.define(**keys)
    remote_place.relay.drop_after(0)
    run = site.run()
    assert run.is_active

    remote_place.relay.restore()
    site.pass_time(clock, run, seconds=10)

    assert (run.state, remote_place.contents()) == ("succeeded", afterwards)


def test_a_wrong_password_is_sent_once(site, sftp_place, sftp_server):
    add_location(site, sftp_place)
    address = sftp_place.address
    apply_data({"locations": [{"name": "there", "root": address.root, **address.settings, "password": "no"}]})
    site.define(input="{path: a.csv, location: there}")
    sftp_server.passwords_seen.clear()

    assert (site.run().state, sftp_server.passwords_seen) == ("failed", ["no"])


@pytest.mark.parametrize(("answer", "state", "count"), [("451 Later", "succeeded", 1), ("550 Never", "failed", 0)])
def test_mail_is_sent_again_unless_it_is_refused_for_good(site, smtp, clock, answer, state, count):
    smtp.answers = [answer]
    site.write("inbox/a.csv", ROWS)
    site.define(after="[{email: [ops@example.com]}]")
    run = site.run()

    site.pass_time(clock, run, minutes=1)

    assert (run.state, len(smtp.messages)) == (state, count)


@pytest.mark.parametrize(
    ("status", "retry", "state", "calls"),
    [(503, "null", "succeeded", 2), (500, "null", "failed", 1), (503, "{limit: 0}", "failed", 1)],
)
def test_a_webhook_is_called_again_only_if_it_did_nothing(site, web, clock, status, retry, state, calls):
    web.answers = [(status, "")]
    site.write("inbox/a.csv", ROWS)
    site.define(after=actions({"webhook": web.url}), retry=retry)
    run = site.run()

    site.pass_time(clock, run, minutes=1)

    assert (run.state, len(web.requests)) == (state, calls)


def test_brokers_that_stay_away_suspend_the_job_after_three_retries(site, closed_port, clock, monkeypatch):
    address = f"127.0.0.1:{closed_port}"
    apply_data({"connections": [{"name": "bus", "kafka": address}]})
    impatient = brokers.Brokers("bus", address, seconds=0.05)
    monkeypatch.setattr("processes.pipeline.sources.topic.brokers_of", lambda *arguments: impatient)
    site.define(input="{connection: bus, topic: orders, group: loaders}")
    run = site.run()

    site.pass_time(clock, run, seconds=30)

    assert "Waiting for retry 3 of 3, after: Kafka" in log_of(run)
    assert (run.state, run.jobs.get().state) == ("failed", "suspended")
