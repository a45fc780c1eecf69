"""Tells the notice below a table, such as a source or a disclaimer, from the table's last records."""

import re
from collections.abc import Sequence

from processes.extract.headers import Cells, clean

# So many of a table's last lines are looked at.
LAST_LINES = 100
# Text that is no lone value of a record: it starts as a footnote does, has a label, or has many words.
SENTENCE = re.compile(r"[*(©¹†]|[-=]{3}|(?i:end of )|.*\w: |(\S+\s+){4}\S")
# Text that is none either, where a blank line parts it from the table.
REMARK = re.compile(r"(\S+\s+){2}\S|.*[^\W\d] \d+[-/.]\d|.*:$")


def is_sentence(row: Cells) -> bool:
    """Whether a row is one piece of text that no record would hold alone."""
    return bool(SENTENCE.match(_lone_text(row)))


def notice_length(rows: Sequence[Cells]) -> int:
    """Count the last rows that are a notice. `rows` end with a filled one, and have the blank ones among them."""
    width = max((len(row) for row in rows if _filled(row) and not _lone_text(row)), default=0)
    start, is_apart = len(rows), False
    for index, row in enumerate(rows if width > 1 else ()):
        text = _lone_text(row)
        if not _filled(row):
            is_apart = True
        elif is_sentence(row) or (is_apart and text and (len(row) < width or REMARK.match(text)) and _has_words(text)):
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
