"""Tells one batch's rows from the others in a destination.

A range would not do, because the destination may sort text differently from the source. So the ledger keeps the very
partition values that a batch delivered, and how many rows it gave them. Rows are deleted only if those counts show
that all the rows with these values are the batch's own.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import to_text
from exports.common.errors import DataError
from exports.databases.columns import Column
from exports.databases.contract import Scope
from exports.databases.fitting import fit_batch
from exports.databases.ledger import LEDGER, Ledger
from exports.databases.target import Part, Target

REMEDY = "Use `upsert` with `keys`, or partition by a column whose values the table's other rows do not have."


def partition_values(target: Target, part: Part, name: str) -> list[object]:
    """The distinct values of a column as JSON holds them: text, or a list of bytes.

    In a SQLite column with no type, 1 and "1" differ, so there numbers stay numbers.
    """
    values: dict[object, None] = {}
    for batch in target.fitted(part, [name]):
        distinct = pc.unique(target.session.dialect.as_compared(batch[0], target.columns[name]))
        if target.columns[name].kind in ("binary", "any"):
            values |= dict.fromkeys(target.session.dialect.bound_values(distinct))
        else:
            values |= dict.fromkeys(to_text(distinct).to_pylist())
    return [list(value) if isinstance(value, bytes) else value for value in values]


def conditions(target: Target, name: str, values: list[object]) -> Iterator[tuple[str, list[object]]]:
    """WHERE clauses with their parameters. Each row that has one of the values meets exactly one of them."""
    dialect, column = target.session.dialect, target.columns[name]
    quoted = dialect.quote(column.name)
    if None in values:
        yield f"{quoted} IS NULL", []
    bound = _bound(target, column, [value for value in values if value is not None])
    most = dialect.most_parameters // 2
    for at in range(0, len(bound), most):
        some = bound[at : at + most]
        # The first test can use an index, and the second tells `a` from `A`.
        markers = [dialect.marker(column)] * len(some)
        where = f"{quoted} IN ({', '.join(markers)})"
        if column.kind == "text":
            yield f"{where} AND {dialect.exact(quoted)} IN ({', '.join(map(dialect.exact, markers))})", some * 2
        else:
            yield where, some


def _bound(target: Target, column: Column, values: list[object]) -> list[object]:
    if column.kind in ("binary", "any"):
        return [bytes(value) if isinstance(value, list) else value for value in values]
    dialect = target.session.dialect
    batch = pa.record_batch([pa.array(values, pa.string())], names=[column.name])
    return dialect.bound_values(fit_batch(batch, [column], 0, dialect.check)[0])


class AppendedRows:
    """The rows that one batch has appended to a table, as the ledger knows them."""

    def __init__(self, ledger: Ledger, target: Target, scope: Scope) -> None:
        self.ledger = ledger
        self.target = target
        self.column = scope.column
        self.key = f"batch {scope.id}"
        self.earlier = ledger.read(self.key)[1] if ledger.exists else {}

    def delete(self) -> int:
        """Deletes what the batch appended before. Refuses if other rows have the same partition values."""
        if not self.earlier:
            return 0
        values = self.earlier["values"]
        if self.earlier["others"] or self._count(values) > self.earlier["rows"]:
            raise DataError(
                f"This batch cannot be replaced: the table {str(self.target.table)!r} has other rows with the same "
                f"values of {self.column!r}, and they cannot be told from the batch's own. {REMEDY}"
            )
        session, table, deleted = self.target.session, self.target.name, 0
        for where, parameters in conditions(self.target, self.column, values):
            session.dialect.before_changing(session, table, where, parameters)
            deleted += session.run(f"DELETE FROM {table} WHERE {where}", parameters)
        return deleted

    def record(self, part: Part) -> None:
        """Notes the part's partition values and row counts in the ledger. Its rows must be in the table."""
        values = partition_values(self.target, part, self.column)
        others = self._count(values) - part.rows.count
        if others < 0:
            raise DataError(
                f"The table {str(self.target.table)!r} does not keep the values of {self.column!r} as they were "
                "given, so this batch's rows could not be found again. Partition by another column."
            )
        if self.ledger.exists:
            entry = {"rows": part.rows.count, "others": others, "values": values}
            self.ledger.write(self.key, entry, self.earlier or None)
        elif others:
            raise DataError(
                f"The table {str(self.target.table)!r} already has rows with this batch's values of {self.column!r}, "
                f"and without the table {LEDGER} nothing says whether they are from an earlier run of it. {REMEDY}"
            )

    def _count(self, values: list[object]) -> int:
        fetch, table = self.target.session.fetch, self.target.name
        clauses = conditions(self.target, self.column, values)
        return sum(int(fetch(f"SELECT COUNT(*) FROM {table} WHERE {where}", bound)[0][0]) for where, bound in clauses)
