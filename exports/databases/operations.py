"""The functions that this package offers. They load pyarrow, so the package imports this module on first use."""

from exports.databases.batches import (
    create_staging,
    delete_scope,
    drop_staging,
    publish_staging,
    read_scope,
    staging_name,
    table_exists,
)
from exports.databases.connecting import check
from exports.databases.loading import load
from exports.databases.partitions import query_range, ranges
from exports.databases.reading import count, query, query_schema
from exports.databases.statements import execute
from exports.databases.trying import rows_committed, try_load

__all__ = [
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
