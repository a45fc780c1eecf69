"""Learns rules and columns from the lines that a person marks in a sample.

Lines are given by their places in the sample's list of lines, counted from 0.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from processes.extract.field import Field
from processes.extract.headers import distinct
from processes.extract.report.cells import cells_of
from processes.extract.report.column_types import field_for
from processes.extract.report.kind_templates import KindTemplates
from processes.extract.report.kinds import Kind, Role
from processes.extract.report.masks import ANY, BLANK, compile_masks, literally
from processes.extract.report.settings import LineRule, ReportColumn
from processes.extract.report.sorting import sort_lines

# Of a long sample, so many lines are looked at: at its top, at its end, and on each side of a marked one.
TOP, END, AROUND = 1500, 300, 100


@dataclass(frozen=True)
class ProposedColumn:
    name: str
    place: ReportColumn
    field: Field


def learn_rule(lines: Sequence[str], like: Collection[int], unlike: Collection[int] = ()) -> LineRule:
    """Find a general rule that takes the `like` lines and others of their kinds, but none of the `unlike` ones.

    Raises ValueError unless one of the like lines has some text. A text that is marked both ways is taken.
    """
    places = looked_at(lines, [*like, *unlike])
    templates = _templates(tuple(lines[number] for number in places))
    index = {number: place for place, number in enumerate(places)}
    wanted = [lines[number].rpartition("\f")[2] for number in sorted(like) if lines[number].strip()]
    if not wanted:
        raise ValueError("A rule cannot be learnt from blank lines.")
    unwanted = {lines[number].rpartition("\f")[2] for number in unlike}.difference(wanted)
    kinds = _kinds_of(templates, [index[number] for number in sorted(like)], [index[number] for number in unlike])
    taken = set(templates.sorting.texts(*kinds))
    rules = [templates.rule(kind, [line for line in templates.lines if line not in taken]) for kind in kinds]
    if len(rules) > 1 and len({rule.contains for rule in rules}) > 1:
        # Words that may stand anywhere would be asked of every kind.
        rules = [
            templates.rule(replace(kind, role="unknown", labels=frozenset())) if rule.contains else rule
            for kind, rule in zip(kinds, rules, strict=True)
        ]
    masks = [mask for rule in rules for mask in rule.mask] if all(rule.mask for rule in rules) else []
    unless = [mask for rule in rules for mask in rule.unless if not any(map(compile_masks((mask,)).match, wanted))]
    contains = (
        rules[0].contains
        if rules and all(any(words in " ".join(line.split()) for words in rules[0].contains) for line in wanted)
        else ()
    )
    # What the shapes cannot tell apart is told by its text.
    if masks or not contains:
        masks += [_exactly(line) for line in wanted if not (masks and compile_masks(tuple(masks)).match(line))]
    fits = compile_masks(tuple(masks), tuple(unless), contains).match
    unless += [_telling(line, wanted, taken) for line in sorted(unwanted) if fits(line)]
    return LineRule(
        sample=wanted[0].rstrip(),
        mask=tuple(dict.fromkeys(masks)),
        unless=tuple(dict.fromkeys(unless)),
        contains=contains,
    )


def propose_columns(lines: Sequence[str], taken: Collection[int], role: Role | None = None) -> list[ProposedColumn]:
    """Propose columns for the lines that a rule takes, with room to grow, names from the sample, and types.

    For rows of several lines, ask for each of their lines in turn, and set `line`. A `role` is what a person has said
    that the lines are.
    """
    chosen = sorted(number for number in taken if lines[number].strip())
    places = looked_at(lines, chosen[:1])
    templates = _templates(tuple(lines[number] for number in places))
    wanted = set(chosen)
    own = [place for place, number in enumerate(places) if number in wanted and templates.lines[place]]
    if not own:
        return []
    likest = max(templates.sorting.kinds, key=lambda kind: len(set(kind.numbers).intersection(own)), default=None)
    if likest is None or likest.numbers != own:
        likest = Kind(likest.role, own, likest.labels) if likest else Kind("unknown", own)
    if role and role != likest.role:
        # Words that are the same on each line label the values of a heading, and are values in a row.
        words = set.intersection(*(set(templates.lines[place][templates.margin :].split()) for place in own))
        labels = likest.labels or frozenset(word for word in words if not any(map(str.isdigit, word)))
        likest = Kind(role, own, frozenset() if role == "row" else labels)
    found = templates.columns(likest)
    prefix = "Total " * (likest.role == "total")
    names = distinct([f"{prefix}{name or f'column_{place}'}" for place, (name, _) in enumerate(found, 1)])
    texts = templates.sorting.texts(likest)
    columns = [templates.against_margin(column) for _, column in found]
    return [
        ProposedColumn(name, column, field_for(name, column, texts))
        for name, column in zip(names, columns, strict=True)
    ]


def looked_at(lines: Sequence[str], marked: Collection[int] = ()) -> list[int]:
    """The places of the lines that stand for a sample."""
    near = (range(max(number - AROUND, 0), number + AROUND) for number in marked if TOP <= number < len(lines) - END)
    places = set(range(TOP)).union(range(max(len(lines) - END, 0), len(lines)), *near)
    return sorted(place for place in places if place < len(lines))


@lru_cache(2)
def _templates(lines: tuple[str, ...]) -> KindTemplates:
    return KindTemplates(sort_lines(lines))


def _kinds_of(templates: KindTemplates, like: list[int], unlike: list[int]) -> list[Kind]:
    """The kinds of the like lines, without the lines that differ from those as an unlike one does."""
    kinds = []
    for kind in templates.sorting.kinds:
        if own := [number for number in like if number in kind.numbers]:
            numbers = kind.numbers
            for number in (each for each in unlike if each in kind.numbers):
                numbers = _without(templates.lines, numbers, own, number)
            kinds.append(replace(kind, numbers=numbers))
    return kinds


def _without(lines: Sequence[str], numbers: list[int], like: list[int], unlike: int) -> list[int]:
    """Leave out the lines that have a cell, or lack one, as the unlike line does and no like one. The rarest counts."""
    anchors = {number: {cell.anchors[0] for cell in cells_of(lines[number])} for number in {*numbers, unlike}}
    counts = Counter(anchor for number in numbers for anchor in anchors[number])
    odd = [
        [number for number in numbers if (anchor in anchors[number]) == (anchor in anchors[unlike])]
        for anchor in sorted(counts)
        if all((anchor in anchors[number]) != (anchor in anchors[unlike]) for number in like)
    ]
    dropped = set(min(odd, key=len) if odd else ())
    return [number for number in numbers if number not in dropped]


def _exactly(line: str) -> str:
    return literally(line.rstrip()) + BLANK * 2


def _telling(line: str, wanted: Sequence[str], alike: Collection[str]) -> str:
    """A mask for the cell by which a line differs from the wanted ones. Words come before codes and figures."""
    cells = sorted(cells_of(line), key=lambda cell: cell.sort != "text")
    masks = [ANY * cell.start + literally(cell.text) + BLANK for cell in cells]
    masks = [mask for mask in masks if not any(map(compile_masks((mask,)).match, wanted))]
    rare = (
        mask for mask in masks if sum(1 for each in alike if compile_masks((mask,)).match(each)) * 4 <= len(alike) + 3
    )
    return next(rare, masks[0] if masks else literally(line.ljust(max(map(len, wanted)) + 1)))
