"""The other files and queries that a rehearsal reads: as a load kept them, and else as they are now."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from exports.common.errors import DataError
from processes.definitions.envelopes import beside_input
from processes.definitions.shapes import InputDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.extract.contract import Source
from processes.macros.naming import MacroValues
from processes.macros.sql import bind_macros
from processes.matching.patterns import reference_files
from processes.models.recipes import KeptFile
from processes.pipeline.prepare import Files, Workspace
from processes.pipeline.reference_rows import ask, read_answer, read_kept, read_reference
from processes.pipeline.references import control_text_in
from processes.pipeline.rehearsal.identities import OTHER_ROW
from processes.staging import Stage
from processes.staging.extending import numbered
from processes.transform.settings import JoinInput, Reconcile, Reference


@dataclass
class ReferenceStages:
    """Reads each reference file once for all of a project's inputs."""

    workspace: Workspace
    _stages: dict[str, Stage] = field(default_factory=dict)

    def stage(
        self, snapshot: LoadedSnapshot, own: InputDef, step: Reference, macros: MacroValues, kept: Sequence[KeptFile]
    ) -> Stage:
        layout, source = snapshot.layout(step.layout), step.input
        if source.query:
            place: object = snapshot.named("connections", source.connection or ""), bind_macros(source.query, macros)
        else:
            place = snapshot.named("locations", source.location), macros.in_path(source.path)
        key = repr((type(step), layout, own.decrypt, kept or place))
        if key not in self._stages:
            stage = (
                read_kept(snapshot, own, step, kept, self.workspace)
                if kept
                else self._as_now(snapshot, own, step, macros)
            )
            is_told_apart = isinstance(step, Reconcile)
            self._stages[key] = numbered(stage, OTHER_ROW, self.workspace.new_folder()) if is_told_apart else stage
        return self._stages[key]

    def _as_now(self, snapshot: LoadedSnapshot, own: InputDef, step: Reference, macros: MacroValues) -> Stage:
        layout, source, folder = snapshot.layout(step.layout), step.input, self.workspace.new_folder()
        if source.query:
            return read_answer(ask(snapshot, source, macros, self.workspace), layout, self.workspace)
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(snapshot.open(source.location))
            files = reference_files(store, source.path, source.location, macros)
            sources = [Source(stack.enter_context(store.fetch(each.path, folder)), each.path) for each in files]
            return read_reference(
                Files([beside_input(snapshot, own, each) for each in sources]), layout, self.workspace
            )


@dataclass(frozen=True)
class RehearsalReferences:
    stages: ReferenceStages
    snapshot: LoadedSnapshot
    input: InputDef
    macros: MacroValues
    kept: Mapping[JoinInput, Sequence[KeptFile]]

    def joined(self, step: Reference) -> Stage:
        return self.stages.stage(self.snapshot, self.input, step, self.macros, self.kept.get(step.input, ()))

    def control_text(self, path: str, input_name: str) -> str | None:
        macros = replace(self.macros, input=self.macros.input or input_name)
        with contextlib.suppress(DataError), self.snapshot.open(self.input.location) as store:
            return control_text_in(self.snapshot, self.input, store, path, macros, self.stages.workspace.new_folder())
        return None
