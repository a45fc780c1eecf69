"""Turns the macros in a query into parameters, so that no value is ever read as SQL."""

import re
from datetime import date, datetime
from typing import Any

from exports.common.errors import DataError
from processes.macros.naming import MACRO, MacroValues, macros_in

ONE = r"&\[[^\]]*\]"
PIECE = re.compile(
    rf"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | \{{ \s* (?P<escape> d | ts ) \s* '(?P<escaped> [^']* )' \s* \}}
    | (?: \b(?P<type> date | timestamp | interval ) \s* | \bn )? '(?P<text> (?:[^']|'')* )'
    | \be'(?P<backslashed> (?:[^'\\]|\\.|'')* )'
    | (?P<quoted> "[^"]*" | `[^`]*` )
    | (?P<bare> (?: {ONE} - {ONE} - {ONE} | (?:{ONE})+ ) (?![\w&]) )
    | (?P<word> (?: \w | {ONE} )+ )
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
NAMES = frozenset({"process", "project", "input.name", "input.stem"})


def bind_macros(sql: str, macros: MacroValues) -> tuple[str, list[Any]]:
    """Quoted text that holds macros becomes one parameter, and so does a bare run of them."""
    parameters: list[Any] = []

    def replace(piece: re.Match[str]) -> str:
        if piece["comment"] or not MACRO.search(piece[0]):
            return piece[0]
        if piece["quoted"] or piece["word"]:
            return macros.in_text(piece[0], _part_of_a_name)
        if piece["bare"]:
            text = macros.in_text(piece[0])
            parameters.append(text if macros_in(piece[0]) & NAMES else _natural(text))
            return "?"
        if "\\" in (piece["backslashed"] or ""):
            raise DataError(f"Macros cannot share the text {piece[0]} with backslashes. Join two texts with ||.")
        written = piece["text"] or piece["escaped"] or piece["backslashed"]
        kind = (piece["type"] or piece["escape"] or "").lower()
        parameters.append(_typed(kind, macros.in_text(written.replace("''", "'"))))
        return "CAST(? AS INTERVAL)" if kind == "interval" else "?"

    return PIECE.sub(replace, sql), parameters


def _part_of_a_name(value: str) -> str:
    """No database takes a table's name as a parameter."""
    if not re.fullmatch(r"\w*", value):
        raise DataError(f"A macro in a name must give only letters, digits and underscores, not {value!r}.")
    return value


def _natural(text: str) -> Any:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    return _typed("date", text) if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else text


def _typed(kind: str, text: str) -> Any:
    try:
        if kind in ("date", "d"):
            return date.fromisoformat(text)
        return datetime.fromisoformat(text) if kind in ("timestamp", "ts") else text
    except ValueError:
        raise DataError(f"The query's macros give {text!r}, which is no date.") from None
