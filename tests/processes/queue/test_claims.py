from datetime import UTC, datetime, timedelta

import pytest
from django.db.models.functions import Now

from processes.lifecycle.interruptions import rescue
from processes.models import Job, Node, Queue
from processes.operations.reports import Explainer
from processes.queue.attempt import Attempt
from processes.queue.claims import Scope, claim
from processes.queue.transitions import FencedOut

pytestmark = pytest.mark.queue
AFTER_HOURS = """
queues:
  - name: night
    timezone: Europe/Berlin
    operating_hours:
      - {cron: "0 8 * * *", running: false}
      - {cron: "0 18 * * *", running: true, concurrency: 2}
"""


def queued(name, queue="default", **fields):
    return Job.objects.create(handler="test", name=name, queue=Queue.objects.get(name=queue), **fields)


def claim_all(site):
    return [job.name for job in iter(site.claim, None)]


def test_higher_job_priority_then_lower_process_priority_then_age_over_all_queues(site):
    site.apply("queues: [{name: other}]")
    queued("old")
    queued("young", "other")
    queued("lowest", priority=0, process_priority=1)
    queued("favoured", "other", process_priority=1)
    queued("urgent", priority=100, process_priority=255)
    assert claim_all(site) == ["urgent", "favoured", "old", "young", "lowest"]


def test_eligibility_comes_before_priority_and_each_queued_job_has_its_reason(site):
    site.apply("queues: [{name: paused, paused: true}, {name: narrow, concurrency: 1}]")
    held = [queued("a", "paused", priority=100), queued("b", "narrow", priority=90), queued("c", "narrow", priority=80)]
    queued("d", priority=0)
    assert claim_all(site) == ["b", "d"]
    assert [Explainer().job(job).reason for job in held[::2]] == [
        "The queue paused is paused.",
        "The queue narrow is at its limit of 1.",
    ]


def test_a_node_serves_only_its_queues(site):
    site.apply("queues: [{name: other}]")
    queued("mine", "other", priority=0)
    queued("not mine")
    scope = Scope(queues=("other",))
    assert (claim(site.node.pk, "w", scope).name, claim(site.node.pk, "w", scope)) == ("mine", None)


@pytest.mark.parametrize(
    ("utc", "started", "opens"),
    [
        ("2027-03-27 16:59", 0, "2027-03-27 17:00"),
        ("2027-03-27 17:00", 2, None),
        ("2027-03-28 05:59", 2, None),
        ("2027-03-28 06:00", 0, "2027-03-28 16:00"),
        ("2027-03-28 16:00", 2, None),
    ],
)
def test_the_entry_that_fired_last_is_in_force_across_a_clock_change(site, clock, utc, started, opens):
    site.apply(AFTER_HOURS)
    jobs = [queued(name, "night") for name in "abc"]
    clock.move_to(datetime.fromisoformat(utc).replace(tzinfo=UTC))
    assert len(claim_all(site)) == started
    assert Explainer().job(jobs[2]).next_check_at == (opens and datetime.fromisoformat(opens).replace(tzinfo=UTC))


def test_a_lost_nodes_job_runs_again_up_to_max_attempts_and_the_old_worker_is_fenced_out(site):
    job = queued("a", max_attempts=2)
    for state in ("queued", "suspended"):
        node = Node.objects.create(role="workers", pid=0, lease_until=Now() + timedelta(hours=1))
        attempt = Attempt(claim(node.pk, "w"))
        rescue()
        attempt.save(phase="Still mine")
        Node.objects.filter(pk=node.pk).update(lease_until=Now() - timedelta(hours=1))
        rescue()
        job.refresh_from_db()
        assert (job.state, job.phase) == (state, "Still mine")
        with pytest.raises(FencedOut):
            attempt.save(phase="Too late")
    assert (job.attempts, "interrupted 2 times" in job.error) == (2, True)
