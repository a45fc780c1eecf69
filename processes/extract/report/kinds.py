"""The kinds of a sample's lines, each with its role in the report."""

from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Literal

from processes.extract.report.cells import cells_of
from processes.extract.report.wording import CHANGING

# A `title` is the same wherever it stands, but for dates and numbers. A `balance` is one that is carried forward.
# A `sum` is a total that has all that a row has, and only its group's name: nothing but its figures marks it.
Role = Literal["row", "wrapped", "heading", "total", "sum", "balance", "title", "column names", "unknown"]


@dataclass
class Kind:
    """Lines that are alike, by their places in the sample."""

    role: Role
    numbers: list[int]
    # The words that will be the same in any file, such as "Total" and "Customer:".
    labels: frozenset[str] = frozenset()
    # Of wrapped lines: they go on with the text above them, and have no columns of their own.
    is_under_text: bool = False


@dataclass
class Sorting:
    """A sample's lines, without form feeds and carriage control, and their kinds. Those of a row come in order."""

    lines: list[str]
    # 1 if the first position holds carriage control.
    margin: int
    kinds: list[Kind] = field(default_factory=list)
    # The line that starts another table. From there on, no line has a role.
    end: int | None = None
    # The lines that line up as rows do and may be none, each with the reason.
    doubtful: dict[int, str] = field(default_factory=dict)

    def of(self, *roles: Role) -> list[Kind]:
        return [kind for kind in self.kinds if kind.role in roles]

    def texts(self, *kinds: Kind) -> list[str]:
        return [self.lines[number] for kind in kinds for number in kind.numbers]


def by_words(lines: list[str], role: Role, numbers: list[int]) -> list[Kind]:
    """Make a kind of the lines that have the same words."""
    alike: dict[frozenset[str], list[int]] = {}
    for number in numbers:
        words = (word for cell in cells_of(lines[number]) if cell.sort == "text" for word in cell.text.split())
        alike.setdefault(frozenset(filterfalse(CHANGING.fullmatch, words)), []).append(number)
    return [Kind(role, group, labels) for labels, group in alike.items()]
