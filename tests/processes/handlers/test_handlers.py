import sys
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from django.utils import timezone

from exports.common.errors import SettingError
from processes.handlers import chains, lookups, registry, submit
from processes.handlers.batches import batches_of
from processes.lifecycle.interruptions import interrupt
from processes.models import Job, Lookup, Queue
from processes.nodes.execution import execute
from processes.operations.batch_controls import rerun_all, rerun_batch
from processes.operations.controls import cancel_job, restart_job, stop_job
from processes.queue import attempt
from tests.support.site import log_of
from tests.support.sources import crash_in

pytestmark = pytest.mark.queue

HANDLERS = """
    from datetime import timedelta
    from django.utils import timezone
    from processes.handlers import BatchJob, JobChain, JobError, SimpleJob, lookups, submit

    def count(name, key):
        lookups.put(name, str(key), str(int(lookups.get(name, str(key)) or 0) + 1))

    class Tree(JobChain):
        key = "tree"
        name = "A tree"

        def split(self):
            return self.data if isinstance(self.data, list) else []

        def map(self):
            self.progress(0, 1)
            if lookups.get("broken", self.data) is not None:
                raise JobError(f"{self.data} is broken.", {"leaf": self.data})
            count("mapped", self.data)
            return self.data

        def reduce(self, results):
            return f"({''.join(results)})"

        def finalize(self, result):
            count("finalized", result)
            return {"text": result}

    class Once(Tree):
        key = "once"

        def fingerprint(self):
            return "same"

    class Who(SimpleJob):
        key = "who"

        def get_priority(self):
            return self.data.get("priority", 10)

        def split(self):
            return [{}] if self.data.get("split") else None

        def map(self):
            self.log.warning("Hello from %s.", self.job.pk)
            self.log("100% plain")
            self.progress(3, 4)
            lookups.put("who", f"{self.user} {self.worker}")
            return "leaf"

    class Hourly(SimpleJob):
        key = "hourly"

        def fingerprint(self):
            return "hourly"

        def map(self):
            submit(self.key, activation_date=timezone.now() + timedelta(hours=1))
            count("hourly", "runs")
            if self.data:
                raise ValueError("after submitting")

    class Patient(Tree):
        key = "patient"
        queue = "slow"
        retry = {"limit": 1, "delay": "1m"}

    class Unwritable(SimpleJob):
        key = "unwritable"

        def map(self):
            return {1, 2}

    class Off(SimpleJob):
        key = "off"
        enabled = False

    class Numbers(BatchJob):
        key = "numbers"
        batch_size = 250
        stop_if_test_failed = True

        def items(self):
            yield from range(self.data["count"])

        def process(self, item):
            if lookups.get("broken", str(item)) is not None:
                raise JobError("Broken.")
            if item == self.data.get("watch"):
                lookups.put("saved", "progress", str(type(self.job).objects.get(pk=self.job.pk).progress_done))
            count("processed", item)

        def test(self, item):
            return lookups.get("bad", str(item)) is None
"""
ONE = """
from processes.handlers import SimpleJob
class One(SimpleJob):
    key = {key!r}
    def map(self): return {result}
"""


@pytest.fixture(autouse=True)
def _handlers(site):
    site.handlers(HANDLERS)


def counts(name):
    return {key: int(value) for key, value in Lookup.objects.filter(name=name).values_list("key", "value")}


def test_a_chain_reduces_in_the_order_of_split_and_finalizes_once(site):
    job = submit("tree", [["a", "b"], "c", [["d"], "a"]])
    while claimed := list(iter(site.claim, None)):
        for each in reversed(claimed):
            execute(each)
    job.refresh_from_db()
    assert (job.name, job.result) == ("A tree", {"text": "((ab)c((d)a))"})
    assert counts("finalized") == {"((ab)c((d)a))": 1}


def test_a_parent_that_waits_holds_no_worker_and_uses_no_attempt(site):
    job = submit("tree", ["a", "b"])
    site.work_once()
    job.refresh_from_db()
    assert (job.state, job.reason) == ("waiting", "Waiting for its 2 sub-tasks.")
    site.settle(job)
    assert job.attempts == 1


def test_a_split_that_was_cut_short_is_made_again(site, monkeypatch):
    monkeypatch.setattr(chains, "SAVED_AT_ONCE", 2)
    job = submit("tree", list("abc"))
    crash_in(site, monkeypatch, chains, "child_of", suspends=False, when=lambda parent: parent.children.exists())
    site.settle(job)
    assert job.result == {"text": "(abc)"}


def test_equal_sub_tasks_are_no_duplicates(site):
    job = submit("once", ["a", "a", "a"])
    site.settle(job)
    assert (job.result, counts("mapped")) == ({"text": "(aaa)"}, {"a": 3})


def test_a_simple_job_passes_nothing_up_and_its_sub_tasks_inherit_the_user(site, django_user_model):
    job = submit("who", {"split": True}, user=django_user_model.objects.create(username="analyst"))
    site.settle(job)
    leaf = job.children.get()
    assert (job.result, leaf.result, leaf.progress_done, leaf.progress_total) == (None, "leaf", 3, 4)
    assert Lookup.objects.get(name="who").key == "analyst test:1"
    assert leaf.events.get(level="warning").message == f"Hello from {leaf.pk}."
    assert leaf.events.get(message="100% plain").level == "info"


