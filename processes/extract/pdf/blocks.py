"""Parts a page into blocks: each is a table or a piece of one, with the other text that comes before the next."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from statistics import median

from processes.extract.pdf.columns import Columns, are_aligned
from processes.extract.pdf.furniture import line_up
from processes.extract.pdf.kinds import NO_VALUE, kind_of, values_in
from processes.extract.pdf.page import Line, Page, Rule

# The most lines that a header has, and that stand between it and the first line with values.
HEADER_LINES = 12
# The lines of one cell are no further apart than so many ems.
LINE_STEP = 1.45
# Lines that are nearer than so many ems overlap, so they are of neighbouring cells that are centred in one row.
STAGGERED = 0.8
DRAWN = "-=_—–─ +|"


@dataclass
class Block:
    page: Page
    header: list[Line]
    lines: list[Line]
    # Those of its lines that show where the columns are.
    rows: list[Line]
    # The places of the rules between and beside its columns, if it has them.
    rules: list[float]
    # The page's running heads and footers, which come as its last block.
    furniture: Sequence[Line] = ()

    @cached_property
    def columns(self) -> Columns:
        return Columns.between(self.rules, self.rows) if self.rules else Columns.found_in(self.rows, self.header)

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(word for line in self.header for word in line.text.split())


def blocks_of(page: Page, furniture: Collection[int]) -> list[Block]:
    """Give the blocks from top to bottom. They have all lines but the furniture, and those that are only drawn."""
    lines = [line for at, line in enumerate(page.lines) if at not in furniture and not _is_drawn(line)]
    grids = _grids(page, lines)
    tops = [top for top, _, _ in grids]

    def grid_of(line: Line) -> int | None:
        index = bisect_left(tops, line.y - line.size / 3) - 1
        return index if index >= 0 and line.y - line.size / 3 < grids[index][1] else None

    blocks: list[Block] = []
    for index, run in groupby(lines, grid_of):
        if index is None:
            blocks += _unruled(page, list(run))
        else:
            blocks += _ruled(page, list(run), grids[index][2], blocks[-1] if blocks else None)
    return blocks


def rules_between(rules: Sequence[Rule], above: Line, below: Line) -> list[Rule]:
    return list(
        rules[bisect_left(rules, (above.y - above.size / 4,)) : bisect_left(rules, (below.y - below.size / 3,))]
    )


def _is_drawn(line: Line) -> bool:
    return all(len(phrase.text) > 2 and not phrase.text.strip(DRAWN) for phrase in line.phrases)


def _grids(page: Page, lines: list[Line]) -> list[tuple[float, float, list[float]]]:
    """Find the tables that have rules between their columns: the top, the bottom and the rules of each."""
    heights = [line.y - line.size / 3 for line in lines]

    def crossed(top: float, bottom: float) -> list[Line]:
        return lines[bisect_left(heights, top) : bisect_left(heights, bottom)]

    inner = [
        rule
        for rule in page.down
        if any(line.phrases[0].left < rule[0] for line in crossed(*rule[1:]))
        and any(line.phrases[-1].right > rule[0] for line in crossed(*rule[1:]))
    ]
    groups: list[list[Rule]] = []
    for rule in sorted(inner, key=lambda rule: rule[1]):
        if groups and rule[1] < max(each[2] for each in groups[-1]):
            groups[-1].append(rule)
        else:
            groups.append([rule])
    grids = []
    for group in groups:
        top, bottom = group[0][1], max(rule[2] for rule in group)
        own, places = crossed(top, bottom), sorted({rule[0] for rule in group})
        beside = [x for x, start, end in page.down if start < bottom and end > top]
        left = min(line.phrases[0].left for line in own)
        right = max(line.phrases[-1].right for line in own)
        left = max((x for x in beside if x <= left), default=left - 1)
        right = min((x for x in beside if x >= right), default=right + 1)
        rules = [left, *(x for x, after in pairwise([*places, right + 5]) if after - x > 4), right]
        if not _lacks_rules(own, rules) and not _is_header_alone(own, lines):
            grids.append((top, bottom, rules))
    return grids


def _lacks_rules(lines: list[Line], rules: list[float]) -> bool:
    """Whether there are columns between two rules, so that the rules alone do not part them."""
    shared: Counter[int] = Counter()
    for line in lines:
        pairs = [(a, b) for a, b in pairwise(line.phrases) if b.left - a.right > a.size and len(a.text) > 3]
        shared.update(
            {at for a, b in pairs if (at := bisect_left(rules, a.left + 1)) == bisect_left(rules, b.left + 1)}
        )
    return max(shared.values(), default=0) * 2 > max(len(lines), 2)


def _is_header_alone(own: list[Line], lines: list[Line]) -> bool:
    """Whether only the header of a table has rules."""
    below = [line for line in lines if line.y > own[-1].y][:1]
    is_close = bool(below) and below[0].y - own[-1].y < 3 * own[-1].size
    return len(own) < 4 and is_close and not any(map(values_in, own)) and _is_row(below[0])


def _ruled(page: Page, lines: list[Line], rules: list[float], before: Block | None) -> Iterator[Block]:
    """The header is the grid's first row below any titles, or the first two if the upper one groups the columns."""
    width = rules[-1] - rules[0]
    bands = [[lines[0]]]
    for above, line in pairwise(lines):
        edges = rules_between(page.across, above, line) or rules_between(page.shades, above, line)
        if any(end - start > width / 5 for _, start, end in edges):
            bands.append([])
        bands[-1].append(line)
    if len(bands) == 1 and len(lines) > 1:
        first = next((at for at, line in enumerate(lines) if values_in(line)), 1)
        bands = [band for band in (lines[:first], lines[first:]) if band]
    rest = [line for band in bands[1:] for line in band]
    columns = Columns.between(rules, [line for line in rest if values_in(line)] or rest)
    titles = list(takewhile(lambda band: all(line.phrases[-1].left < rules[1] for line in band), bands))
    if columns.has_values and 0 < len(titles) < len(bands) - 1 and not any(map(values_in, bands[len(titles)])):
        count = sum(map(len, titles))
        if any(len(line.phrases) > 2 for line in bands[len(titles)]):
            yield Block(page, [], lines[:count], [], [])
            lines, bands, before = lines[count:], bands[len(titles) :], None
    header: list[Line] = []
    for band in bands[:3]:
        phrases = [phrase for line in band for phrase in line.phrases]
        if not _is_names(band, columns) or (header and not _leaves_open(header, columns)):
            break
        if header or len({columns.reach(phrase).start for phrase in phrases}) > 1 or len(bands) > 1:
            header += band
    if len({columns.reach(phrase).start for line in header for phrase in line.phrases}) < 2:
        header = []
    body = lines[len(header) :]
    outer = before.lines[-1] if before and before.lines and not before.rules and not header else None
    if (
        before
        and outer
        and lines[0].y - outer.y < 2.5 * outer.size
        and len(outer.phrases) * 3 >= len(columns) * 2
        and columns.place(outer)
        and _is_names([outer], columns)
    ):
        header = [before.lines.pop()]
    yield Block(page, header, body, [line for line in body if values_in(line)] or body, rules)


