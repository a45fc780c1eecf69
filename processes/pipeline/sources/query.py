"""A query's rows, taken whole."""

from contextlib import closing

from exports import databases
from processes.extract.contract import Summary
from processes.pipeline.prepare import Streams
from processes.pipeline.sources.contract import RowSource
from processes.pipeline.sources.query_rows import QUERY, Query, as_input, unfiltered


class QuerySource(RowSource):
    def rows(self, part: str) -> Streams:
        query, summary = Query.of(self.context), Summary()
        batches = self.context.stack.enter_context(
            closing(databases.query(query.database, query.sql, query.parameters))
        )
        return as_input(QUERY, unfiltered(batches, self.input.filters, summary), summary)
