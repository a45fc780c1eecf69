"""One definition's way through one input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pyarrow as pa
from django.conf import settings

from exports.common.errors import AutomatorError
from exports.common.rows import Rows
from exports.writers import WriteRequest
from processes.definitions.macro_values import macros_now
from processes.definitions.shapes import ExportDef, ProjectDef
from processes.definitions.shapes.parameters import typed
from processes.definitions.snapshots import LoadedSnapshot
from processes.extract.layout import Layout, found_layout
from processes.extract.tolerance import allowed_rejects
from processes.loads.usual import usual_totals
from processes.macros.naming import MacroValues, macros_in
from processes.pipeline.actions.recipients import check_mail
from processes.pipeline.delivery.destinations import by_layout
from processes.pipeline.delivery.group_names import named
from processes.pipeline.expression_values import expression_context
from processes.pipeline.loads.replay import groups_of, shaped
from processes.pipeline.prepare import Prepared, Steps, Workspace, prepare
from processes.pipeline.rehearsal.identities import delivered_rows
from processes.pipeline.rehearsal.inputs import Case, is_shaping
from processes.pipeline.rehearsal.references import ReferenceStages, RehearsalReferences
from processes.pipeline.rehearsal.report import CheckOutcome, Outcome, Step
from processes.pipeline.shown_values import own_names, texts_of, type_name
from processes.staging import Stage
from processes.transform.context import ExpressionContext, FileLoad
from processes.transform.glimpses import first_rows, read_glimpses
from processes.transform.settings import Check

GROUPS_NAMED = 10


@dataclass
class Side:
    """What comes of it is in `outcome`. An error of the definition or the input is an outcome, and is not raised."""

    snapshot: LoadedSnapshot
    project: ProjectDef
    case: Case
    new_folder: Callable[[], Path]
    # The business date goes by this definition, and is not the one that the load had.
    is_dated_anew: bool = False
    outcome: Outcome = field(default_factory=Outcome)
    notes: list[str] = field(default_factory=list)
    as_read: Stage | None = None
    prepared: Prepared | None = None
    # By the exports' names.
    delivered: dict[str, Rows] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.macros = self._macros()
        self._glimpses = self.new_folder() / "glimpses"

    @property
    def layout(self) -> Layout:
        """Rows that were kept as a layout shaped them go through no second one."""
        is_shaped = self.case.taken_by and is_shaping(self.case.taken_by[1])
        return found_layout() if is_shaped else self.snapshot.layout(self.project.layout)

    def prepare(self, marked: Stage, references: ReferenceStages, progress: Callable[[int], None]) -> None:
        """Transforms and checks the rows that have been read. `marked` has them with what tells them apart."""
        project, load = self.project, self.case.load
        assert self.as_read is not None
        assert project.input is not None
        others = RehearsalReferences(references, self.snapshot, project.input, self.macros, self.case.references)
        loads = [FileLoad(load.pk if load else 0, self.macros.day)] * len(marked.files)
        key, parameters = self.snapshot.project_key(project), load.parameters if load else {}
        workspace = Workspace(
            self.new_folder,
            settings.LIMITS,
            lambda: replace(self.expressions(), loads=loads, glimpses=self._glimpses),
            progress,
        )
        try:
            steps = Steps(
                self.layout,
                project.transform,
                lambda read: allowed_rejects(project.max_rejects, read),
                [check for check in project.checks if self._can_be_made(check, others)],
                others,
                usual=lambda total: usual_totals(key, parameters, total),
            )
            self.prepared = prepared = prepare(self.as_read, steps, workspace, lambda as_read: marked)
        except AutomatorError as error:
            self.outcome.error = str(error)
            return
        counts = {name: count for name, count in asdict(prepared.counts).items() if name != "skipped"}
        checks = [CheckOutcome(each.label, each.passed, each.message) for each in prepared.checks]
        self.outcome = Outcome(**counts, has_too_many_rejects=prepared.has_too_many_rejects, checks=checks)

    def shape(self, files: Sequence[str]) -> None:
        """Works out each export's rows. `files` names the staged files of both sides."""
        for export in self.project.exports if self.prepared else ():
            assert self.prepared is not None
            try:
                if export.split_by:
                    self.groups[export.name] = self._try_groups(self.prepared.stage, export)
                rows = delivered_rows(self.prepared.stage, self.project, export, files, self.expressions())
                self.delivered[export.name] = rows
                if export.layout:
                    self._try_layout(self.prepared.stage, export)
            except AutomatorError as error:
                self.outcome.error = self.outcome.error or f"The export {export.name!r}: {error}"

    def _try_layout(self, stage: Stage, export: ExportDef) -> None:
        """Raises what writing each file in the export's layout would."""
        if export.split_by:
            groups = groups_of(stage.rows(), export, self.expressions, self.new_folder())
            files: Iterable[Rows] = map(groups.rows, groups.by_key)
        else:
            files = [shaped(stage.rows(), export, self.expressions)]
        for rows in files:
            by_layout(self.snapshot, export, self.expressions).check(WriteRequest(rows, export), self.new_folder())

    def _try_groups(self, stage: Stage, export: ExportDef) -> str:
        """Raises what the groups' names or mail would, and says where each would go."""
        groups = groups_of(stage.rows(), export, self.expressions, self.new_folder()).by_key.values()
        mails = [action for action in self.project.after if action.for_each == export.name]
        lines = []
        for group, place in zip(groups, named(export, self.macros, groups).values(), strict=True):
            to = [address for action in mails for address in check_mail(action, group, self.macros)]
            lines.append(f"{place} with {group.count:,} of the rows" + (f", mailed to {', '.join(to)}" if to else ""))
        more = f"; and {len(lines) - GROUPS_NAMED:,} more" if len(lines) > GROUPS_NAMED else ""
        return "; ".join(lines[:GROUPS_NAMED]) + more

    def target(self, export: ExportDef) -> str:
        """Says where an export's rows would go, and how."""
        try:
            path, table = self.macros.in_path(export.path), self.macros.in_text(export.table)
        except AutomatorError:
            path, table = export.path, export.table
        place = (
            f"table {table} in {export.connection}" if export.connection else " › ".join(filter(None, [path, table]))
        )
        place += f" in {export.location}" if export.path and export.location != "default" else ""
        place += f", in the layout {export.layout}" if export.layout else ""
        place += f", split by {', '.join(export.split_by)}" if export.split_by else ""
        return f"{place} ({export.mode}{' by ' if export.keys else ''}{', '.join(export.keys)})"

    def steps(self) -> Iterator[Step]:
        """Yields the first rows after each step that was reached."""
        if self.as_read is None:
            return
        rows = first_rows(self.as_read.traced(), self.as_read.traced_schema)
        yield _step("Read", self.case.file, self.as_read.count, rows, [])
        transform = self.project.transform
        joins = iter(transform.joins if transform else ())
        for glimpse in read_glimpses(self._glimpses):
            assert transform is not None
            known, rows = rows.schema.names, glimpse.rows
            made, totals = [name for name in own_names(rows.schema) if name not in known], transform.summary
            if glimpse.step == "join":
                join = next(joins)
                name, detail = "Join", f"{join.input.name}, by {', '.join(join.keys)}"
            elif glimpse.step == "reconcile" and (other := transform.reconcile):
                name, detail = (
                    "Reconcile",
                    f"{other.input.name}, by {'; then '.join(each.label for each in other.passes)}",
                )
            elif glimpse.step == "formulas":
                name, formulas = "Formulas", transform.formulas
                detail = "; ".join(f"{column} = {formula.expression}" for column, formula in formulas.items())
                made = [column for column in rows.schema.names if column.lower() in map(str.lower, formulas)]
            elif glimpse.step == "summary" and totals:
                name, made = "Summary", own_names(rows.schema)[len(totals.by) :]
                parts = {"by": ", ".join(totals.by), "across": totals.across}
                detail = ", ".join(f"{word} {columns}" for word, columns in parts.items() if columns)
            else:
                name, detail = (
                    ("Sort", ", ".join(transform.sort)) if glimpse.step == "sort" else ("Filter", transform.where or "")
                )
            yield _step(name, detail, glimpse.count, rows, made)
        for export in (each for each in self.project.exports if each.name in self.delivered):
            delivered = self.delivered[export.name]
            first = first_rows(delivered.batches(), delivered.schema)
            detail = ": ".join(filter(None, [self.target(export), self.groups.get(export.name)]))
            yield _step(f"Export {export.name}", detail, delivered.count, first, [])

    def _can_be_made(self, check: Check, references: RehearsalReferences) -> bool:
        """Control files are not kept. One that has a fixed name is by now another load's."""
        path = check.equals.file if check.equals else None
        if not (path and self.case.load) or (macros_in(path) and references.control_text(path, self.case.file)):
            return True
        self.notes.append(f"The check {check.label} was not made, since this load's control file is no longer at hand.")
        return False

    def _macros(self) -> MacroValues:
        case, process = self.case, self.snapshot.process
        macros = case.macros or macros_now(self.snapshot, now=case.load.created_at if case.load else None)
        day = case.business_date
        if self.is_dated_anew or day is None:
            named = process.business_date.in_name(case.file) if process.dates_by_name(self.project) else None
            day = named or self.snapshot.business_days.date_on(macros.time.date())
        given = {name: each.text for name, each in macros.parameters.items()} if case.macros else {}
        parameters = typed(process.parameters, given | (case.load.parameters if case.load else {}))
        names = {"process": process.name, "project": self.project.name, "input": case.file}
        return replace(macros, **names, business_date=day, parameters=parameters)  # type: ignore[arg-type]

    def expressions(self) -> ExpressionContext:
        return expression_context(self.macros, self.case.timezone or settings.TIME_ZONE, self.new_folder())


def _step(name: str, detail: str, count: int, rows: pa.Table, made: list[str]) -> Step:
    types = {column: type_name(rows.schema.field(column).type) for column in own_names(rows.schema)}
    return Step(name, detail, count, types, made, texts_of(rows))
