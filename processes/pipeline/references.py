"""The other files that a job reads: those that its transform joins, and the control files of its checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from exports.common.errors import DataError
from exports.locations import Store, clean_path
from processes.extract.contract import Source
from processes.extract.layout import Layout
from processes.macros.naming import MacroValues
from processes.matching.patterns import pattern_for, reference_files
from processes.models import Load
from processes.models.recipes import KeptFile
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Files, Steps, Workspace, prepare
from processes.pipeline.sources.contract import RowSource
from processes.staging import FileError, Stage
from processes.transform.settings import Join

LONGEST_CONTROL_FILE = 1024**2


@dataclass(frozen=True)
class JobReferences:
    context: ProjectContext
    source: RowSource
    workspace: Workspace
    loads: Callable[[], list[Load]]
    # The files of each join so far.
    kept: list[list[KeptFile]] = field(default_factory=list)
    # The control files that were looked for: see `Recipe`.
    controls: dict[str, dict[str, str | None]] = field(default_factory=dict)

    def joined(self, join: Join) -> Stage:
        """Reads a join's reference files, which must be whole and must not change meanwhile."""
        context = self.context
        store = context.store(join.input.location)
        files = reference_files(store, join.input.path, join.input.location, context.macros())
        fetched = [
            Source(context.stack.enter_context(store.fetch(each.path, context.scratch)), each.path) for each in files
        ]

        def refuse_changed() -> None:
            for file in files:
                if (now := store.stat(file.path)) is None or now.version != file.version:
                    raise DataError(f"The reference file {file.path} changed while it was read.")

        stage = read_reference(fetched, context.snapshot.layout(join.layout), self.workspace, refuse_changed)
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
        return control_text_in(store, path, macros, context.scratch)


def read_reference(
    sources: Sequence[Source], layout: Layout, workspace: Workspace, after_read: Callable[[], None] = lambda: None
) -> Stage:
    """Reads a join's files. Raises DataError if any record of theirs is rejected."""
    try:
        prepared = prepare(Files(sources), Steps(layout), replace(workspace, progress=lambda done: None))
    except FileError as error:
        # It is not one of the job's items, which could be quarantined.
        raise DataError(str(error)) from None
    after_read()
    if prepared.has_too_many_rejects:
        raise DataError(f"A reference file must be whole. {next(prepared.rejects())}")
    return prepared.stage


def control_text_in(store: Store, path: str, macros: MacroValues, scratch: Path) -> str | None:
    exact = store.stat(clean_path(macros.in_path(path)))
    files = [exact] if exact else pattern_for(path, "glob", macros).find(store)
    if len(files) != 1:
        return None
    with store.fetch(files[0].path, scratch) as local, local.open("rb") as file:
        return file.read(LONGEST_CONTROL_FILE).decode("utf-8-sig", errors="replace")
