"""Describes a draft and its labels as the page draws them."""

from collections import Counter

from processes.extract.column_matching import is_wanted
from processes.extract.text_lines import shown
from processes.pipeline.design.draft import TERMS, Data, Draft, Rule, end_of, place_of
from processes.pipeline.design.labelling import Cut, Labels
from processes.pipeline.design.printout import Printout

TITLES = {"row": "Row", "wrapped": "Wrapped", "heading": "Heading", "total": "Total", "ignored": "Ignore"}
SECTION_TITLES = {"section_start": "Section start", "section_end": "Section end"}
OPTIONS = {"heading": "also_detail", "total": "carry_up"}
SAMPLE_LENGTH = 80


def outline_of(printout: Printout, draft: Draft, labels: Labels) -> Data:
    """Each line gets a number, which is the place of its taker in a short list."""
    counts = Counter(labels.takers)
    numbers = {taker: number for number, taker in enumerate(counts)}
    layout = draft.layout()
    rules = []
    for rule in draft.rules:
        own = [each for each in counts if (each.rule == rule.id and not each.part) or rule.id in each.also]
        first = labels.takers.index(own[0]) if own else None
        sample = rule.data.get("sample") or ("" if first is None else shown(printout.texts[first]))
        found = {
            "count": sum(counts[each] for each in own),
            "first": first,
            "sample": " ".join(sample.split())[:SAMPLE_LENGTH],
        }
        rules.append(_described(draft, rule) | found)
    cut_columns = {(cut.rule, cut.column) for cut in labels.cuts.values()}
    names = {(rule, column): draft.shown_name(draft.rule(rule), column) for rule, column in cut_columns}
    unfielded = (name for name in draft.row_columns if not draft.field_of(name) and is_wanted(name, layout))
    return {
        "has_rules": draft.is_report,
        "skips": draft.data.get("unmatched_lines") == "skip",
        "rules": rules,
        "fields": {name: {"type": "text"} for name in unfielded} | draft.fields,
        "takers": [taker._asdict() for taker in numbers],
        "labels": [numbers[taker] for taker in labels.takers],
        "cuts": {
            line: _cut(labels, cut, printout.texts[line]) | {"name": names[cut.rule, cut.column]}
            for line, cut in labels.cuts.items()
        },
    }


def _described(draft: Draft, rule: Rule) -> Data:
    number = int(rule.id.partition(".")[2] or 0) + 1
    title = SECTION_TITLES.get(rule.id) or TITLES[rule.kind] + f" {number}" * (number > 1)
    option = OPTIONS.get(rule.kind)
    return {
        "id": rule.id,
        "kind": rule.kind,
        "title": (rule.data.get("name") if draft.is_report else None) or title,
        "takes_columns": rule.takes_columns,
        "options": {option: bool(rule.data.get(option))} if option else {},
        "parts": [{"terms": _terms(rule, n), "columns": _columns(draft, rule, n)} for n in range(rule.height)],
    }


def _terms(rule: Rule, part: int) -> list[Data]:
    data = rule.parts[part] if part < len(rule.parts) else {}
    texts = {key: [data[key]] if key == "pattern" else data[key] for key in TERMS if key in data}
    return [{"key": key, "index": n, "text": text} for key in texts for n, text in enumerate(texts[key])]


def _columns(draft: Draft, rule: Rule, part: int) -> list[Data]:
    rule, part = draft.holder_of(rule, part)
    on_line = [(name, column) for name, column in rule.columns.items() if place_of(column)[0] == part]
    return [
        {"rule": rule.id, "name": draft.shown_name(rule, name), "start": column["offset"], "end": end_of(column)}
        | ({"abuts": bool(column.get("abuts"))} if draft.is_report else {})
        for name, column in sorted(on_line, key=lambda each: each[1]["offset"])
    ]


def _cut(labels: Labels, cut: Cut, text: str) -> Data:
    """Place a cut word: it is the one at either edge of its column."""
    column = labels.matchers[cut.rule].template.columns[cut.column]
    edges = (column.offset, column.offset + (column.width or 0))
    starts = [shown(text).find(cut.word, max(edge - len(cut.word), 0), edge + len(cut.word)) for edge in edges]
    start = next((each for each in starts if each >= 0), column.offset)
    return {"word": cut.word, "start": start, "end": start + len(cut.word)}
