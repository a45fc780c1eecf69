"""Parses users' expressions, and refuses whatever reaches beyond the rows. Nothing is evaluated here."""

import functools
import json
import re
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from exports.common.errors import SettingError
from exports.common.shapes import nearest

if TYPE_CHECKING:
    import duckdb

# A part of the syntax tree, as DuckDB writes it in JSON. Its keys depend on its "class".
Node = dict[str, Any]

LONGEST_EXPRESSION = 20_000
# No extension is fetched or loaded, and no Python variable is taken for a table.
RESTRICTED_CONFIG = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "threads": 1,
}
REFUSED_CLASSES = {
    "SUBQUERY": "An expression cannot hold a query. To look values up in another file, use a join.",
    "STAR": "Name each column: * and COLUMNS cannot be used.",
    "PARAMETER": 'Put a name like $0 in double quotes: "$0".',
    "POSITIONAL_REFERENCE": "Refer to a column by its name.",
    "DEFAULT": 'Put the name in double quotes: "default".',
}
# A job that is run again must make the same rows, so nothing may depend on the clock or on chance.
CLOCK_FUNCTIONS = re.compile(
    r"now|today|ago|(get_)?current_(date|(local)?time(stamp)?)|localtime(stamp)?|transaction_timestamp", re.IGNORECASE
)
RANDOM_FUNCTIONS = re.compile(r"random|setseed|uuid(v[47])?|gen_random_uuid|reservoir_quantile")
FORBIDDEN_FUNCTIONS = re.compile(
    r"(current|pg|has|inet|txid|duckdb)_.*|.*_description|json_(de)?serialize_.*|(next|curr|set)val|get(variable|env)"
    r"|sleep_ms|write_log|stats|vector_type|error|assert_true|get_block_size|format_type|in_search_path|index_key"
    r"|finalize|combine(_aggr)?|to_aggregate_state|unnest|unlist|generate_subscripts|regexp_split_to_table"
)
WINDOW_FUNCTIONS = {
    *("row_number", "rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist", "ntile"),
    *("lag", "lead", "first_value", "last_value", "nth_value", "fill"),
}
AGGREGATE_MACROS = {"geomean", "geometric_mean", "wavg", "weighted_avg", "json_group_array", "json_group_object"}

_parser_lock = threading.Lock()


def parse(text: str, aggregate: bool = False) -> Node:
    """Parse and check one expression: for a row, or with `aggregate` for many. Raises SettingError."""
    if not text.strip():
        raise SettingError("The expression is empty.")
    if len(text) > LONGEST_EXPRESSION:
        raise SettingError(f"An expression may have {LONGEST_EXPRESSION:,} characters. Split it into formulas.")
    try:
        tree = _only_expression(text)
        for node in walk(tree):
            _check_node(node)
    except RecursionError:
        raise SettingError("The expression is nested too deeply. Split it into formulas.") from None
    windows = [node for node in walk(tree) if node["class"] == "WINDOW"]
    if windows and aggregate:
        raise SettingError("A total cannot use OVER. Work the window out in a formula, and name its column here.")
    if any(inner["class"] == "WINDOW" for window in windows for inner in walk(list(window.values()))):
        raise SettingError("One window function cannot stand inside another. Give the inner one a formula of its own.")
    totals = [node for node in walk(tree) if is_aggregate(node)]
    if totals and not aggregate:
        name = totals[0]["function_name"].removesuffix("_star")
        raise SettingError(
            f"{name}() works on many rows, but this expression sees one. Use it in a total, or add OVER ()."
        )
    if aggregate and not totals:
        raise SettingError("A total needs an aggregate, such as sum(amount) or count(*).")
    if any(is_aggregate(inner) for total in totals for inner in walk(list(total.values()))):
        raise SettingError("One aggregate cannot stand inside another.")
    return tree


@functools.lru_cache(maxsize=1000)
def has_window(text: str | None) -> bool:
    """Whether an expression has a window function. DuckDB is opened only for one that may."""
    if not (text and re.search(r"\bover\b", text, re.IGNORECASE)):
        return False
    try:
        return any(node["class"] == "WINDOW" for node in walk(parse(text)))
    except SettingError:
        return False


def has_aggregate(text: str) -> bool:
    """Whether an expression works on many rows. One that is invalid does not, and `parse` says why."""
    try:
        return any(map(is_aggregate, walk(_only_expression(text[:LONGEST_EXPRESSION]))))
    except (SettingError, RecursionError):
        return False


def parse_trusted(sql: str) -> Node:
    """Parse SQL of our own making, with no checks."""
    return dict(_serialize(f"SELECT {sql}")["statements"][0]["node"]["select_list"][0])


