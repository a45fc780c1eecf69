"""Rows into and out of databases, exactly and once. docs/databases.md describes the behaviour."""

from typing import TYPE_CHECKING

from exports.databases.contract import DISPLACED_BY, Database, Loaded, LoadRequest, Range, Scope

if TYPE_CHECKING:
    from exports.databases.operations import (
        check,
        count,
        create_staging,
        delete_scope,
        drop_staging,
        execute,
        load,
        publish_staging,
        query,
        query_range,
        query_schema,
        ranges,
        read_scope,
        rows_committed,
        staging_name,
        table_exists,
        try_load,
    )
else:

    def __getattr__(name: str) -> object:
        """Imports the functions on first use. They load pyarrow, which the web server and the scheduler do without."""
        if name not in __all__:
            raise AttributeError(name)
        import exports.databases.operations

        return getattr(exports.databases.operations, name)


__all__ = [
    "DISPLACED_BY",
    "Database",
    "LoadRequest",
    "Loaded",
    "Range",
    "Scope",
    "check",
    "count",
    "create_staging",
    "delete_scope",
    "drop_staging",
    "execute",
    "load",
    "publish_staging",
    "query",
    "query_range",
    "query_schema",
    "ranges",
    "read_scope",
    "rows_committed",
    "staging_name",
    "table_exists",
    "try_load",
]
