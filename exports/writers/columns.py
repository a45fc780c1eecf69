"""Walking rows in small batches, and naming the first value that does not fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import cast_exactly, first_fault, is_text
from exports.common.errors import MisfitError
from exports.common.rows import Rows
from exports.writers.text import as_text

# Small enough to stay in the processor's cache once it is text, large enough to spread the cost of each call.
BATCH_ROWS = 8192
BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Column:
    """Part of one column. `before` rows have been delivered before it."""

    name: str
    values: pa.Array
    before: int

    def cast(self, kind: pa.DataType, described: str) -> pa.Array:
        """The values in the type that the file has for them. `described` names it, as in "does not fit ..."."""
        is_spelt = is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)
        values = as_text(self.values) if is_spelt else self.values
        with suppress(ValueError):
            return cast_exactly(values, kind)
        index, _ = first_fault(len(values), lambda length: cast_exactly(values[:length], kind))
        self.refuse(index, f"does not fit {described}. Change the value, or the column's type in the destination.")

    def refuse(self, index: int, reason: str) -> NoReturn:
        """Raises MisfitError for the value at `index`. `reason` continues a sentence that starts with the value."""
        try:
            value = self.values[index].as_py()
        except (OverflowError, ValueError):
            value = self.values[index : index + 1].cast(pa.string())[0].as_py()
        text = str(value)
        shown = "An empty value" if value is None else repr(text if len(text) <= 60 else text[:57] + "...")
        raise MisfitError(self.before + index + 1, self.name, f"{shown} {reason}")

    def refuse_any(self, wrong: pa.Array, reason: str) -> None:
        """Refuses the first value for which `wrong` is true, if there is one."""
        if wrong.true_count:
            self.refuse(pc.index(wrong, True).as_py(), reason)

    def refuse_non_finite(self, target: str) -> None:
        if pa.types.is_floating(self.values.type):
            self.refuse_any(pc.invert(pc.is_finite(self.values)), f"is not a number that {target} can hold.")


def numbered_batches(rows: Rows) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Streams rows in batches of a bounded size, never empty, each with the number of rows before it."""
    before = 0
    for batch in rows.batches():
        step = max(1, min(BATCH_ROWS, batch.num_rows * BATCH_BYTES // max(batch.nbytes, 1)))
        for start in range(0, batch.num_rows, step):
            yield before + start, batch.slice(start, step)
        before += batch.num_rows


def first_row(rows: Rows) -> Rows:
    """At most one row, which stands for all in a check where no value can be refused."""
    batches = [batch.slice(0, 1) for _, batch in islice(numbered_batches(rows), 1)]
    return Rows(rows.schema, len(batches), lambda: iter(batches))


def columns_of(batch: pa.RecordBatch, before: int) -> list[Column]:
    return [Column(name, values, before) for name, values in zip(batch.schema.names, batch.columns, strict=True)]
