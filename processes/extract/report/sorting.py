"""Sorts a sample's lines into kinds: rows, wrapped lines, headings, totals, and what is to be ignored."""

import re
from bisect import bisect, insort
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, takewhile

from processes.extract.report.adding import adding_up
from processes.extract.report.cells import Shape, cells_of, group_by_shape, has_figures
from processes.extract.report.column_names import find_column_headings
from processes.extract.report.kinds import Kind, Role, Sorting, by_words
from processes.extract.report.labels import colon_labels, first_word, heading_labels, is_label, names_group
from processes.extract.report.rows import find_rows, is_opening
from processes.extract.report.tables import start_of_other_table, underlined_names
from processes.extract.report.total_kinds import group_totals
from processes.extract.report.traits import dates_of, wording_of
from processes.extract.report.wording import (
    CONTINUED,
    PAGE,
    THE_END,
    are_column_names,
    is_total_label,
    trimmed_heading,
    without_page,
)
from processes.extract.report.wrapping import are_own_values

LONGEST_LINE = 1000
# Above the first row, only so many lines are looked at as headings.
MOST_TOP_LINES = 40
MOST_FOOT_LINES = 6
# A line that is indented so far may be centred.
CENTRED = 12
DECIMAL = re.compile(r"\d[.,]\d\d(?![.,]?\d)")


def plain_lines(lines: Iterable[str]) -> tuple[list[str], int]:
    """Take form feeds off the lines and blank out any carriage control. Also give the width of that."""
    plain = [line[:LONGEST_LINE].rpartition("\f")[2].rstrip() for line in lines]
    firsts = [line[0] for line in plain if line]
    has_control = set(firsts) <= set(" 01+-") and firsts[:1] in (["1"], ["0"]) and " " in firsts
    # A page starts with a title. A number there, such as 100, starts a row.
    top = next(filter(None, plain), "")[1:]
    has_control = has_control and not (re.match(r"\d+\s", top) and cells_of(top)[0].sort != "date")
    return ([line and f" {line[1:]}".rstrip() for line in plain], 1) if has_control else (plain, 0)


def sort_lines(sample: Iterable[str]) -> Sorting:
    sorting = Sorting(*plain_lines(sample))
    sorting.end = start_of_other_table(sorting.lines)
    printed = [number for number, line in enumerate(sorting.lines) if any(map(str.isalnum, line))]
    own = [number for number in printed if sorting.end is None or number < sorting.end]
    if rows := find_rows(sorting.lines[: sorting.end], own):
        sorting.kinds = [Kind("row", part) for part in rows.parts]
        apart = {*rows.balances, *rows.doubtful}
        _Sorter(sorting, [number for number in own if number not in apart], rows.summaries).sort()
        sorting.kinds += by_words(sorting.lines, "balance", rows.balances)
        sorting.doubtful = dict(rows.doubtful)
        _join_totals(sorting)
        sorting.kinds += by_words(sorting.lines, "unknown", sorted(sorting.doubtful))
        for kind in sorting.of("row")[1 if sorting.of("column names") else 0 :]:
            # Each value may have its label before it, as on a form.
            kind.labels = colon_labels(sorting.texts(kind))
    rest = [number for number in printed if not rows or number >= (sorting.end or len(sorting.lines))]
    sorting.kinds += [Kind("unknown", group) for group in group_by_shape(sorting.lines, rest)]
    return sorting


def _join_totals(sorting: Sorting) -> None:
    """An undated line in doubt is a total if several totals have its very words."""
    for kind in (each for each in sorting.of("total") if len(each.numbers) > 1):
        wordings = set(map(wording_of, sorting.texts(kind)))
        for number in list(sorting.doubtful) if len(wordings) == 1 and all(wordings) else ():
            if wording_of(sorting.lines[number]) in wordings and not dates_of(sorting.lines[number]):
                insort(kind.numbers, number)
                del sorting.doubtful[number]


