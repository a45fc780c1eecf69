"""Gives rows as a CSV file that a person downloads and opens in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from exports.common.groups import in_groups


def spreadsheet_csv(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    """Yields the file in parts. The caller keeps the cells from running as formulas."""
    # Without the byte order mark, Excel would not take it for UTF-8.
    yield (",".join(headings) + "\r\n").encode("utf-8-sig")
    for group in in_groups(rows):
        text = io.StringIO()
        csv.writer(text).writerows(group)
        yield text.getvalue().encode(errors="replace")
