"""The tutorial's report, with page headers, customer headings, wrapped lines and subtotals, and the rows it shows."""

import csv
from pathlib import Path

PAGES = Path(__file__).resolve().parents[2] / "docs/how-to"


def _with_markup(name):
    """Markup in a sample must stay text on a page."""
    return (PAGES / name).read_text(encoding="utf-8").replace(", solid brass", " <b>brass</b>")


TEXT = _with_markup("open-invoices.txt")
NAMES, *ROWS = csv.reader(_with_markup("printed-report.md").split("```csv\n")[1].split("```")[0].splitlines())
