"""Proposes the layout of a printed report from a sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from typing import Any

from exports.common.shapes import dump, load
from processes.extract.contract import Limits, Source
from processes.extract.field import Field
from processes.extract.headers import fold
from processes.extract.pdf.sample import PdfSample
from processes.extract.report.column_types import field_for, values_in
from processes.extract.report.columns import Block
from processes.extract.report.gutters import GAP, has_gutter
from processes.extract.report.kind_templates import KindTemplates
from processes.extract.report.kinds import Kind
from processes.extract.report.learning import looked_at
from processes.extract.report.masks import ANY, BLANK, literally
from processes.extract.report.scanner import RULE, Scanner
from processes.extract.report.settings import LineRule, ReportColumn, ReportSettings
from processes.extract.report.sorting import sort_lines
from processes.extract.report.sums import Sum, find_sums
from processes.extract.report.tables import UNDERLINE
from processes.extract.report.templates import RuleMatcher
from processes.extract.report.two_values import Named
from processes.extract.report.vouching import vouched_for
from processes.extract.report.wording import AMOUNT_NAME
from processes.extract.settings import TextSettings
from processes.extract.text_lines import numbered_lines

# A sample is read up to so many lines. The totals of a longer one are not checked.
MOST_LINES = 100_000
# So many of the lines that a first layout leaves are looked at for a second.
MOST_STRANGE_LINES = 10
MOST_RULES = 40
DELIMITER = re.compile(r'[;\t|]|",|,"|\s,|,\s\s|[^\d\s],\S|,[^\d\s]')
Data = dict[str, Any]


def propose_report(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    """None unless several lines are alike and have at least two columns."""
    is_excerpt = isinstance(source, PdfSample) and source.is_excerpt
    return propose_for_lines(sample_lines(source, limits, text), limits, is_excerpt)


def looks_printed(name: str, lines: Sequence[str]) -> bool:
    """Whether text is laid out with blanks, so that its commas are those of its numbers and sentences."""
    filled = [line for line in lines[:200] if line.strip()]
    is_underlined = any(UNDERLINE.fullmatch(line) for line in filled[:30])
    is_underlined |= any(RULE.fullmatch(rule) and "|" in line and "--" in rule for line, rule in pairwise(filled[:30]))
    if sum(bool(DELIMITER.search(line)) for line in filled) * 2 > len(filled) or name.lower().endswith(
        (".csv", ".tsv")
    ):
        return is_underlined
    return is_underlined or sum(bool(GAP.search(line)) for line in filled) * 3 > len(filled) or has_gutter(filled)


def propose_checks(source: Source, layout: ReportSettings, limits: Limits) -> list[Sum]:
    """Find the totals that balance in a sample, of columns that the layout reads as numbers."""
    lines = sample_lines(source, limits, layout) if layout.footers else []
    numbers = {name for name, field in layout.fields.items() if field.type in ("integer", "decimal")}
    sums = find_sums(lines, layout, limits) if len(lines) < MOST_LINES else []
    return [each for each in sums if each.column is None or each.column in numbers]


def sample_lines(source: Source, limits: Limits, text: TextSettings) -> list[str]:
    """The sample's first lines. A form feed starts a new one, as it does for the reader."""
    lines = islice(numbered_lines(source, text, limits), MOST_LINES)
    return [part for _, line in lines for part in re.split(r"(?<=[^\f])(?=\f)", line)]


def propose_for_lines(lines: Sequence[str], limits: Limits, is_excerpt: bool = False) -> ReportSettings | None:
    places = looked_at(lines)
    layout = _Proposal([lines[place] for place in places], len(places) == len(lines) and not is_excerpt).layout()
    if layout and len(places) < len(lines) and (strange := _strange_lines(lines, layout, limits)):
        layout = _Proposal([lines[place] for place in looked_at(lines, strange)], False).layout() or layout
    if layout is None or is_excerpt:
        return layout
    # A figure that checks nothing could only cause rejects.
    balanced = {each.footer_column for each in find_sums(lines, layout, limits)}
    footers = (
        replace(footer, columns={name: each for name, each in footer.columns.items() if name in balanced})
        for footer in layout.footers
    )
    return replace(layout, footers=tuple(footers))


