"""The little that we need to read of users' SQL and table names."""

import re
from collections.abc import Callable
from itertools import count

from exports.common.errors import DataError
from exports.databases.columns import Name

TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | --[^\n]* | /\*.*?\*/ | ; )
    | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*`
    | (?P<tag> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=tag)
    | \w[\w$]* | .
    """,
    re.VERBOSE | re.DOTALL,
)
NAME_PART = re.compile(r'(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[((?:[^]]|]])+)]|([^.]+))(?:\.(?!\Z)|\Z)')
ROW_STATEMENTS = ("INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "SELECT", "WITH")


def replace_markers(sql: str, marker: Callable[[int], str]) -> str:
    """Replaces each `?` outside quotes and comments. They are numbered from 1."""
    numbers = count(1)
    return TOKEN.sub(lambda token: marker(next(numbers)) if token[0] == "?" else token[0], sql)


def trimmed(sql: str) -> str:
    """The statement without its final semicolons and comments, so that it can stand inside another."""
    return sql[: max((token.end() for token in TOKEN.finditer(sql) if not token["blank"]), default=0)]


def subquery(sql: str) -> str:
    """A user's query in brackets, under the alias q."""
    return f"({trimmed(sql)}) q"


def commits_by_itself(sql: str, transactional_ddl: bool) -> bool:
    """Whether any statement in `sql` ends the transaction or, where DDL commits, is more than a change of rows."""
    is_first = True
    for token in TOKEN.finditer(sql):
        word = token[0].upper()
        if token["blank"]:
            is_first = is_first or word == ";"
            continue
        if is_first and (word in ("COMMIT", "ROLLBACK") or not (transactional_ddl or word in ROW_STATEMENTS)):
            return True
        is_first = False
    return False


def split_statements(sql: str) -> list[tuple[str, slice]]:
    """Splits SQL into statements, each with its share of the parameters: many drivers bind only one.

    Anything but plain changes and queries stays whole: a block or a procedure holds semicolons of its own.
    """
    statements, start, markers, taken = [], None, 0, 0
    for token in TOKEN.finditer(f"{sql}\n;"):
        if token[0] == ";" and start is not None:
            statements.append((sql[start : token.start()], slice(taken, markers)))
            start, taken = None, markers
        elif start is None and not token["blank"]:
            if token[0].upper() not in ROW_STATEMENTS or token[0].upper() == "MERGE":
                return [(sql, slice(None))]
            start = token.start()
        markers += token[0] == "?"
    return statements if len(statements) > 1 and markers else [(sql, slice(None))]


def split_name(text: str) -> Name:
    """Splits a table's name at its dots. A part that holds a dot is written in quotes: `"v1.2"`."""
    parts: list[str] = []
    at = 0
    while at < len(text) or not parts:
        part = NAME_PART.match(text, at)
        if not part or "\0" in text:
            raise DataError(f"{text!r} is not a table name. Write `table` or `schema.table`.")
        style = part.lastindex or 4
        closer = {1: '"', 2: "`", 3: "]"}.get(style)
        parts.append(part[style].replace(closer * 2, closer) if closer else part[style])
        at = part.end()
    return tuple(parts)


def join_name(name: Name) -> str:
    """Writes a table's name as `split_name` reads it."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in name)