def to_sql(tree: Node) -> str:
    """Write a tree as SQL. Only text made from a checked tree goes into a query, never the user's own."""
    statement = json.dumps(_select_of([tree]))
    return "(" + _query_parser("SELECT json_deserialize_sql(?::JSON)", statement)[0][0].removeprefix("SELECT ") + ")"


def walk(tree: object) -> Iterator[Node]:
    """Yield every expression in a tree, each before those inside it."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict):
            if "class" in item:
                yield item
            pending += reversed(item.values())


def is_aggregate(node: Node) -> bool:
    return node["class"] == "FUNCTION" and _functions().get(node["function_name"].lower(), False)


def quote(name: str) -> str:
    """Write a name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Write text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def _only_expression(text: str) -> Node:
    """Parse the text as the one expression of a SELECT. A further clause or statement is refused."""
    if "\0" in text:
        raise SettingError("The expression holds a NUL character.")
    parsed = _serialize(f"SELECT {text}")
    if parsed["error"]:
        if "Parameter" in parsed["error_message"]:
            raise SettingError(REFUSED_CLASSES["PARAMETER"])
        position = str(parsed.get("position", ""))
        where = f" at position {max(int(position) - len('SELECT'), 1)}" if position.isdigit() else ""
        raise SettingError(f"The expression cannot be read{where}: {parsed['error_message'].splitlines()[0]}")
    statements = parsed["statements"]
    found = statements[0]["node"].get("select_list", []) if len(statements) == 1 else []
    plain = _select_template()["statements"][0]["node"]
    if len(found) != 1 or _clauses(statements[0]["node"]) != _clauses(plain):
        raise SettingError("Give one expression, such as amount * 1.19, and not a list or a query.")
    if found[0]["alias"]:
        raise SettingError(f"Unexpected {found[0]['alias']!r}. Put a column name that has spaces in double quotes.")
    return dict(found[0])


def _clauses(select: Node) -> Node:
    source = select["from_table"]
    return select | {"select_list": None, "from_table": (source["type"], source["sample"])}


def _check_node(node: Node) -> None:
    """Refuse a node that could reach beyond the rows, or differ when a job is tried again."""
    if node["class"] in REFUSED_CLASSES:
        raise SettingError(REFUSED_CLASSES[node["class"]])
    if node["class"] not in ("FUNCTION", "WINDOW"):
        return
    name = node["function_name"].lower()
    if name in WINDOW_FUNCTIONS and node["class"] == "WINDOW":
        return
    if name in WINDOW_FUNCTIONS:
        raise SettingError(f"{name}() looks at other rows, so it needs OVER, as in OVER (ORDER BY day).")
    if CLOCK_FUNCTIONS.fullmatch(name) or (name == "age" and len(node["arguments"]) < 2):
        raise clock_error(f"{name}()")
    if RANDOM_FUNCTIONS.fullmatch(name):
        raise SettingError(f"{name}() would differ when a job is tried again. For a key, use md5(_path || _line).")
    if FORBIDDEN_FUNCTIONS.fullmatch(name) or node.get("export_state"):
        raise SettingError(f"{name}() cannot be used: an expression makes one value from the rows alone.")
    if node["class"] == "WINDOW" and _functions().get(name) is False:
        raise SettingError(f"{name}() works on one row, so it takes no OVER.")
    if name not in _functions():
        hint = nearest(name, [*_functions(), *WINDOW_FUNCTIONS])
        raise SettingError(f"There is no function {name}() for rows. {hint if hint.endswith('?') else ''}".strip())


def clock_error(name: str) -> SettingError:
    return SettingError(f"{name} would differ when a job is tried again. Use _run_date.")


@functools.cache
def _functions() -> dict[str, bool]:
    """The names of the functions that give a value, and whether each is an aggregate."""
    found = _query_parser(
        "SELECT lower(function_name), bool_or(function_type = 'aggregate') FROM duckdb_functions() "
        "WHERE function_type IN ('scalar', 'macro', 'aggregate') GROUP BY 1"
    )
    return dict(found) | dict.fromkeys(AGGREGATE_MACROS, True) | {"date": False}


@functools.cache
def _select_template() -> Node:
    return _serialize("SELECT 1")


def _select_of(expressions: list[Node]) -> Node:
    statement = _select_template()["statements"][0]
    return _select_template() | {"statements": [statement | {"node": statement["node"] | {"select_list": expressions}}]}


def _serialize(sql: str) -> Node:
    return dict(json.loads(_query_parser("SELECT json_serialize_sql(?::VARCHAR)", sql)[0][0]))


def _query_parser(query: str, *values: str) -> list[tuple[Any, ...]]:
    with _parser_lock:
        return list(_parser().execute(query, values).fetchall())


@functools.cache
def _parser() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={**RESTRICTED_CONFIG, "enable_external_access": False, "lock_configuration": True})
