"""Gives a kind of line its rule and its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from processes.extract.report.cells import cells_of, value_of
from processes.extract.report.column_names import filled_spans
from processes.extract.report.column_types import values_in
from processes.extract.report.columns import Block, columns_at, edges_of, find_blocks, named_columns
from processes.extract.report.heading_values import (
    CODE_AND_NAME,
    counts_pages,
    floating_columns,
    is_date,
    name_beside,
    values_between,
)
from processes.extract.report.kinds import Kind, Sorting
from processes.extract.report.mask_traits import Trait
from processes.extract.report.masks import BLANK, compile_masks
from processes.extract.report.rows import is_opening
from processes.extract.report.rule_finding import label_mask, label_spans, rule_for, starts_with_count
from processes.extract.report.settings import LineRule, ReportColumn
from processes.extract.report.templates import RuleMatcher
from processes.extract.report.title_rules import rule_for_title
from processes.extract.report.two_values import Named, parted
from processes.extract.report.wording import MONTH, PAGE, TIME, WEEKDAY


class KindTemplates:
    """Works out rules and columns for the kinds of one sample."""

    def __init__(self, sorting: Sorting) -> None:
        self.sorting, self.lines, self.margin = sorting, sorting.lines, sorting.margin
        self.headings = [self.lines[kind.numbers[0]] for kind in sorting.of("column names")]

    @cached_property
    def drawn(self) -> list[str]:
        """The rules that are drawn under the names of the columns, and above totals."""
        return list(
            dict.fromkeys(line for line in self.lines[: self.sorting.end] if line and not any(map(str.isalnum, line)))
        )

    @cached_property
    def known(self) -> dict[str, str]:
        """For each line that its words mark, a mask of those words."""
        masks: dict[str, str] = {}
        for kind in self.sorting.of("title", "column names", "total", "balance", "heading", "unknown"):
            texts = self.sorting.texts(kind)
            if kind.role in ("title", "column names"):
                rule = rule_for_title(texts, self.margin)
                mask = rule.mask[0] if len(rule.mask) == 1 and not rule.contains else _first_words(texts)
            else:
                mask = label_mask(texts, self._fixed_labels(kind))
            masks |= dict.fromkeys(texts, mask)
        return masks | {line: re.sub(r"^( *)(\S{1,3}).*", r"\1\2", line).replace("_", "*") for line in self.drawn}

    @cached_property
    def _shows_signs(self) -> bool:
        texts = self.sorting.texts(*self.sorting.of("row"))
        return any(cell.sort == "amount" and value_of(cell.text) < 0 for text in texts for cell in cells_of(text))

    def rule(self, kind: Kind, others: Sequence[str] | None = None) -> LineRule:
        """Find the rule for a kind. It leaves out `others`, by default all the other lines."""
        texts = self.sorting.texts(kind)
        if kind.role in ("title", "column names"):
            rule = rule_for_title(texts, self.margin, is_whole=kind.role == "column names")
            is_loose = rule.contains and any(map(RuleMatcher(rule).search, self.sorting.texts(*self.sorting.of("row"))))
            return rule_for_title(texts, self.margin, by_page=False) if is_loose else rule
        needed, labels = [], kind.labels
        if kind.role == "heading":
            labels = self._fixed_labels(kind)
            # Where one space parts two values, a shorter first one would move the second.
            columns = [column for _, column in self.heading_columns(kind)]
            starts = [column.offset for before, column in pairwise(columns) if not (before.one_word or column.after)]
            needed = [
                Trait(start - 1, BLANK, 0)
                for start in starts
                if all(text[start - 2 : start - 1].strip() for text in texts)
            ]
        elif kind.role == "balance" and not is_opening(cells_of(texts[0])):
            # A row may have these words in another file, but with an amount of its own.
            rows_texts = self.sorting.texts(*self.sorting.of("row"))
            tips = {cell.tip for text in rows_texts for cell in cells_of(text) if cell.is_figure}
            needed = [Trait(tip - 1, BLANK, 0) for tip in sorted(tips)]
        others = self.lines[: self.sorting.end] if others is None else others
        if kind.role == "row" and (sums := set(self.sorting.texts(*self.sorting.of("sum")))):
            others = [line for line in others if line not in sums]
        rule = rule_for(texts, others, labels, self.known, self.margin, needed)
        if kind.role in ("row", "total") and not self._shows_signs:
            rule = _with_room_for_sign(rule, others)
        rows = self.sorting.of("row")
        if rule.contains and rows and kind.role != "row":
            # A row may have these words in another file.
            masks = [mask for mask in self.rule(rows[0]).mask if not any(map(compile_masks((mask,)).match, texts))]
            return replace(rule, unless=(*rule.unless, *masks))
        return rule

    def columns(self, kind: Kind) -> Named:
        """Propose a kind's columns. A name is empty where the sample has none."""
        if kind.role == "total":
            return self.total_columns(kind)
        if kind.role == "heading" or kind.labels:
            return self.heading_columns(kind, "Group" * (kind.role != "row"))
        texts = self.sorting.texts(kind)
        found = named_columns(texts, self._headings_for(kind), self.drawn, self.margin, self._wrapped_below(kind))
        # Names at the left with no values below them are those of a heading's values.
        has_others = self.sorting.of("heading") or kind in self.sorting.of("row")[1:]
        while len(found) > 2 and has_others and not any(values_in(found[0][1], texts)):
            (_, unused), (name, column) = found[:2]
            found[:2] = [
                (
                    name,
                    replace(
                        column,
                        offset=unused.offset,
                        width=column.width and column.width + column.offset - unused.offset,
                    ),
                )
            ]
        return found

    def _name_above(self, block: Block) -> str:
        """The name over a heading's value, if the rows start further right."""
        first = min((cells_of(text)[0].start for text in self.sorting.texts(*self.sorting.of("row"))), default=0)
        cells = (cell for heading in self.headings for cell in cells_of(heading))
        return " ".join(cell.text for cell in cells if cell.end < first and cell.start <= block.start < cell.end)

    def against_margin(self, column: ReportColumn) -> ReportColumn:
        """A value may touch the carriage control before it."""
        touches = self.margin and column.offset == self.margin and any(line[1:2].strip() for line in self.lines)
        return replace(column, abuts=True) if touches else column

    def _wrapped_below(self, kind: Kind) -> list[str]:
        is_last = [kind] == self.sorting.of("row")[-1:]
        return self.sorting.texts(*(each for each in self.sorting.of("wrapped") if is_last and each.is_under_text))

    def _headings_for(self, kind: Kind) -> list[str]:
        """Of rows with several lines, each line has its own line of names."""
        parts = self.sorting.of("row")
        if len(parts) < 2 or kind not in parts:
            return self.headings
        if len(self.headings) == len(parts):
            return [self.headings[parts.index(kind)]]

        def aligned(heading: str, part: Kind) -> int:
            spans = filled_spans(self.sorting.texts(part)[:200])
            return sum(
                any(cell.start == start or abs(cell.end - end) < 2 for start, end in spans)
                for cell in cells_of(heading)
            )

        own = [heading for heading in self.headings if max(parts, key=lambda part: aligned(heading, part)) is kind]
        # The first line may stand under names that the others leave free.
        free = min(cells_of(text)[0].start for text in self.sorting.texts(*parts[1:]))
        before = ([cell.end for cell in cells_of(heading) if cell.end < free] for heading in self.headings)
        return own or [
            heading[: max(ends)]
            for heading, ends in zip(self.headings, before, strict=True)
            if ends and kind is parts[0]
        ]

    def _fixed_labels(self, kind: Kind) -> frozenset[str]:
        """Leave out the labels that move with a value's length, as the dash between a code and its name does."""
        if kind.role != "heading":
            return kind.labels
        found = [CODE_AND_NAME.search(text, self.margin) for text in self.sorting.texts(kind)]
        labels = kind.labels.difference(each["mark"] for each in found if each) if all(found) else kind.labels
        floating = self._floating_columns(kind)
        is_led = floating and floating[0][1].offset > self.margin
        return labels.difference(word for _, column in floating if is_led for word in (column.after or "").split())

    def _floating_columns(self, kind: Kind) -> Named:
        texts = list(dict.fromkeys(self.sorting.texts(kind)))
        if kind.role != "heading" or PAGE.search(texts[0]):
            return []
        spans = [span for span in label_spans(texts, kind.labels)[:1] if not texts[0][: span[0]].strip()]
        found = floating_columns(texts, kind.labels, spans[0] if spans else (self.margin, self.margin))
        if found and self._is_on_top(kind):
            label = found[-1][1].after or ""
            ends = {(text.rfind(label), text.rpartition(label)[2].strip()) for text in texts} if label else set()
            # The date of the run keeps its place, and is no column.
            if len(ends) == 1 and len(found) < 4 and is_date(ends.pop()[1]):
                return []
        return found

    def _is_on_top(self, kind: Kind) -> bool:
        """Whether a heading belongs to the top of each page: only blanks and headings part it from a title above."""
        titles = {number for each in self.sorting.of("title") for number in each.numbers}
        headings = {number for each in self.sorting.of("heading") for number in each.numbers}
        return all(
            next((each for each in range(number, -1, -1) if self.lines[each] and each not in headings), None) in titles
            for number in kind.numbers[:20]
        )

    def heading_columns(self, kind: Kind, unnamed: str = "Group") -> Named:
        """The values between a heading's labels, each named for the label before it."""
        found = self._between_labels(kind, unnamed)
        return parted(list(dict.fromkeys(self.sorting.texts(kind))), found) if kind.role == "heading" else found

    def _between_labels(self, kind: Kind, unnamed: str) -> Named:
        if floating := self._floating_columns(kind):
            return floating
        texts = list(dict.fromkeys(self.sorting.texts(kind)))
        labels = label_spans(texts, self._fixed_labels(kind))
        paging = [found.span() for text in texts for found in PAGE.finditer(text)]
        if paging:
            paging += [found.span() for text in texts for found in TIME.finditer(text)]
        stripe = ["x"] * (max(map(len, texts)) + 1)
        for start, end in [(0, self.margin), *labels, *((max(start - 2, 0), end) for start, end in paging)]:
            stripe[start:end] = " " * (end - start)
        found: Named = []
        name = ""
        is_on_top = bool(paging) or self._is_on_top(kind)
        for room in re.finditer("x+", "".join(stripe)):
            label = next((texts[0][start:end].strip(" :.*#=-") for start, end in labels if end == room.start()), "")
            label *= any(map(str.isalnum, label))
            is_new, name = bool(label), label or name
            for block, column in values_between(texts, room.start(), room.end() if room.end() < len(stripe) else None):
                if not name and (name := self._name_above(block)):
                    is_new = True
                # The top of a page has the date of the run beside what its rows belong to.
                is_of_run = (
                    len(set(block.values)) == 1
                    and (len(texts) > 1 or bool(found))
                    and is_on_top
                    and block.share("date") == 1
                )
                is_page = is_on_top and bool(found) and counts_pages(block) and (not is_new or len(name) < 3)
                if (not paging or len(set(block.values)) > 1 or is_new) and not is_of_run and not is_page:
                    found.append(
                        (name if is_new else name_beside(name or unnamed, block) if name or found else unnamed, column)
                    )
                    is_new = False
        return found

    def total_columns(self, kind: Kind) -> Named:
        """The figures of a total line, each named for the column of the rows above it."""
        texts = self.sorting.texts(kind)
        blocks = find_blocks(texts)
        above = [each for part in self.sorting.of("row") for each in self.columns(part)]
        found = []
        for block, column in zip(blocks, columns_at(blocks, edges_of(blocks, self.drawn), self.margin), strict=True):
            before = blocks[blocks.index(block) - 1]
            if block.share("amount", "whole") == 1 and not (block is blocks[0] and starts_with_count(texts)):
                names = [
                    name for name, each in above if each.offset < block.end - 2 <= each.offset + (each.width or 999)
                ]
                found.append((names[0] if names else "", _with_room(column, block, before)))
        return found


