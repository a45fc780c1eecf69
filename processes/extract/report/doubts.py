"""Finds the lines that line up as rows do and may be none. It goes by their figures, in any language."""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise

from processes.extract.report.cells import Shape, cells_of, has_figures, value_of
from processes.extract.report.wording import BALANCE_WORD

# Balances have so many wordings at most. Lines with more have a name in them, which must not be dropped.
MOST_WORDINGS = 4


def balances_among(lines: Sequence[str], rows: set[int], others: Collection[int]) -> set[int]:
    """Find the lines that only state the running balance: that of the row before, or what the next row starts from.

    A heading may have a balance too. So one of the `others` counts above its rows only if all there say the same.
    """
    figures = {number: _figures(lines[number]) for number in (*rows, *others)}
    if (tip := _running_column([figures[number] for number in sorted(rows)])) is None:
        return set()
    moving = sorted(number for number in rows if tip in figures[number] and len(figures[number]) > 1)
    said = {_words(lines[number]) for number in moving}
    alike: dict[tuple[str, ...], list[int]] = {}
    for number, own in figures.items():
        if list(own) == [tip] and (words := _words(lines[number])) and words not in said:
            alike.setdefault(words, []).append(number)

    above = [numbers for numbers in alike.values() if any(each not in rows and each + 1 in rows for each in numbers)]
    may_open = rows.union(*above) if len(above) == 1 and len(above[0]) > 2 else rows

    def is_balance(number: int) -> bool:
        place = bisect(moving, number)
        before, behind = moving[max(place - 1, 0) : place], moving[place : place + 1]
        if before and figures[before[0]][tip] == figures[number][tip]:
            return number in may_open or number + 1 not in rows
        return number in may_open and any(_goes_on(figures[number], figures[each], tip) for each in behind)

    found = [numbers for numbers in alike.values() if sum(map(is_balance, numbers)) * 2 > len(numbers)]
    return set().union(*found) if len(found) <= MOST_WORDINGS else set()


