"""A job's staged rows: prepared once, and found again after a wait or a crash."""

from collections.abc import Sequence

from django.conf import settings

from exports.common.errors import DataError
from processes.models.checkpoint import StagedRows
from processes.pipeline.checks.columns import note_columns
from processes.pipeline.context import ProjectContext
from processes.pipeline.folders import folder_of
from processes.pipeline.prepare import Prepared, Steps, Workspace, prepare
from processes.pipeline.references import JobReferences
from processes.pipeline.sources.contract import WHOLE, RowSource
from processes.staging import Stage
from processes.transform.settings import Check


class Stages:
    def __init__(self, context: ProjectContext, source: RowSource) -> None:
        self.context = context
        self.source = source
        self._open: dict[str, Stage] = {}

    def prepare(self) -> Prepared:
        """Reads, transforms and checks all the job's items. It raises NothingNewError if there turn out to be none."""
        self.context.checkpoint.stages = {}
        return self._prepare(WHOLE, self.context.project.checks, is_first=True)

    def keep(self, prepared: Prepared) -> None:
        """Makes these the rows that the job delivers, whatever becomes of its input."""
        self._keep(WHOLE, prepared.stage, prepared.stage.digest)
        self.context.checkpoint.is_accepted = True

    def get(self, part: str = WHOLE) -> Stage:
        """Gives the rows of a part of the items. Rows that were lost are read again, and must come out the same."""
        if part not in self._open:
            known = self.context.checkpoint.stages.get(part)
            stage = Stage.open(folder_of(self.context.job.pk) / known.folder) if known else None
            if stage is None:
                stage = self._prepare(part, (), is_first=False).stage
                if known and stage.digest != known.digest:
                    raise DataError(
                        "The staged rows were lost, and the input now gives other rows than those being delivered. "
                        "Put the input back as it was and restart the job, or cancel it."
                    )
            self._keep(part, stage, known.digest if known else stage.digest)
        return self._open[part]

    def _keep(self, part: str, stage: Stage, digest: str) -> None:
        self._open[part] = stage
        folder = stage.folder.relative_to(folder_of(self.context.job.pk)).as_posix()
        self.context.checkpoint.stages[part] = StagedRows(folder, digest)

    def _prepare(self, part: str, checks: Sequence[Check], *, is_first: bool) -> Prepared:
        context, source = self.context, self.source
        workspace = Workspace(
            context.new_folder, settings.LIMITS, lambda: context.expressions, context.attempt.progress
        )
        references = JobReferences(context, source, workspace)
        steps = Steps(context.layout, context.project.transform, source.allowed_rejects, checks, references)

        def on_read(as_read: Stage) -> None:
            source.after_read(part, as_read)
            if is_first:
                note_columns(context, as_read)

        try:
            return prepare(source.rows(part), steps, workspace, on_read)
        except (DataError, OSError) as error:
            source.after_error(error)
            raise
