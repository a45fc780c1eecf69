"""A DuckDB that can reach nothing but the rows it is handed. It is opened only inside the sandbox."""

import contextlib
import itertools
import re
from collections.abc import Generator, Iterator
from typing import Any

import pyarrow as pa

from exports.common.errors import DataError, SettingError, UnavailableError
from processes.transform.context import ExpressionContext
from processes.transform.syntax import RESTRICTED_CONFIG, literal

BATCH_ROWS = 16_384
# The rest is for Python, Arrow, and the values that DuckDB does not count.
DUCKDB_SHARE = 0.4


class QueryError(DataError):
    """DuckDB refused an expression, or a value."""


class Engine:
    """Runs queries over Arrow batches, which they know as the table `rows`. DuckDB's errors come out as ours."""

    def __init__(self, context: ExpressionContext, schema: pa.Schema) -> None:
        import duckdb

        zones = {zone for kind in schema.types if "/" in (zone := getattr(kind, "tz", None) or "")}
        timezone = zones.pop() if len(zones) == 1 else context.timezone
        self.duckdb = duckdb
        # RESTRICTED_CONFIG allows one thread: with more, float sums and ties would differ from one try to the next.
        self.connection = duckdb.connect(
            config={
                **RESTRICTED_CONFIG,
                "memory_limit": f"{int(context.memory_limit * DUCKDB_SHARE)}B",
                "temp_directory": str(context.scratch / "spill"),
                "ieee_floating_point_ops": False,
            }
        )
        with self._translating_errors():
            self.connection.execute(
                f"SET TimeZone = {literal(timezone)}; SET Calendar = 'gregorian'; "
                "SET enable_progress_bar = false; SET enable_external_access = false; SET lock_configuration = true"
            ).fetchall()

    def close(self) -> None:
        self.connection.close()

    def type_of(self, sql: str, sample: pa.RecordBatch, clause: str = "") -> str:
        """Give DuckDB's name for the type of an expression, without evaluating it."""
        with self._translating_errors():
            self.connection.register("rows", pa.table(sample))
            return str(self.connection.sql(f"SELECT {sql} FROM rows {clause}").types[0])

    def schema_of(self, query: str, sample: pa.RecordBatch) -> pa.Schema:
        with self._translating_errors():
            self.connection.register("rows", pa.table(sample))
            return self.connection.sql(f"{query} LIMIT 0").to_arrow_table().schema

    def evaluate(self, sql: str, batch: pa.RecordBatch) -> pa.Array:
        """Evaluate an expression for each row of a batch. One row that fails makes it a QueryError."""
        with self._translating_errors():
            self.connection.register("rows", pa.table(batch))
            return self.connection.sql(f"SELECT {sql} AS value FROM rows").to_arrow_table()[0].combine_chunks()

    def stream(self, query: str, **tables: Iterator[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
        """Yield a query's result. Each table needs at least one batch, and is read once. `evaluate` works meanwhile."""
        with self._translating_errors(), contextlib.closing(self.connection.cursor()) as cursor:
            for name, batches in tables.items():
                first = next(batches)
                cursor.register(
                    name, pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], batches))
                )
            yield from cursor.sql(query).to_arrow_reader(BATCH_ROWS)

    def fetch(self, query: str, **tables: Iterator[pa.RecordBatch]) -> list[list[Any]]:
        """Give a query's whole result as Python values, so it must be small."""
        rows = (row for batch in self.stream(query, **tables) for row in batch.to_pylist())
        return [list(row.values()) for row in rows]

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        # An error that arises while rows stream arrives through Arrow, with only its text to tell its kind.
        except (self.duckdb.Error, pa.ArrowException, OSError) as error:
            if str(error).startswith("IO Error") or "max_temp_directory_size" in str(error):
                raise UnavailableError(f"There is no room to sort or group the rows: {_reason(error)}") from None
            if isinstance(error, MemoryError) or str(error).startswith("Out of Memory"):
                raise MemoryError from None
            raise QueryError(_reason(error)) from None


@contextlib.contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Put `subject` in front of the message of a DataError or SettingError, and raise it as a DataError."""
    try:
        yield
    except (DataError, SettingError) as error:
        raise DataError(f"{subject}: {error}") from None


def _reason(error: Exception) -> str:
    """Give the first sentence of DuckDB's error. The rest is advice on settings and casts that are not the user's."""
    text = str(error)
    if own := re.search(r"«(.*)»", text):
        return f"{own[1][:200]}."
    if re.search(r"division by zero", text, re.IGNORECASE):
        return "Division by zero."
    first = re.sub(r"^[A-Za-z ]+ Error: ", "", text.partition("\n")[0])
    first = re.split(r"\.? You might| - an explicit cast|\. Use TRY| when casting from source", first)[0]
    reason = first[:300].rstrip(".!") + "."
    if text.startswith("Binder") and "VARCHAR" in first:
        reason += " A column is text (VARCHAR) until the layout gives it a type."
    return reason
