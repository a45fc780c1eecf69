"""Runs a user's SQL statement, once."""

from collections.abc import Iterable, Sequence

from exports.common.errors import DataError
from exports.databases.connecting import connect
from exports.databases.contract import BeforeCommit, Database, ignore
from exports.databases.errors import RefusedError
from exports.databases.fitting import STATEMENT_BYTES
from exports.databases.ledger import Ledger
from exports.databases.sessions.base import Session
from exports.databases.sql_text import commits_by_itself, split_statements


def execute(
    database: Database,
    sql: str,
    parameter_rows: Iterable[Sequence[object]],
    key: str,
    before_commit: BeforeCommit = ignore,
    was_committing: bool = False,
) -> int:
    """Runs `sql` for each row of parameters, all in one transaction: pass `[()]` to run it once with none.

    Gives the number of rows changed, also if this key had been done before.
    """
    with connect(database, "script") as session:
        ledger = Ledger(session, (), key, before_commit)

        def work() -> int:
            ledger.claim()
            if commits_by_itself(sql, session.dialect.transactional_ddl):
                # No entry can say how far such a statement got, so a crash from here on is in doubt.
                before_commit(False)
            changed, statements = 0, split_statements(sql)
            for number, row in enumerate(parameter_rows, 1):
                bound = list(map(session.dialect.bound, row))
                _refuse_long_row(session, bound, number)
                try:
                    changed += sum(session.run_script(text, bound[share]) for text, share in statements)
                except RefusedError as error:
                    if not row or error.is_about_statement:
                        raise
                    raise DataError(f"Row {number:,}: {error}") from None
            ledger.commit({"finished": True, "changed": changed})
            return changed

        return ledger.run_once(work, lambda: ledger.entry["changed"], was_committing)


def _refuse_long_row(session: Session, values: Sequence[object], number: int) -> None:
    encoded = (value.encode(errors="replace") if isinstance(value, str) else value for value in values)
    try:
        if (size := sum(len(value) for value in encoded if isinstance(value, bytes))) >= STATEMENT_BYTES:
            session.dialect.check_size(session, size)
    except ValueError as error:
        raise DataError(f"Row {number:,}: {error}") from None