def doubtful_among(lines: Sequence[str], rows: set[int], sums: Collection[int], totals: Mapping[int, int]) -> set[int]:
    """Find the rows that may as well be totals or balances, so that they become rejects.

    Such a line starts or ends its block, and has words that no row within a block has. It also shows two signs: it
    lacks what those rows have, it is one of the `sums` of several rows, it repeats the balance, or its words recur.
    A line is beyond doubt if it moves the balance, or one of the `totals`, each of so many rows, counts its figures.
    """
    ordered = sorted(rows)
    joined = [pair for pair in pairwise(ordered) if _are_in_one_block(lines, *pair)]
    inner = sorted({before for before, _ in joined}.intersection(own for _, own in joined).difference(sums))
    if len(inner) < 3:
        return set()
    shape = Shape(lines[number] for number in inner[:: len(inner) // 200 + 1])
    said = {_words(lines[number]) for number in inner}
    fewest = min(len(_figures(lines[number])) for number in inner)
    starts = {at for at, sort in shape.firsts if sort != "figure" and shape.anchors[at, sort] == shape.count}
    edges = rows.difference(inner)
    counts = Counter(_words(lines[number]) for number in edges)
    figures = {number: _figures(lines[number]) for number in ordered}
    tip = _running_column(list(figures.values()))
    stalled = {own for before, own in pairwise(ordered) if tip and figures[own].get(tip, 0) == figures[before].get(tip)}
    sure = {
        own
        for before, own in joined
        if tip and tip in figures[before] and tip in figures[own] and _goes_on(figures[before], figures[own], tip)
    }
    for total, count in totals.items():
        end, added = bisect(ordered, total), _figures(lines[total]).keys()
        amounts = ((each, figures[each].keys() & added) for each in ordered[max(end - count, 0) : end])
        sure.update(each for each, tips in amounts if any(figures[each][at] for at in tips))
    found = set()
    for number in edges - sure:
        line, words = lines[number], _words(lines[number])
        lacking = sum(not line[at : at + 1].strip() for at in starts) + max(fewest - len(figures[number]), 0)
        signs = lacking + (number in sums) + (number in stalled)
        if words and words not in said and signs + (counts[words] > 2) > 1:
            found.add(number)
    return found if len(found) < len(rows) - len(found) else set()


def openings_among(lines: Sequence[str], rows: set[int], closings: Collection[int]) -> set[int]:
    """Find the dated rows that may be opening balances, where no running balance tells, so that they become rejects.

    A closing balance counts such a line as a total counts a row, so sums do not clear it. It starts its block, in
    words that no other row has, and one more sign is enough: it lacks what all other rows have, it has a word for a
    balance, it is worded as the line that closes the block, that line's sum leaves it out, or it starts most blocks
    on one day that no other row has.
    """
    ordered = sorted(rows)
    figures = {number: _figures(lines[number]) for number in ordered}
    below = {own for before, own in pairwise(ordered) if _are_in_one_block(lines, before, own)}
    if len(below) < 3 or _running_column(list(figures.values())) is not None:
        return set()
    shape = Shape(lines[number] for number in sorted(below)[:: len(below) // 200 + 1])
    filled = {at - (sort == "figure") for at, sort in shape.firsts if shape.anchors[at, sort] == shape.count}
    said = {_wording(lines[number]) for number in below}
    # Further left, a first row may name its group.
    left = min(cells_of(lines[number])[0].start for number in below)
    dates = {_dates(lines[number]) for number in below}
    closed = sorted(closings)
    # The rows between two closing lines are one group, over any tops of pages.
    groups: dict[int, list[int]] = {}
    for number in ordered:
        groups.setdefault(bisect(closed, number), []).append(number)
    alike: dict[tuple[str, ...], list[int]] = {}
    for number in sorted(rows - below):
        if _dates(lines[number]) and (words := _wording(lines[number][left:])) not in said:
            alike.setdefault(words, []).append(number)

    def has_sign(number: int, words: tuple[str, ...]) -> bool:
        line, place = lines[number], bisect(closed, number)
        first, *rest = groups[place]
        is_lacking = any(not line[at : at + 1].strip() for at in filled)
        if is_lacking or BALANCE_WORD.search(line, left):
            return True
        if number != first or place == len(closed):
            return False
        closing = lines[closed[place]]
        is_left_out = len(rest) > 1 and any(
            value and figures[number].get(tip) and value == sum(figures[each].get(tip, 0) for each in rest)
            for tip, value in _figures(closing).items()
        )
        own = set(_wording(closing))
        return is_left_out or len(own.intersection(words)) * 2 >= max(len(own), len(words), 1)

    found: set[int] = set()
    for words, numbers in alike.items():
        days = {_dates(lines[number]) for number in numbers}
        is_usual = len(numbers) > 1 and len(numbers) * 2 > len(rows - below)
        # The same amount each time is a fee.
        amounts = {tuple(figures[number].values()) for number in numbers}
        is_apart = is_usual and len(days) == 1 and not days & dates and len(amounts) > 1
        may_open = is_usual or numbers[0] == ordered[0] or len(numbers) > 2
        if is_apart or (may_open and sum(has_sign(number, words) for number in numbers) * 2 > len(numbers)):
            found.update(numbers)
    return found


def _wording(line: str) -> tuple[str, ...]:
    """A line's words, without those that have digits."""
    return tuple(word.casefold() for text in _words(line) for word in text.split() if not any(map(str.isdigit, word)))


def _dates(line: str) -> tuple[str, ...]:
    return tuple(cell.text for cell in cells_of(line) if cell.sort == "date")


def _are_in_one_block(lines: Sequence[str], before: int, own: int) -> bool:
    """Whether nothing but wrapped text stands between two rows."""
    start = cells_of(lines[before])[0].start
    return all(
        (cells := cells_of(line)) and cells[0].start > start and not has_figures(cells)
        for line in lines[before + 1 : own]
    )


def _figures(line: str) -> dict[int, Decimal]:
    """A line's figures, by where they end. A whole number that leads it is a code."""
    cells = cells_of(line)
    return {
        cell.tip: value_of(cell.text)
        for cell in cells
        if cell.sort == "amount" or (cell.is_figure and cell is not cells[0])
    }


def _words(line: str) -> tuple[str, ...]:
    return tuple(cell.text for cell in cells_of(line) if cell.sort == "text")


def _goes_on(before: dict[int, Decimal], own: dict[int, Decimal], tip: int) -> bool:
    """Whether a figure differs from the one above it by another figure of its line."""
    step = abs(own[tip] - before[tip])
    return any(abs(value) == step for at, value in own.items() if at != tip and value)


def _running_column(rows: Sequence[dict[int, Decimal]]) -> int | None:
    """Where the figures of a running balance end, if the rows have one."""
    pairs = [(before, own) for before, own in pairwise(rows[:500]) if len(own) > 1]
    steps = Counter(tip for before, own in pairs for tip in own.keys() & before.keys() if _goes_on(before, own, tip))
    return next((tip for tip, count in steps.most_common(1) if count >= max(3, len(pairs) / 2)), None)
