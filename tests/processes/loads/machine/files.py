"""The files that a person saves, and what they do to one before they send it again."""

import io
import itertools
import zipfile
from dataclasses import dataclass

from tests.support.reading import workbook

HEADER = ("id", "amount")
# An amount that the layout rejects.
BAD = "x"


@dataclass(eq=False)
class File:
    """One version of a file. Saving it again, even with the same bytes, makes another."""

    name: str
    lines: list
    content: bytes

    @property
    def rows(self):
        return [line for line in self.lines if BAD not in line]

    @property
    def rejected(self):
        return len(self.lines) - len(self.rows)

    @property
    def key(self):
        return self.name, self.content

    def __repr__(self):
        return f"{self.name}[{written(self.lines)}]"


def written(rows):
    return " ".join(f"{key}:{amount}" for key, amount in rows)


def saved_as(stem, lines, form="plain"):
    if form == "workbook":
        return File(f"{stem}.xlsx", lines, _packed_now(workbook([HEADER, *lines])))
    lines, newline = lines[::-1] if form == "reversed" else lines, "\r\n" if form == "crlf" else "\n"
    text = "".join(f"{key},{amount}{newline}" for key, amount in [HEADER, *lines])
    return File(f"{stem}.csv", lines, text.encode())


def _packed_now(content):
    """Dates each member by the test's clock. Some have the real time, which would tell each story differently."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    return packed.getvalue()


class Rows:
    """Makes rows that no file has had, and changed copies of a file's."""

    EDITS = ("cell", "grow", "roll", "shrink", "double", "rejects", "spoil", "rewrite")

    def __init__(self):
        self.numbers = itertools.count(100)

    def new(self, count):
        return [(number, number) for number in itertools.islice(self.numbers, count)]

    def edited(self, lines, edit):
        match edit:
            case "cell":
                return [(key, next(self.numbers)) for key, _ in lines[:1]] + lines[1:]
            case "grow":
                return lines + self.new(2)
            case "roll":
                return lines[1:] + self.new(1)
            case "shrink":
                return lines[:-1]
            case "double":
                return lines[-1:] + lines
            case "rejects":
                return [(key, key if amount == BAD else amount) for key, amount in lines]
            case "spoil":
                return [(key, BAD) for key, _ in self.new(1)] + lines
            case "rewrite":
                return lines[-10:] + self.new(len(lines[-10:]) + 1)
        raise ValueError(edit)
