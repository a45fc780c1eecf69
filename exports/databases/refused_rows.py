"""Finds the row that a database refused, which its own message does not say."""

from collections.abc import Callable

from exports.common.errors import DataError, MisfitError
from exports.databases.errors import RefusedError
from exports.databases.target import Part, Target

PROBE_ROWS = 20_000
PROBE_DIVISOR = 16
VALUE_REQUIRED = "the table requires a value here. Fill it in, or allow nulls."


def find_refused_row(target: Target, part: Part, send: Callable[[Part], object]) -> DataError | None:
    """Names the refused row, by sending the rows again in ever smaller pieces. The caller rolls back."""
    if target.session.dialect.savepoint is None:
        return None
    return _search(target, part, send, PROBE_ROWS, target.session.dialect.savepoint)


def _search(
    target: Target, part: Part, send: Callable[[Part], object], size: int, savepoint: tuple[str, str]
) -> DataError | None:
    for piece in part.pieces(size):
        target.session.run(savepoint[0])
        try:
            send(piece)
        except RefusedError as error:
            if piece.rows.count == 1:
                return _name_row(target, piece, error)
            target.session.run(savepoint[1])
            return _search(target, piece, send, max(1, piece.rows.count // PROBE_DIVISOR), savepoint)
    return None


def _name_row(target: Target, row: Part, error: RefusedError) -> DataError:
    batch = next(filter(len, row.rows.batches()))
    for name, column in target.columns.items():
        if column.required and batch[name].null_count:
            return MisfitError(row.before + 1, name, VALUE_REQUIRED)
    return DataError(f"Row {row.before + 1:,} was refused by the table {str(target.table)!r}: {error.reason}")
