"""Delivers rows to a file so that a crash at any moment neither loses nor doubles them.

The new bytes go to a hidden draft beside the target. Only when the journal says "prepared" does the draft
replace the target or get added to its end. The caller must be the only writer to the target.
"""

import contextlib
import dataclasses
import secrets
import shutil
from collections.abc import Callable

from exports.common.errors import DataError, UnavailableError
from exports.delivery.journal import Journal
from exports.delivery.settling import abandon, put_in_place, refuse_if_open, settle_target
from exports.delivery.targets import FileTarget, sha256_of
from exports.locations.paths import HIDDEN
from exports.models import DeliveryState
from exports.models.intents import AppendToFile, Draft, ReplaceFile
from exports.writers import Format, WriteRequest


def deliver_file(
    journal: Journal,
    target: FileTarget,
    file_format: Format,
    request: WriteRequest,
    on_written: Callable[[], None] = lambda: None,
) -> None:
    try:
        settle_target(journal, target)
        if not journal.is_done:
            _deliver(journal, target, file_format, request, on_written)
    except OSError as error:
        raise UnavailableError(f"Cannot write {target.path}: {error.strerror or error}.") from error


def _deliver(
    journal: Journal, target: FileTarget, file_format: Format, request: WriteRequest, on_written: Callable[[], None]
) -> None:
    current = target.stat()
    local = target.store.local_path(target.path)
    with contextlib.ExitStack() as stack:
        # A remote file is fetched only where its content matters.
        if current and (local or file_format.container or request.take_back or not request.rows.count):
            request = dataclasses.replace(
                request, existing=stack.enter_context(target.store.fetch(target.path, target.scratch))
            )
        if current and request.if_exists in ("skip", "fail") and _is_taken(file_format, request):
            if request.if_exists == "fail":
                raise DataError(f"{journal.delivery.label} is already there, and if_exists is fail.")
            journal.record(DeliveryState.DONE, result={"rows": 0, "skipped": True})
            return
        refuse_if_open(target)
        is_append = bool(
            current and current.size and file_format.grows and request.if_exists == "append" and not request.take_back
        )
        name = f"{HIDDEN}{secrets.token_hex(12)}.tmp"
        intent = AppendToFile(name, offset=current.size) if is_append and current else ReplaceFile(name)
        if request.if_exists != "overwrite" or file_format.container or request.take_back:
            # If the target changes meanwhile, the draft would undo somebody's work.
            intent.base = current.version if current else ""
        journal.record(DeliveryState.PENDING, intent=intent)
        try:
            with target.store.create(target.beside(intent.name), target.scratch) as draft:
                written = file_format.write(draft, request)
                intent.sha256, intent.size = sha256_of(draft), draft.stat().st_size
                if local and current and not is_append:
                    with contextlib.suppress(PermissionError):
                        shutil.copymode(local, draft)
            on_written()
            refuse_if_open(target)
        except BaseException:
            _drop_draft(target, intent)
            raise
    try:
        journal.record(DeliveryState.PREPARED, intent=intent, result=dataclasses.asdict(written))
    except BaseException as error:
        # After an error of the database the record may stand, and the draft is then needed.
        if not isinstance(error, Exception):
            _drop_draft(target, intent)
        raise
    if not put_in_place(journal, target, intent):
        abandon(journal, target, intent)
        raise UnavailableError(f"{target.path} was changed by another program while its new content was being made.")


def _is_taken(file_format: Format, request: WriteRequest) -> bool:
    is_about_table = file_format.container and request.table_given
    return not (is_about_table and request.existing) or file_format.holds(request.existing, request.table)


def _drop_draft(target: FileTarget, intent: Draft) -> None:
    with contextlib.suppress(OSError, UnavailableError):
        target.store.delete(target.beside(intent.name))
