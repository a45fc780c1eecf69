"""Finds the header among the first rows of a table, for every reader. Cells come as text, or None."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_high

from exports.common.errors import DataError
from processes.extract.headers import VALUE, Cells, clean, declared_names, find_row_with_names, fold, usual_width
from processes.extract.settings import TableSettings

DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
YEAR = re.compile(r"(19|20)\d\d")
UNIT = re.compile(
    r"\[.+\]|\(\D+\)|[%‰$€£¥]|°[CF]?|(?:in |[Tk])?(?:EUR|USD|GBP|CHF)|pcs|Stk\.?|lbs?|ft|min|sec|ppm|deg ?[CF]?|"
    r"(?:[kmµcdhM]?(?:[gmlLsVAW]|Wh|Pa|Hz|mol|bar)[23²³]?|[hKt])(?:/\w{1,4})?"
)
UNDERLINE = re.compile(r"[-=]{2,}")
# What a record may have in place of a number.
NO_VALUE = re.compile(r"\W*|n\W?[ad]\W?|nan|null|none|nil|\\N|#.*", re.IGNORECASE)
# So many rows tell what a column holds.
FEW_ROWS = 20
# The merged cells that start in one row: by column, how many columns and rows each takes.
Spans = Mapping[int, tuple[int, int]]


@dataclass(frozen=True)
class Header:
    """Where a table's data starts: `skip` rows stand above it, and the last `height` of them give the names `cells`."""

    skip: int
    cells: Cells | None
    height: int


class UnsureTitleError(DataError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} could be a title, the header or a record. "
            "Set `num_header_lines` to the number of lines above the first record."
        )


def find_header(
    rows: Sequence[Cells], places: Sequence[str], layout: TableSettings, spans: Mapping[int, Spans] | None = None
) -> Header:
    """Find the header below any titles. `rows` are the first rows, blank ones too, and `places` are like "Line 3"."""
    cleaned = [[clean(cell) for cell in row] for row in rows]
    if not any(map(any, cleaned)):
        return Header(len(rows), None, 0)
    declared = declared_names(layout)
    index = find_row_with_names(cleaned, declared)
    # One name beside numbers may be the label of a totals row.
    is_named = index is not None and not (len(declared) == 1 and any(map(VALUE.fullmatch, cleaned[index])))
    if index is None or not is_named:
        index = _first_below_titles(cleaned)
    for top in (index, index - 1):
        if top >= 0 and (names := two_row_names(cleaned[top:], layout, (spans or {}).get(top, {}))):
            return Header(top + 2, names, 2)
    below = cleaned[index + 1 :]
    if not is_named and _is_data(cleaned[index], below):
        check_titles(cleaned[:index], places, cleaned[index:], is_header_sure=False, least_filled=1)
        _check_no_later_names(cleaned, index, places, layout)
        return Header(index, None, 0)
    is_sure = is_named or _heads_values(cleaned[index], below)
    # A name does not come again in its own column, as a value may.
    recurs = any(0 < sum(a == b != "" for a, b in zip(cleaned[index], row, strict=False)) < len(row) for row in below)
    check_titles(cleaned[:index], places, below, is_sure, least_filled=1 if recurs and not is_sure else 2)
    if below and not layout.as_stored and _is_below_names(below[0], below[1:]):
        return Header(index + 2, cleaned[index], 2)
    if not is_named:
        _check_no_later_names(cleaned, index, places, layout)
    return Header(index + 1, rows[index], 1)


