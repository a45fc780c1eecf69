"""Makes columns, moves their edges and removes them. No two on a line overlap afterwards."""

import re
from dataclasses import replace

from exports.common.errors import DataError
from processes.extract.headers import fold
from processes.pipeline.design import fields, names
from processes.pipeline.design.draft import Data, Rule, end_of, place_of
from processes.pipeline.design.editor import Editor
from processes.pipeline.design.room import Span, with_room
from processes.transform.column_names import columns_named
from processes.transform.settings import Check

# Stands for the end of a column that takes the rest of its line.
OPEN = 10**6
LAST_COLUMN = "A row needs at least one column. Make another first, or remove the rule."


def add(editor: Editor, line: int, start: int, end: int) -> None:
    """Make a column of these characters, wide enough for the values on all the lines like this one."""
    draft, taker = editor.draft, editor.labels().takers[line]
    if draft.is_report and not (taker.rule and draft.rule(taker.rule).takes_columns):
        raise DataError("Say first what this line is.")
    rule, part = draft.holder_of(draft.rule(taker.rule if draft.is_report else "columns"), taker.part)
    text, texts = editor.printout.texts[line], editor.texts_of(rule, part)
    others = {name: _span(each) for name, each in rule.columns.items() if place_of(each)[0] == part}
    walls = [span for span in others.values() if span[1] <= start or span[0] >= end]
    first, last = with_room((start, end), text, texts, walls, is_report=draft.is_report)
    span = first, last or OPEN
    emptied = _make_room(editor, rule, part, span, texts)
    # A drag over all that a column held draws that column anew.
    name = emptied.pop(0) if emptied else names.proposed(editor, rule, line, (start, end))
    put(editor, rule, name, part, span)
    for other in emptied:
        forget(editor, rule, other)
    editor.chosen = rule.id, draft.shown_name(rule, name)


def put(editor: Editor, rule: Rule, name: str, part: int, span: Span) -> None:
    """Give a column its place, and a field if it is new to the rows."""
    is_new = rule.is_in_rows and name not in editor.draft.row_columns
    if is_new:
        fields.declare_all(editor)
    column = rule.data.setdefault("columns", {}).setdefault(name, {"line": part + 1} if part else {})
    _set_span(editor, rule, name, column, span)
    if is_new:
        rule.data["columns"] = dict(sorted(rule.columns.items(), key=lambda each: place_of(each[1])))
        fields.declare(editor, name)


def move(editor: Editor, rule: str, name: str, start: int | str | None = None, end: int | str | None = None) -> None:
    """Put an edge exactly here. A neighbour gives way. An empty `end` is the end of the line."""
    own, name = _placed(editor, rule, name)
    column = own.columns[name]
    first, last = _span(column)
    first = first if start is None else _offset(start)
    last = last if end is None else OPEN if end == "" and editor.draft.is_report else _offset(end)
    if first >= last:
        raise DataError("A column must end behind its start.")
    part = place_of(column)[0]
    for other in _make_room(editor, own, part, (first, last), None, but=name):
        raise DataError(f"That would cover {editor.draft.shown_name(own, other)}. Remove that column first.")
    _set_span(editor, own, name, column, (first, last))


def nudge(editor: Editor, rule: str, name: str, edge: str, by: int) -> None:
    own, key = _placed(editor, rule, name)
    column = own.columns[key]
    if edge == "start":
        move(editor, rule, name, start=max(column["offset"] + by, 0))
    else:
        longest = max(map(len, editor.texts_of(own, place_of(column)[0])), default=0)
        move(editor, rule, name, end=(end_of(column) or max(longest, column["offset"] + 2)) + by)


def set_abuts(editor: Editor, rule: str, name: str, value: bool) -> None:
    own, name = _placed(editor, rule, name)
    own.columns[name]["abuts"] = value
    editor.touched.add(name)


