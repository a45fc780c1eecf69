"""Finds which of a sample's lines make its rows, and which add rows up."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from processes.extract.report.adding import adding_up
from processes.extract.report.balances import balances_among
from processes.extract.report.cells import Cell, Shape, cells_of, group_by_shape, has_figures
from processes.extract.report.gutters import by_gutters
from processes.extract.report.odd_rows import odd_rows
from processes.extract.report.tables import plain_list, underlined_names
from processes.extract.report.traits import common_traits, lacked
from processes.extract.report.unmarked_totals import proven_totals
from processes.extract.report.wording import CLOSING, OPENING, PAGE, are_column_names, is_total_label, without_page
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
    # Lines that only state the running balance.
    balances: list[int] = field(default_factory=list)
    # Those that line up as rows do and may be none, each with the reason.
    doubtful: dict[int, str] = field(default_factory=dict)


def find_rows(lines: Sequence[str], printed: Sequence[int]) -> Rows | None:
    """Find the rows among the `printed` lines, which are those with words or figures. None if no lines are alike."""
    found = _lined_up(lines, printed)
    if found is None:
        return None
    if len(found.parts) == 1:
        rows = set(found.parts[0])
        labelled = (number for number in found.summaries if _is_labelled(cells_of(lines[number])))
        balances = balances_among(lines, rows, set(printed).difference(rows, labelled))
        found = Rows([sorted(rows - balances)], sorted(set(found.summaries) - balances), sorted(balances))
    summaries, doubtful = odd_rows(lines, found.parts, found.summaries)
    parts = [[number for number in part if number not in doubtful and number not in summaries] for part in found.parts]
    parts = parts if len(parts) > 1 else _in_turns(lines, parts[0]) or parts
    return Rows(parts, sorted(summaries.union(found.summaries)), found.balances, doubtful) if all(parts) else found


def _lined_up(lines: Sequence[str], printed: Sequence[int]) -> Rows | None:
    labelled = {number for number in printed if _is_labelled(cells_of(lines[number])) or _is_underscored(lines, number)}
    if listed := [number for number in plain_list(lines) if any(map(str.isalnum, lines[number]))]:
        labelled_rows = _rows_among(lines, set(listed) - labelled, labelled) if labelled < set(listed) else set()
        if rest := sorted(set(listed) - labelled | labelled_rows):
            return Rows([rest], sorted(labelled - labelled_rows))
    untried = labelled | _page_tops(lines, printed)
    groups = group_by_shape(lines, (number for number in printed if number not in untried))
    main = max(groups, key=lambda group: _weight(lines, group), default=None)
    if main is None or not _weight(lines, main):
        return None
    if (wider := by_gutters(lines, set(main), set(printed) - untried)) != set(main):
        main, apart = sorted(wider), ([number for number in group if number not in wider] for group in groups)
        groups = [main, *filter(None, apart)]
    parts = _chained(lines, printed, groups, main)
    rows, summaries = set(parts[0]), set(labelled)
    if len(parts) == 1:
        # A group may fit only once another has widened the rows' shape.
        for group in groups * 2:
            if group[0] not in rows and group[0] not in summaries and _are_rows_too(lines, group, sorted(rows)):
                sums = adding_up(lines, rows, group)
                is_sure = max(sums.values(), default=0) > 1 or all(cell.is_figure for cell in cells_of(lines[group[0]]))
                is_sum = is_sure and len(sums) * 2 > len(group) and not _has_date(lines[group[0]])
                (summaries if is_sum else rows).update(group)
        rows = by_gutters(lines, rows, set(printed) - untried - rows - summaries)
        totals = proven_totals(lines, rows)
        rows, summaries = rows - totals, summaries | totals
        rows -= _headings_among(lines, rows)
        further = _below_totals(lines, rows, summaries)
        rows, summaries = rows - further, summaries | further
    named = _rows_among(lines, rows, labelled)
    for index, part in enumerate(parts[1:], 1):
        above = set(parts[index - 1]) | (named if index == 1 else set())
        part += [number for number in _rows_among(lines, set(part), labelled) if number - 1 in above]
    parts[0] = sorted(rows | named)
    return Rows([sorted(part) for part in parts], sorted(summaries.difference(*parts)))


def _page_tops(lines: Sequence[str], printed: Sequence[int]) -> set[int]:
    """Find the lines that end in a page's number, if they are all as the first line is. An index has other words."""
    paged = [each for each in printed if any(found.end() == len(lines[each]) for found in PAGE.finditer(lines[each]))]
    are_tops = paged[:1] == list(printed[:1]) and len({without_page(lines[each]) for each in paged}) == 1
    return set(paged) if are_tops and paged[0] + 1 not in printed else set()


