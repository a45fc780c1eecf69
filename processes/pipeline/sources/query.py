"""A query's rows, taken whole."""

from contextlib import closing

from exports import databases
from processes.extract.contract import Summary
from processes.loads.keeping import is_at_hand
from processes.loads.outputs import reach_of
from processes.models import Load, LoadState
from processes.pipeline.loads.kept_inputs import restore_stage
from processes.pipeline.prepare import Input
from processes.pipeline.sources.contract import WHOLE, NothingNewError, RowSource
from processes.pipeline.sources.query_rows import QUERY, Query, as_input, unfiltered
from processes.staging import Stage


class QuerySource(RowSource):
    def choose(self) -> None:
        self.context.checkpoint.parts = {}

    def rows(self, part: str) -> Input:
        context = self.context
        known = context.checkpoint.stages.get(WHOLE)
        if known and known.as_read and all(is_at_hand(file.sha256) for file in known.as_read):
            return restore_stage(known.as_read, context.new_folder())
        query, summary = Query.of(context), Summary()
        batches = context.stack.enter_context(closing(databases.query(query.database, query.sql, query.parameters)))
        return as_input(QUERY, unfiltered(batches, self.input.filters, summary), summary)

    def after_read(self, part: str, as_read: Stage) -> None:
        context = self.context
        if context.checkpoint.is_accepted:
            return
        take = self.loads.add_take(Query.of(context).origin)
        self.loads.examine(as_read, [take.load.pk])
        if take.counts_as is None:
            return
        with context.attempt.locked():
            self.loads.drop([take])
            earlier = Load.objects.get(pk=take.counts_as.pk)
            is_wanted = not take.is_skipped and self._complete(earlier)
        if not is_wanted:
            same = f"gives the same rows as load {earlier.pk}, of run {earlier.run_number}"
            context.log(f"The query {'is skipped' if take.is_skipped else same}.")
            raise NothingNewError

    def _complete(self, earlier: Load) -> bool:
        """Takes over the load that had the same rows, if an export lacks them. A new export has nothing to double."""
        reach = reach_of([earlier], self.context.snapshot)[earlier.pk]
        lacking, _ = self.loads.lacking(reach, fills_new=True)
        if self.loads.is_busy(reach) or not (lacking or earlier.state == LoadState.PARTIAL):
            return False
        self.loads.take_over(earlier)
        exports = self.context.project.exports
        self.context.checkpoint.parts = {
            each.name: None for each in exports if each.mode == "append" and each.name not in lacking
        }
        return True
