"""Binds an expression to the columns at hand, and evaluates it so that a failing row costs only itself."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from exports.common.errors import DataError
from processes.transform import syntax
from processes.transform.column_names import lambda_variables
from processes.transform.columns import ROW, find_column, require_column, show_values
from processes.transform.decimal_arithmetic import DecimalArithmetic
from processes.transform.engine import Engine, QueryError
from processes.transform.result_types import as_result
from processes.transform.settings import Formula

# Their results depend on the order of the rows, which grouping on disk does not keep.
ORDERED_AGGREGATES = {
    *("first", "last", "any_value", "arbitrary", "mode", "list", "array_agg", "string_agg", "group_concat", "listagg"),
    *("arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by"),
}


@dataclass(frozen=True)
class Expression:
    """A user's expression as checked SQL over the columns at hand."""

    sql: str
    # The columns that it reads.
    columns: tuple[str, ...]


def bind_value(engine: Engine, formula: Formula, sample: pa.RecordBatch) -> Expression:
    """Bind a formula to the sample's columns, with the type that it asks for."""
    return _Binder(engine, formula.expression, sample).result(formula)


def bind_condition(engine: Engine, text: str, sample: pa.RecordBatch) -> Expression:
    """Bind a condition to the sample's columns. Raises DataError unless it gives true or false."""
    binder = _Binder(engine, text, sample)
    if binder.kind != "BOOLEAN":
        raise DataError(f"A condition must be true or false, like amount > 0, but this gives {binder.kind}.")
    return Expression(binder.sql, tuple(binder.columns))


def bind_total(
    engine: Engine, text: str, sample: pa.RecordBatch, by: Sequence[str] = (), empty_sum_is_zero: bool = False
) -> Expression:
    """Bind an aggregate to the sample's columns, for groups of the columns `by`."""
    return _Binder(engine, text, sample, by, empty_sum_is_zero).result(Formula(expression=text))


def evaluate(engine: Engine, expression: Expression, inputs: pa.RecordBatch) -> tuple[pa.Array, pa.Array | None]:
    """Give an expression's values for a batch, and which rows failed, if any did."""
    with contextlib.suppress(QueryError):
        return engine.evaluate(expression.sql, inputs), None
    # The wrapping tells a row that failed from one whose value is null.
    tried = engine.evaluate(f"TRY(struct_pack(value := {expression.sql}))", inputs)
    return tried.flatten()[0], tried.is_null()


def explain(engine: Engine, expression: Expression, row: pa.RecordBatch) -> str:
    """Say why the expression fails on this one row. It costs a query."""
    try:
        engine.evaluate(expression.sql, row)
    except QueryError as error:
        return str(error)
    return ""


def values_read(expression: Expression, row: pa.RecordBatch) -> str:
    """Write the values that the expression reads in one row, for a message."""
    return show_values({name: row[name][0].as_py() for name in expression.columns})


class _Binder:
    """Parses an expression, resolves its columns and makes its arithmetic exact. `by` is None unless it is a total."""

    def __init__(
        self,
        engine: Engine,
        text: str,
        sample: pa.RecordBatch,
        by: Sequence[str] | None = None,
        empty_sum_is_zero: bool = False,
    ) -> None:
        self.engine = engine
        self.empty_sum_is_zero = empty_sum_is_zero
        tree = syntax.parse(text, aggregate=by is not None)
        self.columns = _resolve_columns(tree, sample.schema.names)
        names = list(dict.fromkeys([*self.columns, *(by or ())]))
        refuse_case_clashes(names)
        self.sample = pa.record_batch({name: sample[name] for name in names} | {ROW: pa.array([], pa.int64())})
        self.grouping = f"GROUP BY {', '.join(map(syntax.quote, by))}" if by else ""
        self.arithmetic = DecimalArithmetic(self._type_of_part)
        self.sql = syntax.to_sql(self._rewrite(tree))
        self.kind = engine.type_of(self.sql, self.sample, self.grouping)

    def result(self, wanted: Formula) -> Expression:
        return Expression(as_result(self.sql, self.kind, wanted, self.arithmetic.has_divided), tuple(self.columns))

    def _type_of_part(self, sql: str) -> str:
        for clause in dict.fromkeys(["", self.grouping]):
            with contextlib.suppress(QueryError):
                return self.engine.type_of(sql, self.sample, clause)
        return ""

    def _rewrite_part(self, part: object) -> object:
        if isinstance(part, list):
            return [self._rewrite_part(each) for each in part]
        return self._rewrite(part) if isinstance(part, dict) else part

    def _rewrite(self, tree: syntax.Node) -> syntax.Node:
        node: syntax.Node = {key: self._rewrite_part(part) for key, part in tree.items()}
        if node.get("class") != "FUNCTION":
            return node
        name = node["function_name"].lower()
        if name in ORDERED_AGGREGATES and node["arguments"]:
            return _in_order(node)
        if name == "sum" and self.empty_sum_is_zero:
            return syntax.parse_trusted(f"coalesce({syntax.to_sql(node)}, 0)")
        return self.arithmetic.rewrite(node)


def refuse_case_clashes(names: Sequence[str]) -> None:
    """Refuse names that differ only in letter case, which DuckDB would take for one column."""
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.lower(), name) != name:
            raise DataError(f"{seen[name.lower()]!r} and {name!r} differ only in letter case. Rename one of them.")


def _in_order(node: syntax.Node) -> syntax.Node:
    """Make an aggregate take its rows in the order of the input, after any order that it names."""
    key = syntax.to_sql(node["arguments"][0]["expression"]) if node["distinct"] else ROW
    last = syntax.parse_trusted(f"first(1 ORDER BY {key})")["order_bys"]["orders"]
    return node | {"order_bys": node["order_bys"] | {"orders": node["order_bys"]["orders"] + last}}


def _resolve_columns(tree: syntax.Node, names: Sequence[str]) -> list[str]:
    """Respell the tree's columns as the rows do, and list them. `a.b` is the column of that name, as JSON gives it."""
    nodes = list(syntax.walk(tree))
    variables = lambda_variables(nodes)
    used = []
    for node in nodes:
        if node["class"] == "COLUMN_REF":
            name = ".".join(node["column_names"])
            if node["column_names"][0].lower() not in variables or find_column(name, names):
                node["column_names"] = [require_column(name, names)]
                used += node["column_names"]
        # In customer.upper() the column stands where a schema would.
        elif node["class"] == "FUNCTION" and node["schema"] and (found := find_column(node["schema"], names)):
            used.append(found)
    return list(dict.fromkeys(used))