def _is_names(band: list[Line], columns: Columns) -> bool:
    """Whether lines have words where the rows have numbers or dates. Of a table of text, any lines may be names."""
    placed = [found for line in band if values_in(line) and (found := columns.place(line))]
    over_values = [
        phrase.text
        for line in band
        for phrase in line.phrases
        if any(columns.all[at].kind != "text" for at in columns.reach(phrase))
    ]
    has_words = not all(map(NO_VALUE.fullmatch, over_values))
    return not any(map(columns.matches, placed)) and (has_words or not columns.has_values)


def _leaves_open(header: list[Line], columns: Columns) -> bool:
    """Whether some columns have no name of their own yet."""
    reaches = [columns.reach(part) for line in header for phrase in line.phrases for part in columns.parts(phrase)]
    named = {reach.start for reach in reaches if len(reach) == 1}
    return any(at not in named for at in range(1, len(columns)))


def _is_row(line: Line) -> bool:
    return len(line.phrases) > 1 and values_in(line) > 0


def _unruled(page: Page, lines: list[Line]) -> Iterator[Block]:
    rows = [at for at, line in enumerate(lines) if _is_row(line)]
    headers = list(_headers(page, lines, rows))
    if not headers and sum(line_up(lines[a], lines[b]) for a, b in pairwise(rows)) * 4 <= _most_alike(lines)[1] - 2:
        rows, headers = _text_table(lines)
    starts = [range(0), *headers]
    for header, after in zip(starts, [*(each.start for each in headers), len(lines)], strict=True):
        own = range(header.stop, after)
        if header or own:
            sample = _without_outliers([lines[at] for at in rows if at in own])
            yield Block(page, lines[header.start : header.stop], lines[own.start : after], sample, [])


