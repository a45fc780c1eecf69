"""The other files that a rehearsal reads: those that a load kept, and else those that lie there now."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from exports.common.errors import DataError
from processes.definitions.shapes import InputDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.extract.contract import Source
from processes.loads import keeping
from processes.macros.naming import MacroValues
from processes.matching.patterns import reference_files
from processes.models.recipes import KeptFile
from processes.pipeline.prepare import Workspace
from processes.pipeline.references import control_text_in, read_reference
from processes.staging import Stage
from processes.transform.settings import Join, JoinInput


@dataclass
class ReferenceStages:
    """Reads each reference file once for all of a project's inputs."""

    workspace: Workspace
    _stages: dict[str, Stage] = field(default_factory=dict)

    def stage(self, snapshot: LoadedSnapshot, join: Join, macros: MacroValues, kept: Sequence[KeptFile]) -> Stage:
        layout, location = snapshot.layout(join.layout), snapshot.named("locations", join.input.location)
        key = repr((layout, kept or (location, macros.in_path(join.input.path))))
        if key not in self._stages:
            folder = self.workspace.new_folder()
            with contextlib.ExitStack() as stack:
                sources = [Source(keeping.restore(file.sha256, file.name, folder), file.name) for file in kept]
                if not kept:
                    store = stack.enter_context(snapshot.open(join.input.location))
                    files = reference_files(store, join.input.path, join.input.location, macros)
                    sources = [Source(stack.enter_context(store.fetch(each.path, folder)), each.path) for each in files]
                self._stages[key] = read_reference(sources, layout, self.workspace)
        return self._stages[key]


@dataclass(frozen=True)
class RehearsalReferences:
    stages: ReferenceStages
    snapshot: LoadedSnapshot
    input: InputDef
    macros: MacroValues
    kept: Mapping[JoinInput, Sequence[KeptFile]]

    def joined(self, join: Join) -> Stage:
        return self.stages.stage(self.snapshot, join, self.macros, self.kept.get(join.input, ()))

    def control_text(self, path: str, input_name: str) -> str | None:
        macros = replace(self.macros, input=self.macros.input or input_name)
        with contextlib.suppress(DataError), self.snapshot.open(self.input.location) as store:
            return control_text_in(store, path, macros, self.stages.workspace.new_folder())
        return None
