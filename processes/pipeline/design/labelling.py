"""Has the real reader say which rule takes each line of a sample, and which values its columns cut."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from exports.common.errors import DataError
from exports.common.shapes import dump
from processes.extract.contract import Limits, Summary
from processes.extract.layout import Layout
from processes.extract.record_types import RECORD_TYPES
from processes.extract.report.scanner import Scanner
from processes.extract.report.settings import ReportSettings
from processes.extract.report.templates import CUT, TemplateMatcher
from processes.extract.text_lines import shown
from processes.pipeline.design.draft import Draft
from processes.pipeline.design.printout import Printout


class Taker(NamedTuple):
    """What a line is taken for."""

    # That of a rule, or unmatched, blank, rule or outside.
    kind: str
    rule: str = ""
    # Which of the rule's lines it is, from 0.
    part: int = 0
    # Further rules that read it.
    also: tuple[str, ...] = ()


class Cut(NamedTuple):
    rule: str
    column: str
    word: str


@dataclass
class Labels:
    takers: list[Taker] = field(default_factory=list)
    # By line, the first value on it that an edge cuts.
    cuts: dict[int, Cut] = field(default_factory=dict)
    # By rule, what reads its values.
    matchers: dict[str, TemplateMatcher] = field(default_factory=dict)

    def lines_of(self, rule: str, part: int = 0) -> list[int]:
        takers = enumerate(self.takers)
        return [
            n for n, each in takers if (each.rule == rule and each.part == part) or (not part and rule in each.also)
        ]


_last: dict[tuple[str, str], Labels] = {}


def label(printout: Printout, draft: Draft, limits: Limits) -> Labels:
    """Label the sample's lines. The last result is kept, since each edit starts from that of the one before."""
    layout = draft.layout()
    # Types have no say here, but names do: the edges of a column that is left out cut nothing.
    key = (
        printout.digest,
        repr(dump(layout) | {"fields": [each.source or name for name, each in layout.fields.items()]}),
    )
    if key not in _last:
        labels = _Labeller(printout, layout, limits).run() if draft.is_report else _of_records(printout, layout, limits)
        _last.clear()
        _last[key] = labels
    return _last[key]


class _Labeller:
    """Listens to the scanner that reads a report."""

    def __init__(self, printout: Printout, layout: Layout, limits: Limits) -> None:
        self.printout, self.labels = printout, Labels()
        # The scanner tells templates by their names, which people may have given twice.
        given = layout.narrowed_to(ReportSettings)
        settings = replace(
            given,
            carry=tuple(replace(each, name=f"carry.{n}") for n, each in enumerate(given.carry)),
            footers=tuple(replace(each, name=f"footers.{n}") for n, each in enumerate(given.footers)),
        )
        self.scanner = scanner = Scanner(settings, limits, self._hear, tells_of_details=True)
        self.labels.matchers = {each.name: each for each in scanner.others} | {"detail": scanner.detail}
        if scanner.continuation:
            self.labels.matchers["continuation"] = scanner.continuation
        self.beside_rows = [each for each in scanner.others if getattr(each.template, "also_detail", False)]
        self.row_parts = [Taker("row", "detail", part) for part in range(scanner.detail.height)]
        # The lines of each row that has not been yielded yet, by the identity of its list of texts.
        self.row_lines: dict[int, list[int]] = {}

    def run(self) -> Labels:
        detail = self.scanner.detail.template
        for found in self.scanner.scan(iter(self.printout.source.lines)):
            if found.template is detail:
                lines = self.row_lines.pop(id(found.lines))
                for line in lines if CUT in "".join(filter(None, found.values.values())) else ():
                    self._note_cuts(line)
        return self.labels

    def _hear(self, number: int, text: str, kind: str, name: str) -> None:
        takers, scanner = self.labels.takers, self.scanner
        line = len(takers)
        if kind == "detail":
            assert scanner.row is not None
            lines = self.row_lines.setdefault(id(scanner.row.lines), [])
            lines.append(line)
            is_wrapped = len(lines) > len(self.row_parts)
            taker = Taker("wrapped", "continuation") if is_wrapped else self.row_parts[len(lines) - 1]
            if self.beside_rows and (also := tuple(each.name for each in self.beside_rows if each.first(text))):
                taker = taker._replace(also=also)
            takers.append(taker)
            if taker.also:
                self._note_cuts(line)
        elif name:
            goes_on = bool(takers) and takers[-1].rule == name and takers[-1].part + 1 < self._height(name)
            others = (each for each in scanner.others if each.name != name and each.height == 1 and not goes_on)
            also = tuple(each.name for each in others if each.first(text))
            takers.append(
                Taker("heading" if kind == "carry" else "total", name, (goes_on and takers[-1].part + 1) or 0, also)
            )
            self._note_cuts(line)
        elif kind == "ignored":
            takers.append(Taker(kind, f"ignore.{next(n for n, search in enumerate(scanner.ignored) if search(text))}"))
        elif kind == "section":
            takers.append(Taker(kind, "section_start" if scanner.is_inside else "section_end"))
        else:
            takers.append(Taker(kind))

    def _height(self, rule: str) -> int:
        return self.labels.matchers[rule].height

    def _note_cuts(self, line: int) -> None:
        taker = self.labels.takers[line]
        for rule, part in [(taker.rule, taker.part), *((other, 0) for other in taker.also)]:
            for name, value in (self.labels.matchers[rule].values(part, self.printout.texts[line]) or {}).items():
                if value and value.startswith(CUT):
                    self.labels.cuts.setdefault(line, Cut(rule, name, shown(value[1:])))


def _of_records(printout: Printout, layout: Layout, limits: Limits) -> Labels:
    """Label fixed-width text. While the reader refuses the file, every line stands for a record."""
    record, records = Taker("row", "columns"), set(printout.numbers)
    with suppress(DataError):
        chunks = list(RECORD_TYPES[layout.record_type or ""].read(printout.source, layout, limits, Summary()))
        records = {number for chunk in chunks for number in chunk.positions.to_pylist()}
        records |= {reject.position for chunk in chunks for reject in chunk.rejects}
    lines = zip(printout.numbers, printout.texts, strict=True)
    return Labels([record if n in records else Taker("ignored" if text.strip() else "blank") for n, text in lines])
