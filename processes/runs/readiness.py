"""Finds out whether a project can start, and with which files. It writes nothing."""

import logging
from dataclasses import dataclass

from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from exports.common.errors import AutomatorError, ServerAwayError, UnavailableError
from exports.locations import FileInfo
from processes.definitions.shapes import PrerequisiteRetry, ProjectDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.inputs.item_lookups import ItemLookups
from processes.inputs.lookups import digest_of
from processes.inputs.selection import Selection, select, size_and_time
from processes.matching.order import in_order
from processes.models import Run, Trigger
from processes.queue.retries import WHILE_AWAY
from processes.runs import transitions
from processes.runs.prerequisites import Findings, look, try_commands
from processes.runs.project_progress import ProjectProgress, ProjectState
from processes.runs.size_check import count_try, stable_files
from processes.support.storable import storable

LOOKS_WHILE_AWAY = PrerequisiteRetry(every=WHILE_AWAY.delay, at_most=WHILE_AWAY.limit)

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    turn: ProjectProgress
    selection: Selection | None = None
    # For the run's log.
    news: str = ""


def test_readiness(run: Run, snapshot: LoadedSnapshot, project: ProjectDef) -> Outcome:
    turn = ProjectProgress.of(run, project.name)
    try:
        return _look(run, snapshot, project, turn)
    except (UnavailableError, OSError) as error:
        findings = Findings(is_server_away=isinstance(error, ServerAwayError))
        return _lacking(snapshot, turn, [f"its input ({error})"], findings)
    except (DatabaseError, InterfaceError):
        raise
    except Exception as error:
        if not isinstance(error, AutomatorError):
            logger.exception("The prerequisites of %s could not be tested.", run)
        return Outcome(turn.ended(ProjectState.FAILED, str(error) or type(error).__name__))


def _look(run: Run, snapshot: LoadedSnapshot, project: ProjectDef, turn: ProjectProgress) -> Outcome:
    macros = transitions.macros_of(run, project.name)
    findings = look(snapshot, run.process_id, project, macros, with_input=not run.has_own_items)
    is_drained = run.trigger == Trigger.CONTINUATION and project.reads_files and not findings.inputs
    if findings.has_nothing_to_read or (is_drained and turn.previous_digest):
        reason = f"{project.name} has no input file."
        return Outcome(turn.ended(ProjectState.SKIPPED, reason), news=reason)
    missing = findings.missing
    if not missing and not turn.sizes:
        missing = [finding.text for finding in try_commands(project, macros) if not finding.is_met]
    if missing:
        return _lacking(snapshot, turn, missing, findings)
    turn.missing_files, turn.missing_processes = [], []
    is_first_look = not turn.sizes
    stable = stable_files(turn, findings.versions, snapshot.process.size_check, timezone.now())
    if stable is None:
        return Outcome(turn, news=turn.reason if is_first_look else "")
    if project.input is None or not project.reads_files:
        return Outcome(turn.ended(ProjectState.STARTED), Selection([]))
    if run.has_own_items:
        files = [item.file for item in run.items.filter(project=project.name)]
    else:
        files = [file for file in findings.inputs if f"{project.input.location}/{file.path}" in stable]
    return _choose(run, snapshot, project, turn, files)


def _lacking(snapshot: LoadedSnapshot, turn: ProjectProgress, missing: list[str], findings: Findings) -> Outcome:
    what = storable("; ".join(missing))
    tries = turn.tries
    policy = snapshot.process.prerequisite_retry or (LOOKS_WHILE_AWAY if findings.is_server_away else None)
    if not count_try(turn, policy, timezone.now()):
        after = f" after {turn.tries} tries" if turn.tries > 1 else ""
        return Outcome(turn.ended(ProjectState.FAILED, f"Missing{after}: {what}."))
    turn.reason = f"Waiting for {what}."
    turn.missing_files, turn.missing_processes = findings.missing_files, findings.missing_processes
    turn.sizes, turn.size_checks, turn.next_size_check = {}, 0, None
    # An endless wait must not fill the log: after a hundred tries, every hundredth is noted.
    is_noted = turn.tries > tries and (turn.tries <= 100 or turn.tries % 100 == 0)
    return Outcome(turn, news=f"Try {turn.tries}: {turn.reason}" if is_noted else "")


def _choose(
    run: Run, snapshot: LoadedSnapshot, project: ProjectDef, turn: ProjectProgress, files: list[FileInfo]
) -> Outcome:
    memory = ItemLookups(project, snapshot.project_key(project))
    source = memory.source
    job_per_file = snapshot.process.has_job_per_file(project, monitored=run.has_own_items)
    with snapshot.open(source.location) as store:
        ordered = files if run.has_own_items else in_order(files, source.sort, source.sort_format)
        selection = select(ordered, store, memory, force=run.force, job_per_file=job_per_file)
    counts = {
        "quarantined": len(selection.quarantined),
        "unchanged": len(selection.unchanged),
        "left for later runs": selection.remaining,
    }
    passed = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    taken = len(selection.taken)
    news = f"{project.name} takes {taken:,} file{'' if taken == 1 else 's'}{passed and f' ({passed})'}."
    if not taken:
        return Outcome(turn.ended(ProjectState.SKIPPED, news), selection, news)
    turn = turn.ended(ProjectState.STARTED)
    if source.items_per_run and not run.has_own_items:
        turn.has_more = bool(selection.remaining)
        turn.items_digest = digest_of(repr([(file.path, size_and_time(file)) for file in selection.taken]))
        if source.items_per_run.disable_skip and turn.items_digest == turn.previous_digest:
            raise AutomatorError("This run would take the same items as the one before it, so the chain stops.")
    return Outcome(turn, selection, news)
