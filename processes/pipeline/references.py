"""What else a job reads: the other sides of its joins and its reconciliation, and the control files of its checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from exports.common.errors import DataError
from exports.locations import Store, clean_path
from processes.definitions.envelopes import beside_input
from processes.definitions.shapes import InputDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.extract.archives import decrypted
from processes.extract.contract import Limits, Source
from processes.extract.layout import Layout
from processes.loads.keeping import is_at_hand
from processes.macros.naming import MacroValues
from processes.matching.patterns import pattern_for, reference_files
from processes.models import Load
from processes.models.recipes import KeptFile
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Files, Workspace
from processes.pipeline.reference_rows import ask, read_answer, read_kept, read_reference
from processes.pipeline.sources.contract import RowSource
from processes.staging import Stage
from processes.transform.settings import JoinInput, Reference

LONGEST_CONTROL_FILE = 1024**2
CONTROL_LIMITS = Limits(unpacked_bytes=LONGEST_CONTROL_FILE)


@dataclass(frozen=True)
class JobReferences:
    context: ProjectContext
    source: RowSource
    workspace: Workspace
    loads: Callable[[], list[Load]]
    # What was kept of each reference when the job accepted its rows, if it has.
    accepted: Sequence[list[KeptFile]] = ()
    # The files of each reference so far.
    kept: list[list[KeptFile]] = field(default_factory=list)
    # The control files that were looked for: see `Recipe`.
    controls: dict[str, dict[str, str | None]] = field(default_factory=dict)

    def joined(self, step: Reference) -> Stage:
        """Reads a step's other side, and keeps it. Once the job's rows are accepted, it is the same on each try."""
        context, layout = self.context, self.context.snapshot.layout(step.layout)
        kept = self.accepted[len(self.kept)] if self.accepted else []
        if kept and all(is_at_hand(file.sha256) for file in kept):
            self.kept.append(kept)
            return read_kept(context.snapshot, context.project.input, step, kept, self.workspace)
        if not step.input.query:
            return self._read_files(step.input, layout)
        answer = ask(context.snapshot, step.input, context.macros(), self.workspace)
        self.kept.append([context.keeper.keep(self.loads(), path, path.name) for path in answer.paths])
        return read_answer(answer, layout, self.workspace)

    def _read_files(self, source: JoinInput, layout: Layout) -> Stage:
        """They must be whole, and must not change meanwhile."""
        context = self.context
        store = context.store(source.location)
        files = reference_files(store, source.path, source.location, context.macros())
        fetched = [
            Source(context.stack.enter_context(store.fetch(each.path, context.scratch)), each.path) for each in files
        ]

        def refuse_changed() -> None:
            for file in files:
                if (now := store.stat(file.path)) is None or now.version != file.version:
                    raise DataError(f"The reference file {file.path} changed while it was read.")

        opened = [beside_input(context.snapshot, context.project.input, each) for each in fetched]
        stage = read_reference(Files(opened), layout, self.workspace, refuse_changed)
        self.kept.append([context.keeper.keep(self.loads(), each.path, each.name) for each in fetched])
        return stage

    def control_text(self, path: str, input_name: str) -> str | None:
        """Gives the start of an input file's control file, or None unless exactly one file has that name."""
        texts = self.controls.setdefault(path, {})
        if input_name not in texts:
            texts[input_name] = self._read_control(path, input_name)
        return texts[input_name]

    def _read_control(self, path: str, input_name: str) -> str | None:
        context = self.context
        store = context.store(context.input.location)
        macros = context.macros(self.source.item_of(input_name) or input_name)
        return control_text_in(context.snapshot, context.input, store, path, macros, context.scratch)


def control_text_in(
    snapshot: LoadedSnapshot, own: InputDef, store: Store, path: str, macros: MacroValues, scratch: Path
) -> str | None:
    exact = store.stat(clean_path(macros.in_path(path)))
    files = [exact] if exact else pattern_for(path, "glob", macros).find(store)
    if len(files) != 1:
        return None
    with (
        store.fetch(files[0].path, scratch) as local,
        decrypted(beside_input(snapshot, own, Source(local, files[0].path)), CONTROL_LIMITS, scratch) as plain,
        plain.path.open("rb") as file,
    ):
        return file.read(LONGEST_CONTROL_FILE).decode("utf-8-sig", errors="replace")
