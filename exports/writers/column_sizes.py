"""How much room each column needs, for formats that fix it before the first row."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import is_text
from exports.common.rows import Rows
from exports.writers.text import utf16_length


@dataclass
class ColumnSize:
    """The largest values of one column."""

    # Of text in UTF-16 units, and of binary values in bytes.
    longest: int = 0
    longest_utf8: int = 0
    # Of exact numbers: the digits before the point.
    whole_digits: int = 0
    has_negatives: bool = False
    has_nulls: bool = False


def measure_columns(rows: Rows) -> dict[str, ColumnSize]:
    """Goes through all the rows once, and gives each column's size."""
    column_sizes = {name: ColumnSize() for name in rows.schema.names}
    for batch in rows.batches():
        for column_size, values in zip(column_sizes.values(), batch.columns, strict=True):
            column_size.has_nulls |= values.null_count > 0
            if values.null_count == len(values):
                continue
            if is_text(values.type) or pa.types.is_binary(values.type):
                size = pc.max(pc.binary_length(values)).as_py()
                length = pc.max(utf16_length(values.cast(pa.string()))).as_py() if is_text(values.type) else size
                column_size.longest, column_size.longest_utf8 = (
                    max(column_size.longest, length),
                    max(column_size.longest_utf8, size),
                )
            elif pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
                least, greatest = pc.min_max(values).as_py().values()
                digits = len(str(max(abs(int(least)), abs(int(greatest)))).lstrip("0"))
                column_size.whole_digits = max(column_size.whole_digits, digits)
                column_size.has_negatives |= least < 0
    return column_sizes
