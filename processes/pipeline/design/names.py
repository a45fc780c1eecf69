"""Names new columns from the words around them, and renames a column wherever the layout names it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from exports.common.errors import DataError
from processes.extract.headers import fold
from processes.extract.text_lines import shown
from processes.pipeline.design import fields
from processes.pipeline.design.draft import Data, Draft, Rule, end_of
from processes.pipeline.design.editor import Editor
from processes.pipeline.design.room import Span
from processes.transform.renaming import Rename

LONGEST_NAME = 200
LINES_TO_A_HEADING = 40
PHRASE = re.compile(r"\S+( \S+)*")
LABEL = re.compile(r"([^\W\d_]+(?: [^\W\d_]+){0,2})[\s.:#]*$")
# With any of these, a fixed-width layout's columns are named in other places than their fields, or in the file.
NAMING_KEYS = ("select", "parents", "header", "trailer")


def proposed(editor: Editor, rule: Rule, line: int, span: Span) -> str:
    """Propose a name that no other column has."""
    draft, text = editor.draft, editor.printout.texts[line]
    label = found[1] if (found := LABEL.search(text[: span[0]])) else ""
    above = _detail_column_at(draft, span)
    if rule.kind == "wrapped" and above and above not in rule.names:
        return above
    if rule.kind == "total":
        name = for_total(editor, line, span)
    elif rule.kind == "heading" or text[: span[0]].rstrip().endswith(":"):
        name = label
    else:
        name = _heading_above(editor, line, span)
    return unused(draft, name.capitalize() if name.isupper() and rule.kind == "heading" else name or "Column")


def for_total(editor: Editor, line: int, span: Span) -> str:
    """Name a total line's figure for the line's label and the column above it, as in "Grand total Amount"."""
    draft, text = editor.draft, editor.printout.texts[line]
    # The column has room on both sides, which may lie under other columns than its figure does.
    end = span[0] + len(text[slice(*span)].rstrip())
    above = _detail_column_at(draft, (max(end - 3, span[0]), end) if end > span[0] else span)
    same = [editor.printout.texts[each].split() for each in editor.labels().lines_of(editor.labels().takers[line].rule)]
    words = [word for word in text.split() if all(word in each for each in same[:20]) and word.strip(":*").isalpha()]
    label = " ".join(word.strip(":*") for word in words[:2]).capitalize().removesuffix(" for") or "Total"
    return f"{label} {draft.shown_name(draft.rule('detail'), above)}" if above else label


def unused(draft: Draft, name: str) -> str:
    taken = {fold(each) for rule in draft.rules for each in (*rule.names, *draft.fields)}
    taken.update(map(fold, draft.data.get("exclude_columns", ())))
    return next(each for n in count(1) if fold(each := name + f" {n}" * (n > 1)) not in taken)


def _detail_column_at(draft: Draft, span: Span) -> str | None:
    """Find the row's column that stands above most of these characters."""
    columns = draft.data.get("detail", {}).get("columns", {})
    shared = {
        name: min(end_of(each) or span[1], span[1]) - max(each["offset"], span[0]) for name, each in columns.items()
    }
    return max((name for name in shared if shared[name] > 0), key=shared.__getitem__, default=None)


def _heading_above(editor: Editor, line: int, span: Span) -> str:
    """Find the words above the first such line that stand over these characters, in a line of titles."""
    takers, texts = editor.labels().takers, editor.printout.texts
    first = takers.index(takers[line]) if editor.draft.is_report else line
    for text in reversed(texts[max(first - LINES_TO_A_HEADING, 0) : first] if editor.draft.is_report else texts[:5]):
        phrases = list(PHRASE.finditer(text))
        if len(phrases) > 1 and re.search(r"[^\W\d_]", text) and not re.search(r"\d|:", text):
            words = (word for word in re.finditer(r"\S+", text) if word.start() < span[1] and word.end() > span[0])
            own = [each[0] for each in phrases if each.start() < span[1] and each.end() > span[0]]
            return shown(own[0] if len(own) == 1 else " ".join(word[0] for word in words))[:LONGEST_NAME]
    return ""


def rename(editor: Editor, rule: str, name: str, to: str) -> None:
    """Rename a column in its rules, its field, the lists that name it and the checks."""
    draft, new = editor.draft, " ".join(to.split())
    own = draft.rule(rule)
    column = draft.column_named(own, name)
    editor.chosen = rule, new or name
    if new == name:
        return
    if not new or len(new) > LONGEST_NAME or not new.isprintable():
        raise DataError(f"Give the column a name of up to {LONGEST_NAME} characters.")
    if new.startswith("_"):
        raise DataError("Names that start with _ are kept for values such as _line and _file.")
    peers = [each for each in draft.rules if (each.is_in_rows if own.is_in_rows else each.kind == "total")]
    taken = [draft.shown_name(each, other) for each in peers for other in each.names if other != column]
    if fold(new) in map(fold, [*taken, *(each for each in draft.fields if own.is_in_rows and each != name)]):
        raise DataError(f"Another column is called {new}.")
    holders = [each for each in draft.rules if column in each.names and (own.is_in_rows or each.kind == "total")]
    stays = _must_keep_its_name(draft, holders, column, new)
    if own.is_in_rows:
        fields.declare_all(editor)
        _rename_field(draft, name, new, column if stays else None)
    elif stays:
        raise DataError("This column is a group of a regular expression. Rename it there.")
    if not stays:
        for holder in holders:
            holder.data["columns"] = _with_key(holder.columns, column, new)
    for holder_data, key in lists_of_columns(draft) if own.is_in_rows else ():
        olds = {fold(name)} - {fold(column)} if stays else {fold(name), fold(column)}
        holder_data[key] = [new if fold(each) in olds else each for each in holder_data[key]]
    in_totals = not stays and name == column and any(each.kind == "total" for each in holders)
    change = Rename(old=name, new=new, in_rows=own.is_in_rows, in_totals=in_totals)
    design = draft.design
    open_types = tuple(new if each == column and own.is_in_rows and not stays else each for each in design.open_types)
    draft.design = replace(design.after(change), open_types=open_types)


def lists_of_columns(draft: Draft) -> Iterator[tuple[Data, str]]:
    """Yield each list of columns in the layout, as what holds it and its key there."""
    holders = [(draft.data, "include_columns"), (draft.data, "exclude_columns")]
    holders += [(rule.data, "clears") for rule in draft.rules if rule.kind == "heading"]
    return ((holder, key) for holder, key in holders if key in holder)


def _must_keep_its_name(draft: Draft, holders: list[Rule], column: str, new: str) -> bool:
    """Whether the reader needs the old name. The field alone is renamed then, and has that name as its source."""
    others = {fold(name) for rule in holders for name in rule.names if name != column}
    others.update(fold(name) for name in draft.row_columns if name != column and holders[0].is_in_rows)
    if fold(new) in others:
        return True
    if draft.is_report:
        return any(column in rule.groups for rule in holders)
    is_referred_to = any(each.keys() & {"when", "depends_on", "moved_by"} for each in draft.data["columns"].values())
    return is_referred_to or draft.data.get("num_header_lines") == "auto" or any(map(draft.data.get, NAMING_KEYS))


def _rename_field(draft: Draft, old: str, new: str, source: str | None) -> None:
    if old in draft.fields:
        draft.fields[old].pop("source", None)
        draft.fields[old] |= {"source": source} if source not in (None, new) else {}
        draft.fields = _with_key(draft.fields, old, new)


def _with_key(mapping: dict[str, Data], old: str, new: str) -> dict[str, Data]:
    return {new if key == old else key: value for key, value in mapping.items()}
