"""The one place that says which values naming macros have: in a run, at a deadline, and before there is a run."""

from datetime import datetime

from django.utils import timezone

from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.macros.naming import MacroValues
from processes.models import Run
from processes.timing.cron import zone_of


def macros_of_run(run: Run, project: str, job: int = 0, input_path: str = "") -> MacroValues:
    time = run.as_of.astimezone(zone_of(run.timezone))
    return MacroValues(time, load_snapshot(run.snapshot_id).process.name, project, run.pk, job, input_path)


def macros_of_deadline(snapshot: LoadedSnapshot, deadline: datetime) -> MacroValues:
    assert snapshot.process.due_by is not None
    return MacroValues(deadline.astimezone(zone_of(snapshot.process.due_by.timezone)), snapshot.process.name)


def macros_now(process: str = "", project: str = "", now: datetime | None = None) -> MacroValues:
    """Gives the values that a run would have if it started now. The monitor and the pages' tests look with these."""
    return MacroValues((now or timezone.now()).astimezone(zone_of(None)), process, project)