class _Sorter:
    """Sorts the lines that are no rows. Each heading and title stands above the first row too, and is found by that."""

    def __init__(self, sorting: Sorting, printed: list[int], summaries: list[int]) -> None:
        self.sorting, self.lines, self.kinds, self.printed = sorting, sorting.lines, sorting.kinds, printed
        self.rows = {number for kind in self.kinds for number in kind.numbers}
        self.first, self.last = min(self.rows), max(self.rows)
        self.shape = Shape(sorting.texts(self.kinds[-1])[:200])
        on_top = [each for each in summaries if each < self.first and not is_opening(cells_of(self.lines[each]))]
        tops = Shape(self.lines[number] for number in on_top)
        self.summaries = {each for each in summaries if not on_top or not self._is_like(tops, self.lines[each], True)}
        self.summaries = {number for number in self.summaries if not self._is_named_like_total(number)}
        self.left = {number for number in printed if number not in self.rows and number not in self.summaries}
        self.untrimmed = list(self.lines)
        for number in self.left:
            if any(map(str.isalnum, trimmed := trimmed_heading(self.lines[number]).rstrip())):
                self.lines[number] = trimmed

    def _is_named_like_total(self, number: int) -> bool:
        """Whether a line is a heading such as "Total Wine, net 30": it leads to rows, and has no sums."""
        cells = cells_of(self.lines[number])
        apart = [cell for before, cell in pairwise(cells) if cell.is_figure and cell.start - before.end > 1]
        has_sums = any(cell in apart for cell in self.shape.fit(cells).matched)
        if has_sums or is_opening(cells) or any(DECIMAL.search(cell.text) for cell in cells if cell.is_figure):
            return False
        word = first_word(self.lines[number])
        tops = (self.lines[each] for each in self.printed[:MOST_TOP_LINES] if each < self.first)
        is_led = word.endswith(":") and not is_total_label(word) and word in map(first_word, tops)
        return is_led or (number + 1 in self.rows and number - 1 not in self.rows)

    def sort(self) -> None:
        self._add_titles(each for each in sorted(self.left) if each > self.last and THE_END.fullmatch(self.lines[each]))
        self._sort_standing_lines()
        self._sort_counts()
        top = [number for number in sorted(self.left) if number < self.first][-MOST_TOP_LINES:]
        repeats = self._repeats(top)
        self._add_titles(self._page_feet(repeats))
        self._sort_top(top, repeats, self._variants(top, repeats))
        self._cut_off_summary()
        self._sort_rest()
        self._sort_summaries()
        for number in (each for kind in self.kinds if kind.role != "heading" for each in kind.numbers):
            self.lines[number] = self.untrimmed[number]

    def _add(self, role: Role, numbers: Iterable[int], labels: Iterable[str] = ()) -> None:
        self.kinds.append(Kind(role, sorted(numbers), frozenset(labels)))
        self.left.difference_update(self.kinds[-1].numbers)

    def _repeats(self, top: list[int]) -> dict[int, list[int]]:
        """For each line above the first row, the lines that repeat it."""
        by_text = {without_page(self.lines[number]): number for number in top}
        repeats: dict[int, list[int]] = {number: [] for number in by_text.values()}
        for number in sorted(self.left):
            if (original := by_text.get(without_page(self.lines[number]))) is not None:
                repeats[original].append(number)
        return repeats

    def _page_feet(self, repeats: dict[int, list[int]]) -> list[int]:
        """The lines that end several pages, and stand nowhere else."""
        tops = next((numbers for numbers in repeats.values() if self.printed[0] in numbers), [])
        known = {number for numbers in repeats.values() for number in numbers}
        feet: set[int] = set()
        for top in [*tops[1:], len(self.lines)]:
            above = reversed(self.printed[: bisect(self.printed, top - 1)][-MOST_FOOT_LINES:])
            feet.update(takewhile(lambda number: number in self.left and number not in known, above))
        texts = {number: without_page(self.lines[number]) for number in self.left}
        counts, elsewhere = Counter(texts[each] for each in feet), {texts[each] for each in self.left - feet}
        return [each for each in sorted(feet) if counts[texts[each]] > 1 and texts[each] not in elsewhere]

    def _variants(self, top: list[int], repeats: dict[int, list[int]]) -> dict[int, list[int]]:
        """For each line above the first row, the lines that stand in its place above later rows, with other words."""
        shapes = {number: Shape([self.lines[number]]) for number in reversed(repeats)}
        original = {number: first for first, numbers in repeats.items() for number in numbers}
        variants: dict[int, set[int]] = {number: set() for number in repeats}
        # A line that stands in a gap itself has nothing in its place there, unless it is known to be a heading.
        for gap in self._gaps() * 2:
            present = {original[number] for number in gap if number in original}
            present = {each for each in present if min(variants[each], default=self.last) >= self.last}
            below = None
            for number in reversed(gap):
                line = self.lines[number]
                if number in original or CONTINUED.match(line.strip(" *-(.")):
                    below = (number, original[number]) if number in original else None
                    continue
                alike = [each for each in shapes if each not in present and self._may_replace(each, shapes[each], line)]
                # The lines of an address are all alike, and keep their order.
                if below and below[0] == number + 1 and below[1] - 1 in alike:
                    alike = [below[1] - 1]
                labelled = [each for each in alike if first_word(self.lines[each]) == first_word(line)]
                below = (number, (labelled or alike)[0]) if alike else None
                if below:
                    variants[below[1]].add(number)
        return {number: sorted(found) for number, found in variants.items()}

    def _gaps(self) -> list[list[int]]:
        """The lines that lead up to each later row, since the row or total before, without any that hang on that."""
        gaps: list[list[int]] = [[]]
        hanging = -1
        for number in (each for each in self.printed if each >= self.first):
            if number in self.rows:
                gaps.append([])
                hanging = number + 1
            elif number == hanging and self._is_under_text(number) and not self._starts_like_top(number):
                hanging += 1
            elif number in self.left:
                gaps[-1].append(number)
        return [gap for gap in gaps if gap]

    def _starts_like_top(self, number: int) -> bool:
        above = next((each for each in range(self.first - 1, -1, -1) if each in self.left), None)
        cells = cells_of(self.lines[above]) if above is not None else ()
        return 0 < len(cells) < 3 and cells[0].start == cells_of(self.lines[number])[0].start

    def _may_replace(self, original: int, shape: Shape, line: str) -> bool:
        model = self.lines[original]
        if self._names_columns(model) and not self._names_columns(line):
            return False
        label, own = first_word(model), first_word(line)
        if label == own and (is_label(label) or not label.isalnum()) and not label.isdigit():
            # A centred heading moves with the length of its value.
            return shape.leads_like(cells_of(line)[0]) or model.startswith(" " * CENTRED)
        if (
            self._has_label(original)
            or own.endswith(":")
            or names_group(line)
            or bool(PAGE.search(model)) != bool(PAGE.search(line))
        ):
            return False
        own_cells, cells = cells_of(line), cells_of(model)
        # A row that fits no other must not pass for a heading, as it may if the columns' names line up with it.
        if len(DECIMAL.findall(line)) > 1 and not DECIMAL.search(model):
            return False
        middles = [each[0].start + each[-1].end for each in (own_cells, cells)]
        if min(own_cells[0].start, cells[0].start) > CENTRED and abs(middles[0] - middles[1]) <= 2:
            return own_cells[0].sort == cells[0].sort and not has_figures(own_cells[1:])
        # Words may end level by chance.
        if own_cells[0].sort == "text" and own_cells[0].start != cells[0].start <= CENTRED:
            return False
        return self._is_like(shape, line, False) and len(cells_of(line)) * 2 >= len(cells_of(model)) - 1

    def _names_columns(self, line: str) -> bool:
        return line in self._underlined or are_column_names([cell.text for cell in cells_of(line)])

    @cached_property
    def _underlined(self) -> set[str]:
        return {self.lines[number] for number in underlined_names(self.lines)}

    def _has_label(self, number: int) -> bool:
        """Whether a line starts with a label. In "Office supplies" it is a value, unless other lines start so too."""
        line = self.lines[number]
        word = first_word(line)
        is_phrase = len(cells_of(line)) == 1 and not word.endswith(":") and not names_group(line)
        return is_label(word) and (not is_phrase or self._first_words[word] > 1)

    @cached_property
    def _first_words(self) -> Counter[str]:
        return Counter(map(first_word, {self.lines[number] for number in self.left}))

    def _is_like(self, shape: Shape, line: str, is_exact: bool) -> bool:
        fit = shape.fit(cells_of(line))
        has_amounts = any(sort == "amount" for _, sort in shape.anchors)
        if is_exact:
            return fit.has_lead and not fit.clashes and not fit.missing
        return fit.has_lead and (
            has_amounts or not any(cell.sort == "amount" for cell in cells_of(line)[1:]) or len(fit.matched) > 1
        )

    def _sort_top(self, top: list[int], repeats: dict[int, list[int]], variants: dict[int, list[int]]) -> None:
        constant = [number for number in repeats if not any(each < self.last for each in variants[number])]
        rows = [self.sorting.texts(kind) for kind in self.sorting.of("row")]
        names = find_column_headings(self.lines, constant, rows)
        for number in sorted(repeats):
            numbers, line = repeats[number] + variants[number], self.lines[number]
            cells = cells_of(line)
            is_below_names = bool(names) and number > names[-1] and not PAGE.search(line)
            is_group = names_group(PAGE.sub("", line))
            if number in names:
                self._add("column names", repeats[number])
            elif self._may_be_row(line) and number >= (names or [0])[-1]:
                self._add("unknown", numbers)
            elif number not in constant or is_group or (is_below_names and not is_opening(cells)):
                self._add("heading", numbers, heading_labels([self.lines[each] for each in numbers]))
            else:
                self._add("title", repeats[number])

    def _may_be_row(self, line: str) -> bool:
        cells = cells_of(line)
        if len(cells) > 4 and [cell.sort for cell in cells[:5]] == [
            cell.sort for cell in cells_of(self.lines[self.first])[:5]
        ]:
            return True
        matched = [cell for cell in self.shape.fit(cells).matched if cell.sort != "text"]
        return (len(matched) > 2 and len(matched) * 2 >= len(cells)) or sum(cell.sort == "amount" for cell in cells) > 3

    def _is_under_text(self, number: int) -> bool:
        """Whether all that a line has stands under the rows' words, as wrapped text does."""
        cells = cells_of(self.lines[number])
        starts = [
            at
            for at, sort in self.shape.firsts
            if sort == "text" and self.shape.anchors[at, sort] * 5 > self.shape.count
        ]
        stops = [
            at
            for at, sort in self.shape.anchors
            if sort == "figure" and self.shape.anchors[at, sort] * 5 > self.shape.count
        ]
        is_over_figure = any(cell.start < at <= cell.end for cell in cells for at in stops)
        # Another code or number in the first column is the start of a row.
        is_led = cells[0].sort != "text" and self.shape.leads_like(cells[0])
        return not is_over_figure and not is_led and any(0 <= cells[0].start - start <= 4 for start in starts)

    def _cut_off_summary(self) -> None:
        """End the report at the title of a summary below its last total, since that has other lines in each file."""
        last = min((number for number in self.summaries if number > self.last), default=self.last)
        tail = sorted(number for number in self.left if number > last)
        figures = [number for number in tail if has_figures(cells_of(self.lines[number]))]
        if len(figures) > 1 and tail[0] < figures[0] and self.sorting.of("column names") and last > self.last:
            title = without_page(self.lines[tail[0]])
            if not any(without_page(self.lines[number]) == title for number in self.left if number < last):
                self.sorting.end = tail[0]
                self.summaries = {number for number in self.summaries if number < tail[0]}
                self.left.difference_update(tail)

    def _sort_rest(self) -> None:
        """Sort the lines that have nothing like them above the first row."""
        paging = [
            number
            for number in sorted(self.left)
            if number < self.first or PAGE.search(self.lines[number]) or CONTINUED.search(self.lines[number])
        ]
        self._add_titles(paging)
        hanging = self._hanging()
        wrapped = [number for number in hanging if self._is_under_text(number)]
        starts = {cells_of(self.lines[number])[0].start for number in wrapped if number < self.last}
        wrapped = [each for each in wrapped if cells_of(self.lines[each])[0].start in starts or each - 1 in self.rows]
        if wrapped:
            self._add("wrapped", wrapped)
            texts = self.sorting.texts(self.kinds[-1])
            # A label such as "Memo:" starts a value of its own.
            labels = colon_labels(texts)
            is_apart = are_own_values(self.lines, self.shape, self.rows, wrapped)
            self.kinds[-1].labels, self.kinds[-1].is_under_text = labels, not labels and not is_apart
        for group in group_by_shape(self.lines, sorted(self.left)):
            texts = [self.lines[number] for number in group]
            cells = cells_of(texts[0])
            is_inside = any(number + 1 in self.rows for number in group)
            is_table = len(cells) > 3 and len(group) > 2 and group[0] > self.last
            fit = self.shape.fit(cells)
            if set(group) <= set(hanging) and is_inside and not fit.has_lead:
                self._add("wrapped", group, heading_labels(texts))
            elif group[0] > self.last and len(group) == 1 and self._adds_up_all(group[0]):
                self.summaries.update(group)
            elif is_table or (
                len(fit.matched) > 1 and ((fit.has_lead and cells[0].sort != "text") or not has_figures(cells))
            ):
                self._add("unknown", group)
            elif has_figures(cells) or (cells[0].is_figure and not is_inside):
                is_usual = len(group) > 1 or group[0] > self.last or all(cell.is_figure for cell in cells)
                may_be_row = len(fit.matched) > 1 and not fit.clashes and group[0] <= self.last + 1
                # Where a row has several lines, so has its total.
                goes_on = len(self.sorting.of("row")) > 1 and all(number - 1 in self.summaries for number in group)
                if goes_on or (
                    is_usual and not is_inside and (not may_be_row or adding_up(self.lines, self.rows, group))
                ):
                    self.summaries.update(group)
                else:
                    self._add("unknown", group)
            else:
                counts = [without_page(text) for text in texts]
                is_title = [
                    number > self.last or counts.count(text) > 1 or is_total_label(text)
                    for number, text in zip(group, counts, strict=True)
                ]
                if len(set(counts)) > 1 and is_inside:
                    is_title = [number > self.last for number in group]
                self._add_titles([number for number, is_one in zip(group, is_title, strict=True) if is_one])
                if rest := self.left.intersection(group):
                    self._add("unknown", rest)

    def _sort_standing_lines(self) -> None:
        """Find the summaries that come again and again in the same words, with nothing else but amounts as rows have.

        They stand at the ends of groups. One between two rows would belong to a row.
        """
        trios = zip(self.printed, self.printed[1:], self.printed[2:], strict=False)
        inside = {own for above, own, below in trios if above in self.rows and below in self.rows}
        alike: dict[str, list[int]] = {}
        for number in sorted(self.left):
            label, *figures = cells_of(self.lines[number])
            are_amounts = all(cell.sort == "amount" for cell in figures) and self.shape.fit(figures or [label]).matched
            if figures and are_amounts and label.sort == "text" and not label.text.endswith(":"):
                alike.setdefault(label.text, []).append(number)
        for numbers in alike.values():
            if len({self.lines[number] for number in numbers}) > 2 and inside.isdisjoint(numbers):
                self.summaries.update(numbers)
                self.left.difference_update(numbers)

    def _sort_counts(self) -> None:
        """Find the lines that state, in the same words each time, how many rows stand above them."""
        alike: dict[tuple[str, ...], dict[int, int]] = {}
        for number in (each for each in sorted(self.left) if each - 1 in self.rows):
            count = sum(1 for _ in takewhile(self.rows.__contains__, range(number - 1, -1, -1)))
            is_stated = str(count) in self.lines[number].split()
            alike.setdefault(wording_of(self.lines[number]), {})[number] = count * is_stated
        for counts in alike.values():
            # A group that goes over the top of a page has more rows than stand there.
            if len(set(counts.values()) - {0}) > 1 and sum(map(bool, counts.values())) * 2 > len(counts):
                self.summaries.update(counts)
                self.left.difference_update(counts)

    def _adds_up_all(self, number: int) -> bool:
        return adding_up(self.lines, self.rows, [number], wholly=True).get(number, 0) == len(self.rows) > 2

    def _add_titles(self, numbers: Iterable[int]) -> None:
        by_text: dict[str, list[int]] = {}
        for number in numbers:
            by_text.setdefault(re.sub(r"\d+", "0", without_page(self.lines[number])), []).append(number)
        for group in by_text.values():
            self._add("title", group)

    def _hanging(self) -> list[int]:
        """The lines that hang on a row, with nothing between but others of them, or the top of a page."""
        skipped = {number for kind in self.sorting.of("title", "column names") for number in kind.numbers}
        found: list[int] = []
        held, is_new_page = -9, False
        for number in self.printed:
            if number in self.rows:
                held, is_new_page = number, False
            elif number in self.left and (number == held + 1 or (is_new_page and self._is_under_text(number))):
                found.append(held := number)
                is_new_page = False
            elif number in skipped:
                is_new_page = held >= 0
            elif number in self.left or (number in self.summaries and not is_opening(cells_of(self.lines[number]))):
                held, is_new_page = -9, False
        return found

    def _sort_summaries(self) -> None:
        headings = [(kind.numbers, kind.labels) for kind in self.sorting.of("heading")]
        for words, numbers in group_totals(self.lines, sorted(self.summaries), sorted(self.rows), headings):
            self._add("balance" if is_opening(cells_of(self.lines[numbers[0]])) else "total", numbers, words)
        named = [
            kind for kind in self.sorting.of("total") if len(kind.numbers) == 1 and self._is_as_row(kind.numbers[0])
        ]
        for kind in named if len(named) > 2 else ():
            kind.role = "sum"

    def _is_as_row(self, number: int) -> bool:
        cells = cells_of(self.lines[number])
        return self._is_like(self.shape, self.lines[number], True) and not any(
            is_total_label(cell.text) for cell in cells
        )