def test_higher_priority_goes_first(site):
    jobs = [submit("who"), submit("tree", "a"), submit("who", {"priority": 60}), submit("who", priority=100)]
    assert [job.priority for job in jobs] == [10, 50, 60, 100]
    assert [site.work_once().pk for _ in jobs] == [job.pk for job in reversed(jobs)]


def test_a_fingerprint_drops_submissions_until_the_first_is_finished(site):
    lookups.put("broken", "a")
    first = submit("once", "a")
    assert submit("once", "b") == first
    site.settle(first)
    assert (first.state, submit("once", "b")) == ("suspended", first)
    cancel_job(first)
    second = submit("once", "b")
    site.settle()
    assert len({first, second, submit("once", "c")}) == 3


def test_a_job_waits_for_its_activation_date(site, clock):
    job = submit("tree", "a", activation_date=timezone.now() + timedelta(days=1))
    site.pass_time(clock, job, hours=23, minutes=59)
    assert (job.state, job.reason) == ("waiting", "Waiting for its activation date.")
    site.pass_time(clock, job, minutes=1)
    assert job.state == "succeeded"


def test_a_handler_may_submit_itself_for_later(site, clock):
    submit("hourly")
    site.pass_time(clock, hours=2)
    assert counts("hourly") == {"runs": 3}
    assert submit("hourly") == Job.objects.get(state="waiting")


def test_a_repeated_attempt_submits_itself_only_once(site):
    job = submit("hourly", True)
    site.settle()
    restart_job(job)
    site.settle()
    assert (counts("hourly"), Job.objects.count()) == ({"runs": 2}, 2)


def test_submit_joins_the_callers_transaction(site):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        submit("tree", "a")
        raise ZeroDivisionError
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("key", "data", "options", "words"),
    [
        ("tre", None, {}, "no handler 'tre'.*tree"),
        ("automator.project", None, {}, "no handler"),
        ("off", None, {}, "disabled"),
        ("tree", {"sum": Decimal(1)}, {}, "must be JSON"),
        ("tree", float("nan"), {}, "must be JSON"),
        ("tree", "a", {"priority": 101}, "from 0 to 100"),
        ("tree", "a", {"activation_date": "tomorrow"}, "activation date"),
        ("who", [], {}, "cannot take this data"),
    ],
)
def test_a_bad_submission_is_refused(key, data, options, words):
    with pytest.raises(SettingError, match=words):
        submit(key, data, **options)
    assert not Job.objects.exists()


def test_any_text_survives_as_data_and_result(site):
    text = "a\0b\ud800é"
    site.handlers(ONE.format(key="echo", result="self.data"), "echo.py")
    job = submit("echo", text)
    site.settle(job)
    assert job.result == text


def test_a_result_that_is_not_json_fails_its_job(site):
    job = submit("unwritable")
    site.settle(job)
    assert job.state == "suspended"
    assert "result must be JSON" in job.error


def test_a_failed_leaf_suspends_the_chain_and_a_restart_runs_only_what_is_unfinished(site):
    lookups.put("broken", "b")
    job = submit("tree", [["a", "b"], ["c"]])
    site.settle(job)
    leaf = Job.objects.exclude(details=None).get()
    assert (job.state, job.error, leaf.details) == ("suspended", f"A tree (job {leaf.pk}): b is broken.", {"leaf": "b"})
    lookups.delete("broken")
    restart_job(job)
    site.settle(job)
    assert (job.result, counts("mapped")) == ({"text": "((ab)(c))"}, {"a": 1, "b": 1, "c": 1})


def test_restarting_the_failed_leaf_takes_its_chain_up_again(site):
    lookups.put("broken", "b")
    job = submit("tree", [["a", "b"]])
    site.settle()
    lookups.delete("broken")
    restart_job(Job.objects.exclude(details=None).get())
    site.settle(job)
    assert job.result == {"text": "((ab))"}


def test_cancelling_the_root_cancels_the_tree(site):
    job = submit("tree", [["a", "b"], ["c"]])
    site.work_once()
    site.work_once()
    running = site.claim()
    cancel_job(job)
    execute(running)
    site.settle()
    assert (set(Job.objects.values_list("state", flat=True)), counts("mapped")) == ({"cancelled"}, {})
    restart_job(job)
    site.settle(job)
    assert job.result == {"text": "((ab)(c))"}


@pytest.mark.parametrize("stopped", ["root", "leaf"])
def test_progress_raises_once_a_stop_is_asked_for(site, monkeypatch, stopped):
    monkeypatch.setattr(attempt, "PROGRESS_SECONDS", 0)
    job = submit("tree", [["a", "b"]])
    site.work_once()
    site.work_once()
    leaf = site.claim()
    stop_job(job if stopped == "root" else Job.objects.get(pk=leaf.pk))
    execute(leaf)
    site.settle(job)
    assert (job.state, counts("mapped")) == ("suspended", {} if stopped == "root" else {"b": 1})
    restart_job(job)
    site.settle(job)
    assert (job.state, counts("mapped")) == ("succeeded", {"a": 1, "b": 1})