def _without_outliers(rows: list[Line]) -> list[Line]:
    """Leave out the lines that stand in columns with none of their neighbours, if most do."""
    near = [rows[max(at - 2, 0) : at] + rows[at + 1 : at + 3] for at in range(len(rows))]
    kept = [line for line, others in zip(rows, near, strict=True) if any(line_up(line, other) for other in others)]
    return kept if len(kept) * 2 >= len(rows) else rows


def _most_alike(lines: list[Line]) -> tuple[int, int]:
    """The number of phrases that most lines of several have, and how many have it."""
    counts = Counter(len(line.phrases) for line in lines if len(line.phrases) > 1)
    return max(counts.items(), key=lambda item: item[0] * item[1], default=(0, 0))


def _text_table(lines: list[Line]) -> tuple[list[int], list[range]]:
    """Find the rows and the header of a table that has no numbers or dates. Prose in columns is none."""
    count = _most_alike(lines)[0]
    full = [at for at, line in enumerate(lines) if len(line.phrases) >= max(count, 2)]
    full = [
        at for at in full if any(line_up(lines[at], lines[other]) for other in full[: 2 * HEADER_LINES] if other != at)
    ]
    words = [min(len(phrase.spaces) for phrase in lines[at].phrases) for at in full]
    if not full or median(words) > 3:
        return [], []
    return full[1:], [range(full[0], full[0] + 1)]


def _headers(page: Page, lines: list[Line], rows: list[int]) -> Iterator[range]:
    """Find the lines of each header: words that stand over the numbers and dates of the rows below."""
    steps = [lines[b].y - lines[b - 1].y for b in rows if b]
    step = median(steps) if steps else 0
    seen: list[str] = []
    floor = 0
    for number, row in enumerate(rows):
        if row < floor:
            continue
        previous = _staggered(lines, rows[number - 1]).stop - 1 if number else -1
        own = _staggered(lines, row)
        below = [lines[at] for at in rows[number : number + 4]]
        candidates = range(own.start - 1, max(previous, floor - 1, row - HEADER_LINES), -1)
        around = below + [lines[at] for at in rows[max(number - 2, 0) : number] if line_up(lines[at], below[0])]
        around += lines[own.start : own.stop]
        found = next((at for at in candidates if _heads(_with_staggered(lines, at), below[0], around)), None)
        if found is None and _names_dates(lines[row], below[1:]):
            found, own = row, _staggered(lines, rows[number + 1])
        if found is None:
            continue
        header = _whole_header(page, lines, found, range(max(previous + 1, floor), own.start), below, step)
        is_among_rows = previous >= 0 and line_up(lines[rows[number - 1]], below[0])
        is_apart = not is_among_rows or lines[header.start].y - lines[previous].y > 1.4 * step
        if is_apart or lines[found].text in seen:
            seen.append(lines[found].text)
            floor = header.stop
            yield header


