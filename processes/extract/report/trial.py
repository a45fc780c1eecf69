"""Reads a sample with a proposed layout, as a job would, and finds the lines whose fate it does not bear out."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import pairwise

from processes.extract.contract import Limits
from processes.extract.report.adding import adding_up, figures_of, sums_among
from processes.extract.report.balancing import faults_of_totals
from processes.extract.report.cells import cells_of
from processes.extract.report.kinds import Kind, Sorting
from processes.extract.report.scanner import Scanner
from processes.extract.report.settings import Footer, ReportSettings
from processes.extract.report.templates import RuleMatcher
from processes.extract.report.traits import Trait, common_traits, lacked, wording_of
from processes.extract.report.two_values import of_two
from processes.extract.report.wording import CONTINUED, PAGE, is_total_label
from processes.extract.report.wrapping import unwrapped, with_room

NO_ROW = "This line fits the rule for rows, but the sample shows it to be of another kind."
DROPPED_ROW = "This line is like the rows, but another rule would take it."
OWN_VALUES = "This line has values of its own, so it may not be wrapped text."
MAY_BE_HEADING = "This line leads some rows and not others, so it may be a heading."
UNEARNED = "This line stands among the rows with figures of its own, and adds up none of them."
ATTACHED = "This line may be a row of its own, or a part of the row above it."
CLOSES_GROUPS = "This line ends most groups in the same words, so it may not be wrapped text."
TWO_VALUES = "The column {!r} may hold two values: {!r}."
Finding = tuple[int, str]


class Trial:
    """Lines go by their places in the sample."""

    def __init__(self, layout: ReportSettings, printed: Sequence[str], sorting: Sorting) -> None:
        self.layout, self.sorting, self.lines = layout, sorting, sorting.lines
        self.fates: dict[int, str] = {}
        self.scanner = Scanner(layout, Limits(), self._hear, tells_of_details=True)
        self.found = list(self.scanner.scan(enumerate(printed)))
        self.records = [each for each in self.found if each.template is layout.detail]
        self.rows = {number for kind in sorting.of("row") for number in kind.numbers}
        self.parts = [set(kind.numbers) for kind in sorting.of("row")]

    def _hear(self, number: int, text: str, kind: str, name: str) -> None:
        self.fates[number] = name if kind == "carry" else kind

    def totals_as_rows(self) -> list[int]:
        """Find the totals that no rule tells from the rows."""
        totals = {number for kind in self.sorting.of("total", "sum") for number in kind.numbers}
        return [each.number for each in self.records if each.number in totals]

    def doubts(self, is_whole: bool) -> dict[int, str]:
        """Give each line in doubt with the reason. Totals are added up only in a sample that `is_whole`."""
        common = common_traits(self.sorting.texts(self.sorting.of("row")[0]), 1)
        found = [
            *self._mistaken(common),
            *self._joined(common),
            *self._unearned(),
            *self._attached(),
            *self._stacked(),
            *self._ignored_headings(),
            *self._with_two_values(),
        ]
        return dict([*found, *(self._against_totals() if is_whole else ())]) | self.sorting.doubtful

    def _against_totals(self) -> Iterator[Finding]:
        totals: dict[int, list[int]] = {}
        for each in (each for each in self.found if isinstance(each.template, Footer)):
            totals.setdefault(id(each.template), []).append(each.number + len(each.lines) - 1)
        parts = [{row.number for row in self.records}.difference(self.sorting.doubtful), *self.parts[1:]]
        dropped = {number for number, fate in self.fates.items() if fate in ("footer", "ignored")}
        return faults_of_totals(self.lines, parts, list(totals.values()), dropped)

    def _mistaken(self, common: set[Trait]) -> Iterator[Finding]:
        """A rule may take more than the lines that it was made for. A line that is as the rows are may stay one."""
        firsts = {each.number for each in self.records}
        sums = adding_up(self.lines, self.parts[0], sorted(firsts - self.rows))
        as_rows = self._as_rows(common)
        for kind in self.sorting.kinds:
            for number in kind.numbers:
                fate, line = self.fates.get(number), self.lines[number]
                if kind.role == "total" and fate == "footer":
                    yield from [(number, DROPPED_ROW)] * (number in as_rows)
                elif kind.role in ("row", "wrapped"):
                    if fate not in ("detail", "unmatched"):
                        yield number, DROPPED_ROW
                elif fate == "detail" and number not in firsts:
                    yield from [(number, NO_ROW)] * (kind.role not in ("unknown", "total"))
                elif fate == "detail" and (number in sums or lacked(line, common) or self._is_surely_other(kind, line)):
                    yield number, NO_ROW

    def _as_rows(self, common: set[Trait]) -> set[int]:
        """Find the totals that have all of the rows' codes and dates, and that neither a word nor a sum marks."""
        found: set[int] = set()
        for kind in self.sorting.of("total") if any(what == "digits" for _, what in common) else ():
            texts = self.sorting.texts(kind)
            if all(figures_of(text) and not lacked(text, common) and not is_total_label(text) for text in texts):
                sums = sums_among(self.lines, self.parts[0], kind.numbers, 0.5).values()
                found.update(() if any(each.terms > 1 for each in sums) else kind.numbers)
        return found

    def _is_surely_other(self, kind: Kind, line: str) -> bool:
        is_other = kind.role in ("balance", "sum", "heading", "column names")
        return is_other or (kind.role == "total" and is_total_label(line))

    def _unearned(self) -> Iterator[Finding]:
        """A line with figures is dropped from between two rows only as a sum or a balance."""
        printed = [number for number, line in enumerate(self.lines) if any(map(str.isalnum, line))]
        lone = {
            own
            for trio in zip(printed, printed[1:], printed[2:], strict=False)
            for own in trio[1:2]
            if self.fates.get(trio[0]) == self.fates.get(trio[2]) == "detail"
        }
        for kind in self.sorting.of("total"):
            text = self.lines[kind.numbers[0]]
            if len(lone.intersection(kind.numbers)) * 2 > len(kind.numbers) and not is_total_label(text):
                sums = {number for part in self.parts for number in adding_up(self.lines, part, kind.numbers)}
                if len(sums) * 2 < len(kind.numbers) and not self._repeat_figures(kind):
                    yield from ((number, UNEARNED) for number in kind.numbers)

    def _repeat_figures(self, kind: Kind) -> bool:
        """Whether most of these lines state a figure of the row above, as a balance does."""
        ordered = sorted(self.rows)
        above = (figures_of(self.lines[ordered[bisect(ordered, number) - 1]]) for number in kind.numbers)
        own = (figures_of(self.lines[number]) for number in kind.numbers)
        return sum(bool(one.items() & other.items()) for one, other in zip(above, own, strict=True)) * 2 > len(
            kind.numbers
        )

    def _attached(self) -> Iterator[Finding]:
        """Rows that take their first values from the row above are in doubt if they all say what no other row does."""
        for template in (each for each in self.layout.carry if each.also_detail):
            search, end = (
                RuleMatcher(template).search,
                max(each.offset + (each.width or 0) for each in template.columns.values()),
            )
            said: dict[bool, dict[int, tuple[str, ...]]] = {True: {}, False: {}}
            for row in self.records:
                said[bool(search(row.lines[0]))][row.number] = wording_of(self.lines[row.number][end:])
            firsts, others = set(said[True].values()), set(said[False].values())
            if len(others) <= 2 < len(firsts) and firsts.isdisjoint(others) and len(said[False]) < len(said[True]):
                yield from ((number, ATTACHED) for number in said[False])

    def _stacked(self) -> Iterator[Finding]:
        """A row's further line with the very columns of its first, under one line of names, may be a row too."""
        first, *further = (kind.numbers[0] for kind in self.sorting.of("row"))
        for number in further if len(self.sorting.of("column names")) == 1 else ():
            above, own = (
                [(cell.sort, cell.anchors[0]) for cell in cells_of(self.lines[each])] for each in (first, number)
            )
            if len(own) > 1 and own[0][0] == "text" and above[-len(own) :] == own and own[-1][0] == "amount":
                yield number, ATTACHED

    def _joined(self, common: set[Trait]) -> Iterator[Finding]:
        for kind in self.sorting.of("wrapped"):
            if any(what == "digits" for _, what in common):
                yield from ((each, ATTACHED) for each in kind.numbers if not lacked(self.lines[each], common))
            yield from ((each, CLOSES_GROUPS) for each in self._closing_groups(kind.numbers))
            strange = unwrapped(self.lines, self.rows, kind.numbers) if kind.is_under_text else []
            yield from ((each, OWN_VALUES) for each in strange if len(cells_of(self.lines[each])) > 1)

    def _closing_groups(self, wrapped: Sequence[int]) -> Iterator[int]:
        """Yield the wrapped lines whose words end most groups, and follow no other row."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for number in wrapped:
            alike.setdefault(wording_of(self.lines[number]), []).append(number)
        fates = [(number, fate) for number, fate in self.fates.items() if fate not in ("blank", "rule", "ignored")]
        lasts = {number for (number, own), (_, below) in pairwise([*fates, (0, "")]) if own == "detail" != below}
        for own in alike.values() if len(self.records) > 2 * len(lasts) else ():
            if len(own) > max(len(lasts) / 2, 2) and lasts.issuperset(own):
                yield from own if with_room(self.lines, self.rows, wrapped).intersection(own) else ()

    def _ignored_headings(self) -> Iterator[Finding]:
        """A title stands above the first row too, or at a page's foot. One that only leads later rows names them."""
        first = min(self.rows)
        for kind in self.sorting.of("title"):
            text = self.lines[kind.numbers[0]]
            if kind.numbers[0] > first and not PAGE.search(text) and not CONTINUED.search(text):
                behind = (
                    next(
                        (
                            each
                            for each in range(number + 1, len(self.lines))
                            if any(map(str.isalnum, self.lines[each]))
                        ),
                        None,
                    )
                    for number in kind.numbers
                )
                if all(each in self.rows for each in behind):
                    yield from ((number, MAY_BE_HEADING) for number in kind.numbers)

    def _with_two_values(self) -> Iterator[Finding]:
        """A heading is in doubt wherever it stands. Of the rows, the first stands for all."""
        for matcher in (each for each in self.scanner.others if each.kind == "carry"):
            numbers = [number for number, fate in self.fates.items() if fate == matcher.name][:: matcher.height]
            read = [matcher.values(0, self.lines[number]) or {} for number in numbers]
            for name in read[0] if read else ():
                if value := of_two([each.get(name) or "" for each in read], is_heading=True):
                    yield from ((number, TWO_VALUES.format(name, value)) for number in numbers)
        for name in self.scanner.detail.template.columns:
            if value := of_two([row.values.get(name) or "" for row in self.records], is_heading=False):
                yield (
                    next(row.number for row in self.records if row.values.get(name) == value),
                    TWO_VALUES.format(name, value),
                )
