"""Finds and creates tables."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa

from exports.common.errors import DataError
from exports.databases.columns import Name, Table, find_name
from exports.databases.errors import RefusedError, StartAgainError
from exports.databases.sessions.base import Session
from exports.databases.sql_text import split_name


def digest(text: str) -> str:
    """A hash of the text that is short enough for a name or a key."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def name_of(session: Session, text: str) -> Name:
    """The parts of a table's name in this database."""
    name = split_name(text)
    if session.dialect.most_name_parts == 1:
        # SQLite has no schemas, so there the dot is part of the name.
        return (".".join(name[1:] if len(name) > 1 and name[0].lower() == "main" else name),)
    if len(name) > session.dialect.most_name_parts:
        raise DataError(f'{text!r} has too many dots. Write `schema.table`, with "quotes" around a name that has one.')
    return name


def find_table(session: Session, name: Name) -> Table | None:
    """Describes the table of that name, or else one whose name differs in letter case alone. None if neither."""
    dialect = session.dialect
    if table := dialect.describe(session, name):
        return table
    for schema in dict.fromkeys([name[:-1], tuple(part.lower() for part in name[:-1])]):
        if alike := find_name(name[-1], dialect.tables(session, schema)):
            return dialect.describe(session, (*schema, alike))
    return None


def declare_columns(session: Session, schema: pa.Schema, index: Sequence[str]) -> dict[str, str]:
    """The SQL type of each column of a new table, where those in `index` will be indexed."""
    declare = session.dialect.declare
    return {field.name: declare(field.type, len(index) if field.name in index else 0) for field in schema}


def create_table(
    session: Session, name: Name, declared: dict[str, str], index: Sequence[str] = (), unique: bool = False
) -> Table:
    """Creates a table and describes it. Raises StartAgainError if another loader has just created it."""
    dialect = session.dialect
    name = tuple(map(dialect.new_name, name))
    spelt = {column: dialect.new_name(column) for column in declared}
    if len(set(spelt.values())) < len(spelt):
        spelt = {column: column for column in declared}
    definitions = [
        f"{dialect.quote(spelt[column])} {type}{' NOT NULL' if unique and column in index else ''}"
        for column, type in declared.items()
    ]
    indexed = ", ".join(dialect.quote(spelt[column]) for column in index)
    if unique:
        definitions.append(f"PRIMARY KEY ({indexed})")
    statements = dialect.create_table(name, ", ".join(definitions), "" if unique else indexed, f"ix_{digest(name[-1])}")
    try:
        for statement in statements:
            session.run(statement)
    except RefusedError:
        session.rollback()
        if dialect.describe(session, name):
            raise StartAgainError from None
        raise
    table = dialect.describe(session, name)
    if table is None:
        raise DataError(f"The table {'.'.join(name)!r} was created, but this user cannot see it.")
    return table


def has_rows(session: Session, table: Table) -> bool:
    name = session.dialect.qualified(table.name)
    return bool(session.fetch(session.dialect.any_row.format(table=name))[0][0])


def require_transactional(table: Table) -> None:
    """Raises for a table that cannot roll back, such as one in MyISAM."""
    if not table.transactional:
        raise DataError(
            f"The table {str(table)!r} cannot roll back, so a failed export would leave part of its rows there. "
            f"Convert it: ALTER TABLE {table} ENGINE=InnoDB."
        )