def test_max_attempts_bounds_interruptions(site):
    job = submit("tree", "a")
    while running := site.claim():
        interrupt(running, "Its worker died.")
    job.refresh_from_db()
    assert (job.state, job.attempts) == ("suspended", 3)


def test_a_handler_has_its_own_queue_and_retry(site, clock):
    Queue.objects.create(name="slow")
    lookups.put("broken", "a")
    job = submit("patient", "a")
    site.pass_time(clock, job, hours=1)
    assert (job.queue.name, job.state, job.attempts) == ("slow", "suspended", 2)


def test_a_process_runs_a_handler(site):
    lookups.put("broken", "b")
    site.define(handler="tree", data="[a, b]")
    run = site.run()
    assert (run.state, "b is broken" in run.error) == ("failed", True)
    lookups.delete("broken")
    restart_job(run.jobs.get(parent=None))
    site.settle(run)
    assert (run.state, run.jobs.get(parent=None).result) == ("succeeded", {"text": "(ab)"})


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def (", "SyntaxError"),
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        (ONE.format(key="tree", result=1), "is taken by custom.py"),
        (ONE.format(key="x", result=1) + "    priority = 500", "priority from 0 to 100"),
    ],
)
def test_a_broken_file_is_reported_and_stops_nothing_else(site, source, words):
    site.handlers(source, "other.py")
    job = submit("tree", "a")
    site.settle(job)
    assert job.state == "succeeded"
    assert words in registry.handlers().errors["other.py"]
    with pytest.raises(SettingError, match=r"other\.py did not load"):
        submit("missing")


def test_an_edited_file_counts_at_once_also_where_another_imports_it(site, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    site.handlers("from . import shared\n" + ONE.format(key="one", result="shared.VALUE"), "one.py")
    results = []
    for value in (1, 2):
        site.handlers(f"VALUE = {value}", "shared.py")
        job = submit("one")
        site.settle(job)
        results.append(job.result)
    assert results == [1, 2]


def test_a_package_names_its_handlers_under_an_entry_point(site, tmp_path, monkeypatch):
    (tmp_path / "acme_jobs.py").write_text(ONE.format(key="acme.one", result=1))
    (info := tmp_path / "acme_jobs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-jobs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[automator.handlers]\none = acme_jobs:One\ngone = acme_gone\n")
    monkeypatch.syspath_prepend(tmp_path)
    job = submit("acme.one")
    site.settle(job)
    del sys.modules["acme_jobs"]
    assert (job.result, list(registry.handlers().errors)) == (1, ["acme_gone"])


def test_a_batch_job_processes_each_item_and_saves_its_progress_every_hundred(site, monkeypatch):
    monkeypatch.setattr(attempt, "PROGRESS_SECONDS", 3600)
    job = submit("numbers", {"count": 600, "watch": 449})
    site.settle(job)
    assert [(b.from_value, b.to_value, b.total, b.done, b.test_passed) for b in batches_of(job)] == [
        (0, 249, 250, 250, True),
        (250, 499, 250, 250, True),
        (500, 599, 100, 100, True),
    ]
    assert (job.result, counts("saved")) == ({"batches": 3, "items": 600}, {"progress": 100})
    assert counts("processed") == {str(item): 1 for item in range(600)}


def test_a_batch_goes_on_from_the_item_that_failed(site):
    lookups.put("broken", "7")
    job = submit("numbers", {"count": 10})
    site.settle(job)
    assert [(batch.state, batch.done) for batch in batches_of(job)] == [("suspended", 7)]
    lookups.delete("broken")
    restart_job(job)
    site.settle()
    assert counts("processed") == {str(item): 1 for item in range(10)}


def test_a_batch_jobs_failed_test_stops_the_rest_also_under_a_process(site):
    lookups.put("bad", "249")
    site.define(handler="numbers", data="{count: 260}")
    run = site.run()
    job = run.jobs.exclude(concurrency=None).get()
    assert [(batch.state, batch.test_passed) for batch in batches_of(job)] == [("succeeded", False), ("waiting", None)]
    assert "Batch 1 failed its test. Item 249 does not pass." in run.error
    restart_job(job)
    site.settle(run)
    assert (run.state, len(counts("processed"))) == ("succeeded", 260)
    assert "Batches that failed their test: 1." in log_of(job)


def test_a_batch_job_or_one_of_its_batches_can_be_run_again(site):
    job = submit("numbers", {"count": 252})
    site.settle(job)
    rerun_batch(Job.objects.get(pk=batches_of(job)[1].job_id))
    site.settle()
    rerun_all(job)
    site.settle(job)
    processed = counts("processed")
    assert (job.state, job.children.count(), processed["249"], processed["250"]) == ("succeeded", 2, 2, 3)


def test_a_batch_job_with_no_items_succeeds(site):
    job = submit("numbers", {"count": 0})
    site.settle(job)
    assert job.result == {"batches": 0, "items": 0}
