"""Answers the questions of the designer's page. It runs in a process of its own, as any preview does."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, get_type_hints

from exports.common.errors import AutomatorError, DataError, SettingError
from exports.common.shapes import dump, load_value
from processes.extract.contract import Limits, Source
from processes.pipeline.design import columns, fields, marking, names, rows, totals
from processes.pipeline.design.draft import Data, Design, Draft
from processes.pipeline.design.editor import Editor
from processes.pipeline.design.outline import outline_of
from processes.pipeline.design.printout import LINE_KEYS, printout_of

# Whether the layout is a proposal as it came, and whether that includes the checks that balance.
Proposal = Literal["", "alone", "with checks"]
NOT_UNDERSTOOD = "The page has asked for something that is not understood. Open it again."


def restore(editor: Editor, layout: Data, design: Design) -> None:
    editor.draft = Draft(layout, design)


EDITS = {
    edit.__name__: edit
    for edit in (
        *(marking.mark, marking.reword, marking.set_option, marking.remove_rule, marking.clear),
        *(columns.add, columns.move, columns.nudge, columns.set_abuts, columns.remove_column),
        *(names.rename, fields.set_field, fields.reorder, totals.add_check, totals.remove_check, restore),
    )
}
READINGS = {"rows": rows.rows, "places": rows.places}


def editor_on(source: Source, limits: Limits, layout: Data, design: Design) -> Editor:
    """Open a draft on its sample. Only the settings that make the lines need be valid."""
    lines = Draft({key: layout[key] for key in LINE_KEYS if key in layout}, design).layout()
    return Editor(printout_of(source, lines, limits), Draft(layout, design), limits)


def outline(
    source: Source, limits: Limits, layout: Data, design: Design, question: Data, proposal: Proposal = ""
) -> Data:
    """Make the question's edit, if it has one, and describe the result. The lines are sent if the page lacks them."""
    editor = editor_on(source, limits, layout, design)
    answer: Data = {}
    try:
        if edit := question.get("edit"):
            _call(EDITS, "do", editor, edit)
            editor = replace(editor, printout=editor_on(source, limits, editor.draft.data, design).printout)
            fields.propose_types(editor)
        elif proposal:
            draft = editor.draft
            texts = tuple(name for name in draft.row_columns if draft.fields.get(name) == {"type": "text"})
            checks = tuple(totals.offers(editor)) if proposal == "with checks" else design.checks
            draft.design = replace(design, open_types=texts, checks=checks)
        draft = editor.draft
        answer = {
            "outline": outline_of(editor.printout, draft, editor.labels()),
            "layout": draft.dumped(),
            "design": {"checks": []} | dump(draft.design),
            "column": editor.chosen and dict(zip(("rule", "name"), editor.chosen, strict=True)),
            "note": editor.note,
        }
    except AutomatorError as error:
        answer = {"error": error.reason if isinstance(error, SettingError) and question.get("edit") else str(error)}
    return answer | ({} if question.get("digest") == editor.printout.digest else {"text": editor.printout.as_data})


def reading(source: Source, limits: Limits, layout: Data, question: Data) -> Data:
    answer: Data = _call(READINGS, "want", editor_on(source, limits, layout, Design()), question)
    return answer


def _call(functions: dict[str, Any], key: str, editor: Editor, question: object) -> Any:
    """Call the function that the question names under `key`. Its other keys are checked, and are the arguments."""
    try:
        given = dict(load_value(Data, question))
        function: Callable[..., object] = functions[str(given.pop(key))]
        hints = get_type_hints(function)
        arguments = {name: v if v == "" else load_value(hints[name], v) for name, v in given.items() if v is not None}
        inspect.signature(function).bind(editor, **arguments)
        first, end = arguments.get("lines", (arguments.get("line", 0), arguments.get("line", 0) + 1))
    except (KeyError, TypeError, ValueError):
        raise DataError(NOT_UNDERSTOOD) from None
    if not 0 <= first < end <= len(editor.printout.texts):
        raise DataError("The sample has no such line.")
    return function(editor, **arguments)
