"""A query's rows, taken whole."""

from contextlib import closing
from pathlib import Path
from typing import Any

from exports import databases
from processes.extract.contract import Summary
from processes.pipeline.sources.contract import Feed
from processes.pipeline.sources.query_rows import Query, stage_rows, unfiltered
from processes.staging import Stage

QUERY = "The query"


class QueryFeed(Feed):
    def choose(self) -> bool:
        return True

    def stage(self, part: str, folder: Path) -> Stage:
        query, summary = Query.of(self.work), Summary()
        batches: Any = databases.query(query.database, query.sql, query.parameters)
        with closing(batches):
            return stage_rows(self.work, QUERY, unfiltered(batches, self.source.filters, summary), summary, folder)

    def delivered(self, export: str) -> None:
        pass

    def finished(self) -> None:
        pass
