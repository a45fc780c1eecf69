"""The modes that find rows by their keys: update, upsert and replace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from exports.common.errors import DataError
from exports.databases.columns import POSITION, Column, Table
from exports.databases.displaced_rows import DisplacedRows
from exports.databases.errors import RefusedError, RowByRowNeededError
from exports.databases.target import Part, Target

INCOMING = "automator_incoming"


class Matched(NamedTuple):
    """The outcome of an update or upsert."""

    updated: int
    # The positions in the delivery, from 0, of the rows that were neither updated nor added.
    unmatched: list[int]


class RowMatcher:
    """Finds rows by their keys with a statement for each row. It works on any database."""

    def __init__(self, target: Target, keys: Sequence[str], displaced: DisplacedRows | None = None) -> None:
        self.target = target
        self.displaced = displaced
        self.session = target.session
        self.dialect = target.session.dialect
        self.keys = list(dict.fromkeys(keys))
        self.others = [name for name in target.columns if name not in self.keys]

    def update(self, part: Part, add_new: bool) -> Matched:
        """Updates the rows that match and, with `add_new`, inserts the others."""
        name, where = self.target.name, self._where()
        changes = ", ".join(f"{self._quoted(other)} = ?" for other in self.others)
        missing: list[int] = []
        before = part.before
        for batch in self.target.fitted(part):
            new = []
            joined = self.displaced.joined(batch.select(self.keys)) if self.displaced else []
            for index, row in enumerate(self._bound_rows(batch.select(self.others + self.keys))):
                if self.displaced:
                    self.displaced.collect(where, row[len(self.others) :], joined[index])
                self.dialect.before_changing(self.session, name, where, row[len(self.others) :])
                if changes and self._displace(f"UPDATE {name} SET {changes} WHERE {where}", row) > 0:
                    continue
                # MariaDB counts only the rows that an update changed.
                if not self.session.fetch(f"SELECT COUNT(*) FROM {name} WHERE {where}", row[len(self.others) :])[0][0]:
                    new.append(index)
            if add_new and new:
                self.target.insert([batch.take(new)], len(new))
            missing += [before + index for index in new]
            before += len(batch)
        return Matched(part.rows.count - len(missing), [] if add_new else missing)

    def delete(self, part: Part, exactly: str | None) -> int:
        """Deletes the rows that have one of the part's keys, and gives their number.

        `exactly` names a key whose text must be the very same, whatever the table's collation.
        """
        where, names = self._where(), self.keys
        if exactly:
            marker = self.dialect.marker(self.target.columns[exactly])
            where += f" AND {self.dialect.exact(self._quoted(exactly))} = {self.dialect.exact(marker)}"
            names = [*names, exactly]
        deleted = 0
        for batch in self.target.fitted(part, self.keys):
            joined = self.displaced.joined(batch) if self.displaced else [b""] * len(batch)
            for row, key in dict(zip(self._bound_rows(batch.select(names)), joined, strict=True)).items():
                if self.displaced:
                    self.displaced.collect(where, row, key)
                self.dialect.before_changing(self.session, self.target.name, where, row)
                deleted += max(self._displace(f"DELETE FROM {self.target.name} WHERE {where}", row), 0)
        return deleted

    def change(self, part: Part) -> None:
        """Updates rows that are known to be there, each under a key of its own."""
        changes = ", ".join(f"{self._quoted(other)} = ?" for other in self.others)
        sql = f"UPDATE {self.target.name} SET {changes} WHERE {self._where()}"
        for batch in self.target.fitted(part):
            for row in self._bound_rows(batch.select(self.others + self.keys)):
                self.session.run(sql, row)

    def delete_distinct(self, part: Part) -> int:
        """Like `delete`, for a part that has only keys, and none twice."""
        return self.delete(part, None)

    def _displace(self, sql: str, parameters: Sequence[object] = ()) -> int:
        """Runs a statement that changes or deletes the rows that were just collected."""
        count = self.session.run(sql, parameters)
        if self.displaced:
            self.displaced.confirm(count)
        return count

    def _quoted(self, name: str) -> str:
        return self.dialect.quote(self.target.columns[name].name)

    def _where(self) -> str:
        return " AND ".join(
            f"{self._quoted(key)} = {self.dialect.marker(self.target.columns[key])}" for key in self.keys
        )

    def _bound_rows(self, batch: pa.RecordBatch) -> Iterator[tuple[object, ...]]:
        return zip(*map(self.dialect.bound_values, batch.columns), strict=True)


class TableMatcher(RowMatcher):
    """Sends the rows to a temporary table and lets the database join them. There, `n` is a row's position."""

    def __init__(self, target: Target, keys: Sequence[str], displaced: DisplacedRows | None = None) -> None:
        super().__init__(target, keys, displaced)
        self.source = self.dialect.qualified(self.dialect.temporary(INCOMING))
        self.aliases = {name: f"c{index}" for index, name in enumerate(target.columns)}
        self.on = " AND ".join(f"t.{self._quoted(key)} = s.{self.aliases[key]}" for key in self.keys)

    def update(self, part: Part, add_new: bool) -> Matched:
        session, target = self.session, self.target
        with self._in_temporary_table(part, None):
            self._refuse_repeats()
            if self.displaced:
                self.displaced.collect_joined(self.source, self.on, self._own_keys())
            if self.others:
                self._update_joined()
            session.run(self.dialect.delete_joined("s", target.name, self.source, self.on))
            if not add_new:
                missing = [int(row[0]) for row in session.fetch(f"SELECT n FROM {self.source} ORDER BY n")]
                return Matched(part.rows.count - len(missing), missing)
            new = int(session.fetch(f"SELECT COUNT(*) FROM {self.source}")[0][0])
            listed, aliases = self.dialect.listed(list(target.columns.values())), ", ".join(self.aliases.values())
            sql = f"INSERT INTO {target.name} ({listed}) SELECT {aliases} FROM {self.source} ORDER BY n"
            target.require_all_taken(session.run(sql), new)
            return Matched(part.rows.count - new, [])

    def delete(self, part: Part, exactly: str | None) -> int:
        on, exact = self.on, self.dialect.exact
        if exactly:
            on += f" AND {exact(f't.{self._quoted(exactly)}')} = {exact(f's.{self.aliases[exactly]}')}"
        with self._in_temporary_table(part, self.keys):
            if self.displaced:
                # Keys that the table takes for the same must not bring a row twice.
                listed = ", ".join(self.aliases[key] for key in self.keys)
                groups = f"{listed}, {exact(self.aliases[exactly])}" if exactly else listed
                distinct = f"(SELECT {listed} FROM {self.source} GROUP BY {groups})"
                self.displaced.collect_joined(distinct, on, self._own_keys())
            return self._displace(self.dialect.delete_joined("t", self.target.name, self.source, on))

    def change(self, part: Part) -> None:
        with self._in_temporary_table(part, None):
            self._update_joined()

    def delete_distinct(self, part: Part) -> int:
        with self._in_temporary_table(part, None):
            return self.session.run(self.dialect.delete_joined("t", self.target.name, self.source, self.on))

    def _update_joined(self) -> None:
        pairs = [(self._quoted(name), self.aliases[name]) for name in self.others]
        self._displace(self.dialect.update_from(self.target.name, self.source, pairs, self.on))

    def _own_keys(self) -> list[Column]:
        return [replace(self.target.columns[key], name=self.aliases[key]) for key in self.keys]

    @contextmanager
    def _in_temporary_table(self, part: Part, names: Sequence[str] | None) -> Iterator[None]:
        """Holds the part in the temporary table. With `names`, only those columns' distinct values."""
        dialect, session = self.dialect, self.session
        own = {name: replace(self.target.columns[name], name=self.aliases[name]) for name in names or self.aliases}
        columns = (POSITION, *own.values())
        keys = [own[key] for key in self.keys]
        try:
            for statement in dialect.new_temporary(self.source, columns[1:], keys):
                session.run(statement)
        except RefusedError:
            raise RowByRowNeededError from None
        batches = self.target.fitted(part, names)
        if names:
            distinct = (pa.table(batch).group_by(list(names)).aggregate([]) for batch in batches)
            batches = (batch for table in distinct for batch in table.to_batches())
        incoming = Table(dialect.temporary(INCOMING), columns, is_temporary=True)
        taken = session.insert(incoming, columns, _numbered(batches, part.before))
        self.target.require_all_taken(taken, 0 if names else part.rows.count)
        for statement in dialect.after_filling(self.source, keys):
            session.run(statement)
        yield
        session.run(dialect.drop_temporary(self.source))

    def _refuse_repeats(self) -> None:
        """Raises for keys that differ for us but are equal for the table, as `a` and `A` often are."""
        listed = ", ".join(self.aliases[key] for key in self.keys)
        repeats = f"SELECT MIN(n) AS a, MAX(n) AS b FROM {self.source} GROUP BY {listed} HAVING COUNT(*) > 1"
        if (first := self.session.fetch(f"SELECT MIN(a) FROM ({repeats}) r")[0][0]) is not None:
            second = self.session.fetch(f"SELECT b FROM ({repeats}) r WHERE a = {int(first)}")[0][0]
            raise DataError(
                f"Rows {int(first) + 1:,} and {int(second) + 1:,} have keys that the table "
                f"{str(self.target.table)!r} takes for the same, as it may if they differ only in letter case, accents "
                "or spaces at the end. Remove one of them, or give the key columns a binary collation."
            )


def _numbered(batches: Iterator[pa.RecordBatch], before: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.add_column(0, "n", pa.array(range(before, before + len(batch)), pa.int64()))
        before += len(batch)
