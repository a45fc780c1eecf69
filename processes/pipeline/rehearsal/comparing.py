"""Compares two sets of rows that lie on disk, holding only a number for each row in memory."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Context, Decimal
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.casts import is_number
from exports.common.rows import Rows
from processes.extract.values.text import as_text, to_mask
from processes.loads.multisets import partners
from processes.loads.row_hashes import NONE, Hashes
from processes.pipeline.rehearsal.report import ColumnChange, ExportChange, RowExample, Total
from processes.pipeline.shown_values import own_names, texts_of, type_name
from processes.staging.batch_file import BatchFile, read_batches
from processes.transform.columns import HIDDEN
from processes.transform.glimpses import first_rows

# What makes a row the same one on both sides, and the line that it came from.
IDENTITY, LINE = f"{HIDDEN}identity", f"{HIDDEN}line"
RANK = f"{HIDDEN}rank"
EXAMPLES = 5
# Rows that come in another order are put right so many at a time, or in so many parts.
WINDOW_ROWS, MOST_WINDOWS = 250_000, 200
EXACT = Context(prec=100)
Mask = NDArray[np.bool_]


def compare(
    before: Rows | None, after: Rows | None, new_folder: Callable[[], Path], *, can_pair: bool = True
) -> ExportChange:
    """Both have IDENTITY and LINE. A row is changed if it differs in a column that both sides have."""
    old, new = _Side.of(before), _Side.of(after)
    partner = partners(old.identities, new.identities) if can_pair else np.full(len(old.identities), -1)
    stays, has_stayed = partner >= 0, np.zeros(len(new.identities), np.bool_)
    order = partner[stays]
    has_stayed[order] = True
    common = [name for name in old.types if name in new.types]
    change = ExportChange(
        "",
        added=len(has_stayed) - len(order),
        removed=len(stays) - len(order),
        rows_before=len(stays),
        rows_after=len(has_stayed),
        is_reordered=bool((order[1:] < order[:-1]).any()),
        has_reordered_columns=common != [name for name in new.types if name in old.types],
        totals=[_total(name, old.totals.get(name), new.totals.get(name)) for name in new.totals | old.totals],
    )
    by_column = Counter[str]()
    if before and after and len(order):
        theirs = _only(after, has_stayed)
        theirs = _ranked(theirs, np.argsort(order), new_folder()) if change.is_reordered else theirs
        for one, other in _side_by_side(_only(before, stays), theirs):
            masks = {name: mask for name in common if (mask := _differing(one[name], other[name])) is not None}
            by_column.update({name: int(mask.sum()) for name, mask in masks.items()})
            rows = np.flatnonzero(np.logical_or.reduce([np.zeros(len(one), np.bool_), *masks.values()]))
            change.changed += len(rows)
            for row in rows[: EXAMPLES - len(change.examples)].tolist():
                values = (texts_of(each.slice(row, 1))[0] for each in (one, other))
                columns = [name for name, mask in masks.items() if mask[row]]
                change.examples.append(RowExample("changed", one[LINE][row].as_py(), *values, columns))  # type: ignore[call-arg, arg-type]
    change.examples += [*_examples("added", after, ~has_stayed), *_examples("removed", before, ~stays)]
    if before and after:
        described = (
            ColumnChange(name, old.types.get(name), new.types.get(name), by_column[name])
            for name in new.types | old.types
        )
        change.columns = [each for each in described if each.changed or each.before != each.after]
    return change


@dataclass
class _Side:
    identities: Hashes
    types: dict[str, str] = field(default_factory=dict)
    totals: dict[str, Decimal] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows | None) -> "_Side":
        if rows is None:
            return cls(NONE)
        kinds = {name: rows.schema.field(name).type for name in own_names(rows.schema)}
        identities, totals = [NONE], {name: Decimal(0) for name, kind in kinds.items() if is_number(kind)}
        for batch in rows.batches():
            identities.append(batch[IDENTITY].to_numpy().view(np.uint64).copy())
            totals = {name: EXACT.add(total, _sum(batch[name])) for name, total in totals.items()}
        for name in (name for name in totals if pa.types.is_floating(kinds[name])):
            totals[name] = Decimal(f"{float(totals[name]):.15g}")
        return cls(np.concatenate(identities), {name: type_name(kind) for name, kind in kinds.items()}, totals)


def _sum(column: pa.Array) -> Decimal:
    """Adds up without overflowing, which Arrow's own sum does silently. What is no finite number is left out."""
    if pa.types.is_floating(column.type):
        return Decimal(pc.sum(column.filter(pc.is_finite(column))).as_py() or 0)
    largest = max(abs(value or 0) for value in pc.min_max(column).as_py().values())
    room = 2**63 if pa.types.is_integer(column.type) else 10 ** (37 - column.type.scale)
    if largest * len(column) >= room:
        column = column.cast(pa.decimal256(76, getattr(column.type, "scale", 0)))
    return Decimal(pc.sum(column).as_py() or 0)


