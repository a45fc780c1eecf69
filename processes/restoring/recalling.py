"""Gives a restored database what a home's journal knows of the time after the backup."""

import base64
import contextlib
from collections import defaultdict
from datetime import datetime

import numpy as np
from django.apps import apps

from exports.common.groups import in_groups
from exports.models import Delivery, DeliveryState
from processes.inputs import file_ledger
from processes.inputs.lookups import digest_of
from processes.journal.files import Entry, HomeJournal
from processes.journal.rows import Row
from processes.lifecycle.advancing import cancel_jobs, pass_turn
from processes.lifecycle.interruptions import interrupt
from processes.loads.states import forget_hashes, relieved_jobs
from processes.loads.stored_hashes import store_hashes, store_undelivered
from processes.models import (
    AuditEntry,
    Event,
    HashPart,
    Hold,
    Item,
    Job,
    JobState,
    Load,
    Lookup,
    Project,
    Run,
    RunState,
    Schedule,
)
from processes.models.progress import ProjectState
from processes.models.states import ACTIVE_JOBS, ACTIVE_RUNS, GOOD_RUNS
from processes.operations.controls import cancel_run
from processes.restoring.merging import merge
from processes.runs import progress
from processes.runs import transitions as run_transitions
from processes.support.locks import lock_process

REMEMBERED = "The database was restored. This job's later work is known from the journal, but not its log or rejects."
CUT_SHORT = "It was under way when the database was restored. The next run delivers what is lacking."


class Recall:
    """The caller holds a transaction, and skips the numbers between `read` and `close_work`."""

    def __init__(self) -> None:
        self.entries = 0
        self.last_run = self.last_job = 0
        # The processes that have done something of which the database could not be told.
        self.doubted: set[int] = set()
        self.jobs: set[int] = set()
        # By job, the process of each that has started and not ended.
        self.unended: dict[int, int | None] = {}
        self._runs: dict[int, set[int]] = defaultdict(set)
        self._project_keys = set(Project.objects.values_list("key", flat=True))
        self._schedules = set(Schedule.objects.values_list("pk", flat=True))

    def read(self, journal: HomeJournal, serial: int) -> bool:
        """Writes the entries after this one, and tells whether none of them was missing."""
        expected, count = max(0, journal.serial - serial), 0
        for _, entry in journal.entries_after(serial):
            count += 1
            self._take(entry)
        self.entries += expected
        return count == expected

    def close_work(self) -> None:
        """Cancels what had moved on and not ended, since the journal lacks the jobs that had yet to start."""
        for group in in_groups(sorted(self.jobs)):
            jobs = list(Job.objects.filter(pk__in=group))
            Event.objects.bulk_create([Event(run_id=job.run_id, job=job, message=REMEMBERED) for job in jobs])
            for job in jobs:
                if job.state == JobState.SUCCEEDED and job.checkpoint.relieves:
                    cancel_jobs(relieved_jobs(job), f"Closed, since job {job.pk} has seen to its input.")
                elif job.is_active and not job.run_id:
                    _cancel(job)
        for process, numbers in self._runs.items():
            lock_process(process)
            runs = Run.objects.filter(process=process, pk__lte=max(numbers))
            for run in runs.filter(state__in=(*ACTIVE_RUNS, RunState.CANCELLED)):
                _forget_files_left(run)
            for job in Job.objects.filter(run__in=runs, state__in=ACTIVE_JOBS).order_by("-pk"):
                _cancel(job)
            for run in runs.filter(state__in=ACTIVE_RUNS).order_by("-pk"):
                run_transitions.log(run, CUT_SHORT, Event.Level.WARNING)
                cancel_run(run)
            if good := Run.objects.filter(process=process, state__in=GOOD_RUNS).order_by("-finished_at").first():
                progress.note_good_end(good)
            pass_turn(process)

    def _take(self, entry: Entry) -> None:
        self.last_run = max(self.last_run, entry.get("run") or 0)
        self.last_job = max(self.last_job, entry.get("started", 0))
        if "started" in entry:
            self.unended[entry["started"]] = entry["process"]
        elif "ended" in entry:
            self.unended.pop(entry["ended"], None)
            self._take_job(entry)
        elif "doubted" in entry:
            self.doubted.update(entry["doubted"])
        elif "audit" in entry:
            AuditEntry.objects.bulk_create([AuditEntry(**row) for row in entry["audit"]], 100, ignore_conflicts=True)
        elif "lookups" in entry:
            _put_lookups(entry["lookups"], entry["values"], datetime.fromisoformat(entry["at"]))
        elif "deleted_lookups" in entry:
            for name, digest in entry["deleted_lookups"]:
                Lookup.objects.filter(name=name, digest=digest, updated_at__lte=entry["at"]).delete()

    def _take_job(self, entry: Entry) -> None:
        job, process = entry["ended"], entry["process"]
        tables = {apps.get_model(label): rows for label, rows in entry["rows"].items()}
        Hold.objects.filter(job=job).delete()
        Item.objects.filter(job=job, passed_over="").delete()
        Delivery.objects.filter(job_number=job, state=DeliveryState.PENDING).delete()
        for run in tables.get(Run, ()):
            run["has_turn"] = False
        is_whole = all([merge(model, row) for model, rows in tables.items() for row in rows])  # noqa: C419
        # A project or a schedule that is defined again will not know these loads or slots for its own.
        is_whole &= {load["project_key"] for load in tables.get(Load, ())} <= self._project_keys
        is_whole &= {run["schedule_id"] for run in tables.get(Run, ()) if "schedule_id" in run} <= self._schedules
        _store_hashes(entry["hashes"])
        if any(row["state"] == JobState.SUCCEEDED for row in tables.get(Job, ())):
            _note_versions(job)
        self.jobs.add(job)
        if process:
            self._runs[process].add(entry["run"])
            self.doubted |= set() if is_whole else {process}


