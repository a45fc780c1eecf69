"""Finds variable records whose length contradicts the count of a table in them. Their text would be misplaced."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from processes.extract.binary.settings import BinarySettings
from processes.extract.fixed_width.column import Column
from processes.extract.fixed_width.decoder import Decoder

Sizes = NDArray[np.int64]


def misfits(
    decoder: Decoder,
    columns: Mapping[str, Column],
    lengths: Sizes,
    layout: BinarySettings,
    is_blank_from: Callable[[int, int], bool],
) -> dict[int, str]:
    """Give a reason for each record that is too short or too long by an occurrence or more."""
    tables = _occurrence_sizes(columns)
    if not tables or not len(lengths) or any(columns[name].null_if_invalid for name in tables):
        return {}
    size, width = min(tables.values()), layout.record_width
    least, most = _ends(decoder, columns, len(lengths))
    has_moved = any(column.moved_by for column in columns.values())
    is_wrong = lengths <= least - size
    # Behind the last column there may be filler, as much as the record_width leaves when the tables are full.
    filler = max(width - _full_end(columns), 0) if width else 0
    if has_moved and filler and (lengths == least + filler).mean() >= 0.5:
        is_wrong |= lengths <= least + filler - size
    for index in np.flatnonzero(lengths >= most + filler + size).tolist() if width or has_moved else ():
        is_full, is_padded = lengths[index] == width, is_blank_from(index, int(most[index]) + filler)
        # Some programs write every record in full. Only behind a column that moves must the rest be blank then.
        is_wrong[index] = not ((is_full and is_padded) if has_moved else (is_full or is_padded))
    is_wrong &= np.any([decoder.values(name).is_valid().to_numpy(zero_copy_only=False) for name in tables], axis=0)
    counts = ", ".join(list(tables)[:5])
    return {
        index: f"The record's length, {lengths[index]:,} bytes, does not fit the count in {counts}. "
        "If the record is right, check record_width, or set null_if_invalid on the count."
        for index in np.flatnonzero(is_wrong).tolist()
    }


def _occurrence_sizes(columns: Mapping[str, Column]) -> dict[str, int]:
    """Give the bytes of one occurrence by each table's count, as far as the columns tell."""
    firsts: dict[str, list[Column]] = {}
    for column in columns.values():
        if column.depends_on and column.occurrence == 1:
            firsts.setdefault(column.depends_on, []).append(column)
    spans = {name: max(each.end for each in own) - min(each.offset for each in own) for name, own in firsts.items()}
    return spans | {name: size for column in columns.values() for name, size in column.moved_by.items()}


def _ends(decoder: Decoder, columns: Mapping[str, Column], count: int) -> tuple[Sizes, Sizes]:
    """Give how far each record must reach for what its counts say is there, and how far any column may reach."""
    least, most = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for column in columns.values():
        end = column.end + sum(decoder.count(name) * size for name, size in column.moved_by.items())
        if column.depends_on:
            # An empty table ends where it starts.
            unused = end - column.width if column.occurrence == 1 else 0
            is_counted = decoder.count(column.depends_on) >= column.occurrence
            most = np.maximum(most, np.where(is_counted, end, unused))
            least = np.maximum(least, end * (is_counted & decoder.meets(column.when)))
        else:
            most = np.maximum(most, end)
            least = np.maximum(least, end * decoder.meets(column.when)) if column.moved_by else least
    return least, most


def _full_end(columns: Mapping[str, Column]) -> int:
    """Give where the last column ends when all tables are full."""
    rooms = {each.depends_on: each.occurrence for each in sorted(columns.values(), key=lambda each: each.occurrence)}
    return max(
        column.end + sum(rooms.get(name, 0) * size for name, size in column.moved_by.items())
        for column in columns.values()
    )
