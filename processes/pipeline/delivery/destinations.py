"""An export's file or table, once its macros are filled in: what it is called, and how it is written."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import pyarrow as pa
from django.conf import settings

from exports import databases
from exports.common.endings import innermost
from exports.common.errors import DataError
from exports.common.rows import IfExists, Rows
from exports.common.taking_back import TakeBack
from exports.databases import LoadRequest, Scope
from exports.databases.contract import ignore
from exports.delivery.files import ChangedMeanwhileError, blaming_changes, deliver_file, needs_existing, remove_file
from exports.delivery.recorder import Recorder
from exports.delivery.tables import deliver_table
from exports.delivery.targets import FileTarget, table_identity
from exports.locations import Store, clean_path
from exports.writers import FORMATS, Format, WriteRequest
from exports.writers.wrapped import AS_IT_IS, format_within, passed_on, wrapped
from processes.definitions.envelopes import wrapping_of
from processes.definitions.reserved import refuse_program
from processes.definitions.shapes import ExportDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.inputs.lookups import digest_of
from processes.macros.naming import MacroValues, group_columns_in
from processes.pipeline.delivery.group_names import folded, place_of
from processes.transform.context import ExpressionContext

ACE_FORMATS = ("accdb", "dbf", "mdb")
ACE_DAO = "ace_dao"
MOST_CHECKS = 5


@dataclass(frozen=True)
class Change:
    """What one delivery does to its target, in one step: it takes earlier rows back, and then writes these."""

    rows: Rows
    if_exists: IfExists
    keys: tuple[str, ...] = ()
    allow_empty: bool = False
    take_back: Sequence[TakeBack] = ()
    # For one batch of a larger job.
    scope: Scope | None = None


@dataclass(frozen=True)
class Observers:
    """What is called while a change is made."""

    progress: Callable[[int], None] = ignore
    unmatched: Callable[[pa.RecordBatch], None] = ignore
    # For a keyed mode, in each transaction: the position of its first row, then the rows that it displaces.
    displacing: Callable[[int], None] = ignore
    displaced: Callable[[pa.RecordBatch], None] | None = None
    # Before each effect on the target, and once all the rows have been handed over.
    before_effect: Callable[[], None] = lambda: None
    written: Callable[[], None] = lambda: None


class Destination(ABC):
    # The same for all that writes to the file or table.
    identity: str
    label: str
    location = ""
    path = ""

    @property
    def target(self) -> str:
        """Stands for the table, the file, or the one sheet or table in a file."""
        return digest_of(self.identity + (self.label.removeprefix(self.path) if self.path else ""))

    @abstractmethod
    def resources(self, change: Change) -> dict[str, str]:
        """Gives what the job must have to itself meanwhile, with what people call it."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def check(self, change: Change) -> None:
        """Raises what `write` would, as far as that can be known, and changes nothing."""

    @abstractmethod
    def write(self, recorder: Recorder, change: Change, observers: Observers) -> None: ...

    def rows_committed(self, key: str) -> int | None:
        """Counts the first rows of a delivery that was cut short, which have arrived. None if that is not known."""
        return None

    def remark(self, change: Change) -> str:
        """Gives what the log should say of how it is written."""
        return ""


class TableDestination(Destination):
    def __init__(self, snapshot: LoadedSnapshot, connection: str, table: str) -> None:
        self.process = snapshot.process
        self.database = snapshot.database(connection)
        self.table = table
        self.identity, self.label = table_identity(self.database, table), f"table {table} in {connection}"

    def resources(self, change: Change) -> dict[str, str]:
        # Appends cannot undo each other, and batches have rows of their own, so they go side by side.
        is_harmless = change.scope or (change.if_exists == "append" and not change.take_back)
        return {} if is_harmless else {self.identity: self.label}

    def exists(self) -> bool:
        return databases.table_exists(self.database, self.table)

    def check(self, change: Change) -> None:
        databases.try_load(self.database, self._request(change, ""))

    def write(self, recorder: Recorder, change: Change, observers: Observers) -> None:
        request = dataclasses.replace(
            self._request(change, recorder.delivery.key),
            unmatched=observers.unmatched,
            progress=observers.progress,
            displacing=observers.displacing,
            displaced=observers.displaced,
            before_commit=lambda has_ledger: observers.before_effect(),
        )
        deliver_table(recorder, self.database, request, observers.written)

    def rows_committed(self, key: str) -> int | None:
        return databases.rows_committed(self.database, self.table, key)

    def _request(self, change: Change, key: str) -> LoadRequest:
        return LoadRequest(
            change.rows,
            self.table,
            change.if_exists,
            change.keys,
            key=key,
            bulk=self.process.bulk_behavior,
            use_transaction=self.process.in_transaction,
            allow_empty=change.allow_empty,
            scope=change.scope,
            take_back=change.take_back,
        )


