"""Finds the lines that name a report's columns, and gives each name to its column."""

import re
from collections.abc import Sequence

from processes.extract.report.cells import cells_of
from processes.extract.report.gutters import gutters_of
from processes.extract.report.wording import PAGE

Span = tuple[int, int]
PHRASE = re.compile(r"[^\s|│]+(?: [^\s|│]+)*")
WORD = re.compile(r"[^\s|│]+")
MOST_HEADING_LINES = 4


def filled_spans(lines: Sequence[str]) -> list[Span]:
    """The stretches in which any of the lines has a cell."""
    stripe = bytearray(max(map(len, lines), default=0))
    for start, end in {(cell.start, cell.end) for line in lines for cell in cells_of(line)}:
        stripe[start:end] = b"x" * (end - start)
    for at in gutters_of(lines):
        stripe[at] = 0
    return [found.span() for found in re.finditer(b"x+", stripe)]


def overlap(one: Span, other: Span) -> int:
    """How many positions two spans share. Negative for the distance between them."""
    return min(one[1], other[1]) - max(one[0], other[0])


def find_column_headings(lines: Sequence[str], tried: Sequence[int], rows: Sequence[Sequence[str]]) -> list[int]:
    """Find which of the tried lines name the columns of the rows. `rows` has the texts of each line of a row."""
    parts = [filled_spans(part[:300]) for part in rows]
    possible = {number for number in tried if _may_name_columns(lines[number])}

    def score(number: int) -> float:
        words = [found.span() for found in WORD.finditer(lines[number])]
        phrases = PHRASE.findall(lines[number])
        best = 0.0
        for spans in parts:
            covered = sum(any(overlap(span, word) > -1 for word in words) for span in spans)
            aligned = sum(any(span[0] == word[0] or 0 <= span[1] - word[1] <= 1 for word in words) for span in spans)
            if covered > 1 and covered * 2 >= len(spans) and (len(phrases) > 1 or aligned * 2 > len(spans)):
                best = max(best, covered + aligned + _is_rule(lines, number + 1))
        return best

    main = max(sorted(possible, reverse=True), key=score, default=None)
    if main is None or not score(main):
        return []
    found = [main]
    edges = [span for spans in parts for span in spans] + [each.span() for each in PHRASE.finditer(lines[main])]
    for step in (-1, 1):
        number = main + step
        while number in possible and len(found) < MOST_HEADING_LINES and _stands_over(lines[number], edges, step):
            found.append(number)
            number += step
    return sorted(found)


def _is_rule(lines: Sequence[str], number: int) -> bool:
    return number < len(lines) and bool(lines[number]) and not any(map(str.isalnum, lines[number]))


def _may_name_columns(line: str) -> bool:
    has_values = any(cell.sort == "amount" and re.search(r"[.,]\d", cell.text) for cell in cells_of(line))
    return not (has_values or PAGE.search(line) or re.search(r"\w ?: \S|\w: +\d", line))


def _stands_over(line: str, edges: Sequence[Span], step: int) -> bool:
    """Whether a line beside the names of the columns has more of them, and is no title or heading."""
    phrases = [found.span() for found in PHRASE.finditer(line)]
    aligned = sum(
        any(start == left or abs(end - right) <= 1 or abs(start + end - left - right) <= 2 for left, right in edges)
        for start, end in phrases
    )
    if len(phrases) == 1:
        start = phrases[0][0]
        is_first = start <= min(edges)[0] + 2
        return "--" in line or (bool(aligned) and " " not in line.strip() and not (is_first and step > 0))
    return aligned * 3 >= len(phrases) * 2 or "--" in line


def _column_under(word: Span, spans: Sequence[Span], words: Sequence[Span]) -> int:
    """A word over no column goes to the nearest, unless that has a name which starts or ends level with it."""
    nearest = max(range(len(spans)), key=lambda index: overlap(spans[index], word))
    start, end = spans[nearest]
    if word[1] <= start and nearest and any(start == each[0] for each in words):
        return nearest - 1
    if word[0] >= end and nearest + 1 < len(spans) and any(start < each[0] and end == each[1] for each in words):
        return nearest + 1
    return nearest


def names_for(spans: Sequence[Span], headings: Sequence[str]) -> list[str]:
    """Give each column the words above it. A name between dashes goes to all of the columns that it spans."""
    words: list[list[str]] = [[] for _ in spans]
    for line in headings if spans else ():
        for phrase in PHRASE.finditer(line):
            under = [index for index, span in enumerate(spans) if overlap(span, phrase.span()) > 0]
            if len(under) > 1 and re.match(r"[-<=*.]{2}", phrase[0]):
                for index in under:
                    words[index].append(phrase[0].strip("-<>=*. "))
                continue
            parts = list(WORD.finditer(line, *phrase.span())) if len(under) > 1 else [phrase]
            for part in parts:
                words[_column_under(part.span(), spans, [each.span() for each in parts])].append(part[0])
    return [
        re.sub(r"(?<=[^\W\d]{2})- (?=[a-z])", "", " ".join(each)).strip(" :*_-=").removesuffix(".") for each in words
    ]