def _is_below_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row only underlines the header, or gives the units of its columns of numbers."""
    filled = {at: cell for at, cell in enumerate(row) if cell not in ("", "-")}
    are_units = all(UNIT.fullmatch(cell) and _holds_values(below, at) for at, cell in filled.items())
    return len(row) > 1 and bool(filled) and (are_units or (len(filled) > 1 and all(map(UNDERLINE.fullmatch, row))))


def _check_no_later_names(rows: list[list[str]], top: int, places: Sequence[str], layout: TableSettings) -> None:
    """Refuse a row that reads as a header itself: the one below the first, or one below a blank row soon after."""
    for index in range(top + 1, min(top + FEW_ROWS, len(rows)) if not layout.as_stored else 0):
        row, below = rows[index], [each for each in rows[index + 1 : index + 1 + FEW_ROWS] if any(each)]
        is_apart = not any(rows[index - 1])
        if not (is_apart or index == top + 1) or len(below) < 2 or any(map(VALUE.fullmatch, row)) or row == rows[top]:
            continue
        words = {at: cell for at, cell in enumerate(row) if not NO_VALUE.fullmatch(cell)}
        names = {
            cell
            for at, cell in words.items()
            if cell not in layout.null_strings and all(VALUE.fullmatch("".join(each[at : at + 1])) for each in below)
        }
        # One word over numbers may be a remark, unless the first row makes a poor header.
        is_poor = any(not "".join(rows[top][at : at + 1]) for at in words if at) or rows[top][0].startswith("# ")
        if len(names) > (not is_poor and not (is_apart and any(map(VALUE.fullmatch, rows[top])))):
            raise UnsureTitleError(places[index])


def check_titles(
    titles: Sequence[list[str]], places: Sequence[str], rows: list[list[str]], is_header_sure: bool, least_filled: int
) -> None:
    """Refuse to skip a line that could be a record: one that touches the table, and is filled as its rows are."""
    rows = [row for row in rows if any(row)][:FEW_ROWS]
    width = usual_width(rows)
    if is_header_sure:
        least_filled = max(least_filled, min((sum(map(bool, row)) for row in rows), default=0))
    for index in reversed(range(len(titles)) if rows else ()):
        filled = {at: cell for at, cell in enumerate(titles[index]) if cell}
        if not filled:
            return
        has_values = any(map(VALUE.fullmatch, filled.values()))
        fits = all(bool(VALUE.fullmatch(cell)) == _holds_values(rows, at) for at, cell in filled.items())
        is_like_row = len(titles[index]) == width and len(filled) >= least_filled and not _is_label(titles[index])
        if is_like_row and fits and (has_values or not is_header_sure):
            raise UnsureTitleError(places[index])


def two_row_names(rows: Sequence[Cells], layout: TableSettings, spans: Spans) -> list[str] | None:
    """Join the first two rows, such as 2026 over Plan and Actual, to names. None unless both are the header."""
    height = layout.header_rows or (1 if layout.as_stored else None)
    if len(rows) < 2 or height == 1:
        return None
    pairs = [(clean(a), clean(b)) for a, b in zip_longest(*rows[:2])]
    upper, lower = [a for a, _ in pairs], [b for _, b in pairs]
    below = [[clean(cell) for cell in row] for row in rows[2 : 2 + FEW_ROWS]]
    if not any(upper) or not any(lower) or _is_data(lower, below):
        return None
    groups = _groups(upper, lower, spans)
    over = {at: upper[group.start] for group in groups for at in group}
    names = [" ".join(filter(None, (over.get(at, a), b))) for at, (a, b) in enumerate(pairs)]
    if height == 2:
        return names
    declared = declared_names(layout)
    if find_row_with_names([names], declared) is None and find_row_with_names([lower], declared) is not None:
        return None
    is_needed = _has_repeats(lower) or any(a and not b for a, b in pairs)
    if spans:
        # A title may be merged too, but from the first column on, and not in parts that fill the row.
        is_grouped = bool(groups) and (
            is_needed or groups[0].start > 0 or (len(groups) > 1 and len(over) == len(pairs))
        )
        is_header = is_grouped or any(rows_taken == 2 for _, rows_taken in spans.values())
    else:
        are_alike = len(groups) > 1 and len({tuple(lower[at] for at in group) for group in groups}) == 1
        is_header = is_needed and (are_alike or any(_holds_values(below, at) for at in over))
    return names if is_header and not _has_repeats(names) else None


def _groups(upper: list[str], lower: list[str], spans: Spans) -> list[range]:
    """Find the columns that share an upper name: those that it is merged over, or else those up to the next one."""
    groups = []
    for start in (at for at, name in enumerate(upper) if name and lower[at]):
        most = min(start + spans.get(start, (1, 1))[0], len(upper)) if spans else len(upper)
        end = next((at for at in range(start + 1, most) if upper[at] or not lower[at]), most)
        if end > start + 1:
            groups.append(range(start, end))
    return groups


def _has_repeats(names: list[str]) -> bool:
    folded = [fold(name) for name in names if name]
    return len(set(folded)) < len(folded)


def _holds_values(rows: Sequence[list[str]], index: int) -> bool:
    """Whether most of a column's first cells are numbers, dates or times."""
    cells = [row[index] for row in rows[:FEW_ROWS] if index < len(row) and row[index]]
    return sum(bool(VALUE.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def _heads_values(row: list[str], below: list[list[str]]) -> bool:
    return any(cell and _holds_values(below, index) for index, cell in enumerate(row))


def _is_label(row: list[str]) -> bool:
    """Whether a row is one such as `Account:,Main`."""
    return sum(map(bool, row)) <= 2 and next(filter(None, row)).endswith(":")


def _first_below_titles(rows: list[list[str]]) -> int:
    """Find the table's first row, below any titles, labels and notes. It may be a header or data."""
    filled = [sum(map(bool, row)) for row in rows]
    used = [index for index, count in enumerate(filled) if count]
    width = usual_width(rows)
    typical = median_high(filled[index] for index in used[len(used) // 2 :])
    fullest = max(filled[index] for index in used if len(rows[index]) == width)
    best = used[0]
    for index in used[1:]:
        top, row = rows[best], rows[index]
        is_label = _is_label(top)
        if filled[best] >= typical and filled[best] * 2 > fullest and not is_label:
            break
        if len(row) < width - 1 or filled[index] < filled[best] + (not is_label):
            continue
        stands_apart = len(top) < width or 0 in filled[best:index]
        if any(map(VALUE.fullmatch, row)):
            is_title = filled[best] == 1 and (stands_apart or fullest > 2)
        else:
            # A header may lack the name of its first column, and little else.
            has_gaps = bool(top[0]) or filled[best] < filled[index] - 1
            is_in_notes = best > used[0] and filled[best - 1] > 0
            is_title = is_label or stands_apart or any(map(VALUE.fullmatch, top))
            is_title |= has_gaps and (is_in_notes or filled[best] * 2 <= filled[index])
        if is_title:
            best = index
        elif filled[index] * 2 > fullest and not is_label:
            break
    return best


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is like those below it. Years, dates and 1, 2, 3 may also head columns of numbers."""
    values = [cell for cell in row if VALUE.fullmatch(cell)]
    if not values:
        return False
    for index, cell in enumerate(row):
        under = [other[index] for other in below[:FEW_ROWS] if index < len(other) and other[index]]
        is_over_values = bool(under) and all(map(VALUE.fullmatch, under))
        if cell and is_over_values and not VALUE.fullmatch(cell):
            return False
        if DATE.match(cell) and under and not any(map(DATE.match, under)):
            return False
        if YEAR.fullmatch(cell) and under and not any(map(YEAR.fullmatch, under)) and index:
            return False
    counts_up = all(a.isdecimal() and len(a) < 9 and b == str(int(a) + 1) for a, b in pairwise(values))
    return not (len(values) > 2 and counts_up and not VALUE.fullmatch(row[0]))
