import re

import pytest

from tests.support.reading import read, workbook


@pytest.fixture(params=["csv", "xlsx"])
def table(request):
    """Reads comma-separated text as it is, and as a workbook in which its numbers are numbers."""

    def cell_of(text):
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text or None

    def read_table(text, **layout):
        rows = [list(map(cell_of, line.split(","))) for line in text.splitlines()]
        content = text if request.param == "csv" else workbook(rows)
        outcome = read(content, f"in.{request.param}", **{"num_header_lines": "auto", **layout})
        outcome.rows = [tuple(cell if cell is None else str(cell) for cell in row) for row in outcome.rows]
        return outcome

    return read_table
