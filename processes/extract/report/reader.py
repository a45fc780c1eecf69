"""Reads `report`: rows from the detail lines of a printed report, with its headings carried down."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.contract import (
    HEADER_LINES,
    RAW_LENGTH,
    TOO_LONG_FOR_TEXT,
    Cells,
    Chunk,
    GroupFooter,
    Limits,
    Reject,
    Source,
    Summary,
)
from processes.extract.decoding import INVALID, wrong_encoding_reason
from processes.extract.headers import check_width
from processes.extract.report.guard import COUNTED, IS_TOTAL, RowGuard
from processes.extract.report.scanner import Scanner, TemplateMatch
from processes.extract.report.settings import Detail, Footer, ReportSettings
from processes.extract.report.templates import CUT, TemplateMatcher, Values, cut_fault
from processes.extract.text_lines import numbered_lines, shown

CHUNK_ROWS, CHUNK_CHARACTERS = 8192, 4 * 1024**2
# Checks see the last so many lines of footers.
FOOTER_LINES = 10_000
# Past so many lines that are neither rows nor text, the fault is the file's.
UNDECODABLE_LINES = 10_000
SETTLE = "Say in the designer what it is, or take its rule out of `doubts`."
UNMATCHED = (
    "No template takes this line. If it is a row, widen the rule of `detail`. If it is none, add a rule to "
    "`ignore`, or set `unmatched_lines` to skip."
)
# A line that has one of these may look right, and yet fit no rule or column.
UNSEEN = {
    "\t": "The line has a tab, which counts as one position. Have the report written with spaces.",
    "\xa0\xa0": "The line has no-break spaces between its values. Have the report written with plain ones.",
    "[\u0300-\u036f]": "The line has an accent that is stored apart from its letter, and counts as a position.",
    "\x1b": "The line has the codes of a terminal or a printer, which take positions. Have it written as plain text.",
}


def read(source: Source, layout: ReportSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    detail = layout.detail
    if detail is None:
        raise DataError("A report layout needs a detail template.")
    carried_up = [_FooterBelow(footer, source, layout, limits) for footer in layout.footers if footer.carry_up]
    templates = [*layout.carry, detail, *(each.footer for each in carried_up)]
    names = list(dict.fromkeys(name for template in templates for name in template.names))
    check_width(len(names), limits)
    rows = _PendingRows(source.name, names, detail, layout, limits, summary, detail.height)
    rows.guard = RowGuard.of(detail, layout)
    footer_lines: deque[str] = deque(maxlen=FOOTER_LINES)
    footer_values: Values = {}
    first_row = 0
    scanner = Scanner(layout, limits, rows.count_line)
    for found in scanner.scan(numbered_lines(source, layout, limits)):
        if found.template is detail:
            first_row = first_row or found.number
            for footer in carried_up:
                found.values.update(footer.values_for(found.number))
            rows.add(found)
        elif found.template is None:
            rows.add_unmatched(found.number, found.lines[0], found.doubt)
            if (found.doubt or layout.unmatched_lines == "reject") and not carried_up:
                rows.taken_for[found.number] = TemplateMatch(None, found.number, found.lines, dict(scanner.carried))
        elif fault := cut_fault(found.values):
            summary.skipped -= len(found.lines)
            rows.reject(found.number, found.lines, fault[0], fault[1] + _unseen_in(found.lines))
        else:
            footer_lines.extend(map(shown, found.lines))
            values = {name: value and shown(value) for name, value in found.values.items()}
            footer_values.update(values)
            summary.add_footer(GroupFooter(found.number, shown("\n".join(found.lines)), values), limits)
        if len(rows.found) + len(rows.rejects) >= CHUNK_ROWS or rows.size > CHUNK_CHARACTERS:
            yield rows.take()
    top = islice(
        numbered_lines(source, layout, limits), min(first_row - 1, HEADER_LINES) if first_row else HEADER_LINES
    )
    summary.header_lines = [shown(text) for _, text in top]
    summary.trailer_lines, summary.trailer_values = list(footer_lines), footer_values
    if rows.has_text and not rows.has_rows:
        cause = f"The first reject: {rows.first_reject}" if rows.first_reject else "Check the rule of `detail`."
        raise DataError(f"The report has text, but no rows. {cause}")
    if rows.unmatched:
        first = rows.first_unmatched
        summary.notes.append(f"Lines that no template took: {rows.unmatched:,}. The first is line {first:,}.")
    yield rows.take()


def _unseen_in(lines: list[str]) -> str:
    """Give what to add to the reason of a reject, about characters that cannot be seen in its lines."""
    return "".join(f" {words}" for pattern, words in UNSEEN.items() if re.search(pattern, "\n".join(lines)))


class _FooterBelow:
    """Gives the values of the footer below a row. It reads ahead through the file, so that no rows need be held."""

    def __init__(self, footer: Footer, source: Source, layout: ReportSettings, limits: Limits) -> None:
        self.footer = footer
        everything = Scanner(layout, limits, lambda *_: None).scan(numbered_lines(source, layout, limits))
        self.appearances = (found for found in everything if found.template is footer)
        self.next = next(self.appearances, None)

    def values_for(self, number: int) -> Values:
        while self.next and self.next.number < number:
            self.next = next(self.appearances, None)
        return self.next.values if self.next else dict.fromkeys(self.footer.names)


@dataclass
class _PendingRows:
    """Gathers the rows and rejects of the next chunk, and counts the lines that are neither."""

    file: str
    names: list[str]
    detail: Detail
    layout: ReportSettings
    limits: Limits
    summary: Summary
    height: int
    # By their lines, the rejects that may be rows, with the values that were carried down to them.
    taken_for: dict[int, TemplateMatch] = field(default_factory=dict)
    found: list[TemplateMatch] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    size: int = 0
    unmatched: int = 0
    first_unmatched: int = 0
    undecodable: int = 0
    has_text: bool = False
    has_rows: bool = False
    first_reject: Reject | None = None
    guard: RowGuard | None = None

    def count_line(self, number: int, text: str, kind: str, template: str) -> None:
        self.has_text |= kind not in ("blank", "rule")
        if kind == "outside" and INVALID in text:
            self._reject_undecodable(number, text)
        elif kind != "unmatched":
            self.summary.skipped += 1

    def add_unmatched(self, number: int, text: str, doubt: str) -> None:
        if INVALID in text:
            self._reject_undecodable(number, text)
        elif doubt or self.layout.unmatched_lines == "reject":
            self.reject(number, [text], "", f"{doubt} {SETTLE}" if doubt else UNMATCHED + _unseen_in([text]))
        else:
            self.summary.skipped += 1
            self.unmatched += 1
            self.first_unmatched = self.first_unmatched or number

    def add(self, row: TemplateMatch) -> None:
        """Join a row's wrapped values, and keep it. One that lacks a line, or has a bad value, is rejected."""
        for name, parts in row.parts.items():
            row.values[name] = self.detail.join_with.join(filter(None, [row.values[name], *parts]))
        everything = "".join(filter(None, [*row.lines, *row.values.values()]))
        self.size += len(everything)
        if len(row.lines) < self.height:
            reason = (
                f"Line {len(row.lines) + 1} of the detail's {self.detail.height} is missing, or does not fit its rule."
            )
            self.reject(row.number, row.lines, "", reason)
        elif INVALID in everything:
            self.reject(row.number, row.lines, "", wrong_encoding_reason(self.layout))
        elif CUT in everything and (fault := cut_fault(row.values)):
            self.reject(row.number, row.lines, fault[0], fault[1] + _unseen_in(row.lines))
        elif self.guard and (fault := self.guard.fault(row)):
            if fault == IS_TOTAL and self.layout.total_rows == "skip":
                self.summary.skipped += len(row.lines)
                if mistaken := self.guard.mistaken:
                    self.summary.skipped -= len(mistaken.lines)
                    self.reject(mistaken.number, mistaken.lines, "", COUNTED)
                    self.taken_for[mistaken.number] = mistaken
                return
            self.reject(row.number, row.lines, *fault)
        else:
            self.found.append(row)
            self.has_rows = True
            return
        self.taken_for[row.number] = row

    def take(self) -> Chunk:
        """Give what has been gathered as a chunk, and start the next."""
        found, rejects = self.found, sorted(self.rejects, key=lambda reject: reject.position)
        self.found, self.rejects, self.size = [], [], 0
        columns = [pa.array([row.values[name] for row in found], pa.string()) for name in self.names]
        positions = pa.array([row.number for row in found], pa.int64())
        batch = pa.RecordBatch.from_arrays(columns, self.names)
        reread, self.taken_for = partial(self._reread, found, self.taken_for), {}
        return Chunk(
            self.file,
            batch,
            positions,
            "line",
            rejects,
            lambda index: "\n".join(found[index].lines),
            reread=reread,
            spans=self._spans,
        )

    def _spans(self, raw: str, values: Mapping[str, object]) -> dict[str, tuple[int, int]]:
        return TemplateMatcher(self.detail, "detail", "detail", self.layout).spans(raw)

    def _reread(self, rows: list[TemplateMatch], rejected: dict[int, TemplateMatch], number: int, text: str) -> Cells:
        """Read other lines as the row at this one, under the same headings."""
        old = rejected.get(number) or next((row for row in rows if row.number == number), None)
        if old is None:
            raise DataError("This line cannot become a row. Dismiss it, or mend the layout.")
        if number in rejected and len("\n".join(old.lines)) > RAW_LENGTH:
            raise DataError(TOO_LONG_FOR_TEXT)
        scanner = Scanner(self.layout, self.limits, lambda *_: None)
        scanner.is_inside = True
        scanner.carried = dict.fromkeys(self.names) | {
            name: value for name, value in old.values.items() if name not in self.detail.names
        }
        found = list(scanner.scan(enumerate(text.replace("\r\n", "\n").split("\n"), number)))
        if len(found) != 1 or found[0].template is not self.detail:
            raise DataError("The text is not one row as the rule of `detail` describes it.")
        alone = _PendingRows(self.file, self.names, self.detail, self.layout, self.limits, Summary(), self.height)
        alone.add(found[0])
        if alone.rejects:
            raise DataError(alone.rejects[0].reason)
        return Cells({name: found[0].values[name] for name in self.names})

    def reject(self, number: int, lines: list[str], column: str, reason: str) -> None:
        self.rejects.append(Reject(self.file, number, "line", shown("\n".join(lines))[:RAW_LENGTH], column, reason))
        self.size += len(self.rejects[-1].raw)
        self.first_reject, self.has_text = self.first_reject or self.rejects[-1], True

    def _reject_undecodable(self, number: int, text: str) -> None:
        """The bytes may be the very reason why no pattern matched."""
        self.undecodable += 1
        if self.undecodable > UNDECODABLE_LINES:
            raise DataError(wrong_encoding_reason(self.layout))
        self.reject(number, [text], "", wrong_encoding_reason(self.layout))
