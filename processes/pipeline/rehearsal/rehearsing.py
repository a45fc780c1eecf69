"""Rehearses unsaved definitions: each of their projects, on each of its inputs."""

import contextlib
import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from exports.common.errors import AutomatorError
from processes.definitions.macro_values import macros_now
from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.definitions.unsaved import Unsaved
from processes.extract.contract import Source
from processes.models import Process
from processes.pipeline.inquiries import Progress
from processes.pipeline.prepare import Workspace, temporary_workspace
from processes.pipeline.rehearsal.doubts import missing_references, patterns_without_groups, unknown_columns
from processes.pipeline.rehearsal.inputs import Case, kept_cases, sample_case
from processes.pipeline.rehearsal.known_columns import Places, known_columns, newest_file
from processes.pipeline.rehearsal.one_input import rehearse_input
from processes.pipeline.rehearsal.references import ReferenceStages
from processes.pipeline.rehearsal.report import Doubt, InputRehearsal, Rehearsal
from processes.pipeline.rehearsal.sides import Side

NOTHING_KEPT = "No load of it is kept{}, so it has not been tried on any rows."


def rehearse(
    changes: Sequence[Unsaved],
    last: int,
    scratch: Path,
    progress: Progress = lambda phase, done, total: None,
    sample: Source | None = None,
) -> Rehearsal:
    """Tries each project on its `last` kept loads and on `sample`; with neither, on the newest file in its folder."""
    plans = [_Plan.of(change, project, last, sample) for change in changes for project in change.projects]
    report, total, done = Rehearsal(), sum(len(plan.cases) or 1 for plan in plans), 0
    for plan in plans:
        tried: list[InputRehearsal] = []
        with temporary_workspace(settings.LIMITS, scratch) as workspace, contextlib.ExitStack() as stack:
            references = ReferenceStages(workspace)
            for number, case in enumerate(plan.cases or plan.lying_there(stack, workspace, report)):
                tell = functools.partial(progress, f"Trying {case.file or case.load}", done + number, total)
                tell()
                try:
                    tried.append(plan.rehearse(case, references, scratch, tell))
                except (AutomatorError, OSError) as error:
                    report.doubts.append(plan.doubt(f"{case.load or case.file} was not tried. {error}"))
        done += len(plan.cases) or 1
        with_steps = [*tried[:1], *[each for each in tried if each.breaks][:1]]
        for each in tried:
            each.steps = each.steps if any(each is other for other in with_steps) else []
            (report.loads if each.id else report.samples).append(each)
        report.doubts += plan.doubts(tried)
    return report


@dataclass(frozen=True)
class _Plan:
    """One project as it is and as it would be, and what it is tried on."""

    present: tuple[LoadedSnapshot, ProjectDef] | None
    snapshot: LoadedSnapshot
    project: ProjectDef
    cases: list[Case]

    @classmethod
    def of(cls, change: Unsaved, project: ProjectDef, last: int, sample: Source | None) -> "_Plan":
        key, present = change.snapshot.project_key(project), None
        if row := Process.objects.filter(pk=change.process or 0).exclude(snapshot=None).first():
            stored = load_snapshot(row.snapshot_id)
            same = (each for each in stored.process.projects if each.input and stored.project_key(each) == key)
            present = next(((stored, each) for each in same), None)
        cases = [
            *([sample_case(sample, is_upload=True)] if sample else []),
            *(kept_cases(key, last) if present else []),
        ]
        return cls(present, change.snapshot, project, cases)

    def doubt(self, text: str, *, is_fault: bool = False) -> Doubt:
        return Doubt(self.snapshot.process.name, self.project.name, text, is_fault)

    def lying_there(self, stack: contextlib.ExitStack, workspace: Workspace, report: Rehearsal) -> list[Case]:
        """Gives the newest file that the input matches now. If there is none, the report says so."""
        source, why = self.project.input, ""
        if not self.snapshot.definitions.locations:
            report.doubts.append(self.doubt("No project reads with this layout yet. Upload a sample to try it on."))
            return []
        if source and source.path:
            try:
                store = stack.enter_context(self.snapshot.open(source.location))
                if file := newest_file(store, source, macros_now(self.snapshot, self.project.name)):
                    local = stack.enter_context(store.fetch(file.path, workspace.new_folder()))
                    return [sample_case(Source(local, file.path))]
                why = f", and no file matches {source.path} now"
            except (AutomatorError, OSError) as error:
                why = f", and its files cannot be read ({str(error).rstrip('.')})"
        report.doubts.append(self.doubt(NOTHING_KEPT.format(why)))
        return []

    def rehearse(
        self, case: Case, references: ReferenceStages, scratch: Path, tell: functools.partial[None]
    ) -> InputRehearsal:
        with temporary_workspace(settings.LIMITS, scratch) as workspace:
            before = Side(*self.present, case, workspace.new_folder) if self.present else None
            is_dated_anew = bool(
                before and before.snapshot.process.business_date != self.snapshot.process.business_date
            )
            after = Side(self.snapshot, self.project, case, workspace.new_folder, is_dated_anew)
            return rehearse_input(before, after, references, lambda rows: tell())

    def doubts(self, tried: Sequence[InputRehearsal]) -> list[Doubt]:
        """Gives what the rows have not shown: a load brings its own reference files, and may have none to try."""
        places, errors = Places.of(self.snapshot, self.project), {each.after.error for each in tried}
        faults = [text for text in missing_references(self.project, places) if text not in errors]
        others = list(patterns_without_groups(self.project))
        if not tried:
            others += unknown_columns(self.project, known_columns(self.project, places))
        return [*(self.doubt(text, is_fault=True) for text in faults), *map(self.doubt, others)]


def rehearse_here(changes: Sequence[Unsaved], last: int, progress: Progress) -> Rehearsal:
    """Rehearses outside any job, so that not even a job is left of it."""
    with tempfile.TemporaryDirectory(prefix="rehearsal-", dir=settings.HOME / "staging") as scratch:
        return rehearse(changes, last, Path(scratch), progress)
