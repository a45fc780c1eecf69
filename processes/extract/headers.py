"""Names a table's columns from its header. Cells come as text, or None."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.settings import TableSettings

Cells = Sequence[str | None]

# How many rows are looked at to find the header.
SAMPLE_ROWS = 200
# NUL and the other control characters count as whitespace.
WHITESPACE = "".join(map(chr, [*range(0x21), *range(0x7F, 0xA1), *range(0x2000, 0x200C), 0x202F, 0x3000, 0xFEFF]))
POSITIONAL = re.compile(r"\$\d+")
VALUE = re.compile(r"[-+−(]?[$€£]?[.,]?\d[-\d.,:/' T]*[)%Z]?")


def column_names(cells: Cells | None, width: int, layout: TableSettings) -> list[str | None]:
    """Name `width` columns distinctly. None marks one that `headers` drops; one with no name gets its position."""
    given = layout.headers or cells or ()
    names = [clean(given[index]) if index < len(given) else "" for index in range(width)]
    dropped = {index for index, name in enumerate(names[: len(layout.headers)]) if not name}
    kept = iter(distinct([name or f"${index}" for index, name in enumerate(names) if index not in dropped]))
    return [None if index in dropped else next(kept) for index in range(width)]


def check_order(cells: Cells | None, names: Sequence[str | None], key: str = "headers") -> None:
    """Refuse names that go by position over a header that has them in other places: values would change columns."""
    found = [fold(clean(cell)) for cell in cells or ()]
    given = {index: fold(name) for index, name in enumerate(names) if name}
    present = {index: name for index, name in given.items() if name in found}
    moved = [index for index, name in present.items() if found[index : index + 1] != [name]]
    if len(moved) > 1 or (moved and present == given):
        shown = ", ".join(clean(cell)[:60] for cell in (cells or ())[:30])
        advice = ", or leave it out, so that the header names the columns" * (key == "headers")
        raise DataError(f"The header has the names of `{key}` in another order: {shown}. Change `{key}`{advice}.")


def named_width(cells: Cells | None, width: int, layout: TableSettings) -> int:
    """Count the columns up to the last that has a name. With no names at all, positions are the names."""
    if layout.headers:
        return len(layout.headers)
    return max((index + 1 for index, cell in enumerate(cells or ()) if clean(cell)), default=width)


def distinct(names: Sequence[str]) -> list[str]:
    """Rename repeated names to name_2, name_3. Case does not tell names apart, since databases ignore it."""
    taken = {name.casefold() for name in names}
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        key = name.casefold()
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in taken:
                uses[key] += 1
            name = f"{name}_{uses[key]}"
            taken.add(name.casefold())
        result.append(name)
    return result


def check_width(width: int, limits: Limits) -> None:
    """Refuse more columns than the limit."""
    if width > limits.columns:
        raise DataError(f"There are {width:,} columns or more, and the limit is {limits.columns:,}.")


def clean(cell: str | None) -> str:
    """Trim a cell's text. An empty cell gives an empty text."""
    return (cell or "").strip(WHITESPACE)


@lru_cache(4096)
def fold(name: str) -> str:
    """Reduce a column's name to what its spellings have in common: no case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name)).casefold() or name


def declared_names(layout: TableSettings) -> list[str]:
    """The names that the layout expects to find in a header."""
    names = layout.headers or [
        *(field.source or name for name, field in layout.fields.items() if not field.optional),
        *layout.include_columns,
    ]
    return [name for name in names if name and not POSITIONAL.fullmatch(name)]


def find_row_with_names(rows: Sequence[Cells], names: Iterable[str]) -> int | None:
    """Find the first row that holds all these names. A title that happens to be the only name does not count."""
    wanted = {fold(name) for name in names}
    if not wanted:
        return None
    found = [index for index, row in enumerate(rows) if wanted <= {fold(clean(cell)) for cell in row}]
    wide = [index for index in found if sum(bool(clean(cell)) for cell in rows[index]) > 1]
    return next(iter(wide or found), None)


def usual_width(rows: Sequence[Cells]) -> int:
    """The number of cells in most rows. Titles stand on top, so the lower half decides."""
    widths = [len(row) for row in rows if any(map(clean, row))] or [len(row) for row in rows] or [0]
    lower, overall = Counter(widths[len(widths) // 2 :]), Counter(widths)
    return max(overall, key=lambda width: (lower[width], overall[width] * width))
