"""The other files that a job reads: those that its transform joins, and the control files of its checks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from exports.common.errors import DataError
from exports.locations import clean_path
from processes.extract.contract import Source
from processes.matching.patterns import pattern_for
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

    def joined(self, join: Join) -> Stage:
        """Reads a join's reference files, which must be whole and must not change meanwhile."""
        context = self.context
        store = context.store(join.input.location)
        pattern = pattern_for(join.input.path, "glob", context.macros())
        files = sorted(pattern.find(store), key=lambda file: file.path)
        if not files:
            raise DataError(f"The reference file {pattern.text} is not in the location {join.input.location}.")
        fetched = [
            Source(context.stack.enter_context(store.fetch(each.path, context.scratch)), each.path) for each in files
        ]
        steps, quiet = Steps(context.snapshot.layout(join.layout)), replace(self.workspace, progress=lambda done: None)
        try:
            prepared = prepare(Files(fetched), steps, quiet)
        except FileError as error:
            # It is not one of the job's items, which could be quarantined.
            raise DataError(str(error)) from None
        if any((now := store.stat(file.path)) is None or now.version != file.version for file in files):
            raise DataError(f"The reference file {pattern.text} changed while it was read.")
        if prepared.has_too_many_rejects:
            raise DataError(f"A reference file must be whole. {next(prepared.rejects())}")
        self.kept.append([context.keeper.keep(self.loads(), each.path, each.name) for each in fetched])
        return prepared.stage

    def control_text(self, path: str, input_name: str) -> str | None:
        """Gives the start of an input file's control file, or None unless exactly one file has that name."""
        context = self.context
        store = context.store(context.input.location)
        macros = context.macros(self.source.item_of(input_name) or input_name)
        exact = store.stat(clean_path(macros.in_path(path)))
        files = [exact] if exact else pattern_for(path, "glob", macros).find(store)
        if len(files) != 1:
            return None
        with store.fetch(files[0].path, context.scratch) as local, local.open("rb") as file:
            return file.read(LONGEST_CONTROL_FILE).decode("utf-8-sig", errors="replace")
