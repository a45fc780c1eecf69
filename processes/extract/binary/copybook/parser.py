"""Parses a copybook's text into a tree of data items."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from exports.common.errors import DataError

# Columns 1 to 6 hold a sequence number, 7 marks a comment or a continuation, and code ends at 72.
INDICATOR, CODE_END = 6, 72
STARTS_IN_MARGIN = re.compile(r" {0,6}\d\d?\s+[A-Za-z:]")
# A change tag such as *CR01* is no comment.
EARLY_COMMENT = re.compile(r"(?!\S{6} +\d\d )\s*\*")
LISTING_CONTROL = re.compile(r"\s*(EJECT|SKIP[123]|TITLE\s+['\"].*)\s*\.?\s*", re.IGNORECASE)
TOKEN = re.compile(r"""\*>.*|[A-Za-z]{0,2}(?:"[^"]*(?:"|$)|'[^']*(?:'|$))+|[^\s"']+""")
USAGE = re.compile(r"COMP(UTATIONAL)?(-\w)?|BINARY(-\w+)?|PACKED-DECIMAL|DISPLAY(-1)?|NATIONAL|INDEX|(\w+-)?POINTER")
NUMBER = re.compile(r"[0-9]{1,9}")
LITERAL = re.compile(r"""(["'])([^"']+)\1|([0-9]{1,18})""")
FIGURATIVE = {"SPACE": "' '", "SPACES": "' '", "ZERO": "0", "ZEROS": "0", "ZEROES": "0"}
LONGEST_RANGE = 100
# Words that change no byte.
IGNORED_WORDS = {"IS", "ARE", "USAGE", "SIGN", "CHARACTER", "TIMES", "JUST", "JUSTIFIED", "LEFT", "RIGHT", "GLOBAL"}
IGNORED_WORDS |= {"EXTERNAL", "BLANK", "WHEN", "ZERO", "ZEROS", "ZEROES", "VOLATILE", "NATIVE"}
CLAUSES = {"PIC", "PICTURE", "REDEFINES", "OCCURS", "DEPENDING", "VALUE", "VALUES", "LEADING", "TRAILING", "SEPARATE"}
CLAUSES |= {"SYNC", "SYNCHRONIZED", "INDEXED", "ASCENDING", "DESCENDING", "RENAMES"}
CONDITION, RENAMING, INDEPENDENT, CONSTANT = 88, 66, 77, 78


@dataclass(eq=False)
class Item:
    """One data item of a copybook, with its clauses and the items under it."""

    level: int
    line: int
    name: str = "FILLER"
    picture: str = ""
    usage: str = ""
    # "leading" or "trailing", if given.
    sign: str = ""
    is_sign_separate: bool = False
    is_synchronized: bool = False
    redefines: str = ""
    occurs: int | None = None
    depends_on: str = ""
    children: list["Item"] = field(default_factory=list)
    # The level 88 names under it, each with its values.
    conditions: dict[str, list[str]] = field(default_factory=dict)

    def fault(self, reason: str) -> DataError:
        return DataError(f"Copybook line {self.line}, {self.name}: {reason}")


def parse(text: str, notes: list[str]) -> list[Item]:
    """Parse a copybook, and give its outermost items. Those that take no bytes are left out, with a note."""
    path = [Item(0, 0)]
    for item in _items(text):
        if item.level in (RENAMING, INDEPENDENT):
            notes.append(f"{item.name} is left out: a level {item.level} item takes no bytes of the record.")
            continue
        if not 1 <= item.level <= 49:
            raise item.fault(f"{item.level} is no level number.")
        while path[-1].level >= item.level:
            path.pop()
        parent = path[-1]
        if parent.picture:
            raise item.fault(f"It stands under {parent.name}, which has a PIC and so can hold no items.")
        item.usage = item.usage or parent.usage
        item.is_synchronized |= parent.is_synchronized
        if not item.sign and (not item.picture or item.picture.startswith("S")):
            item.sign, item.is_sign_separate = parent.sign, parent.is_sign_separate
        parent.children.append(item)
        path.append(item)
    if not path[0].children:
        raise DataError("The copybook describes no data. Expected lines such as: 05 AMOUNT PIC S9(7)V99 COMP-3.")
    return path[0].children


def _items(text: str) -> Iterator[Item]:
    """Yield the data items in the copybook's order, without conditions and constants."""
    last = Item(0, 0)
    for line, words in _sentences(text):
        first = words[0].upper()
        if first in ("FD", "SD") or words[-1].upper() in ("SECTION", "DIVISION") or first == "EXEC":
            continue
        while words:
            if words[0].upper() == "COPY":
                raise DataError(f"Copybook line {line}: {' '.join(words)[:60]} brings in another. Paste that one here.")
            if not NUMBER.fullmatch(words[0]):
                raise DataError(f"Copybook line {line}: expected a level number, but found {words[0][:40]!r}.")
            item = Item(int(words.popleft()), line)
            if words and not _is_keyword(words[0].upper()):
                item.name = words.popleft()
            if item.level in (CONDITION, CONSTANT, RENAMING):
                if any(word.upper() in ("PIC", "PICTURE") for word in words):
                    raise item.fault("Its full stop is missing.")
                if item.level == CONDITION and (values := _literals(words)):
                    last.conditions[item.name] = values
                words.clear()
            _read_clauses(item, words)
            if item.level not in (CONDITION, CONSTANT):
                last = item
                yield item


def _literals(words: deque[str]) -> list[str]:
    """Give a condition's values. There are none if any is more than plain text, digits or a short range of digits."""
    values: list[str] = []
    is_range = False
    for word in (word for word in words if word.upper() not in ("VALUE", "VALUES", "IS", "ARE")):
        if word.upper() in ("THRU", "THROUGH") and values:
            is_range = True
            continue
        if not (found := LITERAL.fullmatch(FIGURATIVE.get(word.upper(), word))):
            return []
        value = found[2] or found[3]
        if is_range:
            first = values[-1]
            if not re.fullmatch("[0-9]{2,36}", first + value) or int(value) - int(first) > LONGEST_RANGE:
                return []
            values += [str(between).zfill(len(first)) for between in range(int(first) + 1, int(value))]
        values.append(value)
        is_range = False
    return values


def _read_clauses(item: Item, words: deque[str]) -> None:
    """Take an item's clauses from `words`. It stops at a level number, for a full stop is easily lost."""

    def operand(*optional: str) -> str:
        while words and words[0].upper() in optional:
            words.popleft()
        if not words:
            raise item.fault(f"Something is missing after {word}.")
        return words.popleft().upper()

    while words and not NUMBER.fullmatch(words[0]):
        word = words.popleft().upper()
        if word in ("PIC", "PICTURE"):
            item.picture = operand("IS")
            while words and words[0].startswith("("):
                item.picture += operand()
        elif USAGE.fullmatch(word):
            item.usage = word.replace("COMPUTATIONAL", "COMP")
        elif word == "REDEFINES":
            item.redefines = operand()
        elif word in ("OCCURS", "TO"):
            if not NUMBER.fullmatch(count := operand()):
                raise item.fault(f"OCCURS needs a number, not {count!r}.")
            item.occurs = int(count)
        elif word == "DEPENDING":
            item.depends_on = operand("ON")
        elif word in ("VALUE", "VALUES", "OF", "IN"):
            operand("IS", "ARE", "ALL")
        elif word in ("LEADING", "TRAILING"):
            item.sign = word.lower()
        elif word == "SEPARATE":
            item.is_sign_separate = True
        elif word in ("SYNC", "SYNCHRONIZED"):
            item.is_synchronized = True
        elif word in ("INDEXED", "ASCENDING", "DESCENDING"):
            operand("BY", "KEY", "IS")
            while words and not _is_keyword(words[0].upper()) and not NUMBER.fullmatch(words[0]):
                words.popleft()
        elif word not in IGNORED_WORDS:
            raise item.fault(f"{word[:40]!r} is not understood, so the offsets cannot be told. Is a full stop missing?")


def _is_keyword(word: str) -> bool:
    return word in CLAUSES or word in IGNORED_WORDS or bool(USAGE.fullmatch(word))


def _sentences(text: str) -> Iterator[tuple[int, deque[str]]]:
    """Yield the words up to each full stop, with the line on which they start."""
    words: deque[str] = deque()
    start = 0
    for number, code in _code_lines(text):
        for token in TOKEN.findall(code):
            if token.startswith("*>"):
                break
            if word := token.removesuffix(".") if token.endswith(".") else token.rstrip(",;"):
                start = start if words else number
                words.append(word)
            if token.endswith(".") and words:
                yield start, words
                words = deque()
    if words:
        yield start, words


def _code_lines(text: str) -> list[tuple[int, str]]:
    """List the numbered lines of code, without margins and comments, and with continued lines joined."""
    lines = re.split("\r\n|[\r\n\x85]", text.lstrip("\ufeff").replace("\x1a", "").replace("\xa0", " "))
    is_free_form = any(map(STARTS_IN_MARGIN.match, lines))
    found: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        has_margin = re.match(r"\d{6}", line) or not (is_free_form or EARLY_COMMENT.match(line))
        if has_margin and "\t" not in line[: INDICATOR + 1]:
            mark, code = line[INDICATOR : INDICATOR + 1], _without_identification(line)[INDICATOR + 1 :]
        else:
            mark, code = "", re.sub(r"(?<=[.\s])\d{8}$", "", line.rstrip()) if len(line) > CODE_END else line
        if mark in ("*", "/", "D", "d") or code.strip() == "/" or LISTING_CONTROL.fullmatch(code):
            continue
        if code.lstrip().startswith("*") and not (found and found[-1][1].upper().rstrip().endswith(("PIC", "IS"))):
            continue
        if mark == "-" and found:
            found[-1] = (found[-1][0], found[-1][1].rstrip() + re.sub(r"""^\s*["']?""", "", code))
        elif code.strip():
            found.append((number, code))
    return found


def _without_identification(line: str) -> str:
    """Cut off columns 73 to 80, which are no code, unless an edited line has plainly run on into them."""
    code, rest = line[:CODE_END], line[CODE_END:].rstrip()
    return line if rest.endswith(".") and not code.rstrip().endswith(".") else code