def _forget_files_left(run: Run) -> None:
    """Has a restart list a project's files again, since the journal lacks those that had no job yet."""
    ended = {name: turn.ended(ProjectState.CANCELLED) for name, turn in run.progress.items() if turn.has_files_left}
    if ended:
        run_transitions.update(run, progress=run.progress | ended)


def _cancel(job: Job) -> None:
    interrupt(job, "The database was restored.", uses_attempt=False)
    cancel_jobs([job], CUT_SHORT)
    if job.run and job.snapshot and job.project:
        for item in job.items.all():
            file_ledger.give_back(job.snapshot.identities["projects"][item.project], item.file)


def _note_versions(job: int) -> None:
    by_project = defaultdict(list)
    for item in Item.objects.filter(job=job, load__isnull=False).select_related("load"):
        assert item.load is not None
        by_project[item.load.process_id, item.load.project_key].append(item)
    for (process, project_key), items in by_project.items():
        file_ledger.record_delivered(process, project_key, items)


def _store_hashes(parts: list[Row]) -> None:
    contents: dict[int, dict[str, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
    for part in parts:
        contents[part["load_id"]][part["kind"]] += base64.b64decode(part["content"])
    for number, by_kind in contents.items():
        if load := Load.objects.filter(pk=number).first():
            forget_hashes(Load.objects.filter(pk=number))
            store_hashes(load, np.frombuffer(by_kind.pop(HashPart.Kind.READ, b""), "<u8"), contextlib.nullcontext)
            for kind, content in by_kind.items():
                store_undelivered(load, np.frombuffer(content, "<u8"), HashPart.Kind(kind))


def _put_lookups(name: str, values: dict[str, str], at: datetime) -> None:
    for group in in_groups(values):
        keys = {digest_of(key): key for key in group}
        newer = set(Lookup.objects.filter(name=name, digest__in=keys, updated_at__gt=at).values_list("key", flat=True))
        rows = [
            Lookup(name=name, key=key, digest=digest, value=values[key], updated_at=at)
            for digest, key in keys.items()
            if key not in newer
        ]
        Lookup.objects.bulk_create(
            rows, 150, update_conflicts=True, unique_fields=["name", "digest"], update_fields=["value", "updated_at"]
        )
