"""Sorts a sample's lines into kinds: rows, wrapped lines, headings, totals, and what is to be ignored."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from processes.extract.report.cells import Shape, cells_of, group_by_shape, has_figures
from processes.extract.report.column_names import find_column_headings
from processes.extract.report.rows import find_rows, is_opening
from processes.extract.report.tables import start_of_other_table
from processes.extract.report.wording import (
    CHANGING,
    CONTINUED,
    GROUP_WORD,
    PAGE,
    is_total_label,
    trimmed_heading,
    without_page,
)

# A `title` is the same wherever it stands, but for dates and numbers. A `balance` is one that is carried forward.
Role = Literal["row", "wrapped", "heading", "total", "balance", "title", "column names", "unknown"]
LONGEST_LINE = 1000
# Above the first row, only so many lines are looked at as headings.
MOST_TOP_LINES = 40
WORD = re.compile(r"\S+")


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
    # The line that names the columns of another table. From there on, no line has a role.
    end: int | None = None

    def of(self, *roles: Role) -> list[Kind]:
        return [kind for kind in self.kinds if kind.role in roles]

    def texts(self, *kinds: Kind) -> list[str]:
        return [self.lines[number] for kind in kinds for number in kind.numbers]


def plain_lines(lines: Iterable[str]) -> tuple[list[str], int]:
    """Take form feeds off the lines and blank out any carriage control. Also give the width of that."""
    plain = [line[:LONGEST_LINE].rpartition("\f")[2].rstrip() for line in lines]
    firsts = [line[0] for line in plain if line]
    has_control = set(firsts) <= set(" 01+-") and firsts[:1] in (["1"], ["0"]) and " " in firsts
    # A page starts with a title. A number there, such as 100, starts a row.
    has_control = has_control and not re.match(r"\d+\s", next(filter(None, plain))[1:])
    return ([line and f" {line[1:]}".rstrip() for line in plain], 1) if has_control else (plain, 0)


def sort_lines(sample: Iterable[str]) -> Sorting:
    sorting = Sorting(*plain_lines(sample))
    sorting.end = start_of_other_table(sorting.lines)
    printed = [number for number, line in enumerate(sorting.lines) if any(map(str.isalnum, line))]
    own = [number for number in printed if sorting.end is None or number < sorting.end]
    if rows := find_rows(sorting.lines[: sorting.end], own):
        sorting.kinds = [Kind("row", part) for part in rows.parts]
        _Sorter(sorting, own, rows.summaries).sort()
    sorting.kinds += [
        Kind("unknown", group) for group in group_by_shape(sorting.lines, printed[len(own) if rows else 0 :])
    ]
    return sorting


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
        self.left = {number for number in printed if number not in self.rows and number not in self.summaries}
        self.untrimmed = list(self.lines)
        for number in self.left:
            if any(map(str.isalnum, trimmed := trimmed_heading(self.lines[number]).rstrip())):
                self.lines[number] = trimmed

    def sort(self) -> None:
        top = [number for number in sorted(self.left) if number < self.first][-MOST_TOP_LINES:]
        repeats = self._repeats(top)
        self._sort_top(top, repeats, self._variants(top, repeats))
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

    def _variants(self, top: list[int], repeats: dict[int, list[int]]) -> dict[int, list[int]]:
        """For each line above the first row, the lines that stand in its place above later rows, with other words."""
        shapes = {number: Shape([self.lines[number]]) for number in reversed(repeats)}
        original = {number: first for first, numbers in repeats.items() for number in numbers}
        variants: dict[int, list[int]] = {number: [] for number in repeats}
        for gap in self._gaps():
            present = {original[number] for number in gap if number in original}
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
                labelled = [each for each in alike if _first_word(self.lines[each]) == _first_word(line)]
                below = (number, (labelled or alike)[0]) if alike else None
                if below:
                    variants[below[1]].append(number)
        return variants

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
        label, own = _first_word(model), _first_word(line)
        if label == own and (_is_label(label) or not label.isalnum()) and not label.isdigit():
            # A centred heading moves with the length of its value.
            return shape.leads_like(cells_of(line)[0]) or model.startswith(" " * 12)
        if _is_label(label) or _is_label(own) or bool(PAGE.search(model)) != bool(PAGE.search(line)):
            return False
        return self._is_like(shape, line, False) and len(cells_of(line)) * 2 >= len(cells_of(model)) - 1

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
            has_value = re.search(r": *\S|^\s*\S+( \S+)? +\S*\d", PAGE.sub("", line))
            is_group = has_value and GROUP_WORD.fullmatch(line.replace(":", " ").split()[0])
            if number in names:
                self._add("column names", repeats[number])
            elif number not in constant or is_group or (is_below_names and not is_opening(cells)):
                self._add("heading", numbers, _heading_labels([self.lines[each] for each in numbers]))
            else:
                self._add("title", repeats[number])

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
            labels = {label for label in _heading_labels(texts) if label.endswith(":")}
            self.kinds[-1].labels, self.kinds[-1].is_under_text = frozenset(labels), not labels
        for group in group_by_shape(self.lines, sorted(self.left)):
            texts = [self.lines[number] for number in group]
            cells = cells_of(texts[0])
            is_inside = any(number + 1 in self.rows for number in group)
            is_table = len(cells) > 3 and len(group) > 2 and group[0] > self.last
            fit = self.shape.fit(cells)
            if set(group) <= set(hanging) and is_inside and not fit.has_lead:
                self._add("wrapped", group, _heading_labels(texts))
            elif is_table or (
                len(fit.matched) > 1 and ((fit.has_lead and cells[0].sort != "text") or not has_figures(cells))
            ):
                self._add("unknown", group)
            elif has_figures(cells) or (cells[0].is_figure and not is_inside):
                is_usual = len(group) > 1 or group[0] > self.last or all(cell.is_figure for cell in cells)
                if is_usual and not is_inside:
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
        """Totals are of one kind if they say the same, apart from the name of their group."""
        headings = self.sorting.of("heading")
        groups: dict[tuple[str, ...], list[int]] = {}
        rows = sorted(self.rows)
        for number in sorted(self.summaries):
            names: set[str] = set()
            for kind in headings:
                for each in kind.numbers[: bisect(kind.numbers, number)][-1:]:
                    names.update(_bare(word) for word in self.lines[each].split() if word not in kind.labels)
            # A group may be named on its first row alone.
            for each in rows[: bisect(rows, number)][-60:]:
                names.update(_bare(word) for cell in cells_of(self.lines[each])[:2] for word in cell.text.split())
            words = tuple(
                word
                for cell in cells_of(self.lines[number])
                for word in cell.text.split()
                if not cell.is_figure and not CHANGING.fullmatch(word) and not _is_name(word, names)
            )
            count = sum(len(cell.text.split()) for cell in cells_of(self.lines[number]) if not cell.is_figure)
            # An empty word stands for the name, so that "Total" differs from "Total North".
            groups.setdefault(words + ("",) * (count > len(words)), []).append(number)
        for words, numbers in _merged(self.lines, groups).items():
            is_balance = is_opening(cells_of(self.lines[numbers[0]]))
            starts: dict[int, list[int]] = {}
            for number in numbers:
                starts.setdefault(cells_of(self.lines[number])[0].start, []).append(number)
            # Levels of total may differ in their indent alone.
            is_indented = any(words) and len(starts) <= 3 and max(map(len, starts.values())) > 1
            for group in starts.values() if is_indented else [numbers]:
                self._add("balance" if is_balance else "total", group, filter(None, words))


def _merged(lines: Sequence[str], groups: dict[tuple[str, ...], list[int]]) -> dict[tuple[str, ...], list[int]]:
    """Join totals that stand once each and start alike: the rest of their words are names that no heading has."""
    alike: dict[tuple[int, str], list[tuple[str, ...]]] = {}
    for words, numbers in groups.items():
        if len(numbers) == 1 and any(words):
            alike.setdefault((cells_of(lines[numbers[0]])[0].start, words[0]), []).append(words)
    for several in (each for each in alike.values() if len(each) > 2):
        shared = tuple(word for word in several[0] if all(word in words for words in several))
        numbers = [number for words in several for number in groups.pop(words)]
        groups[shared] = sorted(groups.get(shared, []) + numbers)
    return groups


def _bare(word: str) -> str:
    return word.strip(":,.()*-").casefold()


def _is_name(word: str, names: set[str]) -> bool:
    bare = _bare(word)
    if not bare:
        return word == "-"
    return not is_total_label(word) and (
        bare in names or (len(bare) > 3 and any(name.startswith(bare) for name in names))
    )


def _first_word(line: str) -> str:
    """The first word of a line, or its first few if a colon ends them."""
    found = re.match(r"\s*((?:[^\s\d:]+ ){0,2}[^\s\d:]*[ .]*:|\S+)", line)
    return found[1] if found else ""


def _is_label(word: str) -> bool:
    return word.endswith(":") or bool(GROUP_WORD.fullmatch(word))


def _heading_labels(lines: Sequence[str]) -> set[str]:
    """Find the words that all of a heading's lines have, and that say what its values are."""
    different = len(set(map(without_page, lines)))
    shared = set.intersection(*(set(line.replace(":", ": ").split()) for line in lines))
    labels: set[str] = set()
    for cell in re.split(r"\s{2,}", PAGE.sub("", lines[0]).replace(":", ": ").replace(":  ", ":  ").strip()):
        words = cell.split()
        leading = list(takewhile(lambda word: word in shared and not CHANGING.fullmatch(word), words))
        colon = next((index for index, word in enumerate(leading) if word.endswith(":")), None)
        is_numbered = any(map(str.isdigit, "".join(words[len(leading) :][:1])))
        if colon is not None:
            labels.update(leading[: colon + 1][-4:])
        elif different > 2 or (different > 1 and (is_numbered or leading == words)) or is_opening(cells_of(cell)):
            labels.update(leading)
        else:
            labels.update(takewhile(lambda word: GROUP_WORD.fullmatch(word) or not _bare(word), leading))
    marks = {word for word in shared if not any(map(str.isalnum, word)) and word != "&"}
    return labels | marks | {word for word in shared if word.endswith(":") and not CHANGING.fullmatch(word)}