def remove_column(editor: Editor, rule: str, name: str) -> None:
    own, name = _placed(editor, rule, name)
    if own.id == "detail" and own.names == [name]:
        raise DataError(LAST_COLUMN)
    forget(editor, own, name)


def forget(editor: Editor, rule: Rule, name: str) -> None:
    """Take a column out of its rule, and out of all that named it."""
    draft = editor.draft
    shown_name = draft.shown_name(rule, name)
    rule.columns.pop(name, None)
    for wrapped in (each for each in draft.rules if each.kind == "wrapped" and rule.kind == "row"):
        wrapped.columns.pop(name, None)
    tidy(editor, {name: shown_name})


def tidy(editor: Editor, removed: dict[str, str]) -> None:
    """Drop the fields, `clears` and checks of these columns, given with their shown names, if no rule has them now."""
    draft = editor.draft
    gone = {column: name for column, name in removed.items() if column not in draft.row_columns}
    folded = {fold(each) for pair in gone.items() for each in pair}
    for column in gone:
        while field := draft.field_of(column):
            del draft.fields[field]
        editor.leave_type_open(column, False)
    for holder, key in names.lists_of_columns(draft):
        holder[key] = [each for each in holder[key] if fold(each) not in folded]
    in_totals = {name for rule in draft.rules if rule.kind == "total" for name in rule.names}
    folded_totals = set(map(fold, removed.keys() - in_totals))
    kept = tuple(each for each in draft.design.checks if not _needs(each, folded, folded_totals))
    if len(kept) < len(draft.design.checks):
        editor.note = "A check that needed this is removed too. Undo brings both back."
    draft.design = replace(draft.design, checks=kept)


def _placed(editor: Editor, rule: str, name: str) -> tuple[Rule, str]:
    """Find a column that stands at a position, by the name that the page shows."""
    own = editor.draft.rule(rule)
    if (column := editor.draft.column_named(own, name)) not in own.columns:
        raise DataError("This column is a group of a regular expression. Change it there, below the lines.")
    return own, column


def _needs(check: Check, in_rows: set[str], in_totals: set[str]) -> bool:
    named = [*columns_named(check.total or "", aggregate=True), *check.by]
    figure = check.equals.trailer_column if check.equals else None
    return bool(in_rows & set(map(fold, named))) or fold(figure or "") in in_totals


def _make_room(editor: Editor, rule: Rule, part: int, span: Span, texts: list[str] | None, but: str = "") -> list[str]:
    """Trim the columns that reach into a span. Gives those that would have no width left, or in `texts` no values."""
    emptied = []
    for name, column in rule.columns.items():
        first, last = _span(column)
        if name == but or place_of(column)[0] != part or last <= span[0] or first >= span[1]:
            continue
        sides = [(start, end) for start, end in ((first, span[0]), (span[1], last)) if start < end]
        sides = [(start, end) for start, end in sides if texts is None or any(t[start:end].strip() for t in texts)]
        if sides:
            _set_span(editor, rule, name, column, sides[0])
        else:
            emptied.append(name)
    return emptied


def _set_span(editor: Editor, rule: Rule, name: str, column: Data, span: Span) -> None:
    """A wrapped column that lay exactly under this one stays under it."""
    wrapped = [each.columns[name] for each in editor.draft.rules if each.kind == "wrapped" and name in each.columns]
    twins = [each for each in wrapped if rule.kind == "row" and "offset" in column and _span(each) == _span(column)]
    for each in (column, *twins):
        # An edge that a person has placed stays there.
        if each.get("offset") != span[0]:
            each.pop("slack", None)
            each.pop("after", None)
        if "offset" in each and _span(each)[1] != span[1]:
            each.pop("one_word", None)
        each.update(offset=span[0], width=None if span[1] == OPEN else span[1] - span[0])
    editor.touched.add(name)


def _span(column: Data) -> Span:
    return column["offset"], end_of(column) or OPEN


def _offset(given: int | str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", str(given).strip()):
        raise DataError("Give a position on the ruler, such as 12.")
    return int(given)
