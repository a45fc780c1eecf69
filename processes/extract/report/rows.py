"""Finds which of a sample's lines make its rows, and which add rows up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from processes.extract.report.cells import Cell, Shape, cells_of, group_by_shape, has_figures, value_of
from processes.extract.report.tables import plain_list
from processes.extract.report.wording import CLOSING, OPENING, PAGE, is_total_label, without_page
from processes.extract.total_labels import label_of

MOST_LINES_OF_A_ROW = 8
# So many rows in a sample, each with one line of text below it, are rows of two lines. Fewer may all have wrapped.
ROWS_FOR_A_SECOND_LINE = 8


@dataclass
class Rows:
    # The numbers of the rows' first lines, then of their second lines, and so on.
    parts: list[list[int]]
    # Lines with a total or a balance.
    summaries: list[int]


def find_rows(lines: Sequence[str], printed: Sequence[int]) -> Rows | None:
    """Find the rows among the `printed` lines, which are those with words or figures. None if no lines are alike."""
    labelled = {number for number in printed if _is_labelled(cells_of(lines[number]))}
    if listed := [number for number in plain_list(lines) if any(map(str.isalnum, lines[number]))]:
        labelled_rows = _rows_among(lines, set(listed) - labelled, labelled) if labelled < set(listed) else set()
        if rest := sorted(set(listed) - labelled | labelled_rows):
            return Rows([rest], sorted(labelled - labelled_rows))
    groups = group_by_shape(lines, (number for number in printed if number not in labelled))
    main = max(groups, key=lambda group: _weight(lines, group), default=None)
    if main is None or not _weight(lines, main):
        return None
    parts = _chained(lines, printed, groups, main)
    rows, summaries = set(parts[0]), set(labelled)
    if len(parts) == 1:
        for group in groups:
            if group is not main and _are_rows_too(lines, group, sorted(rows)):
                is_sum = len(_adding_up(lines, rows, group)) * 2 > len(group) and not _has_date(lines[group[0]])
                (summaries if is_sum else rows).update(group)
        for number in _adding_up(lines, rows, sorted(rows), wholly=True):
            if number + 1 not in rows and not _has_date(lines[number]):
                rows.remove(number)
                summaries.add(number)
        rows -= _headings_among(lines, rows)
    named = _rows_among(lines, rows, labelled)
    for index, part in enumerate(parts[1:], 1):
        above = set(parts[index - 1]) | (named if index == 1 else set())
        part += [number for number in _rows_among(lines, set(part), labelled) if number - 1 in above]
    parts[0] = list(rows | named)
    return Rows([sorted(part) for part in parts], sorted(summaries.difference(*parts)))


def is_opening(cells: Sequence[Cell]) -> bool:
    """Whether a line gives a balance from before. One that names a group first is that group's heading."""
    return any(OPENING.search(cell.text) for cell in [cell for cell in cells if cell.sort == "text"][:1])


def _is_labelled(cells: Sequence[Cell]) -> bool:
    has_label = is_opening(cells) or any(is_total_label(cell.text) for cell in cells if not cell.is_figure)
    return has_label and has_figures(cells)


def _has_date(line: str) -> bool:
    return any(cell.sort == "date" for cell in cells_of(line))


def _weight(lines: Sequence[str], group: list[int]) -> float:
    """How much speaks for a group as the rows: many lines that differ, with several cells, and amounts among them."""
    different = {without_page(lines[number]): cells_of(lines[number]) for number in group}
    if len(different) < 2:
        return 0
    return sum(
        min(len(cells), 5) * (2 if any(cell.sort == "amount" for cell in cells) else 1 if has_figures(cells) else 0.6)
        for cells in different.values()
        if len(cells) > 1
    )


def _chained(lines: Sequence[str], printed: Sequence[int], groups: list[list[int]], main: list[int]) -> list[list[int]]:
    """Add the lines that stand above or below each of the main ones, once each: they are parts of the same row."""
    group_of = {number: group for group in groups for number in group}
    parts = [list(main)]
    for step in (-1, 1):
        beside = dict(zip(printed[::step], printed[::step][1:], strict=False))
        while len(parts) < MOST_LINES_OF_A_ROW:
            edge, taken = parts[0 if step < 0 else -1], set().union(*parts)
            near = [beside[each] for each in edge if beside.get(each) in group_of and beside[each] not in taken]
            own = {id(group_of[number]): group_of[number] for number in near}.values()
            alike = [group for group in own if len(set(near).intersection(group)) > 0.6 * len(group)]
            part = [number for group in alike for number in group if len(group) > 1 or number > min(main)]
            part = [number for number in part if not PAGE.search(lines[number])]
            if len(part) < 2 or len(near) < 0.8 * len(edge) or abs(len(part) - len(edge)) > len(edge) // 25:
                break
            is_text = all(len(cells_of(lines[number])) == 1 for number in part)
            is_under_text = step > 0 and Shape(lines[number] for number in edge).fit(cells_of(lines[part[0]])).matched
            if is_text and is_under_text and len(part) < ROWS_FOR_A_SECOND_LINE:
                break
            parts.insert(0 if step < 0 else len(parts), part)
    return parts


