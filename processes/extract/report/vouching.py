"""Makes a proposed layout reject what its sample cannot vouch for, in that sample and in later files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from processes.extract.field import Field
from processes.extract.report.cells import cells_of
from processes.extract.report.guard import IS_TOTAL, RowGuard
from processes.extract.report.kind_templates import KindTemplates
from processes.extract.report.kinds import by_words
from processes.extract.report.mask_traits import Trait
from processes.extract.report.masks import BLANK, literally
from processes.extract.report.rule_finding import label_mask, rule_for
from processes.extract.report.scanner import TemplateMatch
from processes.extract.report.settings import Carry, Doubt, LineRule, ReportSettings
from processes.extract.report.templates import RuleMatcher
from processes.extract.report.traits import common_traits
from processes.extract.report.trial import Trial

# So many rows must all have a value before later ones are held to it.
ROWS_FOR_FILLED = 10
MOST_DOUBTS = 40


def vouched_for(
    layout: ReportSettings,
    printed: Sequence[str],
    templates: KindTemplates,
    fields: Mapping[str, Field],
    is_whole: bool,
) -> ReportSettings:
    """Add the rules for lines in doubt, and say which columns are always filled or add up."""
    trial = Trial(layout, printed, templates.sorting)
    doubts, totals = trial.doubts(is_whole), trial.totals_as_rows()
    rows = [row for row in trial.records if row.number not in doubts]
    if totals and _skips_only(skipping := _guarded(layout, rows, fields, has_totals=True), trial.records, totals):
        layout, doubts = skipping, {number: reason for number, reason in doubts.items() if number not in totals}
    else:
        layout = _guarded(layout, rows, fields, has_totals=False, may_sum=bool(doubts))
    return replace(
        layout,
        carry=tuple(_with_filled(each, layout, rows) for each in layout.carry),
        doubts=tuple(_rules(doubts, printed, templates))[:MOST_DOUBTS],
    )


def _guarded(
    layout: ReportSettings,
    rows: Sequence[TemplateMatch],
    fields: Mapping[str, Field],
    has_totals: bool,
    may_sum: bool = False,
) -> ReportSettings:
    """Hold later rows to the codes, dates and counts that all of these have. Rows with none are added up instead.

    An amount may be a debit or a credit, and a total has words as a row does, so neither says anything.
    """
    assert layout.detail is not None
    columns, amounts, keys = dict(layout.detail.columns), [], {}
    for name in columns:
        values = [row.values.get(name) or "" for row in rows]
        if fields[name].type == "decimal":
            amounts.append(name)
        elif len(rows) >= ROWS_FOR_FILLED and all(values) and not has_totals and all(map(_is_key, values)):
            keys[name] = values
    columns |= {name: replace(columns[name], filled=True) for name in _needed(keys)}
    if has_totals or may_sum or not any(column.filled for column in columns.values()):
        columns |= {name: replace(columns[name], summed=True) for name in amounts}
    return replace(
        layout, detail=replace(layout.detail, columns=columns), total_rows="skip" if has_totals else "reject"
    )


def _needed(keys: Mapping[str, list[str]]) -> list[str]:
    """Leave out the references that may be optional. A number of its own and any date make a line a row."""
    numbered = [name for name, values in keys.items() if all(any(map(str.isdigit, value)) for value in values)]
    dates = [name for name in numbered if cells_of(keys[name][0])[0].sort == "date"]
    own = [name for name in numbered if name not in dates and len(set(keys[name])) == len(keys[name])]
    enough = own[:1] + dates[:1] if own else numbered
    return [name for name in keys if name in enough or name not in numbered]


def _with_filled(heading: Carry, layout: ReportSettings, rows: Sequence[TemplateMatch]) -> Carry:
    """A heading that another one clears must come again before the next row, if it always did in the sample."""
    cleared = {name for each in layout.carry for name in each.clears}
    names = (name for name in heading.columns if name in cleared and all(row.values.get(name) for row in rows))
    if (name := next(names, None)) is None:
        return heading
    return replace(heading, columns={**heading.columns, name: replace(heading.columns[name], filled=True)})


def _is_key(value: str) -> bool:
    return " " not in value or cells_of(value)[0].sort == "date"


def _skips_only(layout: ReportSettings, rows: Sequence[TemplateMatch], totals: Sequence[int]) -> bool:
    """Whether the reader would tell these totals by their sums, or reject them, and touch no other row."""
    guard = layout.detail and RowGuard.of(layout.detail, layout)
    whole = (row for row in rows if layout.detail and len(row.lines) >= layout.detail.height)
    faults = {row.number: fault for row in whole if guard and (fault := guard.fault(row))}
    return list(faults) == list(totals) and IS_TOTAL in faults.values()


def _rules(doubts: Mapping[int, str], printed: Sequence[str], templates: KindTemplates) -> Iterator[Doubt]:
    """Yield rules that take the lines in doubt and no others. They are as general as can be, to hold in later files."""
    lines, texts = templates.lines, [line.lstrip("\f") for line in printed]
    doubted = {texts[number] for number in doubts}
    sound = [number for number, text in enumerate(texts) if text not in doubted]
    others = [lines[number] for number in sound]
    common = common_traits(templates.sorting.texts(templates.sorting.of("row")[0]), 1) if doubts else set()

    def general(numbers: list[int]) -> LineRule | None:
        labels = frozenset.intersection(*(kind.labels for kind in by_words(lines, "unknown", numbers)))
        own = [lines[number] for number in numbers]
        blanks = [Trait(at, BLANK, 0) for at in sorted({at for at, _ in common})]
        worded = [LineRule(mask=(mask,)) for mask in [label_mask(own, labels)] if mask]
        for rule in [*worded, rule_for(own, others, labels, templates.known, templates.margin, blanks)]:
            search = RuleMatcher(rule).search
            if all(search(texts[each]) for each in numbers) and not any(search(texts[each]) for each in sound):
                return rule
        return None

    for reason in dict.fromkeys(doubts.values()):
        numbers = sorted(number for number, own in doubts.items() if own == reason)
        groups = [kind.numbers for kind in by_words(lines, "unknown", numbers)]
        # Words that change from line to line are names, which will be others in the next file.
        is_named = len(groups) * 2 > len(numbers) > 2 and (shared := general(numbers))
        for own in [numbers] if is_named else groups[:MOST_DOUBTS]:
            exact = tuple(dict.fromkeys(literally(texts[each].rstrip()) + BLANK for each in own[:MOST_DOUBTS]))
            rule = (shared if is_named else general(own)) or LineRule(mask=exact)
            yield Doubt(sample=texts[own[0]], mask=rule.mask, unless=rule.unless, contains=rule.contains, reason=reason)