def _staggered(lines: list[Line], at: int) -> range:
    """Find the lines that overlap one in height, as those of a cell of two lines do beside a cell of one."""
    start, stop, reach = at, at + 1, STAGGERED * lines[at].size
    while start > max(at - HEADER_LINES, 0) and lines[start].y - lines[start - 1].y < reach:
        start -= 1
    while stop < min(at + HEADER_LINES, len(lines)) and lines[stop].y - lines[stop - 1].y < reach:
        stop += 1
    return range(start, stop)


def _with_staggered(lines: list[Line], at: int) -> Line:
    line = lines[at]
    above = lines[_staggered(lines, at).start : at] if len(line.phrases) > 1 else []
    return Line(line.y, line.size, line.phrases + [phrase for each in above[-1:] for phrase in each.phrases])


def _heads(line: Line, row: Line, around: list[Line]) -> bool:
    """Whether a line has a name for most of a row's cells, and one at least where the rows have no text to wrap."""
    if len(line.phrases) < 2 or (len(line.phrases) * 2 <= len(row.phrases) and len(line.phrases) < 3):
        return False
    texts = [
        phrase
        for other in around
        for phrase in other.phrases
        if kind_of(phrase.text) == "text" and not NO_VALUE.fullmatch(phrase.text)
    ]
    return any(
        not NO_VALUE.fullmatch(own.text)
        and not any(own.left < other.right and other.left < own.right for other in texts)
        for own in line.phrases
    )


def _names_dates(line: Line, below: list[Line]) -> bool:
    """Whether a line's only values are dates that stand over numbers, as in a balance sheet."""
    values = [phrase for phrase in line.phrases if kind_of(phrase.text) != "text"]
    numbers = [phrase for other in below[:1] for phrase in other.phrases if kind_of(phrase.text) == "number"]
    return len(values) > 1 and all(
        kind_of(own.text) == "date" and any(own.left < other.right and other.left < own.right for other in numbers)
        for own in values
    )


def _whole_header(page: Page, lines: list[Line], found: int, room: range, below: list[Line], step: float) -> range:
    """Add the lines above and below a header's line into which its names wrap."""
    first_column = min(row.phrases[0].right for row in below)
    width = below[0].phrases[-1].right - below[0].phrases[0].left

    def belongs(at: int, beside: int, own: range) -> bool:
        line, (upper, lower) = lines[at], sorted((lines[at], lines[beside]), key=lambda each: each.y)
        gap = lower.y - upper.y
        names = [phrase for index in own for phrase in lines[index].phrases]
        # The upper of two rows of a header has the name of a column that is in no group.
        is_upper_row = at < beside and gap < 1.1 * step and len(line.phrases) > 1
        is_upper_row = is_upper_row and line.phrases[0].left < first_column < min(name.left for name in names)
        if (gap > LINE_STEP * line.size and not is_upper_row) or abs(line.size - lines[found].size) > line.size / 4:
            return False
        if any(end - start > 0.9 * width for _, start, end in rules_between(page.across, upper, lower)):
            return False
        aligned = [phrase for phrase in line.phrases if any(are_aligned(phrase, name) for name in names)]
        is_title = any(
            sum(phrase.left < name.right and name.left < phrase.right for name in lines[found].phrases) > 1
            for phrase in line.phrases
            if phrase.left < first_column
        )
        if is_title or any(phrase.text.endswith(":") for phrase in line.phrases):
            return False
        if gap < max(step - 0.5, STAGGERED * line.size):
            return True
        if at > beside and line.phrases[-1].left < first_column and line.text[0].isupper():
            # It is as likely the heading of the first rows.
            return False
        if at > beside:
            return _heads(Line(line.y, line.size, line.phrases * 3), below[0], below)
        return any(phrase.left > first_column for phrase in aligned) or (
            len(line.phrases) > 1 and line.phrases[0].left > first_column
        )

    start, stop = found, found + 1
    while start - 1 in room and belongs(start - 1, start, range(start, stop)):
        start -= 1
    while stop in room and belongs(stop, stop - 1, range(start, stop)):
        stop += 1
    return range(start, stop)
