"""Proposes a first layout for text whose values stand in columns: its commonest kind of line, cut at the gaps."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from exports.common.shapes import load
from processes.extract.contract import Limits, Source
from processes.extract.report.ruled_lists import first_lines, pattern_of_start
from processes.extract.report.scanner import RULE
from processes.extract.report.settings import ReportSettings
from processes.extract.settings import TextSettings

LONGEST_WORD = 40
MOST_KINDS = 20
WORD_PART = re.compile(r"(\d+)|([^\W\d]+)|.")
TOTAL = re.compile(r"\W*(?:grand |sub-? ?)?totals?\b", re.IGNORECASE)
WIDE_GAP = re.compile(r"\S  +\S")


def propose_report(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    """Propose a detail template. None unless several lines are alike and have at least two columns."""
    lines = first_lines(source, limits, text)
    spread = [line for line in lines if WIDE_GAP.search(line) and re.search(r"\d", line) and not TOTAL.match(line)]
    kinds = Counter(map(_pattern_for, spread))
    if not kinds or kinds.most_common(1)[0][1] < 2:
        return None
    matched = {kind: [line for line in lines if re.search(kind, line)] for kind, _ in kinds.most_common(MOST_KINDS)}
    commonest, *others = matched
    starts = _column_starts(matched[commonest])
    # In doubt a kind is taken: a row too many shows in the preview, and a missing one does not.
    alike = [commonest, *(kind for kind in others if any(_fits(line, starts) for line in matched[kind]))]
    starts = _column_starts([line for kind in alike for line in matched[kind]])
    if len(starts) < 2:
        return None
    pattern = "|".join(alike)
    first = next(number for number, line in enumerate(lines) if re.search(pattern, line))
    heading = next((line for line in reversed(lines[:first]) if re.search(r"\w", line)), "")
    columns: dict[str, dict[str, int]] = {}
    for number, ((start, end), name) in enumerate(zip(pairwise([*starts, 0]), _names(heading, starts), strict=True), 1):
        width = {"width": end - start} if end else {}
        columns[name if name and name not in columns else f"column_{number}"] = {"offset": start, **width}
    return load(
        ReportSettings, {"detail": {"pattern": pattern, "columns": columns}, "ignore": _ignored(lines, pattern)}
    )


def _ignored(lines: list[str], detail: str) -> list[str]:
    """Make patterns for titles, headings and totals. Any other line may be a row, and is left to be rejected."""
    is_row = [bool(re.search(detail, line)) for line in lines]
    first, last = is_row.index(True), len(lines) - is_row[::-1].index(True)
    patterns = []
    for number, line in enumerate(lines):
        is_heading = not WIDE_GAP.search(line) and (not line.startswith("  ") or ":" in line or number >= last)
        is_underlined = bool(RULE.fullmatch("".join(lines[number + 1 : number + 2]).strip())) and not re.search(
            r"\d", line
        )
        is_other = number < first or is_heading or is_underlined or TOTAL.match(line)
        if is_other and not is_row[number] and re.search(r"[^\W\d]", line):
            patterns.append(pattern_of_start(line))
    return list(dict.fromkeys(patterns))[:MOST_KINDS]


def _pattern_for(line: str) -> str:
    """Make a pattern for the lines whose first word is built as this one's. A line with no digit is a heading."""
    word = line.split()[0]
    parts = [r"\d+" if part[1] else r"[^\W\d]+" if part[2] else re.escape(part[0]) for part in WORD_PART.finditer(word)]
    start = "".join(parts) if len(word) <= LONGEST_WORD else r"\S+"
    return rf"^ *{start} " if r"\d+" in parts else rf"^(?!(?i:{TOTAL.pattern}))(?=.*\d) *{start} "


def _column_starts(lines: Sequence[str]) -> list[int]:
    """Find where the columns start. A gap of one space parts two only where no line is empty behind it."""
    used = {offset for line in lines for offset, character in enumerate(line) if character != " "}
    stripe = "".join("x" if offset in used else " " for offset in range(max(used) + 1))
    starts = [0]
    for before, block in pairwise(re.finditer("x+", stripe)):
        if block.start() - before.end() > 1 or all(line[block.start() : block.end()].strip() for line in lines):
            # Numbers grow to the left and text to the right, so the gap goes to the one that may need it.
            values = [line[block.start() : block.end()] for line in lines]
            is_right_aligned = any(value.startswith(" ") and value.strip() for value in values)
            starts.append(before.end() + 1 if is_right_aligned else block.start())
    return starts


def _fits(line: str, starts: list[int]) -> bool:
    """Whether a line could be a row under these columns: it has several values, none is cut, and it is no total."""
    filled = sum(bool(line[start:end].strip()) for start, end in pairwise([*starts, len(line)]))
    is_cut = any(line[start - 1 : start].strip() for start in starts[1:])
    return filled >= min(3, len(starts)) and not is_cut and not TOTAL.match(line)


def _names(heading: str, starts: list[int]) -> list[str]:
    """Name the columns from a heading. Each word goes to the column that holds its middle."""
    words: list[list[str]] = [[] for _ in starts]
    # A line with figures or a path is a title.
    for word in re.finditer(r"\S+", "" if re.search(r"\d|:", heading) else heading):
        words[sum(start <= (word.start() + word.end()) // 2 for start in starts) - 1].append(word[0])
    return [" ".join(each) for each in words]
