"""Lays a PDF's pages out as lines of text, in which a column has the same offsets on every page.

An offset stands for a distance from the page's left edge, and not from other text. In a proportional font it is
narrower than nearly any text needs, so each phrase fits into the room that it has on the page, and moves no other.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from statistics import median

from exports.common.errors import DataError
from processes.extract.contract import Source
from processes.extract.decoding import INVALID
from processes.extract.pdf.opening import read_pages
from processes.extract.pdf.page import UNKNOWN, Line, Page, Phrase
from processes.extract.pdf.reports import Paginated
from processes.extract.pdf.sample import PdfSample
from processes.extract.pdf.settings import PrintedSettings
from processes.extract.pdf.tall_rows import TallRows

FORM_FEED = "\f"
# The grid follows the font of so many pages.
FIRST_PAGES = 4
POINTS_PER_INCH = 72
# An offset's share of a digit's width, in a proportional font.
NARROWING = 0.7
# Edges within so many points of each other are aligned.
ALIGNED = 0.3
# Where rounding goes up. Margins are often a whole or a half number of characters, and must not sit on the fence.
ROUNDING = 0.44
MOST_STOPS, MOST_BLANK_LINES = 2000, 60
AMOUNT = re.compile(
    r"[-−+(]?(?:[$€£¥]|[A-Z]{3} )? ?[-−(]?(?:\d{1,3}(?:[,.' ]\d{2,3})+|\d*)[.,]\d+ ?(?:[-)%$€£]|[A-Z]{2,3})?"
)
DATE = re.compile(r"\d\d?\.\d\d\.\d+")
SIGN_BEHIND = re.compile(r"(?:[-)]| ?[CD][RrB])$")
WHOLE_NUMBER = re.compile(r"[-−(]?[$€£]?\d+[-)%]?")


def printed_lines(source: Source, settings: PrintedSettings) -> Iterator[tuple[int, str]]:
    """Yield a PDF's lines, numbered from 1. Each page after the first starts with a form feed, also an unread one."""
    number, last_page = 1, 1
    source, starts = (source.file, source.page_starts) if isinstance(source, Paginated) else (source, [])
    settings = source.settings if isinstance(source, PdfSample) else settings
    with closing(read_pages(source, settings)) as all_pages:
        pages = (page for page in all_pages if page.lines)
        first = list(islice(pages, FIRST_PAGES))
        if not first:
            raise DataError("The PDF has no text: its pages are blank.")
        grid = Grid.fitting(first, settings.characters_per_inch)
        for page in chain(first, pages):
            lines = [text.replace(UNKNOWN, INVALID) for text in grid.lay_out(page)]
            lines[0] = FORM_FEED * (page.number - last_page) + lines[0]
            starts += [number] * (page.number - len(starts))
            yield from enumerate(lines, number)
            number, last_page = number + len(lines), page.number


def characters_per_inch(source: Source, settings: PrintedSettings) -> float:
    """Give the grid that a file's font calls for. A layout that states it has the same offsets in every file."""
    with closing(read_pages(source, settings)) as pages:
        first = list(islice((page for page in pages if page.lines), FIRST_PAGES))
    return round(POINTS_PER_INCH / Grid.fitting(first, None).pitch, 3) if first else 10


@dataclass
class _Stops:
    """The places at which phrases start, or end. Those that are aligned count as one."""

    # By a place in tenths of a point, the stop that it belongs to.
    places: dict[int, float] = field(default_factory=dict)
    # By stop, the other edges of some of its phrases.
    others: defaultdict[float, set[int]] = field(default_factory=lambda: defaultdict(set))
    uses: Counter[float] = field(default_factory=Counter)

    def at(self, edge: float) -> float:
        tenth, reach = round(edge * 10), round(ALIGNED * 10)
        if tenth not in self.places:
            for near in range(tenth - reach, tenth + reach + 1):
                self.places.setdefault(near, edge)
        return self.places[tenth]

    def add(self, edge: float, other: float) -> None:
        stop = self.at(edge)
        self.uses[stop] += 1
        if len(others := self.others[stop]) < 8 and others.isdisjoint((round(other) - 1, round(other) + 1)):
            others.add(round(other))

    def widths(self, edge: float) -> int:
        """How many different widths the phrases at this stop have."""
        return len(self.others.get(self.at(edge), ())) or 1


