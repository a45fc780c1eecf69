"""Walks a report's lines, and tells what each template finds in them."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.headers import WHITESPACE
from processes.extract.report.settings import Carry, Doubt, ReportSettings, Template
from processes.extract.report.templates import CUT, RuleMatcher, TemplateMatcher, Values
from processes.extract.report.wording import trimmed_heading
from processes.extract.text_lines import FORM_FEED, Line

# A line that is only drawn, of dashes, stars or the like. It may start with carriage control.
RULE = re.compile(r"(?:[01](?= *+[-=_*]{4}))?[-=_*+|~#.:,;\s\u2010-\u2015\u2500-\u259f]+")


@dataclass(slots=True)
class TemplateMatch:
    """A row, one appearance of a footer, or a line that no template took."""

    template: Template | None
    number: int
    lines: list[str]
    values: Values
    # Wrapped parts, by column.
    parts: dict[str, list[str]] = field(default_factory=dict)
    size: int = 0
    # Of a line in doubt, the reason.
    doubt: str = ""


class Scanner:
    """Gives each line to a template. Doubts pick first, then headings and footers, the detail and its continuation.

    `on_line` hears of the lines in order: the number, text, kind and the name of the template that took it. It hears
    of those of rows only with `tells_of_details`.
    """

    def __init__(
        self,
        layout: ReportSettings,
        limits: Limits,
        on_line: Callable[[int, str, str, str], None],
        tells_of_details: bool = False,
    ) -> None:
        if layout.detail is None:
            raise DataError("A report layout needs a detail template.")
        self.limits, self.on_line, self.tells_of_details = limits, on_line, tells_of_details
        self.detail = TemplateMatcher(layout.detail, "detail", "detail", layout)
        self.others = [
            TemplateMatcher(each, "carry", f"carry {index}", layout) for index, each in enumerate(layout.carry, 1)
        ]
        self.others += [
            TemplateMatcher(each, "footer", f"footer {index}", layout) for index, each in enumerate(layout.footers, 1)
        ]
        wrapped = layout.detail.wrapped
        self.continuation = TemplateMatcher(wrapped, "detail", "detail", layout) if wrapped else None
        self.start, self.end = (
            RuleMatcher(rule).search if rule else None for rule in (layout.section_start, layout.section_end)
        )
        self.ignored = [RuleMatcher(rule).search for rule in layout.ignore]
        self.doubts = [(RuleMatcher(rule).search, rule.reason) for rule in layout.doubts]
        self.carried: Values = dict.fromkeys(name for template in layout.carry for name in template.names)
        # A row starts with these as null too, since it may have no wrapped line.
        self.carried |= dict.fromkeys(layout.detail.continuation.columns if layout.detail.continuation else ())
        self.is_inside = self.start is None
        self.row: TemplateMatch | None = None
        # Between a page's top and the next line of a row, where column headings may stand.
        self.is_in_page_break = False
        self.ahead: deque[Line] = deque()
        self.found: list[TemplateMatch] = []

    def scan(self, lines: Iterator[Line]) -> Iterator[TemplateMatch]:
        """Yield each row, footer and unmatched line. A row with fewer lines than the detail has is incomplete."""
        self.lines = split_at_pages(lines)
        while line := self.ahead.popleft() if self.ahead else next(self.lines, None):
            self._take(*line)
            if self.found:
                yield from self.found
                self.found.clear()
        self._close_row()
        yield from self.found

    def _take(self, number: int, text: str) -> None:
        if text[:1] == FORM_FEED:
            text, self.is_in_page_break = text[1:], True
        is_start = self.start is not None and bool(self.start(text))
        is_edge = is_start or (self.end is not None and self.is_inside and bool(self.end(text)))
        if is_edge:
            self.is_inside, self.is_in_page_break = is_start, True
        if self.doubts and self._take_doubtful(number, text):
            return
        if self.others and self._take_heading_or_footer(number, text):
            return
        is_blank = not text[-1:].isalnum() and not text.lstrip(WHITESPACE)
        as_first = self.detail.values(0, text) if self.is_inside and not is_edge else None
        if is_edge or not self.is_inside:
            kind = "section" if is_edge else "blank" if is_blank else "outside"
        elif as_first is None and self.ignored and any(search(text) for search in self.ignored):
            # As below a heading, a row may go on.
            kind, self.is_in_page_break = "ignored", True
        elif self._take_detail(number, text, is_blank, as_first):
            self.is_in_page_break = False
            if self.tells_of_details:
                self.on_line(number, text, "detail", self.detail.name)
            return
        else:
            kind = "blank" if is_blank else "rule" if RULE.fullmatch(text) else "unmatched"
            if not (is_blank or self.is_in_page_break):
                self._close_row()
            if kind == "unmatched":
                self.found.append(TemplateMatch(None, number, [text], {}))
        self.on_line(number, text, kind, "")

    def _take_doubtful(self, number: int, text: str) -> bool:
        """A heading in doubt is read all the same, so that the rows below it do not get the one before."""
        reason = next((reason for search, reason in self.doubts if search(text)), None)
        if reason is None:
            return False
        for matcher in (each for each in self.others if isinstance(each.template, Carry) and each.first(text)):
            if found := self._match_all_lines(matcher, number, text):
                self._carry(found)
        self._close_row()
        self.found.append(TemplateMatch(None, number, [text], {}, doubt=reason or Doubt.reason))
        self.on_line(number, text, "unmatched", "")
        return True

    def _carry(self, heading: TemplateMatch) -> None:
        assert isinstance(heading.template, Carry)
        if any(self.carried[name] != value for name, value in heading.values.items()):
            self.carried.update(dict.fromkeys(heading.template.clears))
        self.carried.update(heading.values)

    def _take_heading_or_footer(self, number: int, text: str) -> bool:
        """Let every heading and footer that matches read the line. False if the detail may still have it."""
        taker = None
        for matcher in self.others:
            if not matcher.first(text) or not (found := self._match_all_lines(matcher, number, text)):
                continue
            if isinstance(carry := matcher.template, Carry):
                self._carry(found)
                if carry.also_detail:
                    continue
            else:
                self.found.append(found)
            taker = taker if taker and taker.height >= matcher.height else matcher
        if taker is None:
            return False
        # A footer may close a page as well as a group, so a row can go on below it.
        self.is_in_page_break = True
        for line_number, line in [(number, text), *(self.ahead.popleft() for _ in range(taker.height - 1))]:
            self.on_line(line_number, line.lstrip(FORM_FEED), taker.kind, taker.name)
        return True

    def _match_all_lines(self, matcher: TemplateMatcher, number: int, text: str) -> TemplateMatch | None:
        """Match a template against this line and those after it, which stay unread."""
        self.ahead.extend(islice(self.lines, max(matcher.height - 1 - len(self.ahead), 0)))
        texts = [text, *(line.lstrip(FORM_FEED) for _, line in islice(self.ahead, matcher.height - 1))]
        found = TemplateMatch(matcher.template, number, texts, {})
        for index in range(matcher.height):
            line = texts[index] if index < len(texts) else ""
            if (values := matcher.values(index, trimmed_heading(line) if matcher.is_trimmed else line)) is None:
                return None
            found.values.update(values)
        return found if len(texts) == matcher.height else None

    def _take_detail(self, number: int, text: str, is_blank: bool, as_first: Values | None) -> bool:
        """Take the line as the open row's next, as a new row or as a continuation. False if it is none of them.

        `as_first` has the values that it would give as a row's first line.
        """
        row, detail = self.row, self.detail
        is_open = row is not None and len(row.lines) < detail.height
        may_be_next = is_open and not (is_blank and self.is_in_page_break)
        if row and may_be_next and (values := detail.values(len(row.lines), text)) is not None:
            row.lines.append(text)
            row.values.update(values)
            return True
        if is_blank:
            return False
        if as_first is not None:
            self._close_row()
            values = self.carried | as_first if self.carried else as_first
            self.row = TemplateMatch(detail.template, number, [text], values)
            return True
        if row and not is_open and self.continuation and (parts := self.continuation.values(0, text)) is not None:
            self._continue(row, text, parts)
            return True
        return False

    def _continue(self, row: TemplateMatch, text: str, values: Values) -> None:
        row.size += len(text)
        if row.size > self.limits.record_bytes:
            raise DataError(f"The row at line {row.number:,} is longer than the limit of {self.limits.record_bytes:,}.")
        row.lines.append(text)
        for name, value in values.items():
            if value and value.startswith(CUT):
                row.values[name] = value
            else:
                row.parts.setdefault(name, []).append(value or "")

    def _close_row(self) -> None:
        if self.row:
            self.found.append(self.row)
            self.row = None


def split_at_pages(lines: Iterator[Line]) -> Iterator[Line]:
    """Start a new line at each form feed, wherever it stands. The parts keep their line's number.

    A NUL, with which some programs fill up a text, becomes a space.
    """
    for number, line in lines:
        text = line.replace("\0", " ")
        if FORM_FEED in text:
            before, *pages = text.split(FORM_FEED)
            if before:
                yield number, before
            yield from ((number, FORM_FEED + page) for page in [*filter(None, pages[:-1]), pages[-1]])
        else:
            yield number, text
