"""Starts a run, for whichever trigger asks."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from django.db import transaction

from exports.common.errors import SettingError
from exports.locations import FileInfo
from processes.definitions.shapes.parameters import read_values
from processes.definitions.snapshots import load_snapshot
from processes.lifecycle.advancing import pass_turn
from processes.models import Process, Run, Trigger
from processes.runs.creating import add_run, new_run
from processes.support.locks import lock_process


def start_run(
    process: Process,
    trigger: Trigger = Trigger.MANUAL,
    *,
    as_of: date | datetime | None = None,
    idempotency_key: str = "",
    files: Mapping[str, Sequence[FileInfo]] | None = None,
    given: Mapping[str, object] | None = None,
    **fields: object,
) -> Run:
    """Starts a run with these `fields`, such as `user` and `force`. A key that was used before gives its run again.

    `given` has the values that a person or a program gives its parameters.
    """
    definition = load_snapshot(process.snapshot_id).process
    if not definition.projects:
        raise SettingError(f"{process.name} has no project yet, so there is nothing to run.")
    with transaction.atomic():
        lock_process(process.pk)
        if idempotency_key and (
            first := process.runs.exclude(idempotency_key="").filter(idempotency_key=idempotency_key).first()
        ):
            return first
        if "parameters" not in fields:
            fields["parameters"] = read_values(definition.parameters, given or {})
        run = new_run(process, trigger, as_of, idempotency_key=idempotency_key, **fields)
        add_run(run, files)
        pass_turn(process.pk)
    run.refresh_from_db()
    return run
