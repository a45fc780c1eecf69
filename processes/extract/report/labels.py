"""Tells the labels of a heading, which stay the same in every file, from its values."""

import re
from collections.abc import Sequence
from itertools import takewhile

from processes.extract.report.cells import cells_of
from processes.extract.report.rows import is_opening
from processes.extract.report.wording import CHANGING, GROUP_WORD, PAGE, without_page

# The end of a label, and no part of a time or a path.
COLON = re.compile(r"(?<=[^\d]):(?![\\/ ])")


def names_group(line: str) -> bool:
    """Whether a line starts as "Branch: Hull" and "Branch 12" do, and not as "Branch sales 2026" does."""
    found = re.match(
        r"\W*(\w[\w/]*)(?:(?: \w+)?[ .]*: *\S|(?: (?i:no|nr|number|code|id|cent[er]+))?[ .#]+(\S*\d\S*))", line
    )
    return bool(found and GROUP_WORD.fullmatch(found[1]) and cells_of(found[2] or "0")[0].sort != "date")


def bare_word(word: str) -> str:
    return word.strip(":,.()*-").casefold()


def first_word(line: str) -> str:
    """The first word of a line, or its first few if a colon ends them."""
    found = re.match(r"\s*((?:[^\s\d:]+ ){0,2}[^\s\d:]*[ .]*:|\S+)", line)
    # With nothing behind the colon, the words are the value.
    return "" if not found else found[1] if line[found.end() :].strip() else found[1].removesuffix(":")


def is_label(word: str) -> bool:
    return word.endswith(":") or bool(GROUP_WORD.fullmatch(word))


def colon_labels(lines: Sequence[str]) -> frozenset[str]:
    labels = heading_labels(lines)
    return frozenset(
        word
        for phrase in re.findall(r"(?:[^\s:]+ ){0,3}[^\s:]+:", lines[0])
        for word in phrase.split()
        if word in labels
    )


def heading_labels(lines: Sequence[str]) -> set[str]:
    """Find the words that all of a heading's lines have, and that say what its values are."""
    different = len(set(map(without_page, lines)))
    shared = set.intersection(*(set(COLON.sub(": ", line).split()) for line in lines))
    labels: set[str] = set()
    for cell in re.split(r"\s{2,}", COLON.sub(": ", PAGE.sub("", lines[0])).strip()):
        words = cell.split()
        leading = list(
            takewhile(lambda word: word in shared and not CHANGING.fullmatch(word) and "\\" not in word, words)
        )
        colon = next((index for index, word in enumerate(leading) if word.endswith(":")), None)
        is_numbered = any(map(str.isdigit, "".join(words[len(leading) :][:1])))
        if colon is not None:
            labels.update([word for word in leading[: colon + 1] if word != "."][-4:])
        elif different > 2 or (different > 1 and (is_numbered or leading == words)) or is_opening(cells_of(cell)):
            labels.update(leading)
        else:
            labels.update(takewhile(lambda word: GROUP_WORD.fullmatch(word) or not bare_word(word), leading))
    marks = {word for word in shared if not any(map(str.isalnum, word)) and word != "&"}
    return labels | marks | {word for word in shared if word.endswith(":") and not CHANGING.fullmatch(word)}
