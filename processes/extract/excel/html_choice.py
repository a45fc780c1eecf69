"""Tells the table with a web page's records from the banners and boxes around it."""

import re
from collections.abc import Mapping

from exports.common.errors import DataError
from processes.extract.excel.html_tables import Table
from processes.extract.headers import SAMPLE_ROWS, VALUE, find_row_with_names

LABEL = re.compile(r"\w ?:(?: |$)")
# A longer table of one column is a list.
BOX_LINES = 5


def main_table(tables: Mapping[str, Table], declared: list[str]) -> str:
    """Name the table to read: that with the declared columns, or else the widest and longest, or that with a header."""
    shapes = {name: _Shape(table) for name, table in tables.items()}
    names = [name for name, shape in shapes.items() if find_row_with_names(shape.rows, declared) is not None]
    names = names or [name for name, shape in shapes.items() if not shape.is_box] or list(shapes)
    names = [name for name in names if not any(shapes[other].outdoes(shapes[name]) for other in names)]
    names = [name for name in names if shapes[name].has_header] or names
    # A line alone has no records, and gives way to rows under a header.
    names = [name for name in names if shapes[name].has_header and shapes[name].length > 1] or names
    if len(names) > 1:
        choices = " or ".join(f"{name!r} ({', '.join(shapes[name].rows[0])[:60]})" for name in names[:5])
        raise DataError(f"The records of this web page could be in {choices}. Set `sheet` to the one to read.")
    return names[0]


class _Shape:
    def __init__(self, table: Table) -> None:
        filled = [row for row in table if any(cell.text for cell in row)]
        self.rows = [[cell.text for cell in row] for row in filled[:SAMPLE_ROWS]] or [[]]
        counts = [sum(map(bool, row)) for row in self.rows]
        self.length, self.width = len(filled), max(counts)
        # The first full row would be the header.
        top = counts.index(self.width)
        first, below = self.rows[top], self.rows[top + 1 :]
        is_marked = bool(filled) and all(cell.is_heading for cell in filled[top])
        has_values = any(map(VALUE.fullmatch, first))
        self.has_header = is_marked or (not has_values and self._has_column_of_values(below))
        self.is_box = (
            all(any(map(LABEL.search, row)) for row in self.rows)
            or (self.length == 1 and has_values)
            or (self.width == 1 and self.length <= BOX_LINES and not (self.has_header and below))
        )

    def outdoes(self, other: "_Shape") -> bool:
        return self.width >= other.width and self.length > other.length

    def _has_column_of_values(self, rows: list[list[str]]) -> bool:
        """Whether most of a column is numbers or dates. In two columns, a few may be a box's, beside their labels."""
        least = len(rows) / 2 if self.width > 2 else max(len(rows) * 0.75, 1)
        return any(
            sum(bool(VALUE.fullmatch(row[at])) for row in rows if at < len(row)) > least
            for at in range(max(map(len, rows), default=0))
        )
