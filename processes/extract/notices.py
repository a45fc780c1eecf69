"""Tells the notice below a table, such as a source or a disclaimer, from the table's last records."""

import re
from collections.abc import Sequence

from processes.extract.headers import Cells, clean
from processes.extract.total_labels import label_of

# So many of a table's last lines are looked at.
LAST_LINES = 100
FIRST_WORDS = "end of|generated|exported|downloaded|printed (?:on|by|at)|created (?:on|by|at)|erstellt|exportiert"
NOTICE = (
    "This is a notice below the table, and no record. Set `num_trailer_lines` to auto to leave it out, "
    "or to 0 if it is a record."
)
# Text that is no lone value of a record: it starts as a footnote does, has a label, or has many words
# and is no name such as Bank of New York Mellon.
NAME = r"(?:[A-Z][a-z]\S* ){1,6}(?:\S{1,3} )?(?:[A-Z][a-z]\S* ){0,4}[A-Z]\S*$"
SENTENCE = re.compile(rf"[*(©¹†]|[-=]{{3}}|(?i:{FIRST_WORDS}) |.*\w: |(?!{NAME})(\S+\s+){{4}}\S")
# Text that is none either, where a blank line parts it from the table.
REMARK = re.compile(r"(\S+\s+){2}\S|.*[^\W\d] \d+[-/.]\d|.*:$")


def is_sentence(row: Cells) -> bool:
    """Whether a row is one piece of text that no record would hold alone."""
    return bool(SENTENCE.match(_lone_text(row)))


def notice_length(rows: Sequence[Cells], is_unasked: bool = False) -> int:
    """Count the last rows that are a notice. `rows` end with a filled one, and have the blank ones among them.

    With `is_unasked`, the layout does not say that there may be one, so it takes more to be sure.
    """
    width = max((len(row) for row in rows if _filled(row) and not _lone_text(row)), default=0)
    # Of two columns, a record may well fill one alone.
    may_touch = not is_unasked or width > 2
    start, is_apart = len(rows), False
    for index, row in enumerate(rows if width > 1 else ()):
        text = _lone_text(row)
        # With as many fields as a record, it takes a full stop to make them one text.
        if len(_filled(row)) == width > 1 and not text.endswith(".") and not _filled(row)[0].endswith(":"):
            text = ""
        # A row such as `Total:,,150` has its sum checked.
        if is_unasked and len(_filled(row)) == 2 and label_of(_filled(row)[0]):
            text = ""
        if not _filled(row):
            is_apart = True
        elif (SENTENCE.match(text) and (is_apart or may_touch)) or (
            is_apart and text and (len(row) < width or REMARK.match(text)) and _has_words(text)
        ):
            start = min(start, index)
        else:
            start, is_apart = len(rows), False
    return len(rows) - start


def _filled(row: Cells) -> list[str]:
    return [cell for cell in row if cell and clean(cell)]


def _has_words(text: str) -> bool:
    return bool(re.search(r"[^\W\d]{2}", text))


def _lone_text(row: Cells) -> str:
    """Give a row's one text, which its own commas may have cut up, or a label with its value. Empty for any other."""
    cells = _filled(row)
    if len(cells) == 2 and cells[0].endswith(":"):
        return " ".join(cells)
    return clean(",".join(cells)) if all(cell.startswith(" ") for cell in cells[1:]) else ""