def is_opening(cells: Sequence[Cell]) -> bool:
    """Whether a line gives a balance from before. One that names a group first is that group's heading."""
    return any(OPENING.search(cell.text) for cell in [cell for cell in cells if cell.sort == "text"][:1])


def _is_labelled(cells: Sequence[Cell]) -> bool:
    has_label = is_opening(cells) or any(is_total_label(cell.text) for cell in cells if not cell.is_figure)
    return has_label and has_figures(cells)


def _is_underscored(lines: Sequence[str], number: int) -> bool:
    """Whether a line has only figures, below a short rule that closes the figures above it."""
    rule = lines[number - 1] if number > 1 else ""
    is_drawn = rule.startswith(" " * 8) and not any(map(str.isalnum, rule))
    return (
        is_drawn
        and has_figures(cells_of(lines[number - 2]))
        and all(cell.is_figure for cell in cells_of(lines[number]))
    )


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


def _in_turns(lines: Sequence[str], rows: list[int]) -> list[list[int]]:
    """Part lines that start alike if nearly all come in pairs, of which one line has a value that the other lacks."""
    starts = {number: cells_of(lines[number])[0].start for number in rows}
    for trait in sorted(common_traits([lines[number] for number in rows[:200]], 0.4)):
        lacks = {number: bool(lacked(lines[number], {trait})) for number in rows}
        for order in ((False, True), (True, False)):
            firsts = [
                each
                for each in rows
                if (lacks[each], lacks.get(each + 1)) == order and starts[each] == starts[each + 1]
            ]
            is_paired = len(firsts) >= max(ROWS_FOR_A_SECOND_LINE, 0.44 * len(rows))
            if (
                is_paired
                and firsts[0] == rows[0]
                and all(
                    each + 2 in firsts or each + 2 not in starts or starts[each + 2] != starts[each] for each in firsts
                )
            ):
                return [firsts, [number + 1 for number in firsts]]
    return []


def _chained(lines: Sequence[str], printed: Sequence[int], groups: list[list[int]], main: list[int]) -> list[list[int]]:
    """Add the lines that stand above or below each of the main ones, once each: they are parts of the same row."""
    group_of = {number: group for group in groups for number in group}
    parts = [list(main)]
    for step in (1, -1):
        beside = dict(zip(printed[::step], printed[::step][1:], strict=False))
        while len(parts) < MOST_LINES_OF_A_ROW:
            edge, taken = parts[0 if step < 0 else -1], set().union(*parts)
            near = [beside[each] for each in edge if beside.get(each) in group_of and beside[each] not in taken]
            own = {id(group_of[number]): group_of[number] for number in near}.values()
            alike = [group for group in own if len(set(near).intersection(group)) > 0.6 * len(group)]
            part = [number for group in alike for number in group if len(group) > 1 or number > min(main)]
            # The names over a row's further line may line up as that line does.
            names = {lines[number] for number in part if number < min(main)}.difference(lines[each] for each in near)
            part = [number for number in part if lines[number] not in names]
            is_paging = sum(bool(PAGE.search(lines[number])) for number in part) * 2 > len(part)
            if (
                is_paging
                or len(part) < 2
                or len(near) < 0.8 * len(edge)
                or abs(len(part) - len(edge)) > len(edge) // 25
            ):
                break
            shape = Shape(lines[number] for number in part)
            if sum(shape.leads[anchor] > 0.8 * len(part) for anchor in shape.leads) == 0:
                break
            is_text = all(len(cells_of(lines[number])) == 1 for number in part)
            is_under_text = step > 0 and Shape(lines[number] for number in edge).fit(cells_of(lines[part[0]])).matched
            if is_text and is_under_text and len(part) < ROWS_FOR_A_SECOND_LINE:
                break
            parts.insert(0 if step < 0 else len(parts), part)
    # Below a row's last line stands the first of the next.
    return sorted(parts, key=min) if len(set(map(len, parts))) == 1 else parts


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
        # A credit stands where no debit does.
        figures += len(fit.matched) > 1 and cells[-1].sort == "amount"
        is_coded = cells[0].sort != "text" and len(fit.matched) > 1 and group[0] > rows[0]
        is_led = fit.has_lead and (cells[0].sort == "date" or len(fit.matched) > 2 or is_coded)
        is_among = number - 1 in rows and number + 1 in rows
        has_enough = len(fit.matched) > 1 or (figures and not fit.missing) or is_among
        is_whole = fit.missing * 2 <= len(fit.matched) or is_led
        fitting += bool((figures or is_led) and has_enough and is_whole and fit.clashes * 3 <= len(fit.matched))
    return fitting > 0.6 * len(group)


