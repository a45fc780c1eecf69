"""Finds the columns of a report's footers that add up its rows, and gives the checks that say so."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise

from processes.extract.contract import Limits
from processes.extract.report.cells import NUMBER, value_of
from processes.extract.report.scanner import Scanner, TemplateMatch
from processes.extract.report.settings import Footer, ReportSettings
from processes.extract.values.number_spelling import readings

FIGURE = re.compile(rf"{NUMBER}|-*")


@dataclass(frozen=True)
class Sum:
    """A footer's column that balances with the rows wherever it stands in a sample."""

    # The footer's place in `footers`, from 0, and its column.
    footer: int
    footer_column: str
    # The column of the rows, by the name that checks know. None where the rows are counted.
    column: str | None
    # Empty for a total of the whole file.
    by: tuple[str, ...]
    # How many times it balances.
    count: int

    @property
    def check(self) -> dict[str, object]:
        """The project's check, as plain data."""
        name = self.column or ""
        quoted = name if re.fullmatch(r"[a-z]+(_[a-z0-9]+)+", name) else '"{}"'.format(name.replace('"', '""'))
        by = {"by": list(self.by)} if self.by else {}
        return {
            "total": f"sum({quoted})" if name else "count(*)",
            **by,
            "equals": {"trailer_column": self.footer_column},
        }


def find_sums(lines: Iterable[str], layout: ReportSettings, limits: Limits | None = None) -> list[Sum]:
    """Find what balances in a whole sample under a layout."""
    if not layout.detail or not any(footer.names for footer in layout.footers):
        return []
    found = list(Scanner(layout, limits or Limits(), lambda *_: None).scan(enumerate(lines, 1)))
    rows = [each for each in found if each.template is layout.detail]
    running: dict[str | None, list[Decimal]] = {}
    for name in layout.detail.names:
        texts = [row.values.get(name) or "" for row in rows]
        if all(map(FIGURE.fullmatch, texts)):
            running[name] = [Decimal(0), *accumulate(map(value_of, texts))]
    running[None] = list(map(Decimal, range(len(rows) + 1)))
    known_as = {field.source or name: name for name, field in layout.fields.items()}
    footers = [each for each in found if isinstance(each.template, Footer)]
    numbers = [row.number for row in rows]
    sums = []
    for index, footer in enumerate(layout.footers):
        own = [each for each in footers if each.template is footer]
        ends = [0, *(bisect(numbers, each.number) for each in own)]
        by = _group_columns(layout, rows, ends, own, footers) if own and rows and ends[-1] == len(rows) else None
        for footer_column, column in _balancing(layout, footer, own, ends, running) if by is not None else ():
            group = tuple(known_as.get(each, each) for each in by or ())
            sums.append(Sum(index, footer_column, column and known_as.get(column, column), group, len(own)))
    return sums


def _balancing(
    layout: ReportSettings,
    footer: Footer,
    own: Sequence[TemplateMatch],
    ends: Sequence[int],
    running: dict[str | None, list[Decimal]],
) -> Iterator[tuple[str, str | None]]:
    """Yield each of a footer's columns with the column that it adds up. Of several, that is the nearest."""
    places = layout.detail.columns if layout.detail else {}
    for column in footer.names:
        texts = [each.values[column] or "" for each in own]
        figures = list(map(value_of, texts))
        # A check could not read a figure with a star behind it.
        if not all(FIGURE.fullmatch(text) and (text in ("", "-") or readings(text)) for text in texts) or not any(
            figures
        ):
            continue
        equal = [name for name, sums in running.items() if [sums[b] - sums[a] for a, b in pairwise(ends)] == figures]
        # A group's number may be that of its rows by chance.
        if equal == [None] and (
            len(set(ends)) < 2 or not all(text.replace(",", "").isdigit() for text in texts) or max(figures) < 3
        ):
            continue
        at = footer.columns[column].offset + (footer.columns[column].width or 99) if column in footer.columns else 0
        distances = {name: abs(place.offset + (place.width or 99) - at) for name, place in places.items()}
        if equal:
            yield column, min(equal, key=lambda name: distances.get(name or "", 999))


def _group_columns(
    layout: ReportSettings,
    rows: Sequence[TemplateMatch],
    ends: Sequence[int],
    own: Sequence[TemplateMatch],
    footers: Sequence[TemplateMatch],
) -> tuple[str, ...] | None:
    """Find the column that names the groups of a footer. Empty for the whole file's, and None where there is none."""
    sections = [rows[start:end] for start, end in pairwise(ends) if end > start]
    carried = [name for template in layout.carry for name in template.names]
    names = [
        name
        for name in [*carried, *(layout.detail.names if layout.detail and len(own) > 1 else ())]
        if all(row.values.get(name) == section[0].values.get(name) for section in sections for row in section)
        and all(section[0].values.get(name) for section in sections)
    ]
    if len(own) == 1:
        # With one group in the sample, only its name or a further total shows that this one is not the file's.
        named = [name for name in names if f" {rows[0].values[name]} " in f" {own[0].lines[0]} "]
        is_inner = own[0].lines != footers[-1].lines and re.search(r"(?i)total", footers[-1].lines[0])
        return tuple((named or names[-1:] * bool(is_inner))[:1])

    def changes(name: str) -> int:
        return sum(one[0].values[name] != other[0].values[name] for one, other in pairwise(sections))

    best = max(names, key=changes, default=None)
    return (best,) if best and changes(best) * 2 >= len(sections) - 1 else None
