"""Sample processes and files, for a first look."""

import time
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from automator.demo.samples import sample_files, statement_files
from exports.common.yaml_text import parse_yaml
from processes.definitions.files import apply_data
from processes.definitions.records import SECTIONS
from processes.definitions.snapshots import load_snapshot
from processes.models import Process, Revision, Run, Schedule
from processes.models.states import ACTIVE_RUNS
from processes.operations.backfills import Backfill, start_backfill

SOURCE = "demo"
PATIENCE_SECONDS = 20
BANK = "bank-debits"


def install_demo() -> str:
    """Adds the demo's files and processes, and gives lines to print.

    Only the first call adds anything, so what the user has edited or deleted stays so.
    """
    folder = settings.HOME / "files" / "demo"
    (folder / "drop").mkdir(parents=True, exist_ok=True)
    with transaction.atomic():
        if not Revision.objects.filter(source=SOURCE).exists():
            _write(folder, sample_files(timezone.localdate()))
            _define(folder)
    return f"Drop a CSV file into {folder / 'drop'}\nIt becomes a workbook in {folder / 'workbooks'}"


def await_first_runs() -> None:
    """Waits until the demo's processes have run, so that the first page has something to show.

    After the first start it returns at once.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    fresh = Revision.objects.filter(source=SOURCE, at__gt=timezone.now() - timedelta(seconds=PATIENCE_SECONDS))
    added = fresh.filter(changes__section="processes").values("changes__object_id")
    ended = Run.objects.filter(is_backfill=False).exclude(state__in=ACTIVE_RUNS).values("process")
    is_busy = ~Q(pk__in=ended) | Q(runs__state__in=ACTIVE_RUNS)
    while Process.objects.filter(is_busy, pk__in=added).exists() and time.monotonic() < deadline:
        time.sleep(0.1)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for path, content in files.items():
        if not (folder / path).exists():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def _define(folder: Path) -> None:
    """Applies those of the demo's definitions whose names are free, with each schedule due at once."""
    data = parse_yaml(Path(__file__).with_name("definitions.yaml").read_bytes())
    database = str(folder / "warehouse.sqlite3")
    if ";" in database:
        database = "{" + database.replace("}", "}}") + "}"
    data["connections"] = [{"name": "demo-warehouse", "odbc": f"Driver=SQLite3;Database={database}"}]
    new = {
        section: [each for each in definitions if not SECTIONS[section].objects.filter(name=each["name"]).exists()]
        for section, definitions in data.items()
    }
    apply_data(new, source=SOURCE)
    for row in Process.objects.filter(name__in=[each["name"] for each in new["processes"]]):
        snapshot = load_snapshot(row.snapshot_id)
        if row.name == BANK:
            _load_past_statements(folder, row)
        for schedule in snapshot.process.schedules:
            # The scheduler then catches up on it, as it would after downtime.
            slot = snapshot.timetable(schedule).latest_slot(timezone.now())
            Schedule.objects.filter(process=row, name=schedule.name).update(next_slot=slot)


def _load_past_statements(folder: Path, row: Process) -> None:
    """Backfills three days, and leaves the two before today's missing."""
    days = load_snapshot(row.snapshot_id).business_days
    today = days.date_on(timezone.localdate())
    dates = days.between(today - timedelta(days=20), today)[-6:]
    _write(folder, statement_files(dates))
    start_backfill(row, Backfill(dates[0], dates[2], {}))
