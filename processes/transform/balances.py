"""Where the rows of a reconciliation's two sides went, in counts and sums.

Jobs store this, so any change but a new field with a default needs a migration.
"""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from pathlib import Path

import msgspec

# It lies beside the transformed stage.
FILE_NAME = "balance.json"
# Sums have up to 38 digits, and Python would keep 28.
DIGITS = 60


@dataclass(frozen=True)
class Tally:
    rows: int
    # One for each of the balance's columns.
    sums: list[Decimal]


@dataclass(frozen=True)
class SideBalance:
    """One side: what each pass paired and what was left add up to `whole`, which is counted beforehand."""

    passes: list[Tally]
    left: Tally
    whole: Tally

    @property
    def is_balanced(self) -> bool:
        parts = [*self.passes, self.left]
        sums = zip(self.whole.sums, *(part.sums for part in parts), strict=True)
        with localcontext(prec=DIGITS):
            return sum(part.rows for part in parts) == self.whole.rows and all(sum(rest) == own for own, *rest in sums)


@dataclass(frozen=True)
class Line:
    """A line of a balance as it is shown: both sides' rows, and for each column their sums and the difference."""

    label: str
    detail: str
    cells: list[str]


@dataclass(frozen=True)
class Balance:
    # The other side's name.
    name: str
    # Each pass in words.
    passes: list[str]
    columns: list[str]
    input: SideBalance
    other: SideBalance

    @property
    def lines(self) -> list[Line]:
        passes = enumerate(zip(self.passes, self.input.passes, self.other.passes, strict=True), 1)
        return [
            *(Line(f"Both, by pass {number}", words, self._cells(*sides)) for number, (words, *sides) in passes),
            Line("Input only", "", self._cells(self.input.left, None)),
            Line("Other only", "", self._cells(None, self.other.left)),
            Line("All", "", self._cells(self.input.whole, self.other.whole)),
        ]

    def _cells(self, ours: Tally | None, theirs: Tally | None) -> list[str]:
        """All the sums of a column get as many places as the longest has."""
        cells = [f"{side.rows:,}" if side else "" for side in (ours, theirs)]
        tallies = [each for side in (self.input, self.other) for each in (*side.passes, side.left)]
        for at in range(len(self.columns)):
            places = max(len(f"{each.sums[at]:f}".partition(".")[2]) for each in tallies)
            one, other = (side.sums[at] if side else None for side in (ours, theirs))
            with localcontext(prec=DIGITS):
                difference = (one or Decimal()) - (other or Decimal())
            cells += ["" if each is None else f"{each:,.{places}f}" for each in (one, other, difference)]
        return cells

    def __str__(self) -> str:
        pairs = sum(each.rows for each in self.input.passes)
        return (
            f"Reconciled with {self.name}: {pairs:,} in both, {self.input.left.rows:,} only in the input, "
            f"{self.other.left.rows:,} only on the other side."
        )

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> "Balance | None":
        path = folder / FILE_NAME
        return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else None
