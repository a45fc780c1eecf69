"""The table in the destination that makes an effect happen once.

A delivery's entry is written in the same transaction as its rows, and before them. So a second loader with the same
key waits on that entry, and then finds that it has been overtaken.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pyarrow as pa

from exports.common.errors import InDoubtError, UnavailableError
from exports.databases.columns import Name
from exports.databases.contract import BeforeCommit
from exports.databases.errors import RefusedError, StartAgainError
from exports.databases.sessions.base import Session
from exports.databases.tables import create_table, digest

T = TypeVar("T")

LEDGER = "automator_deliveries"
LONGEST_KEY = 200
# An entry is JSON in numbered parts, each short enough for any database's plain text type.
PART_LENGTH = 4000
MOST_STARTS = 50
NO_LEDGER = (
    f"This user may not create or write the table {LEDGER}, so a crash during the commit would leave the outcome "
    "in doubt."
)


class Ledger:
    """Reads and writes one key's entry. Where there can be no ledger, `exists` is false and nothing is kept."""

    def __init__(self, session: Session, schema: Name, key: str, before_commit: BeforeCommit) -> None:
        self.session = session
        dialect, columns = session.dialect, ("delivery", "part", "step", "detail", "written")
        self.name, spelt = tuple(map(dialect.new_name, (*schema, LEDGER))), list(map(dialect.new_name, columns))
        # Where names are spelt anew, a ledger that is there already may have either spelling.
        if self.name[-1] != LEDGER and (found := dialect.describe(session, (*schema, LEDGER))):
            self.name, spelt = found.name, [column.name for column in found.match(columns)]
        self.table = dialect.qualified(self.name)
        self.names = dict(zip(columns, map(dialect.quote, spelt), strict=True))
        self.key = key
        self.before_commit = before_commit
        self.exists = True
        self.entry: dict[str, Any] = {}
        self.step = 0

    def run_once(self, work: Callable[[], T], done: Callable[[], T], was_committing: bool) -> T:
        """Does `work` unless the entry is finished, and then gives `done()` instead.

        `work` calls `claim` and then `commit`. It starts again if another loader gets in between.
        """
        for _ in range(MOST_STARTS):
            try:
                self._open()
                if self.entry.get("finished"):
                    return done()
                if was_committing:
                    raise self._in_doubt("An earlier attempt stopped")
                return work()
            except StartAgainError:
                self.session.rollback()
        raise UnavailableError(f"Another worker is making the same delivery to {self.session.database.name!r}.")

    def _open(self) -> None:
        """Reads this key's entry, and creates the ledger table if that fails."""
        self.step, self.entry = 0, {}
        if not self.exists:
            return
        try:
            self.step, self.entry = self.read(self.key)
        except RefusedError:
            self.session.rollback()
            self._create()

    def _create(self) -> None:
        declare = self.session.dialect.declare
        declared = {
            "delivery": declare(pa.string(), keys=2),
            "part": "INTEGER",
            "step": "INTEGER",
            "detail": f"VARCHAR({PART_LENGTH})",
            "written": declare(pa.timestamp("us")),
        }
        try:
            create_table(self.session, self.name, declared, ("delivery", "part"), unique=True)
            self.session.commit()
        except (RefusedError, StartAgainError):
            self.session.rollback()
        try:
            self.step, self.entry = self.read(self.key)
        except RefusedError:
            self.session.rollback()
            self.exists = False

    def read(self, key: str) -> tuple[int, dict[str, Any]]:
        """A key's entry, after the number of transactions that have claimed it. Gives 0 and {} if it has none."""
        rows = self.session.fetch(
            self._sql("SELECT {step}, {detail} FROM {table} WHERE {delivery} = ? ORDER BY {part}"), [_stored(key)]
        )
        return (int(rows[0][0]), json.loads("".join(row[1] for row in rows))) if rows else (0, {})

    def read_settled(self) -> dict[str, Any] | None:
        """This key's entry, once no other loader has a transaction open on it. None where there is no ledger."""
        for _ in range(MOST_STARTS):
            try:
                self.step, self.entry = self.read(self.key)
                if not self.entry.get("finished"):
                    self.claim()
                return self.entry if self.exists else None
            except StartAgainError:
                continue
            except RefusedError:
                return None
            finally:
                self.session.rollback()
        raise UnavailableError(f"Another worker is making the same delivery to {self.session.database.name!r}.")

    def confirm(self) -> None:
        """Makes sure that no other loader of this key has committed since the entry was read."""
        if self.exists and self.read(self.key)[0] != self.step:
            raise StartAgainError

    def claim(self) -> None:
        """Starts a transaction that only one loader of this key can commit."""
        # SQLite waits for the write lock only in a transaction that has not yet read.
        self.session.rollback()
        if not self.exists:
            return
        if self.step:
            where = self._sql("{delivery} = ? AND {step} = ? AND {part} = 0")
            bound = self._bound(_stored(self.key), self.step)
            self.session.dialect.before_changing(self.session, self.table, where, bound)
            if self.session.run(self._sql("UPDATE {table} SET {step} = {step} + 1 WHERE ") + where, bound) != 1:
                raise StartAgainError
        else:
            try:
                self._insert(self.key, 0, 1, "{}")
            except RefusedError as error:
                if error.is_about_statement:
                    self.exists = False
                elif not error.is_conflict:
                    raise
                raise StartAgainError from None
        self.step += 1

    def write(self, key: str, entry: Mapping[str, object], old: Mapping[str, object] | None) -> None:
        """Stores a key's entry in the open transaction. `old` is what is stored now, or None if there is no row."""
        parts, old_parts = _parts(entry), [] if old is None else _parts(old)
        for number, part in enumerate(parts):
            if number >= len(old_parts):
                self._insert(key, number, 1, part)
            elif part != old_parts[number]:
                sql = self._sql("UPDATE {table} SET {detail} = ? WHERE {delivery} = ? AND {part} = ?")
                self.session.run(sql, self._bound(part, _stored(key), number))
        if len(old_parts) > len(parts):
            sql = self._sql("DELETE FROM {table} WHERE {delivery} = ? AND {part} >= ?")
            self.session.run(sql, self._bound(_stored(key), len(parts)))

    def record(self, entry: dict[str, object]) -> None:
        """Stores this key's entry in the open transaction."""
        if self.exists:
            self.write(self.key, entry, self.entry)
        self.entry = entry

    def commit(self, entry: dict[str, object]) -> None:
        """Stores this key's entry and commits. Without a ledger, a connection lost here is an InDoubtError."""
        self.record(entry)
        self.before_commit(self.exists)
        try:
            self.session.commit()
        except UnavailableError:
            if self.exists:
                raise
            raise self._in_doubt("The connection failed") from None

    def _insert(self, key: str, part: int, step: int, detail: str) -> None:
        into = self._sql("INSERT INTO {table} ({delivery}, {part}, {step}, {detail}, {written})")
        self.session.run(
            f"{into} VALUES (?, ?, ?, ?, CURRENT_TIMESTAMP)", self._bound(_stored(key), part, step, detail)
        )

    def _sql(self, template: str) -> str:
        return template.format(table=self.table, **self.names)

    def _bound(self, *values: object) -> list[object]:
        return list(map(self.session.dialect.bound, values))

    def _in_doubt(self, what: str) -> InDoubtError:
        return InDoubtError(
            f"{what} while committing to the database {self.session.database.name!r}, with no {LEDGER} table to say "
            "how that ended. Look whether the change is there."
        )


def _stored(key: str) -> str:
    """The key as the table has it: itself if it is short, plain text, or else its hash."""
    is_plain = 0 < len(key) <= LONGEST_KEY and key.isascii() and key.isprintable() and key == key.strip()
    return key if is_plain else digest(key)


def _parts(entry: Mapping[str, object]) -> list[str]:
    text = json.dumps(entry, separators=(",", ":"))
    return [text[at : at + PART_LENGTH] for at in range(0, len(text), PART_LENGTH)]
