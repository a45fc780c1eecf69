"""Reads a sample with a draft, as a job would, and tells where each value stands on the page."""

import re
from bisect import bisect_left
from dataclasses import dataclass

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.contract import Reject, Source, Summary
from processes.extract.field import NUMBERS, Field
from processes.extract.reading import read_raw
from processes.extract.report.reader import SETTLE, UNMATCHED
from processes.extract.text_lines import shown
from processes.extract.values.text import as_text
from processes.pipeline.design import fields
from processes.pipeline.design.draft import Data, Rule, end_of
from processes.pipeline.design.editor import Editor
from processes.pipeline.prepare import Steps, Streams, Workspace, prepare, temporary_workspace
from processes.staging import POSITION, Stage, Stream, read_rejects

BLOCK_ROWS = 150
CELL_LENGTH = 200
MOST_REASONS = 5000
CUT_REASON = "An edge of the column cuts"
DATE_PARTS = {"d": "day", "m": "month", "b": "month", "y": "year", "Y": "year"}


@dataclass(frozen=True)
class _Reading:
    rows: pa.Table
    # The index of each row's line, plus one.
    numbers: list[int]
    rejects: list[Reject]
    # By column, the types between which the sample cannot decide.
    choices: dict[str, list[Field]]


_last: dict[tuple[str, str], _Reading] = {}


def staged(editor: Editor, source: Source, workspace: Workspace) -> Stage:
    layout, summary = editor.draft.layout(), Summary()
    stream = Stream(source.name, read_raw(source, layout, workspace.limits, summary), summary, layout.record_type)
    return prepare(Streams([stream]), Steps(layout), workspace).stage


def rows(editor: Editor, line: int = 0, start: int | None = None) -> Data:
    """Give a block of rows, from `start` or around a line, and the rejects that the labels do not show already."""
    draft, printout = editor.draft, editor.printout
    if not draft.is_complete:
        return {}
    try:
        reading = _reading(editor)
    except DataError as error:
        return {"error": str(error).removeprefix(f"{printout.source.name}: ")}
    if start is None:
        start = bisect_left(reading.numbers, line + 1) - BLOCK_ROWS // 4
    start = max(min(start, len(reading.numbers) - BLOCK_ROWS), 0)
    block = reading.rows.slice(start, BLOCK_ROWS)
    columns = [as_text(column.combine_chunks()).to_pylist() for column in block.columns]
    cells = [[value and shown(value[:CELL_LENGTH]) for value in row] for row in zip(*columns, strict=True)]
    takers = editor.labels().takers
    rejects = {each.position - 1: each for each in reading.rejects if CUT_REASON not in each.reason}
    rejects = {index: each for index, each in rejects.items() if not each.reason.startswith(UNMATCHED)}
    return {
        "count": len(reading.numbers),
        "start": start,
        "block": BLOCK_ROWS,
        "columns": [_heading(editor, name, reading.choices) for name in block.column_names],
        "rows": [(reading.numbers[index] - 1, row) for index, row in enumerate(cells, start)],
        "rejected": [index for index in rejects if takers[index].kind != "unmatched"],
        "reasons": {
            index: f"{each.column}: {each.reason}" if each.column else each.reason.removesuffix(f" {SETTLE}")
            for index, each in list(rejects.items())[:MOST_REASONS]
        },
    }


def _reading(editor: Editor) -> _Reading:
    """Read all of the sample. The last result is kept, since the page asks for one block of it after another."""
    draft = editor.draft
    key = editor.printout.digest, repr(draft.dumped())
    if key not in _last:
        _last.clear()
        with temporary_workspace(editor.limits) as workspace:
            stage = staged(editor, editor.printout.indexed, workspace)
            table = pa.Table.from_batches(stage.traced(), stage.traced_schema).combine_chunks()
            rejects = list(read_rejects(stage.rejects_path))
        texts = [name for name in draft.row_columns if _type_of(editor, draft.field_of(name) or name) == "text"]
        choices = {draft.field_of(name) or name: each for name, (_, each) in fields.proposals(editor, texts).items()}
        _last[key] = _Reading(table.select(stage.schema.names), table[POSITION].to_pylist(), rejects, choices)
    return _last[key]


def _type_of(editor: Editor, name: str) -> str:
    return editor.draft.fields.get(name, {}).get("type", "text")


def _heading(editor: Editor, name: str, choices: dict[str, list[Field]]) -> Data:
    rule = next((rule.id for rule, _ in _origins(editor, name)), None)
    kind = _type_of(editor, name)
    offered = [{"words": _described(each), "settings": fields.as_data(each)} for each in choices.get(name, ())]
    return {"name": name, "rule": rule, "type": kind, "is_number": kind in NUMBERS, "choices": offered}


def _described(field: Field) -> str:
    if field.format:
        order = [DATE_PARTS[letter] for letter in re.findall("%(.)", field.format) if letter in DATE_PARTS]
        return f"A date, with the {order[0]} first"
    mark = {".": "a decimal point", ",": "a decimal comma"}.get(field.decimal_separator or "")
    sign = field.negative_mark and f"{field.negative_mark} as negative"
    return f"A number, with {' and '.join(filter(None, [mark, sign]))}"


def _origins(editor: Editor, name: str) -> list[tuple[Rule, str]]:
    """List the rules that feed a column of the rows, each with its own name for it."""
    draft = editor.draft
    rules = (rule for rule in draft.rules if rule.is_in_rows)
    return [(rule, column) for rule in rules for column in rule.names if draft.shown_name(rule, column) == name]


def places(editor: Editor, line: int, name: str) -> Data:
    """Find the characters behind one cell of the row at a line: each as a line, a start and an end."""
    origins = _origins(editor, name)
    if not origins:
        return {"places": []}
    (rule, column), labels, texts = origins[0], editor.labels(), editor.printout.texts
    if not editor.draft.is_report:
        return {"places": [(line, rule.columns[column]["offset"], end_of(rule.columns[column]))]}
    found = []
    for rule_id, lines in _records(editor, line, [rule for rule, _ in origins]):
        record = "\n".join(texts[each] for each in lines)
        start, end = labels.matchers[rule_id].spans(record).get(column, (0, 0))
        if value := record[start:end].strip():
            start = record.index(value, start)
            offset = start - record.rfind("\n", 0, start) - 1
            found.append((lines[record.count("\n", 0, start)], offset, offset + len(value)))
    return {"places": found or [(line, 0, 0)]}


def _records(editor: Editor, line: int, rules: list[Rule]) -> list[tuple[str, list[int]]]:
    """Find the appearances of these rules from which the row at a line has its value, each with its lines."""
    takers = editor.labels().takers
    if rules[0].kind in ("row", "wrapped"):
        end = next((n for n in range(line + 1, len(takers)) if takers[n][:3] == ("row", "detail", 0)), len(takers))
        own = [n for n in range(line, end) if takers[n].kind == "row"]
        return [("detail", own), *(("continuation", [n]) for n in range(line, end) if takers[n].kind == "wrapped")]
    by_id = {rule.id: rule for rule in rules}
    for n in range(line, -1, -1) if rules[0].kind == "heading" else range(line, len(takers)):
        for rule_id in by_id.keys() & {*takers[n].also, *[takers[n].rule] * (not takers[n].part)}:
            return [(rule_id, list(range(n, n + by_id[rule_id].height)))]
    return []
