"""Tries a filter on the first rows of a query, for the project's page."""

from contextlib import closing
from dataclasses import dataclass, replace

from exports import databases
from exports.databases import Database
from processes.extract.values.text import as_text
from processes.macros.naming import MacroValues
from processes.macros.sql import bind_macros
from processes.matching.filters import parse_filter

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class QueryPreview:
    columns: list[str]
    # Each row as text, and whether the filter leaves it out.
    rows: list[tuple[list[str | None], bool]]


def try_on_query(database: Database, query: str, filters: str, macros: MacroValues, most: int = 50) -> QueryPreview:
    """Gives a query's first rows, and which the filter leaves out. A bad filter or query is an AutomatorError."""
    parsed = parse_filter(filters) if filters else None
    impatient = replace(database, statement_seconds=PATIENCE_SECONDS, lock_seconds=PATIENCE_SECONDS)
    batches = databases.query(impatient, *bind_macros(query, macros))
    with closing(batches):
        first = next(batches).slice(0, most)
    excluded = parsed.excluded_rows(first).to_pylist() if parsed else [False] * len(first)
    rows = zip(*(as_text(column).to_pylist() for column in first.columns), strict=True)
    return QueryPreview(first.schema.names, list(zip(map(list, rows), excluded, strict=True)))