def _strange_lines(lines: Sequence[str], layout: ReportSettings, limits: Limits) -> list[int]:
    """Find the first lines that no template takes, and for each filled column the first row that lacks it."""
    filled = {name for name, column in (layout.detail.columns if layout.detail else {}).items() if column.filled}
    unmatched, lacking = [], []
    for each in Scanner(layout, limits, lambda *_: None).scan(enumerate(lines)):
        if each.template is None and not each.doubt:
            unmatched.append(each.number)
        elif each.template is layout.detail and (blank := [name for name in filled if not each.values.get(name)]):
            filled.difference_update(blank)
            lacking.append(each.number)
    return unmatched[:MOST_STRANGE_LINES] + lacking


class _Proposal:
    """Turns the kinds of a sample's lines into templates. A line of no known kind gets none, and becomes a reject."""

    def __init__(self, sample: Sequence[str], is_whole: bool) -> None:
        self.printed, self.is_whole = sample, is_whole
        self.sample = [line.lstrip("\f") for line in sample]
        self.sorting = sort_lines(sample)
        self.templates = KindTemplates(self.sorting)
        self.parts = self.sorting.of("row")
        self.rows = self.sorting.texts(*self.parts)
        self.names: set[str] = set()
        self.fields: dict[str, Field] = {}
        self.borrowed: set[str] = set()
        self.has_dashes = False

    def layout(self) -> ReportSettings | None:
        columns = [self.templates.columns(part) for part in self.parts]
        if sum(map(len, columns)) < 2:
            return None
        named = [
            self._named(own, part, line) for line, (own, part) in enumerate(zip(columns, self.parts, strict=True), 1)
        ]
        on_first_rows = self._on_first_rows(named[0]) if len(named) == 1 else []
        carry = self._headings(on_first_rows)
        first, *further = self.parts
        # Once a row has begun, its further lines need only differ from what else may come between.
        detail = dump(self.templates.rule(first)) | {
            "next_lines": [dump(self.templates.rule(part, self._all_but(*further))) for part in further],
            "columns": {name: dump(column) for own in named for name, column in own.items()},
        }
        layout = load(
            ReportSettings,
            {
                "detail": detail | self._continuation(),
                "carry": carry,
                "footers": self._footers(),
                "ignore": self._ignored(),
                "null_strings": ["-"] * self.has_dashes + ["NULL"] * any(" NULL " in f" {row} " for row in self.rows),
                **self._section(),
                "fields": dump(self._own_fields()),
            },
        )
        return vouched_for(layout, self.printed, self.templates, self.fields, self.is_whole)

    def _own_fields(self) -> dict[str, Field]:
        """The fields whose types are particular to reports. Where one amount is marked CR, any other may be."""
        mark = next((field.negative_mark for field in self.fields.values() if field.negative_mark), None)
        return {
            name: replace(field, negative_mark=mark) if field.type == "decimal" else field
            for name, field in self.fields.items()
            if field.first_year or name in self.borrowed or (mark and field.type == "decimal")
        }

    def _section(self) -> Data:
        """A plain list starts with the names of its columns, so that a file with other columns fails as a whole."""
        names = self.sorting.of("column names")
        is_grouped = any(kind.numbers[0] < self.parts[0].numbers[-1] for kind in self.sorting.of("heading", "total"))
        is_plain = names and len(names[0].numbers) == 1 and not is_grouped
        end = self.sorting.end
        if not names or not (is_plain or end):
            return {}
        other = self.templates.rule(Kind("column names", [end])) if end else None
        return {"section_start": dump(self.templates.rule(names[0])), "section_end": dump(other)}

    def _all_but(self, *kinds: Kind) -> list[str]:
        own = set(self.sorting.texts(*kinds))
        return [line for line in self.sorting.lines[: self.sorting.end] if line not in own]

    def _named(self, columns: Named, kind: Kind, line: int = 1) -> dict[str, ReportColumn]:
        """Give columns names that no others have, and note their types."""
        named = {}
        texts = self.sorting.texts(kind)
        for wish, column in columns:
            name = base = wish or f"column_{len(self.names) + 1}"
            for count in takewhile(lambda _: fold(name) in self.names, range(2, 999)):  # noqa: B023
                name = f"{base}_{count}"
            self.names.add(fold(name))
            named[name] = replace(self.templates.against_margin(column), line=line)
            if kind.role != "total":
                field = field_for(name, column, texts)
                self.has_dashes |= field.type in ("decimal", "integer") and "-" in values_in(column, texts)
                self.fields[name] = field
        if kind.role == "row":
            self._type_empty_amounts(named, texts)
        return named

    def _type_empty_amounts(self, columns: dict[str, ReportColumn], texts: Sequence[str]) -> None:
        """A column of credits may be empty in the sample. It takes the type of the amounts beside it."""
        for pair in pairwise(columns):
            for name, other in (pair, pair[::-1]):
                is_empty = not any(values_in(columns[name], texts))
                if is_empty and AMOUNT_NAME.fullmatch(name) and self.fields[other].type == "decimal":
                    self.fields[name] = self.fields[other]
                    self.borrowed.add(name)

    def _on_first_rows(self, columns: dict[str, ReportColumn]) -> list[tuple[Kind, dict[str, ReportColumn]]]:
        """Take out the first columns if they are printed only where their values change."""
        numbers = self.parts[0].numbers
        breaks = [number for kind in self.sorting.of("heading") for number in self._changes(kind)]
        starts = {numbers[0], *(next((row for row in numbers if row > each), numbers[0]) for each in breaks[:50])}
        found: list[tuple[Kind, dict[str, ReportColumn]]] = []
        for name, column in list(columns.items())[: -2 if len(columns) > 3 else -1]:
            values = values_in(column, self.rows)
            filled = [number for number, value in zip(numbers, values, strict=True) if value]
            is_flag = max(map(len, values)) < 2 and not any(map(str.isdigit, values))
            if len(filled) == len(numbers) or not starts.issubset(filled) or is_flag or (len(filled) < 2 and found):
                break
            # An amount that went down into further rows would be counted twice.
            if Block(0, 0, values).share("amount") > 0.5:
                if len(found) > 1 and found[-1][0].numbers == filled:
                    found.pop()
                break
            if not found or found[-1][0].numbers != filled:
                found.append((Kind("row", filled), {}))
            found[-1][1][name], starts = column, set(filled)
        for name in (name for _, own in found for name in own):
            del columns[name]
        return found

    def _changes(self, heading: Kind) -> list[int]:
        """A heading's lines, without those that only repeat it on a new page."""
        lines = self.sorting.lines
        columns = [column for _, column in self.templates.columns(heading)]
        values = [[values_in(column, [lines[number]]) for column in columns] for number in heading.numbers]
        return [
            number
            for number, (before, own) in zip(heading.numbers, pairwise([None, *values]), strict=True)
            if before != own
        ]

    def _headings(self, on_first_rows: list[tuple[Kind, dict[str, ReportColumn]]]) -> list[Data]:
        templates: list[Data] = []
        kinds = []
        for block in self._heading_blocks():
            named = [self._named(self.templates.columns(kind), kind, line) for line, kind in enumerate(block, 1)]
            # The lines of a block need not differ from each other, since they are tried together.
            first, *further = (self.templates.rule(kind, self._all_but(*block)) for kind in block)
            if len(block) == 1 and not self._takes_only(first, block[0]):
                continue
            columns = {name: dump(column) for own in named for name, column in own.items()}
            templates.append(dump(first) | {"next_lines": dump(further), "columns": columns})
            kinds.append(block[0])
        rows = set(self.parts[0].numbers)
        for index, (template, kind) in enumerate(zip(templates, kinds, strict=True)):
            inner = [
                each
                for each, other in zip(templates[index + 1 :], kinds[index + 1 :], strict=True)
                if self._follows(other, kind, rows) or self._belongs_to(other, kind, rows)
            ]
            template["clears"] = [name for each in inner for name in each["columns"]]
        for kind, own in on_first_rows:
            templates.append(dump(self.templates.rule(kind)) | {"also_detail": True, "columns": dump(own)})
        return templates

    def _heading_blocks(self) -> list[list[Kind]]:
        """Headings that always stand together are one template, if they could not be told apart alone."""
        runs: list[list[Kind]] = []
        for kind in self.sorting.of("heading"):
            if runs and [number + 1 for number in runs[-1][-1].numbers] == kind.numbers:
                runs[-1].append(kind)
            else:
                runs.append([kind])
        blocks = []
        for run in runs:
            is_apart = len(run) == 1 or all(
                kind.labels and self._takes_only(self.templates.rule(kind), kind) for kind in run
            )
            blocks += [[kind] for kind in run] if is_apart else [run]
        return blocks

    def _follows(self, inner: Kind, outer: Kind, rows: set[int]) -> bool:
        """Whether a heading comes again after each change of another, before any row, and on its own too."""
        changes, own = self._changes(outer), set(inner.numbers)
        gaps = (takewhile(lambda number: number not in rows, range(each, len(self.sample))) for each in changes)
        return len(self._changes(inner)) > len(changes) and all(own.intersection(gap) for gap in gaps)

    def _belongs_to(self, inner: Kind, outer: Kind, rows: set[int]) -> bool:
        """Whether a heading stands below some changes of another and nowhere else. The other groups have none."""
        gaps = [
            set(takewhile(lambda number: number not in rows, range(each, len(self.sample))))
            for each in self._changes(outer)
        ]
        return set().union(*gaps).issuperset(self._changes(inner)) and any(
            gap.isdisjoint(inner.numbers) for gap in gaps
        )

    def _takes_only(self, rule: LineRule, *kinds: Kind) -> bool:
        return not any(map(RuleMatcher(rule).search, filter(None, self._all_but(*kinds))))

    def _takes_no_row(self, rule: LineRule) -> bool:
        return not any(map(RuleMatcher(rule).search, self.rows))

    def _continuation(self) -> Data:
        kinds = self.sorting.of("wrapped")
        if not kinds:
            return {}
        kind = max(kinds, key=lambda each: len(each.numbers))
        rule = dump(self.templates.rule(kind))
        if kind.is_under_text:
            return {"continuation": rule}
        columns = [(name or "Note", column) for name, column in self.templates.heading_columns(kind, "Note")]
        return {"continuation": rule | {"columns": dump(self._named(columns, kind))}}

    def _footers(self) -> list[Data]:
        footers = []
        for kind in self.sorting.of("total")[:MOST_RULES]:
            rule = self.templates.rule(kind)
            words = [word for word in self.sorting.lines[kind.numbers[0]].split() if word in kind.labels]
            label = " ".join(filter(None, (word.strip("*=-:.") for word in words))).removesuffix(" for") or "Total"
            columns = [(f"{label} {name}".strip(), column) for name, column in self.templates.columns(kind)]
            if self._takes_no_row(rule):
                footers.append(dump(rule) | {"columns": dump(self._named(columns, kind))})
            elif above := self._rule_above(kind):
                footers.append(
                    dump(above) | {"next_lines": [dump(rule)], "columns": dump(self._named(columns, kind, 2))}
                )
        return footers

    def _rule_above(self, kind: Kind) -> LineRule | None:
        """A total that looks like a row is told by the line that is drawn above it, unless rows have that line too."""
        lines = self.sorting.lines
        drawn = {lines[number - 1] for number in kind.numbers}
        if len(drawn) > 1 or not RULE.fullmatch(line := drawn.pop()):
            return None
        rule = LineRule(sample=line, mask=(ANY * self.sorting.margin + literally(line[self.sorting.margin :]),))
        search = RuleMatcher(rule).search
        return None if any(search(lines[number - 1]) for number in self.parts[0].numbers) else rule

    def _ignored(self) -> list[Data]:
        kinds = sorted(self.sorting.of("title", "column names", "balance"), key=lambda kind: kind.numbers[0])
        rules = [self.templates.rule(kind) for kind in kinds]
        kept = self.sorting.texts(*self.sorting.of("row", "wrapped"))
        rules = [rule for rule in rules if not any(map(RuleMatcher(rule).search, kept))]
        # Carriage control makes text of a line that is blank or only drawn. Some rules are drawn with rare signs.
        for raw, line in zip(self.sample, self.sorting.lines, strict=True):
            if raw.strip() and not RULE.fullmatch(raw) and not any(map(str.isalnum, line)):
                margin = self.sorting.margin
                body = raw[margin:].rstrip()
                mask = literally(body[: len(body) - len(body.lstrip()) + 12]) or BLANK * max(map(len, self.rows))
                rules.append(LineRule(sample=raw, mask=(ANY * margin + mask,)))
        unique = {replace(rule, sample=None): rule for rule in reversed(rules)}
        return [dump(rule) for rule in reversed(unique.values())][:MOST_RULES]