@dataclass
class Grid:
    # The width of an offset, and in a monospaced font the height of a line.
    pitch: float
    leading: float | None
    lefts: _Stops = field(default_factory=_Stops)
    rights: _Stops = field(default_factory=_Stops)
    # The stops at which amounts end, and those at which some do with a digit.
    amount_ends: set[float] = field(default_factory=set)
    digit_ends: set[float] = field(default_factory=set)
    tall_rows: TallRows = field(default_factory=TallRows)

    @classmethod
    def fitting(cls, pages: Sequence[Page], per_inch: float | None) -> "Grid":
        fullest = max(pages, key=lambda page: sum(len(line.phrases) for line in page.lines))
        own = fullest.pitch if fullest.is_monospaced else fullest.pitch * NARROWING
        pitch = POINTS_PER_INCH / (
            per_inch or round(POINTS_PER_INCH / max(own, 0.4), 3 if fullest.is_monospaced else 0)
        )
        if not fullest.is_monospaced or abs(own - pitch) > pitch / 50:
            return cls(pitch, None)
        steps = [below.y - above.y for page in pages for above, below in pairwise(page.lines)]
        single = [step for step in steps if 1.3 * pitch < step < 3.2 * pitch]
        return cls(pitch, median(single) if single else 2 * pitch)

    def lay_out(self, page: Page) -> list[str]:
        if len(self.lefts.places) + len(self.rights.places) > MOST_STOPS * 14:
            self.lefts, self.rights, self.amount_ends, self.digit_ends = _Stops(), _Stops(), set(), set()
        lines = page.lines if self.leading else self.tall_rows.top_aligned(page)
        for line in lines:
            for phrase in line.phrases:
                is_amount = _is_amount(phrase.text)
                if is_amount:
                    self.amount_ends.add(self.rights.at(phrase.right))
                    if phrase.text[-1].isdigit():
                        self.digit_ends.add(self.rights.at(phrase.right))
                # A title or a name that happens to end where a column does says nothing about that column.
                if len(line.phrases) > 2 or is_amount or phrase.text.isdigit():
                    self.lefts.add(phrase.left, phrase.right)
                    self.rights.add(phrase.right, phrase.left)
        texts: list[str] = []
        for above, line in zip([None, *lines], lines, strict=False):
            if above:
                step = line.y - above.y
                count = round(step / self.leading) if self.leading else int(step / (1.1 * max(above.size, line.size)))
                texts += [""] * min(count - 1, MOST_BLANK_LINES)
            texts += self._texts(line)
        return texts + page.askew

    def _texts(self, line: Line) -> list[str]:
        """Give a line's text. Words that would push a column aside, as clipped ones do, go on a line below it."""
        text, below, start = "", "", 0
        for phrase in line.phrases:
            offset = self._offset(phrase)
            if text and offset <= len(text):
                cut = text.rfind(" ", start, max(offset, 0))
                is_in_column = (
                    max(self.lefts.uses[self.lefts.at(phrase.left)], self.rights.uses[self.rights.at(phrase.right)]) > 2
                )
                if cut > start and is_in_column:
                    text, below = text[:cut], f"{below} ".ljust(start)[not below and not start :] + text[cut + 1 :]
            start = max(offset, len(text) + 1 if text else 0)
            text = text.ljust(start) + phrase.text
        return [text, below] if below else [text]

    def _offset(self, phrase: Phrase) -> int:
        if self.leading or not self._is_right_aligned(phrase):
            return int(self.lefts.at(phrase.left) / self.pitch + ROUNDING)
        end, length = self._aligned_part(phrase)
        # Two offsets stay free for the gap to a column that starts right behind it.
        return int(end / self.pitch + ROUNDING) - 2 - length

    def _aligned_part(self, phrase: Phrase) -> tuple[float, int]:
        """Give a phrase's stop, and its characters up to there. A sign such as CR may hang out of its column."""
        own = self.rights.at(phrase.right)
        if own not in self.digit_ends and (sign := SIGN_BEHIND.search(phrase.text)) and _is_amount(phrase.text):
            ends = [end for end in self.digit_ends if 0 < own - end < len(sign[0]) * phrase.size]
            if ends:
                return max(ends, key=self.rights.uses.__getitem__), sign.start()
        return own, len(phrase.text)

    def _is_right_aligned(self, phrase: Phrase) -> bool:
        """Go by the edge that phrases of different widths share. Where none tells, go by what is usual."""
        left, right = self.lefts.widths(phrase.left), self.rights.widths(phrase.right)
        if _is_amount(phrase.text):
            return right > 1 or left == 1
        if WHOLE_NUMBER.fullmatch(phrase.text):
            return right > left or (right == left and len(phrase.text) < 4)
        return right > left + 1 or (left == 1 and right > 1 and self.rights.at(phrase.right) in self.amount_ends)


def _is_amount(text: str) -> bool:
    return bool(AMOUNT.fullmatch(text)) and not DATE.fullmatch(text)