def _total(name: str, before: Decimal | None, after: Decimal | None) -> Total:
    difference = None if before is None or after is None else EXACT.subtract(after, before)
    return Total(name, *(None if each is None else f"{each:f}" for each in (before, after, difference or None)))


def _only(rows: Rows, mask: Mask) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in rows.batches():
        own, start = mask[start : start + len(batch)], start + len(batch)
        if own.any():
            yield batch if own.all() else batch.filter(pa.array(own))


def _ranked(batches: Iterator[pa.RecordBatch], ranks: NDArray[np.intp], folder: Path) -> Iterator[pa.RecordBatch]:
    """Yields the rows in the order of their ranks. They are dealt into files, each of which fits in memory."""
    size = max(WINDOW_ROWS, len(ranks) // MOST_WINDOWS + 1)
    paths, start = [folder / str(number) for number in range((len(ranks) - 1) // size + 1)], 0
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(contextlib.closing(BatchFile(path))) for path in paths]
        for batch in batches:
            own, start = ranks[start : start + len(batch)], start + len(batch)
            ranked, windows = batch.append_column(RANK, pa.array(own)), own // size
            for number in np.unique(windows).tolist():
                files[number].add(ranked.filter(pa.array(windows == number)))
    for path in paths:
        yield from pa.Table.from_batches(read_batches(path)).sort_by(RANK).to_batches()


def _side_by_side(
    ones: Iterator[pa.RecordBatch], others: Iterator[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Cuts two streams of as many rows into pieces of equal length."""
    other = pa.record_batch({})
    for one in ones:
        while len(one):
            other = other if len(other) else next(others)
            count = min(len(one), len(other))
            yield one.slice(0, count), other.slice(0, count)
            one, other = one.slice(count), other.slice(count)


def _differing(one: pa.Array, other: pa.Array) -> Mask | None:
    """Marks the values that differ, or gives None if plainly none does. 1.5 equals 1.50, and 7 the text 7."""
    if one.type != other.type:
        one, other = _alike(one, other)
    if one.equals(other):
        return None
    differs = to_mask(pc.not_equal(one, other)) | (to_mask(one.is_null()) != to_mask(other.is_null()))
    return differs & ~to_mask(pc.and_(one.is_nan(), other.is_nan())) if pa.types.is_floating(one.type) else differs


def _alike(one: pa.Array, other: pa.Array) -> tuple[pa.Array, pa.Array]:
    kinds = one.type, other.type
    if not all(map(is_number, kinds)):
        return as_text(one), as_text(other)
    if any(map(pa.types.is_floating, kinds)):
        return as_text(one).cast(pa.float64()), as_text(other).cast(pa.float64())
    scale = max(getattr(kind, "scale", 0) for kind in kinds)
    try:
        return one.cast(pa.decimal128(38, scale)), other.cast(pa.decimal128(38, scale))
    except pa.ArrowInvalid:
        return one.cast(pa.decimal256(76, scale)), other.cast(pa.decimal256(76, scale))


def _examples(kind: Literal["added", "removed"], rows: Rows | None, mask: Mask) -> Iterator[RowExample]:
    if rows and mask.any():
        first = first_rows(_only(rows, mask), rows.schema, EXAMPLES)
        for line, values in zip(first[LINE].to_pylist(), texts_of(first), strict=True):
            yield RowExample(kind, line, None, values) if kind == "added" else RowExample(kind, line, values, None)
