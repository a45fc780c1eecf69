"""Notes in the home's journal what a restore must not forget.

The database counts an entry first, and the journal gets it after that commit. So no crash leaves the journal ahead of
the database: only a restore does.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping

from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from exports.models import Delivery
from processes.journal.files import Entry, HomeJournal, home_keys
from processes.journal.rows import Row, as_json, rows_of
from processes.models import (
    Arrival,
    AuditEntry,
    Content,
    HashPart,
    Home,
    Item,
    Job,
    Keeping,
    Load,
    LoadState,
    Mend,
    Output,
    Repair,
    Run,
    Share,
    Snapshot,
    WatchedInput,
)
from processes.models.handler_keys import REPAIR

# By journal, the snapshots that this process has written down. They never change.
_noted_snapshots: dict[str, set[int]] = {}


def note_start(job: Job) -> None:
    """Notes, durably, that a job may now have effects. It must be the last write of its transaction."""
    _note(lambda _: {"started": job.pk} | _numbers(job), sync=True)


def note_end(job: Job) -> None:
    """Notes all that a job has done so far. It must be the last write of its transaction."""
    _note(lambda key: {"ended": job.pk} | _numbers(job) | _work_of(job, _noted_snapshots.setdefault(key, set())))


def note_doubts(processes: Collection[int]) -> None:
    """Notes, durably, that a restore has put these in doubt. Their jobs will end anew, which must not settle that."""
    if processes:
        _note(lambda _: {"doubted": sorted(processes)}, sync=True)


def note_run(run: Run) -> None:
    """Notes that a run's number is taken, since it may never have a job."""
    _note_later({"run": run.pk})


def note_lookups(name: str, values: Mapping[str, str]) -> None:
    _note_later({"lookups": name, "values": dict(values), "at": timezone.now()})


def note_deleted_lookups(names_and_digests: Iterable[tuple[str, str]]) -> None:
    if deleted := list(names_and_digests):
        _note_later({"deleted_lookups": deleted, "at": timezone.now()})


def note_audit_entries(entries: Iterable[AuditEntry]) -> None:
    columns = [field.attname for field in AuditEntry._meta.concrete_fields]
    if rows := [{name: getattr(entry, name) for name in columns} for entry in entries]:
        _note_later({"audit": rows})


def _note_later(entry: Entry) -> None:
    """Counts the entry after the caller's transaction, which may yet take locks that come before the home's."""
    transaction.on_commit(lambda: _note(lambda _: entry), robust=True)


def _note(entry: Callable[[str], Entry], *, sync: bool = False) -> None:
    """Counts an entry in the database, and adds it to the home's journal.

    An entry that cannot be written is logged, and stops no work. A restore sees that its number is missing.
    """
    keys = home_keys()
    if not keys:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            f'UPDATE {Home._meta.db_table} SET serial = serial + 1 WHERE "key" IN ({", ".join(["%s"] * len(keys))}) '
            'RETURNING "key", serial',
            keys,
        )
        counted = cursor.fetchall()

    def write_journal() -> None:
        for key, serial in counted:
            text = json.dumps(entry(key), default=as_json, separators=(",", ":"))
            HomeJournal(key).append(serial, text, sync=sync)

    transaction.on_commit(write_journal, robust=True)


def _numbers(job: Job) -> Entry:
    return {"run": job.run_id, "process": job.run.process_id if job.run else None}


def _work_of(job: Job, noted_snapshots: set[int]) -> Entry:
    """Gives the job's rows, each table after those that it refers to, and the hashes of the loads that it took."""
    own = rows_of(Load, job_id=[job.pk], undo_job_id=[job.pk], id=[job.data["load"]] if job.handler == REPAIR else [])
    loads = own + rows_of(Load, replaced_by_id=_all(own))
    items = rows_of(Item, job_id=[job.pk]) if own or not job.found_nothing else []
    # An input that was dropped has become an arrival of the load that it repeats.
    has_copies = any(load["state"] == LoadState.DROPPED for load in own)
    deliveries = rows_of(Delivery, job_number=[job.pk])
    shares = rows_of(Share, load_id=_all(loads), output_id=_all(deliveries), taken_back_by_id=_all(deliveries))
    deliveries += rows_of(
        Delivery, id=(_all(shares, "output_id") | _all(shares, "taken_back_by_id")) - _all(deliveries)
    )
    keepings = rows_of(Keeping, load_id=_all(loads))
    runs, jobs = rows_of(Run, id=filter(None, [job.run_id])), rows_of(Job, id=[job.pk])
    outputs = rows_of(Output, delivery_id=_all(deliveries))
    snapshots = _all(runs + jobs + outputs, "snapshot_id") - noted_snapshots
    noted_snapshots |= snapshots
    actions = [each for each in deliveries if each["moment"] != "export"]
    repaired = _all(load for load in own if load["repaired_to"] or load["repairing_to"] or job.handler == REPAIR)
    tables: dict[type[Model], list[Row]] = {
        Snapshot: rows_of(Snapshot, id=snapshots),
        Run: runs,
        Job: jobs,
        Load: loads,
        Mend: rows_of(Mend, load_id=repaired),
        Repair: rows_of(Repair, load_id=repaired),
        Item: [item for item in items if not item["passed_over"]],
        Arrival: rows_of(Arrival, load_id=_all(loads) | _all(items if has_copies else [], "load_id")),
        Delivery: deliveries,
        Output: outputs,
        Share: shares,
        Content: rows_of(Content, id=_all(keepings, "content_id")),
        Keeping: keepings,
        WatchedInput: rows_of(WatchedInput, delivery_key=_all(actions, "key")),
    }
    taken = [load for load in own if load["state"] in (LoadState.PARTIAL, LoadState.DELIVERED)]
    return {
        "rows": {model._meta.label: rows for model, rows in tables.items() if rows},
        "hashes": rows_of(HashPart, load_id=_all(taken))[::-1],
    }


def _all(rows: Iterable[Row], column: str = "id") -> set[int]:
    return {row[column] for row in rows if column in row}
