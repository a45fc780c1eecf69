"""Keeps a field for each column of a draft's rows, so that people see one thing with one name."""

from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from exports.common.errors import DataError
from exports.common.shapes import dump, load
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Summary
from processes.extract.field import TYPES_OF_KEY, Field
from processes.extract.record_types import RECORD_TYPES
from processes.extract.report.column_types import field_for
from processes.extract.report.settings import ReportColumn
from processes.extract.values.proposing import decimal_mark, propose
from processes.pipeline.design.draft import GONE, Data
from processes.pipeline.design.editor import Editor

# Types are proposed from the rows on so many lines.
TYPED_LINES = 5000


def declare_all(editor: Editor) -> None:
    """Give a field to each column that has none, with the type and the place that it has in the rows now."""
    draft = editor.draft
    layout = draft.layout()
    read = [name for rule in draft.rules if rule.is_in_rows for name in (*rule.groups, *rule.columns)]
    for name in read:
        if not draft.field_of(name) and is_wanted(name, layout):
            is_text = draft.is_report or draft.data["columns"][name].get("data_type", "string") == "string"
            draft.fields[name] = {"type": "text"} if is_text else _proposed(editor, [name]).get(name, {"type": "text"})


def declare(editor: Editor, column: str) -> None:
    """Give a new column its field, behind that of the column before it on the page."""
    draft = editor.draft
    earlier = draft.row_columns[: draft.row_columns.index(column)]
    behind = next(filter(None, map(draft.field_of, reversed(earlier))), None)
    entries = list(draft.fields.items())
    entries.insert(list(draft.fields).index(behind) + 1 if behind else 0, (column, {"type": "text"}))
    draft.fields = dict(entries)
    if draft.data.get("include_columns"):
        draft.data["include_columns"].append(column)
    editor.leave_type_open(column)


def propose_types(editor: Editor) -> None:
    """Let the columns that an edit has touched, and whose types are open, have the types of their values."""
    draft = editor.draft
    columns = [name for name in draft.design.open_types if name in editor.touched and draft.field_of(name)]
    for column, proposal in _proposed(editor, columns).items():
        name = draft.field_of(column) or column
        draft.fields[name] = proposal | {
            key: draft.fields[name][key] for key in draft.fields[name].keys() & {"source", "required", "optional"}
        }


def set_field(editor: Editor, rule: str, name: str, settings: Data) -> None:
    """Change some of a field's settings. With another type, those that do not go with it are dropped."""
    draft = editor.draft
    column = draft.column_named(draft.rule(rule), name)
    declare_all(editor)
    if name not in draft.fields:
        raise DataError(GONE)
    given = {key: value if value != "" else None for key, value in settings.items()}
    kind = given.get("type", draft.fields[name]["type"])
    kept = {key: value for key, value in draft.fields[name].items() if kind in TYPES_OF_KEY.get(key, [kind])}
    if kind != draft.fields[name]["type"]:
        proposal = _proposed(editor, [column]).get(column, {})
        kept = kept | proposal if proposal.get("type") == kind else {k: v for k, v in kept.items() if k != "format"}
    draft.fields[name] = as_data(load(Field, kept | given))
    editor.leave_type_open(column, False)


def reorder(editor: Editor, rule: str, name: str, by: int) -> None:
    declare_all(editor)
    order = list(editor.draft.fields)
    if name not in order:
        raise DataError(GONE)
    place = order.index(name)
    order.insert(max(place + by, 0), order.pop(place))
    editor.draft.fields = {each: editor.draft.fields[each] for each in order}


def proposals(editor: Editor, columns: list[str]) -> dict[str, tuple[Field, list[Field]]]:
    """Propose a field for each of these columns, with the readings between which its values cannot decide."""
    rows = _first_rows(editor) if columns and editor.draft.is_complete else None
    if rows is None:
        return {}
    marks = {decimal_mark(column) for column in rows.columns} - {None}
    usual = marks.pop() if len(marks) == 1 else None
    found = {name: propose(name, rows[name], usual, False) for name in columns if name in rows.schema.names}
    for name in found if editor.draft.is_report else ():
        values = rows[name].drop_null().to_pylist()
        # A dash for no amount is for `null_strings`, so the column is not made a number unasked.
        if "-" not in values and (field := field_for(name, ReportColumn(offset=0), values)).type != "text":
            found[name] = (field, []) if field.negative_mark or field.first_year else found[name]
    return found


def _proposed(editor: Editor, columns: list[str]) -> dict[str, Data]:
    return {name: as_data(field) for name, (field, _) in proposals(editor, columns).items()}


def _first_rows(editor: Editor) -> pa.RecordBatch | None:
    """Read the first rows with no conversion. None if there are none."""
    layout, source = editor.draft.layout(), editor.printout.source
    first = next((n for n, taker in enumerate(editor.labels().takers) if taker.kind == "row"), 0)
    start = replace(source, lines=source.lines[: first + TYPED_LINES])
    with suppress(DataError):
        chunks = RECORD_TYPES[layout.record_type or ""].read(start, layout, editor.limits, Summary())
        return next((chunk.rows for chunk in chunks if chunk.rows.num_rows), None)
    return None


def as_data(field: Field) -> Data:
    data = dump(field)
    return data if isinstance(data, dict) else {"type": data}
