"""Finds the lines of fixed-width text whose columns may not be where an editor shows them."""

import unicodedata
from collections.abc import Collection, Sequence

from processes.extract.fixed_width.column import Column

ESCAPE = "\x1b"
TAB_FOR_SPACES = (
    "The line is short and has a tab, which may stand for several spaces, so its columns cannot be found. "
    "Have the file written with spaces, or with lines of full length."
)
SEPARATE_ACCENTS = (
    "The line has accents that are stored apart from their letters, so its columns may have moved. "
    "Have the file written with whole letters (Unicode NFC)."
)
CODES = (
    "The line has the codes of a terminal or a printer, such as for colour, which move its columns. "
    "Have the file written as plain text."
)


def moved_lines(lines: Sequence[str], columns: Collection[Column], padding: str | None) -> dict[int, str]:
    """Give the reason for each such line, by its index."""
    cuts = [slice(column.offset, column.end) for column in columns]
    reach, text = max((cut.stop for cut in cuts), default=0), "".join(lines)
    found: dict[int, str] = {}
    if not unicodedata.is_normalized("NFC", text):
        lengths = set(map(len, lines))
        full = {reach, *lengths} if len(lengths) == 1 and min(lengths) > reach else {reach}
        found |= {index: SEPARATE_ACCENTS for index, line in enumerate(lines) if _accents_move(line, cuts, reach, full)}
    if "\t" in text and "\t" not in (padding or ""):
        suspects = ((index, line) for index, line in enumerate(lines) if "\t" in line and len(line) < reach)
        found |= {index: TAB_FOR_SPACES for index, line in suspects if _tabs_move(line, cuts)}
    if ESCAPE in text:
        found |= {index: CODES for index, line in enumerate(lines) if ESCAPE in line[:reach]}
    return found


def _accents_move(line: str, cuts: Sequence[slice], reach: int, full: Collection[int]) -> bool:
    """Whether the line would give other values with whole letters. One of a `full` length has counted its accents."""
    whole = unicodedata.normalize("NFC", line)
    if len(whole) >= len(line) or (len(line) in full and len(whole) != reach):
        return False
    return any(unicodedata.normalize("NFC", line[cut]).split() != whole[cut].split() for cut in cuts)


def _tabs_move(line: str, cuts: Sequence[slice]) -> bool:
    """Whether a tab is in a column, and the line would give other values with tab stops as an editor has them."""
    # What the tab would push past the last column is still that column's.
    last, spaced = max(cut.start for cut in cuts), line.expandtabs()
    cuts = [slice(last, None) if cut.start == last else cut for cut in cuts]
    return any("\t" in line[cut] for cut in cuts) and any(line[cut].split() != spaced[cut].split() for cut in cuts)
