"""Splits rows into groups by the values of some columns. It reads them once, and each group is then read from disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from exports.common.rows import Rows
from processes.macros.naming import BLANK
from processes.macros.values import Absent, as_text
from processes.transform.columns import require_column

MOST_GROUPS = 1000
# The text of each column that the rows are split by.
Key = tuple[str, ...]
Numbers = npt.NDArray[np.int64]


@dataclass
class Group:
    """The rows that have the same values, in their order."""

    key: Key
    schema: pa.Schema
    path: Path
    count: int = 0
    # The offset and the length of each of its batches in the file, which all groups share.
    spans: list[tuple[int, int]] = field(default_factory=list)

    def __str__(self) -> str:
        return label_of(self.key)

    @property
    def rows(self) -> Rows:
        return Rows(self.schema, self.count, self._batches)

    @cached_property
    def values(self) -> dict[str, str | Absent]:
        """The text of each column that is constant within the group. Any other column says why it has none."""
        values: dict[str, str | Absent] = {}
        for batch in self._batches():
            for name in (each for each in self.schema.names if not isinstance(values.get(each), Absent)):
                # Three, since a null and an empty text are the same.
                texts = [text_of(each) for each in pc.unique(batch[name])[:3].to_pylist()]
                first = values.setdefault(name, texts[0])
                if others := [text for text in texts if text != first]:
                    both = f"{first!r:.60} and {others[0]!r:.60}"
                    values[name] = Absent(f"The rows of {self} differ in {name}: they have {both}.")
        return values

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.path)) as file:
            for offset, length in self.spans:
                file.seek(offset)
                yield pa.ipc.read_record_batch(file.read_buffer(length), self.schema)


def split(rows: Rows, by: Sequence[str], folder: Path) -> dict[Key, Group]:
    """Gives the groups in the order of their first rows. It raises at the first batch that passes MOST_GROUPS."""
    path, groups, keys = folder / "groups", dict[Key, Group](), list[Key]()
    with pa.OSFile(str(path), "wb") as file:
        for batch, numbers in _numbered(rows, by, keys):
            groups |= {key: Group(key, rows.schema, path) for key in keys[len(groups) :]}
            ordered, start = batch.take(pa.array(np.argsort(numbers.astype(np.uint16), kind="stable"))), 0
            for group, count in zip(groups.values(), np.bincount(numbers).tolist(), strict=False):
                if count:
                    group.spans.append((file.tell(), file.write(ordered.slice(start, count).serialize())))
                    group.count += count
                    start += count
    return groups


def row_among_all(rows: Rows, by: Sequence[str], key: Key, row: int) -> int:
    """Gives the number that a row of a group has among all the rows. Both count from 1."""
    keys, before = list[Key](), 0
    for batch, numbers in _numbered(rows, by, keys):
        own = np.flatnonzero(numbers == keys.index(key)) if key in keys else ()
        if row <= len(own):
            return before + int(own[row - 1]) + 1
        row, before = row - len(own), before + len(batch)
    return 0


def keys_of(rows: pa.Table, by: Sequence[str]) -> list[Key]:
    """Gives the key of each of a few rows."""
    columns = [rows[require_column(name, rows.schema.names)].to_pylist() for name in by]
    return [tuple(text_of(column[number]) for column in columns) for number in range(len(rows))]


def text_of(value: object) -> str:
    """Gives a value as groups are told apart and named. A whole number is the same in any type of column."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else as_text(value)


def column_for(subject: str, name: str, schema: pa.Schema) -> str:
    try:
        return require_column(name, schema.names)
    except DataError as error:
        raise DataError(f"{subject}: {error}") from None


def label_of(key: Iterable[str]) -> str:
    return ", ".join(repr(text[:100]) if text else BLANK for text in key)


def _numbered(rows: Rows, by: Sequence[str], keys: list[Key]) -> Iterator[tuple[pa.RecordBatch, Numbers]]:
    """Yields each batch with its rows' places in `keys`, to which it adds."""
    names = [column_for("The export's split_by", name, rows.schema) for name in by]
    places: dict[Key, int] = {}
    for batch in filter(len, rows.batches()):
        codes, firsts = _distinct(batch.select(names))
        columns = (column.to_pylist() for column in batch.select(names).take(pa.array(firsts)).columns)
        found = []
        for row in zip(*columns, strict=True):
            found.append(places.setdefault(tuple(map(text_of, row)), len(places)))
            if len(places) > MOST_GROUPS:
                raise DataError(
                    f"The rows have more than {MOST_GROUPS:,} values of {', '.join(names)}, which is the most that an "
                    "export is split into. Split by a column with fewer values, or leave rows out with `where`."
                )
        keys += list(places)[len(keys) :]
        yield batch, np.array(found)[codes]


def _distinct(batch: pa.RecordBatch) -> tuple[Numbers, Numbers]:
    """Numbers the distinct rows as they first appear. Gives each row's number, and the first row with each number."""
    codes = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        own = pc.dictionary_encode(column, null_encoding="encode")
        combined = pc.dictionary_encode(pa.array(codes * len(own.dictionary) + own.indices.to_numpy()))
        codes = combined.indices.to_numpy().astype(np.int64)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