class FileDestination(Destination):
    def __init__(
        self,
        snapshot: LoadedSnapshot,
        export: ExportDef,
        macros: MacroValues,
        store: Store,
        scratch: Path,
        expressions: Callable[[], ExpressionContext],
    ) -> None:
        self.snapshot, self.export, self.expressions = snapshot, export, expressions
        place = place_of(export, macros)
        self.location, self.path = place.location, place.path
        refuse_program(self.path)
        self.file = FileTarget(store, snapshot.address(export.location), self.path, scratch)
        self.table, self.template = place.table, clean_path(macros.in_path(export.template))
        self.identity, self.label = self.file.identity, str(place)
        behavior = snapshot.process.export_behavior
        wanted = settings.EXPORT_BEHAVIOR if behavior == "default" else behavior
        self.wants_ace_dao = wanted == ACE_DAO and self.kind in ACE_FORMATS

    @property
    def kind(self) -> str:
        return format_within(self.path, self.export.format).name

    @cached_property
    def format(self) -> Format:
        """Its keys are read only once something is to be written."""
        plain = by_layout(self.snapshot, self.export, self.expressions) if self.export.layout else FORMATS[self.kind]
        return wrapped(plain, wrapping_of(self.snapshot, self.export, self.path))

    @property
    def target(self) -> str:
        """A group's value may come in another case one day, and still names the same sheet."""
        return digest_of(self.identity + folded(self.table)) if group_columns_in(self.export.table) else super().target

    def resources(self, change: Change) -> dict[str, str]:
        return {self.identity: self.path} | ({ACE_DAO: "the ACE DAO writer"} if self._is_bulk(change) else {})

    def exists(self) -> bool:
        return self.file.stat() is not None

    def check(self, change: Change) -> None:
        # It does not have the file to itself, so other jobs may write to it meanwhile.
        for _ in range(MOST_CHECKS - 1):
            with contextlib.suppress(ChangedMeanwhileError):
                return self._check(change)
        return self._check(change)

    def _check(self, change: Change) -> None:
        with contextlib.ExitStack() as stack:
            request = self._request(change, stack)
            if found := self.file.stat():
                stack.enter_context(blaming_changes(self.file, found))
                if change.if_exists in ("skip", "fail"):
                    return
                if needs_existing(self.file, self.format, request):
                    existing = stack.enter_context(self.file.store.fetch(self.path, self.file.scratch))
                    request = dataclasses.replace(request, existing=existing)
            self.format.check(request, self.file.scratch)

    def write(self, recorder: Recorder, change: Change, observers: Observers) -> None:
        def on_written() -> None:
            observers.written()
            observers.before_effect()

        observers.displacing(0)
        with contextlib.ExitStack() as stack:
            request = dataclasses.replace(
                self._request(change, stack),
                rows=_with_progress(change.rows, observers.progress),
                unmatched=observers.unmatched,
                displaced=observers.displaced,
            )
            deliver_file(recorder, self.file, self.format, request, on_written)

    def remark(self, change: Change) -> str:
        if self.wants_ace_dao and not self._is_bulk(change):
            return f"ACE DAO cannot {change.if_exists}, so {self.export.name} falls back to ACE OleDb."
        return ""

    def _is_bulk(self, change: Change) -> bool:
        return self.wants_ace_dao and change.if_exists not in ("update", "upsert")

    def _request(self, change: Change, stack: contextlib.ExitStack) -> WriteRequest:
        store, scratch = self.file.store, self.file.scratch
        if self.template and store.stat(self.template) is None:
            raise DataError(f"The template {self.template} is not in the location {self.location}.")
        return WriteRequest(
            change.rows,
            self.export,
            self.table or PurePosixPath(innermost(self.path)).stem,
            change.if_exists,
            change.keys,
            template=stack.enter_context(store.fetch(self.template, scratch)) if self.template else None,
            allow_empty=change.allow_empty,
            bulk=self._is_bulk(change),
            table_given=bool(self.table) or self.format.name in ACE_FORMATS,
            take_back=change.take_back,
            scratch=scratch,
        )


class PassingDestination(FileDestination):
    """Takes the input's own bytes. With no other file to put in its place, taking it back removes it."""

    kind = AS_IT_IS

    @cached_property
    def format(self) -> Format:
        return passed_on(wrapping_of(self.snapshot, self.export, self.path))

    def write(self, recorder: Recorder, change: Change, observers: Observers) -> None:
        if change.rows.file or not change.take_back:
            super().write(recorder, change, observers)
        else:
            remove_file(recorder, self.file, lambda: self.check(change))


def destination_of(
    snapshot: LoadedSnapshot,
    export: ExportDef,
    macros: MacroValues,
    store: Callable[[str], Store],
    scratch: Callable[[], Path],
    expressions: Callable[[], ExpressionContext],
    *,
    is_passed_on: bool,
) -> Destination:
    if export.connection:
        return TableDestination(snapshot, export.connection, macros.in_text(export.table))
    kind = PassingDestination if is_passed_on else FileDestination
    return kind(snapshot, export, macros, store(export.location), scratch(), expressions)


def by_layout(snapshot: LoadedSnapshot, export: ExportDef, expressions: Callable[[], ExpressionContext]) -> Format:
    """Gives the format that writes an export's fixed-width layout."""
    from processes.fixed_output.writer import FixedWidthWriter

    writer = FixedWidthWriter(snapshot.plan(export), expressions)
    return dataclasses.replace(FORMATS[export.kind], writer=lambda: writer)


def _with_progress(rows: Rows, progress: Callable[[int], None]) -> Rows:
    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in rows.batches():
            yield batch
            done += len(batch)
            progress(done)

    return dataclasses.replace(rows, batches=batches)