def _below_totals(lines: Sequence[str], rows: set[int], summaries: set[int]) -> set[int]:
    """Find the lines such as an average, which end a block below most totals, with words that no row starts with."""
    leads = {number: cells[0][:4] for number, line in enumerate(lines) if has_figures(cells := cells_of(line))}
    all_counts = Counter(leads[number] for number in leads.keys() - summaries)
    ends = {number for number in summaries if number + 1 not in summaries and not is_opening(cells_of(lines[number]))}
    runs = [list(takewhile(leads.__contains__, range(end + 1, end + MOST_LINES_OF_A_ROW))) for end in ends]
    said = Counter(
        tuple(leads[each] for each in run) for run in runs if not any(_has_date(lines[each]) for each in run)
    )
    labels: set[object] = set()
    for run, count in said.items():
        # The top of a page may part one of them from its total.
        if count >= max(2, 0.4 * len(ends)) and all(
            lead[2] == "text" and count > 0.7 * all_counts[lead] for lead in run
        ):
            labels.update(run)
    known = Counter(leads[number] for number in leads.keys() & summaries if leads[number][2] == "text")
    found = {number for number in rows if leads.get(number) in labels}
    found |= {each for each in rows & leads.keys() if each - 1 in ends and known[leads[each]] > all_counts[leads[each]]}
    return found if len(found) * 2 < len(rows) else set()


def _headings_among(lines: Sequence[str], rows: set[int]) -> set[int]:
    """The names of the columns may line up as a row does. They come first, and have no values or the usual words."""
    worded = {number for number in rows if not any(map(str.isdigit, lines[number]))}
    # Names such as "30 days" have digits, but are no dates and have no decimals.
    bare = {number for number in rows if not _has_date(lines[number]) and not re.search(r"\d[.,]\d", lines[number])}
    if len({lines[number] for number in bare}) * 10 <= len(rows):
        worded |= {number for number in bare if sum(cell.sort == "text" for cell in cells_of(lines[number])) > 1}
    if len(worded) * 2 < len(rows):
        first = min(rows - worded)
        names = {lines[number] for number in rows if number < first}
    else:
        top = lines[min(rows)] if rows else ""
        others = {cell.text for number in rows if lines[number] != top for cell in cells_of(lines[number])}
        texts = [cell.text for cell in cells_of(top)]
        is_named = are_column_names(texts) or top in [lines[number] for number in underlined_names(lines)[:1]]
        names = {top} if is_named and others and others.isdisjoint(texts) else set()
    return {number for number in worded if lines[number] in names}


def _rows_among(lines: Sequence[str], rows: set[int], labelled: set[int]) -> set[int]:
    """Find the rows that only have a word for a total in a name, as Total Wine has."""
    shape = Shape(lines[number] for number in sorted(rows)[:: len(rows) // 200 + 1])
    sums, found = adding_up(lines, rows, sorted(labelled)), set()
    has_codes = sum(sort != "figure" or at < 12 for at, sort in shape.usual) > 1
    for number in labelled:
        cells = cells_of(lines[number])
        fit = shape.fit(cells)
        labels = [label for cell in cells if (label := label_of(cell.text))]
        is_sure = any(label.is_sure or label.is_plain for label in labels) and not has_codes
        if (
            is_sure
            or not _is_labelled(cells)
            or is_opening(cells)
            or CLOSING.search(lines[number])
            or fit.clashes
            or fit.missing
        ):
            continue
        is_among = bool({number - 1, number + 1} & rows) and number not in sums
        is_led = fit.has_lead and cells[0].start <= max(at for at, _ in shape.leads)
        if (is_led and has_codes and cells[0].sort != "text") or (is_among and (is_led or number + 1 in rows)):
            found.add(number)
    return found
