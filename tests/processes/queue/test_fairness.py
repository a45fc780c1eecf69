import pytest

from processes.queue import fairness
from processes.queue.claims import EVERYTHING, claim_from, open_queues_with_work

pytestmark = pytest.mark.queue


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0, "many more one many more many more low"), (3600, "many more many many more more one low")],
)
def test_a_run_of_many_jobs_now_and_then_gives_way_to_later_runs_of_its_priority(site, monkeypatch, seconds, expected):
    monkeypatch.setattr(fairness, "GIVE_WAY_EVERY_SECONDS", seconds)
    for name in "abc":
        site.write(f"inbox/{name}.csv", "id\n1\n")
    site.define("many", process="allow_parallel_jobs: true")
    site.define("more", process="allow_parallel_jobs: true")
    site.define("low", process="process_priority: 200")
    site.define("one")
    for name in ("many", "more", "low", "one"):
        site.start(name)
    site.check_runs()

    own, order = fairness.Fairness(EVERYTHING.jobs()), []
    while job := claim_from(open_queues_with_work(EVERYTHING), site.node.pk, "test:1", EVERYTHING, own):
        order.append(job.run.process.name)

    assert " ".join(order) == expected
