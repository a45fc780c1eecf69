"""A sheet's formulas as runs: the cells of a column that one formula is filled down through."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.blocks import Block, Store
from exports.writers.excel.saved.formulas import Formula
from exports.writers.excel.saved.rows import attributes_of, column_of, unescaped

# Groups: the column's letters, the row, the cell's other attributes, the formula's attributes, its text, its result.
FORMULA_CELL = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"([^>]*)>\s*<f(\s[^>]*?)??(?:/>|>([^<]*)</f>)\s*'
    rb"(<v\b[^>]*/>|<v\b[^>]*>[^<]*</v>|<is>.*?</is>)?",
    re.DOTALL,
)
TRUTHS = (b"TRUE()", b"FALSE()")


@dataclass(slots=True)
class Run:
    column: int
    top: int
    bottom: int
    formula: Formula
    # The cells that it fills, if it is an array formula for more than its own.
    array: Area | None = None

    @property
    def is_filled_down(self) -> bool:
        return self.bottom > self.top


class Runs:
    """Finds the runs of a sheet, and reads each block for that only once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._blocks: list[Block] = []
        self._in_block: dict[Block, list[Run]] = {}
        # Excel writes a shared formula once, and gives the other cells its number.
        self._shared: dict[bytes, Formula] = {}
        self._columns: dict[int, list[Run]] = {}

    def of(self, blocks: list[Block]) -> "Runs":
        if blocks is not self._blocks:
            self._blocks, self._columns = blocks, defaultdict(list)
            self._in_block = {b: self._in_block.get(b) or self._find(b) for b in blocks if b.has_formulas}
            for run in (run for runs in self._in_block.values() for run in runs):
                column = self._columns[run.column]
                if column and column[-1].bottom + 1 == run.top and column[-1].formula == run.formula:
                    column[-1] = replace(column[-1], bottom=run.bottom)
                else:
                    column.append(run)
        return self

    def __iter__(self) -> Iterator[Run]:
        return (run for runs in self._columns.values() for run in runs)

    def in_column(self, column: int) -> list[Run]:
        return self._columns.get(column, [])

    def at(self, row: int, column: int) -> Run | None:
        runs = self.in_column(column)
        place = bisect_right(runs, row, key=lambda run: run.top)
        return runs[place - 1] if place and runs[place - 1].bottom >= row else None

    def _find(self, block: Block) -> list[Run]:
        runs: list[Run] = []
        latest: dict[bytes, tuple[Run, Callable[[int], str]]] = {}
        for letters, digits, _, attributes, xml, _ in FORMULA_CELL.findall(self._store.read(block)):
            if xml in TRUTHS:
                continue
            row, text, number = int(digits), unescaped(xml), attributes_of(attributes).get(b"si")
            shared = self._shared.get(number) if number and not text else None
            run, spell = latest.get(letters, (None, str))
            if run and run.bottom + 1 == row and (shared == run.formula if shared else spell(row) == text):
                run.bottom = row
            else:
                column = column_of(letters)
                run = Run(column, row, row, shared or Formula.of(text, row, column))
                known = attributes_of(attributes)
                if known.get(b"t") == b"array" and b":" in known.get(b"ref", b""):
                    run.array = Area.of(known[b"ref"].decode())
                runs.append(run)
                latest[letters] = run, run.formula.speller(column)
            if number and text:
                self._shared[number] = run.formula
        return runs
