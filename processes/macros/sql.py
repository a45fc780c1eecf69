"""Turns the macros and values in SQL into parameters, so that none is ever read as SQL."""

import re
from collections.abc import Callable
from datetime import date, datetime

from exports.common.errors import DataError
from processes.macros.naming import FIXED_MACROS, INPUT_MACROS, MACRO, MacroValues, macros_in, parameter_in
from processes.macros.values import PLACEHOLDER, Values


def _sql_pieces(placeholder: re.Pattern[str]) -> re.Pattern[str]:
    """Gives the pattern that cuts SQL into comments, texts and names.

    A placeholder may hold a quote or a bracket, so each is taken whole wherever it stands.
    """
    hole, macro = (re.sub(r"\?P<\w+>", "?:", each.pattern) for each in (placeholder, MACRO))
    return re.compile(
        rf"""
          (?P<comment> --[^\n]* | /\*.*?\*/ )
        | (?P<opening> \{{ \s* (?P<escape> d | ts ) \s* ) '(?P<escaped> [^']* )' (?P<closing> \s* \}} )
        | (?: (?P<type> \b (?: date | timestamp | interval ) \s* ) | \bn )? '(?P<text> (?: {hole} | '' | [^'] )*+ )'
        | \be'(?P<backslashed> (?:[^'\\]|\\.|'')* )'
        | (?P<quoted> "[^"]*" | `[^`]*` | (?<![\w$]) (?P<tag> \$(?:[^\W\d]\w*)?\$ ) (?!\{{) .*? (?P=tag) )
        | (?P<bare> (?: {macro} - {macro} - {macro} | (?:{macro})+ ) (?![\w&$]) )
        | (?P<word> (?: {hole} | \w )+ )
        """,
        re.VERBOSE | re.DOTALL | re.IGNORECASE,
    )


# A query has no ${} values, so there a ${ is plain text.
QUERY_PIECE = _sql_pieces(MACRO)
STATEMENT_PIECE = _sql_pieces(PLACEHOLDER)
Parameter = Callable[[Values], object]
# These come from a person or a file, and may hold anything.
NAMES = INPUT_MACROS | FIXED_MACROS


def bind_macros(sql: str, macros: MacroValues) -> tuple[str, list[object]]:
    """Gives a query with one parameter for each quoted text that holds macros, and for each bare run of them."""
    parameters: list[object] = []

    def replace(piece: re.Match[str]) -> str:
        if piece["comment"] or not MACRO.search(piece[0]):
            return piece[0]
        if piece["quoted"] or piece["word"]:
            return macros.in_text(piece[0], _part_of_a_name)
        if (alone := MACRO.fullmatch(piece[0])) and (name := parameter_in(alone["macro"])):
            parameters.append(macros.parameter(name).value)
            return "?"
        if piece["bare"]:
            text = macros.in_text(piece[0])
            parameters.append(text if macros_in(piece[0]) & NAMES else _as_number_or_date(text))
            return "?"
        if "\\" in (piece["backslashed"] or ""):
            raise DataError(f"Macros cannot share the text {piece[0]} with backslashes. Join two texts with ||.")
        written = piece["text"] or piece["escaped"] or piece["backslashed"]
        kind = (piece["type"] or piece["escape"] or "").strip().lower()
        parameters.append(_typed(kind, macros.in_text(written.replace("''", "'"))))
        return "CAST(? AS INTERVAL)" if kind == "interval" else "?"

    return QUERY_PIECE.sub(replace, sql), parameters


def bind_values(statement: str, values: Values) -> tuple[str, list[Parameter]]:
    """Gives an action's statement with a marker for each value, and for each quoted text that holds any.

    The parameters are worked out later, since a statement may run for each row.
    """
    parameters: list[Parameter] = []

    def marker(text: str) -> str:
        whole = PLACEHOLDER.fullmatch(text)
        parameters.append((lambda values: values.of(whole)) if whole else (lambda values: values.in_text(text)))
        return "?"

    def replace(piece: re.Match[str]) -> str:
        holes = list(PLACEHOLDER.finditer(piece[0]))
        if piece["comment"] or not holes:
            return piece[0]
        if text := piece["text"] or piece["escaped"]:
            before, after = piece["type"] or piece["opening"] or "", piece["closing"] or ""
            return before + marker(text.replace("''", "'")) + after
        if all(_is_safe_in_a_name(hole, values) for hole in holes):
            return values.in_text(piece[0])
        if PLACEHOLDER.fullmatch(piece[0]):
            return marker(piece[0])
        raise DataError(
            f"A value cannot be bound within {piece[0][:100]}. Write it alone, or within plain single quotes. "
            "Only the macros of the run's time, &[run] and &[job] may be part of a name."
        )

    return STATEMENT_PIECE.sub(replace, statement), parameters


def _is_safe_in_a_name(hole: re.Match[str], values: Values) -> bool:
    """Whether the value is letters and digits and comes from no file, as in sales_&[yyyy]."""
    if hole["macro"] is None:
        return bool(hole["escaped"])
    is_from_outside = bool(macros_in(hole[0]) & NAMES)
    return not is_from_outside and re.fullmatch(r"\w+", values.macros.value(hole["macro"])) is not None


def _part_of_a_name(value: str) -> str:
    """Lets a value into a name if it is harmless there. No database takes a name as a parameter."""
    if not re.fullmatch(r"\w*", value):
        raise DataError(f"A macro in a name must give only letters, digits and underscores, not {value!r}.")
    return value


def _as_number_or_date(text: str) -> object:
    """Gives a bare macro's value as the number or date that it spells, or else as text."""
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    return _typed("date", text) if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else text


def _typed(kind: str, text: str) -> object:
    try:
        if kind in ("date", "d"):
            return date.fromisoformat(text)
        return datetime.fromisoformat(text) if kind in ("timestamp", "ts") else text
    except ValueError:
        raise DataError(f"The query's macros give {text!r}, which is no date.") from None
