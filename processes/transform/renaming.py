"""Gives a column its new name in expressions and checks."""

import re
from dataclasses import dataclass, replace

from exports.common.errors import SettingError
from processes.transform import syntax
from processes.transform.column_names import lambda_variables
from processes.transform.settings import Check

NAME = re.compile(rb'"(?:[^"]|"")*"|[\w$\x80-\xff]+')


@dataclass(frozen=True, kw_only=True)
class Rename:
    """One change of a column's name, in the rows, in a report's total lines, or in both."""

    old: str
    new: str
    in_rows: bool = True
    in_totals: bool = True

    def name(self, name: str) -> str:
        return self.new if self.in_rows and name.lower() == self.old.lower() else name

    def names(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(self.name, names))

    def expression(self, text: str, *, aggregate: bool = False) -> str:
        """Change the references to the column, and leave all else as it was typed."""
        nodes = list(syntax.walk(syntax.parse(text, aggregate)))
        if not self.in_rows or self.old.lower() in lambda_variables(nodes):
            return text
        references = [node for node in nodes if node["class"] == "COLUMN_REF"]
        own = {node["query_location"] for node in references if node["column_names"][0].lower() == self.old.lower()}
        # The parser counts bytes, in a query that starts with SELECT.
        query = f"SELECT {text}".encode()
        for start in sorted(own, reverse=True):
            if found := NAME.match(query, start):
                query = query[:start] + written(self.new).encode() + query[found.end() :]
        return query.decode().removeprefix("SELECT ")

    def check(self, check: Check) -> Check:
        expected = check.equals
        if self.in_totals and expected and (expected.trailer_column or "").lower() == self.old.lower():
            expected = replace(expected, trailer_column=self.new)
        return replace(
            check,
            total=check.total and self.expression(check.total, aggregate=True),
            value=check.value and self.expression(check.value),
            every_row=check.every_row and self.expression(check.every_row),
            by=self.names(check.by),
            unique=self.names(check.unique),
            equals=expected,
        )


def written(name: str) -> str:
    """Write a column's name for an expression, in quotes only where it needs them."""
    try:
        is_plain = name.isidentifier() and syntax.parse(name).get("column_names") == [name]
    except SettingError:
        is_plain = False
    return name if is_plain else syntax.quote(name)
