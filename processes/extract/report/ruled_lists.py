"""Proposes a layout for a list whose values stand between bars, as query tools and SAP print them.

Such values need not keep their positions, so they are read by a pattern and not by a mask.
"""

import re
from itertools import islice, pairwise

from exports.common.shapes import load
from processes.extract.contract import Limits, Source
from processes.extract.headers import distinct
from processes.extract.report.adding import adding_up
from processes.extract.report.cells import cells_of
from processes.extract.report.scanner import RULE
from processes.extract.report.settings import ReportSettings
from processes.extract.report.tables import ROW_COUNT
from processes.extract.report.wording import without_page
from processes.extract.settings import TextSettings
from processes.extract.text_lines import numbered_lines
from processes.extract.total_labels import label_of

LINES_LOOKED_AT = 2000
LONGEST_LINE = 4000
# The header stands within so many lines of the top.
TOP_LINES = 30
BARS = "|│┃║"


def first_lines(source: Source, limits: Limits, text: TextSettings) -> list[str]:
    lines = islice(numbered_lines(source, text, limits), LINES_LOOKED_AT)
    return [line[:LONGEST_LINE].lstrip("\f") for _, line in lines]


def _pattern_of_start(line: str) -> str:
    """Make a pattern for the lines that start with this one's first words, whatever their figures."""
    if re.search(ROW_COUNT, line):
        return ROW_COUNT
    start = re.match(r"[\W\d]*(?:[^\W\d]+(?: +[^\W\d]+){0,2}:?)?", line.strip())
    return r"^\s*" + re.sub(r"\d+", r"\\d+", _spaced(start[0] if start else ""))


def propose_ruled_list(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    """None unless a header stands on a rule, and the lines below it are rows, up to any notice at the end.

    The header starts the section, so a file whose columns have changed gives no rows, and fails.
    """
    lines = first_lines(source, limits, text)
    for index, (header, rule) in enumerate(pairwise(lines[:TOP_LINES])):
        if re.search(r"\w", header) and re.search(r"[-=─━═]{2}", rule) and RULE.fullmatch(rule):
            below = [line for line in lines[index + 2 :] if line != header]
            if _is_grouped(header, lines[:index], below):
                break
            if settings := _parted(header, rule, below):
                has_nulls = any(re.search(r"\bNULL\b", line) for line in below)
                has_totals = any(label_of(re.split(rf"[{BARS}]|  ", line.strip(f" {BARS}"))[0]) for line in below)
                usual = {"null_strings": ["NULL"] * has_nulls, "total_rows": "skip" if has_totals else "reject"}
                return load(ReportSettings, settings | usual)
            if len(rule.split()) > 1:
                # This is no underlined title, but a table. A later one must not be read in its place.
                break
    return None


def _is_grouped(header: str, above: list[str], below: list[str]) -> bool:
    """Whether the rows line up, and have headings or subtotals that a pattern for rows would not tell from them.

    A heading is a line above some rows that is neither a row nor the top of a page.
    """
    bars = [place for place, sign in enumerate(header) if sign in BARS]
    worded = [line for line in below if any(map(str.isalnum, line))]
    rows = [index for index, line in enumerate(worded) if bars and sum(map(line.count, BARS)) == len(bars)]
    if not rows or not all(worded[index][place : place + 1] in BARS for index in rows for place in bars):
        return False
    known = {without_page(line) for line in above}
    others = {without_page(worded[index]) for index in set(range(rows[-1])).difference(rows)}
    return len(others - known) > 1 or _has_named_sums([worded[index] for index in rows])


def _has_named_sums(rows: list[str]) -> bool:
    """Whether a line adds up several above it, and has words of its own but none for a total."""
    sums = adding_up(rows, set(range(len(rows))), range(len(rows)), wholly=True)
    texts = ([cell.text for cell in cells_of(rows[index]) if not cell.is_figure] for index in sums if sums[index] > 1)
    return any(any(map(str.isalnum, "".join(own))) and not any(map(label_of, own)) for own in texts)


def _parted(header: str, rule: str, below: list[str]) -> dict[str, object] | None:
    """The settings for values between bars, or between the marks that part the rule."""
    bar = next((mark for mark in BARS if mark in header), "") or next((mark for mark in ",;\t" if mark in rule), "")
    is_framed = header.strip().startswith(bar) and header.strip().endswith(bar)
    names = [name.strip() for name in (header.strip()[1:-1] if is_framed else header).split(bar or "\n")]
    if not bar or len(names) < 2:
        return None
    groups = distinct([re.sub(r"^(?=\d)|\W+", "_", name, flags=re.ASCII).rstrip("_") or "column" for name in names])
    mark = re.escape(bar)
    frame = rf"\s*{mark}" * is_framed
    cells = mark.join(f"(?P<{group}>[^{mark}]*)" for group in groups)
    notices = _notices([line for line in below if bar not in line])
    return {
        "section_start": rf"^{frame}\s*" + rf"\s*{mark}\s*".join(map(_spaced, names)) + rf"{frame}\s*$",
        "detail": rf"^(?=.*\w){frame}{cells}{mark * is_framed}\s*$",
        "ignore": notices,
        "fields": {
            name: {"source": group}
            for name, group in zip(distinct(names), groups, strict=True)
            if name and name != group
        },
    }


def _notices(lines: list[str]) -> list[str]:
    patterns = [_pattern_of_start(line) for line in lines if re.search(r"[^\W\d]", line)]
    return list(dict.fromkeys([ROW_COUNT, *patterns]))[:TOP_LINES]


def _spaced(text: str) -> str:
    return r"\s+".join(map(re.escape, text.split()))