def _are_rows_too(lines: Sequence[str], group: list[int], rows: list[int]) -> bool:
    """Whether lines of another shape are rows all the same, with some cells blank or some more of them filled."""
    shape = Shape(lines[number] for number in rows[:: len(rows) // 200 + 1])
    # A table of its own may stand above or below the rows.
    if group[0] > rows[-1] + 2 or group[-1] < rows[0] - 2:
        leads = shape.fit(cells_of(lines[group[0]]))
        if not leads.has_lead or leads.missing:
            return False
    fitting = 0
    for number in group:
        cells = cells_of(lines[number])
        fit = shape.fit(cells)
        figures = sum(cell.is_figure for cell in fit.matched if cell is not cells[0] or cell.sort == "amount")
        is_coded = cells[0].sort != "text" and len(fit.matched) > 1 and group[0] > rows[0]
        is_led = fit.has_lead and (cells[0].sort == "date" or len(fit.matched) > 2 or is_coded)
        is_among = number - 1 in rows and number + 1 in rows
        has_enough = len(fit.matched) > 1 or (figures and not fit.missing) or is_among
        is_whole = fit.missing * 2 <= len(fit.matched) or is_led
        fitting += bool((figures or is_led) and has_enough and is_whole and fit.clashes * 3 <= len(fit.matched))
    return fitting > 0.6 * len(group)


def _adding_up(lines: Sequence[str], rows: set[int], tried: Sequence[int], wholly: bool = False) -> set[int]:
    """Find the tried lines with a figure that is the sum of the rows above it, back to some break between rows.

    With `wholly`, each of the line's figures must be the sum of several rows.
    """
    sums, found, wanted = Counter[int](), set[int](), set(tried)
    # For each column, its running sums at the breaks, with how many rows came before.
    at_breaks: dict[int, dict[Decimal | int, int]] = {}
    count = 0
    for number in sorted(rows | wanted):
        cells = cells_of(lines[number])
        figures = {
            cell.tip: value_of(cell.text)
            for cell in cells
            if cell.sort == "amount" or cell.is_figure > (cell is cells[0])
        }
        if number in wanted:
            starts = [at_breaks.get(tip, {0: 0}).get(sums[tip] - value) for tip, value in figures.items() if value]
            spans = [count - start for start in starts if start is not None]
            if (len(spans) == len(starts) and min(spans, default=0) > 1) if wholly else spans:
                found.add(number)
                continue
        if number in rows:
            for tip in sums if number - 1 not in rows else ():
                at_breaks.setdefault(tip, {0: 0})[sums[tip]] = count
            for tip, value in figures.items():
                sums[tip] += value  # type: ignore[assignment]
            count += 1
    return found


def _headings_among(lines: Sequence[str], rows: set[int]) -> set[int]:
    """In a table of words, the names of the columns line up as a row does. They come first, and have no digit."""
    worded = {number for number in rows if not any(map(str.isdigit, lines[number]))}
    first = min(rows - worded, default=0)
    names = {lines[number] for number in rows if number < first}
    return {number for number in worded if lines[number] in names} if len(worded) * 2 < len(rows) else set()


def _rows_among(lines: Sequence[str], rows: set[int], labelled: set[int]) -> set[int]:
    """Find the rows that only have a word for a total in a name, as Total Wine has."""
    shape = Shape(lines[number] for number in sorted(rows)[:: len(rows) // 200 + 1])
    sums, found = _adding_up(lines, rows, sorted(labelled)), set()
    has_codes = sum(sort != "figure" or at < 12 for at, sort in shape.usual) > 1
    for number in labelled:
        cells = cells_of(lines[number])
        fit = shape.fit(cells)
        labels = [label for cell in cells if (label := label_of(cell.text))]
        is_sure = any(label.is_sure or label.is_plain for label in labels) and not has_codes
        if is_sure or is_opening(cells) or CLOSING.search(lines[number]) or fit.clashes or fit.missing:
            continue
        is_among = bool({number - 1, number + 1} & rows) and number not in sums
        is_led = fit.has_lead and cells[0].start <= max(at for at, _ in shape.leads)
        if (is_led and has_codes and cells[0].sort != "text") or (is_among and (is_led or number + 1 in rows)):
            found.add(number)
    return found
