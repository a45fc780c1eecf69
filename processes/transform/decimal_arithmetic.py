"""Rewrites arithmetic so that decimals stay exact. Left alone, DuckDB divides and averages them as floats."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from processes.transform.syntax import Node, parse_trusted, to_sql

WIDEST = 38
QUOTIENT_SCALE = 18
# Leaves a product 14 whole digits.
PRODUCT_SCALE = 24
DIVIDEND_DIGITS = 15
# DuckDB's decimals of up to this width overflow where they could have been widened.
NARROW_WIDTH = 18
INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
DECIMAL = re.compile(r"DECIMAL\((\d+),\s*(\d+)\)")


@dataclass(frozen=True)
class ExactNumber:
    """An expression that gives an integer or a decimal."""

    sql: str
    scale: int

    def at_most(self, scale: int) -> "ExactNumber":
        """Round to `scale` places, if it has more."""
        return self if self.scale <= scale else ExactNumber(as_decimal(self.sql, scale), scale)


def scale_of(kind: str) -> int | None:
    """Give the decimal places of a DuckDB type. None unless it is an integer or a decimal."""
    if decimal := DECIMAL.fullmatch(kind):
        return int(decimal[2])
    return 0 if INTEGER.fullmatch(kind) else None


def as_decimal(sql: str, scale: int, precision: int = WIDEST) -> str:
    return f"CAST({sql} AS DECIMAL({precision}, {scale}))"


class DecimalArithmetic:
    """Rewrites one expression's operators. `type_of` gives the type of some SQL, or "" where it cannot stand alone."""

    def __init__(self, type_of: Callable[[str], str]) -> None:
        self.type_of = type_of
        self.has_divided = False

    def rewrite(self, node: Node) -> Node:
        """Give an exact form of a function's node, or the node itself.

        Its arguments must have been rewritten already.
        """
        name, count = node["function_name"].lower(), len(node["arguments"])
        if name in ("/", "//", "*", "+", "-") and count == 2:
            sql = self._operate(name, node)
        elif name in ("avg", "mean", "median") and count == 1:
            sql = self._average(name, node)
        else:
            return node
        return parse_trusted(sql) if sql else node

    def _operands(self, node: Node) -> list[ExactNumber]:
        texts = [to_sql(argument["expression"]) for argument in node["arguments"]]
        scales = [scale_of(self.type_of(text)) for text in texts]
        return [ExactNumber(text, scale) for text, scale in zip(texts, scales, strict=True) if scale is not None]

    def _operate(self, name: str, node: Node) -> str | None:
        operands = self._operands(node)
        if len(operands) < 2:
            return None
        left, right = operands
        if name == "*" and left.scale + right.scale > PRODUCT_SCALE:
            left = left.at_most(max(PRODUCT_SCALE - right.scale, PRODUCT_SCALE // 2))
            right = right.at_most(PRODUCT_SCALE - left.scale)
            return f"{as_decimal(left.sql, left.scale)} * {right.sql}"
        kind = self.type_of(to_sql(node))
        if name == "/" or (name == "//" and kind == "DOUBLE"):
            return self._divide(left, right)
        if kind.startswith(f"DECIMAL({NARROW_WIDTH},"):
            return f"{as_decimal(left.sql, left.scale)} {name} {right.sql}"
        return None

    def _average(self, name: str, node: Node) -> str | None:
        for value in self._operands(node):
            if name == "median":
                # Halfway between two values needs one more place.
                wider = parse_trusted(as_decimal(value.sql, value.scale + 1))
                return to_sql(node | {"arguments": [{"name": "", "expression": wider}]})
            total, count = (to_sql(renamed(node, function)) for function in ("sum", "count"))
            return self._divide(ExactNumber(total, value.scale), ExactNumber(f"nullif({count}, 0)", 0))
        return None

    def _divide(self, dividend: ExactNumber, divisor: ExactNumber) -> str:
        """Write an exact division. Where the divisor has many places, a larger dividend gets a quotient with fewer.

        The dividend's whole digits, the divisor's places and the quotient's places must fit in 38 together.
        """
        self.has_divided = True
        dividend, divisor = dividend.at_most(QUOTIENT_SCALE), divisor.at_most(QUOTIENT_SCALE)
        branches = ""
        for scale in (QUOTIENT_SCALE, 12, 6):
            digits = min(WIDEST - divisor.scale - scale, WIDEST - dividend.scale)
            top = as_decimal(dividend.sql, dividend.scale, digits + dividend.scale)
            bottom = as_decimal(divisor.sql, divisor.scale)
            quotient = as_decimal(f"decimal_division({top}, {bottom}, {scale})", QUOTIENT_SCALE)
            if digits >= DIVIDEND_DIGITS or scale == 6:
                break
            branches += f"WHEN abs({dividend.sql}) < {10**digits} THEN {quotient} "
        return f"CASE {branches} ELSE {quotient} END" if branches else quotient


def renamed(function: Node, name: str) -> Node:
    """Copy a function's node as a call of another function."""
    path = [*function["qualified_name"]["path"][:-1], name]
    return function | {"function_name": name, "qualified_name": {"path": path}}
