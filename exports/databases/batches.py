"""What batches need of their destination: a staging table for an overwrite, and their own rows back."""

from contextlib import suppress
from dataclasses import asdict, replace

import pyarrow as pa

from exports.common.casts import NAIVE, cast_exactly
from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.databases.appended_rows import AppendedRows, conditions, partition_values
from exports.databases.columns import Table
from exports.databases.connecting import connect
from exports.databases.contract import BeforeCommit, Database, Loaded, Scope, ignore
from exports.databases.errors import StartAgainError
from exports.databases.ledger import NO_LEDGER, Ledger
from exports.databases.load_counts import LoadCounts
from exports.databases.loading import refuse_emptying
from exports.databases.result_types import to_batches
from exports.databases.sessions.base import Session
from exports.databases.sql_text import join_name, split_name
from exports.databases.tables import (
    create_table,
    declare_columns,
    digest,
    find_table,
    has_rows,
    name_of,
    require_transactional,
)
from exports.databases.target import Part, Target


def table_exists(database: Database, table: str) -> bool:
    with connect(database, "bulk") as session:
        return _find(session, table) is not None


def read_scope(database: Database, table: str, scope: Scope, rows: Rows) -> pa.Table:
    """Reads the table's rows that have the partition values of `rows`, in the columns and names of `rows`."""
    with connect(database, "query") as session:
        target = Target(session, _require(session, table), rows.schema, ignore)
        listed = session.dialect.listed(list(target.columns.values()))
        values = partition_values(target, Part(rows), scope.column)
        clauses = list(conditions(target, scope.column, values)) or [("1 = 0", [])]
    found = []
    for where, parameters in clauses:
        with connect(database, "query") as session:
            session.dialect.before_writing(session, rows.schema, list(target.columns.values()))
            result = session.dialect.stream(
                session, f"SELECT {listed} FROM {target.name} WHERE {where}", parameters, False
            )
            found += [
                _restore_types(batch, rows.schema) for batch in to_batches(replace(result, names=rows.schema.names))
            ]
    return pa.concat_tables(found, promote_options="permissive")


def _restore_types(batch: pa.RecordBatch, schema: pa.Schema) -> pa.Table:
    """Gives back what a database could not keep of a type, such as MariaDB's booleans and zones."""
    arrays = []
    for array, type in zip(batch.columns, schema.types, strict=True):
        try:
            arrays.append(
                array.cast(type) if array.type == NAIVE and getattr(type, "tz", None) else cast_exactly(array, type)
            )
        except ValueError:
            arrays.append(array)
    return pa.table(arrays, names=schema.names)


def delete_scope(database: Database, table: str, scope: Scope, before_commit: BeforeCommit = ignore) -> int:
    """Deletes the rows that a batch appended. Doing it again deletes nothing."""
    with connect(database, "bulk", typed_parameters=True) as session:
        found = _find(session, table)
        if found is None:
            return 0
        ledger = Ledger(session, found.name[:-1], f"batch {scope.id}", before_commit)

        def work() -> int:
            if not ledger.entry.get("values"):
                return 0
            ledger.claim()
            target = Target(session, found, pa.schema([(scope.column, pa.string())]), ignore)
            session.dialect.before_loading(session, target.name)
            deleted = AppendedRows(ledger, target, scope).delete()
            ledger.commit({"rows": 0, "others": 0, "values": []})
            return deleted

        return ledger.run_once(work, int, was_committing=False)


def staging_name(database: Database, table: str, job: str) -> str:
    """The name of `job`'s staging table for `table`, whether or not it exists."""
    with connect(database, "bulk") as session:
        return join_name(_staging_name(session, _find(session, table), table, job))


def _staging_name(session: Session, target: Table | None, table: str, job: str) -> tuple[str, ...]:
    place = (target.name if target else name_of(session, table))[:-1]
    return (*place, f"automator_staging_{digest(f'{job} {split_name(table)}')}")


def create_staging(database: Database, table: str, schema: pa.Schema, job: str, partition_column: str = "") -> str:
    """Gives the name of `job`'s staging table for `table`, and creates it unless it is there.

    It has the types of the table's own columns, so that a misfit stops its batch and not the final step.
    """
    with connect(database, "bulk") as session:
        target = _find(session, table)
        name = _staging_name(session, target, table, job)
        if session.dialect.describe(session, name) is None:
            index = [partition_column] if partition_column else []
            declared = declare_columns(session, schema, index)
            if target:
                columns = dict(zip(schema.names, target.match(schema.names), strict=True))
                declared = {name: session.dialect.redeclare(column) for name, column in columns.items()}
                index = [name for name in index if session.dialect.can_index(columns[name])]
            session.rollback()
            with suppress(StartAgainError):
                create_table(session, name, declared, index)
                session.commit()
        return join_name(name)


def publish_staging(
    database: Database,
    staging: str,
    table: str,
    key: str,
    before_commit: BeforeCommit = ignore,
    was_committing: bool = False,
    allow_empty: bool = False,
) -> Loaded:
    """Replaces the table's rows with those of the staging table, in one transaction and once."""
    with connect(database, "bulk") as session:
        dialect = session.dialect
        ledger = Ledger(session, name_of(session, staging)[:-1], key, before_commit)

        def work() -> Loaded:
            source, found = _require(session, staging), _find(session, table)
            if found and not allow_empty and not has_rows(session, source):
                refuse_emptying(session, found)
            declared = {column.name: dialect.redeclare(column) for column in source.columns}
            name = name_of(session, table)
            if found is None and not dialect.transactional_ddl:
                found = create_table(session, name, declared)
            ledger.claim()
            found = found or create_table(session, name, declared)
            require_transactional(found)
            target = Target(session, found, pa.schema([(column, pa.null()) for column in declared]), ignore)
            dialect.lock_for_load(session, found)
            deleted, origin = target.clear(), dialect.qualified(source.name)
            count = int(session.fetch(f"SELECT COUNT(*) FROM {origin}")[0][0])
            listed = dialect.listed(list(target.columns.values()))
            copying = f"INSERT INTO {target.name} ({listed}) SELECT {dialect.listed(source.columns)} FROM {origin}"
            target.require_all_taken(session.run(copying), count)
            counts = LoadCounts(position=count, deleted=deleted, finished=True)
            ledger.commit(asdict(counts))
            return counts.result(notes=() if ledger.exists else (NO_LEDGER,))

        return ledger.run_once(work, lambda: LoadCounts(**ledger.entry).result(already_done=True), was_committing)


def drop_staging(database: Database, staging: str) -> None:
    """Drops a staging table, if it is there. Any other table is refused."""
    if not split_name(staging)[-1].startswith("automator_staging_"):
        raise ValueError(f"{staging!r} is not a staging table.")
    with connect(database, "bulk") as session:
        if found := _find(session, staging):
            session.rollback()
            session.run(f"DROP TABLE {session.dialect.qualified(found.name)}")
            session.commit()


def _find(session: Session, table: str) -> Table | None:
    return find_table(session, name_of(session, table))


def _require(session: Session, table: str) -> Table:
    found = _find(session, table)
    if found is None:
        raise DataError(f"The database {session.database.name!r} has no table {table!r}.")
    return found