def _with_room_for_sign(rule: LineRule, others: Sequence[str]) -> LineRule:
    """A minus behind an amount may push its digits to the left. Allow for that, unless another line would fit then."""
    wider = replace(rule, mask=tuple(re.sub(r"(?<= )[.,]##(?![^ _])", "*# ", mask).rstrip() for mask in rule.mask))
    takes, took = RuleMatcher(wider).search, RuleMatcher(rule).search
    return rule if wider == rule or any(takes(line) and not took(line) for line in others) else wider


def _with_room(column: ReportColumn, block: Block, before: Block) -> ReportColumn:
    """A figure takes no more of the blanks before it than it could ever need, since a long name may come there."""
    is_behind_names = before.is_text and len(set(before.values)) > 1
    offset = max(
        column.offset, block.start - (min(max((block.start - before.end) // 4, 2), 8) if is_behind_names else 8)
    )
    width = column.width and column.width - (offset - column.offset)
    return replace(column, offset=offset, width=width, slack=max(block.start - offset, 0) * before.is_text)


def _first_words(texts: Sequence[str]) -> str:
    """A mask of the words that a title starts with, if they keep their place."""
    start = re.match(rf"\s*(?:(?!(?:{MONTH}|{WEEKDAY})\b)[^\W\d_]++[ .:&-]?){{1,4}}", texts[0])
    if not start or not all(text.startswith(start[0]) for text in texts):
        return ""
    words = start[0].strip()
    return " " * start[0].index(words) + words.replace(" ", BLANK)
