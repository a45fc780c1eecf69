"""The sql action. Values never become part of the statement's text."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from exports import databases
from exports.common.errors import DataError
from exports.delivery.tables import commit_once
from processes.macros.naming import FIXED_MACROS, INPUT_MACROS
from processes.macros.values import PLACEHOLDER, Values
from processes.pipeline.actions.step import Step

Parameter = Callable[[Values], Any]

# A placeholder may hold a quote or a bracket, so each is taken whole wherever it stands.
HOLE = r"\$\$\{|\$\{[^{}]*\}|&\[[^\]]*\]"
PIECE = re.compile(
    rf"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<prefix> \b[NnEe] )? ' (?P<text> (?: {HOLE} | '' | [^'] )*+ ) '
    | (?P<name> "[^"]*" | `[^`]*` | (?P<tag> \$(?:[^\W\d]\w*)?\$ ) (?!\{{) .*? (?P=tag) )
    | (?P<word> (?: {HOLE} | \w )+ )
    """,
    re.VERBOSE | re.DOTALL,
)


def run_sql(step: Step) -> None:
    assert step.action.connection is not None
    database = step.work.snapshot.database(step.action.connection)
    sql, parameters = bind(step.action.sql, step.values)

    def effect(**protocol: Any) -> dict[str, Any]:
        changed = databases.execute(database, sql, _ParameterRows(step, parameters), **protocol)
        step.log(f"Changed {changed:,} {'row' if changed == 1 else 'rows'} in {database.name}.")
        return {"changed": changed}

    commit_once(step.journal, effect)


def bind(statement: str, values: Values) -> tuple[str, list[Parameter]]:
    """The statement with a marker for each value, and for each quoted text that holds any."""
    parameters: list[Parameter] = []

    def marker(text: str) -> str:
        whole = PLACEHOLDER.fullmatch(text)
        parameters.append((lambda values: values.of(whole)) if whole else (lambda values: values.in_text(text)))
        return "?"

    def rewrite(piece: re.Match[str]) -> str:
        holes = list(PLACEHOLDER.finditer(piece[0]))
        if piece["comment"] or not holes:
            return piece[0]
        if piece["text"] is not None and (piece["prefix"] or "").upper() != "E":
            return marker(piece["text"].replace("''", "'"))
        if all(_is_part_of_name(hole, values) for hole in holes):
            return values.in_text(piece[0])
        if piece["word"] and PLACEHOLDER.fullmatch(piece[0]):
            return marker(piece[0])
        raise DataError(
            f"A value cannot be bound within {piece[0][:100]}. Write it alone, or within plain single quotes. "
            "Only the macros of the run's time, &[run] and &[job] may be part of a name."
        )

    return PIECE.sub(rewrite, statement), parameters


def _is_part_of_name(hole: re.Match[str], values: Values) -> bool:
    """As in sales_&[yyyy]. Such a value is letters and digits, and comes from no file."""
    if hole["macro"] is None:
        return bool(hole["escaped"])
    is_from_outside = hole["macro"].strip().lower() in INPUT_MACROS | FIXED_MACROS
    return not is_from_outside and re.fullmatch(r"\w+", values.of(hole)) is not None


class _ParameterRows:
    """Not a generator, since a transaction that meets another may have to start again."""

    def __init__(self, step: Step, parameters: list[Parameter]) -> None:
        self.step = step
        self.parameters = parameters
        self.rows = step.stage().rows() if step.action.per_row and step.stage else None

    def __iter__(self) -> Iterator[list[Any]]:
        return ([parameter(values) for parameter in self.parameters] for values in self._values())

    def _values(self) -> Iterator[Values]:
        values = self.step.values
        if self.rows is None:
            yield values
            return
        done = 0
        for batch in self.rows.batches():
            for row in batch.to_pylist():
                yield Values({**values.message, "item": row}, values.macros)
            done += len(batch)
            self.step.work.attempt.progress(done, self.rows.count)
