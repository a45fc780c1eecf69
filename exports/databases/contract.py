"""What callers hand to this package, and what they get back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from exports.common.rows import IfExists, Rows
from exports.common.taking_back import TakeBack

if TYPE_CHECKING:
    import pyarrow as pa

# Called right before each commit of rows, with whether a ledger guards it. If it raises, the rows are rolled back.
BeforeCommit = Callable[[bool], None]
# The last column of displaced rows: the delivered key that matched the row, as bytes.
DISPLACED_BY = "automator_displaced_by"


def ignore(_: object) -> None:
    """Does nothing. It is the default for every callback."""


@dataclass(frozen=True)
class Database:
    """How to reach a database, and how long to wait for it."""

    name: str
    # People do write passwords into connection strings.
    odbc: str = field(repr=False)
    password: str = field(default="", repr=False)
    connect_seconds: int = 15
    lock_seconds: int = 60
    statement_seconds: int = 4 * 3600
    # Those within `odbc`, which errors must not show.
    secrets: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Scope:
    """Marks a load as one batch of a larger job. Appending under the same `id` again replaces the earlier rows.

    `id` stays the same when the batch is run again, while the load's `key` changes.
    `column` is the partition column, under its name in the delivered rows.
    """

    id: str
    column: str


@dataclass(frozen=True)
class LoadRequest:
    """The rows to load, their table and the mode. Loads with the same `key` take effect once."""

    rows: Rows
    table: str
    if_exists: IfExists
    keys: tuple[str, ...] = ()
    key: str = field(kw_only=True)
    bulk: bool = True
    use_transaction: bool = True
    allow_empty: bool = False
    # Each load that returns has handed over all its unmatched rows once, even if it was already done.
    unmatched: Callable[[pa.RecordBatch], None] = ignore
    before_commit: BeforeCommit = ignore
    # An earlier attempt reached `before_commit` without a ledger.
    was_committing: bool = False
    # Gets the number of rows sent so far. If it raises, the open transaction is rolled back.
    progress: Callable[[int], None] = ignore
    scope: Scope | None = None
    # Taken back in this order before `rows` are loaded, and all in one transaction.
    take_back: Sequence[TakeBack] = ()
    # Gets the rows that a keyed mode changes or deletes, as they were: all the table's columns as the database's own
    # text or as bytes, and then `DISPLACED_BY`. Each transaction calls `displacing`, then this for each batch, and then
    # `before_commit`. Nothing is handed over before that. With this set, `replace` never goes in chunks.
    displaced: Callable[[pa.RecordBatch], None] | None = None
    # Gets the position, from 0, of the transaction's first row, even if it displaces nothing. What was handed over
    # earlier for this position or a later one was never committed.
    displacing: Callable[[int], None] = ignore


@dataclass(frozen=True)
class Loaded:
    """Counts for the whole delivery, over all its attempts. `rows` were written, `updated` of them over old ones."""

    rows: int = 0
    updated: int = 0
    deleted: int = 0
    unmatched: int = 0
    skipped: bool = False
    already_done: bool = False
    notes: tuple[str, ...] = ()
    # The rows of earlier deliveries that were taken back, less those that `update` had found no match for.
    taken_back: int = 0


@dataclass(frozen=True)
class Range:
    """The rows whose partition value is from `low` to `high` inclusive or, with `nulls`, is null.

    `Range(**json.loads(json.dumps(dataclasses.asdict(range))))` is an equal range.
    `kind` names the type of bounds that JSON has to hold as text.
    """

    low: int | float | str | None
    high: int | float | str | None
    nulls: bool
    count: int
    kind: str = ""
