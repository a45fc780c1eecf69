"""Delivers rows to a file so that a crash at any moment neither loses nor doubles them.

The new bytes go to a hidden draft beside the target. Only when the delivery says "prepared" does the draft
replace the target or get added to its end. The caller must be the only writer to the target.
An account that may not rename gets no draft, as `in_place.py` describes.
"""

import contextlib
import dataclasses
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

from exports.common.errors import DataError, DeniedError, InDoubtError, UnavailableError
from exports.common.hashes import sha256_of
from exports.delivery import in_place
from exports.delivery.recorder import Recorder
from exports.delivery.settling import abandon, put_in_place, refuse_if_open, settle_target
from exports.delivery.targets import FileTarget
from exports.locations import FileInfo
from exports.locations.paths import HIDDEN
from exports.models import DeliveryState
from exports.models.intents import AppendToFile, Draft, ReplaceFile, WriteInPlace
from exports.writers import Format, WriteRequest

# In the result of each upload in place: whether no file had its name, so that what is there is its own first try.
IS_NEW = "is_new_file"


class ChangedMeanwhileError(UnavailableError):
    def __init__(self, target: FileTarget) -> None:
        super().__init__(f"{target.path} was changed by another program while its new content was being made.")


@contextlib.contextmanager
def blaming_changes(target: FileTarget, found: FileInfo | None) -> Iterator[None]:
    """Puts any error down to a change, if the file is no longer as it was found. Writers read it more than once."""
    try:
        yield
    except Exception:
        if found and target.stat() != found:
            raise ChangedMeanwhileError(target) from None
        raise


def deliver_file(
    recorder: Recorder,
    target: FileTarget,
    file_format: Format,
    request: WriteRequest,
    on_written: Callable[[], None] = lambda: None,
) -> None:
    try:
        could_rename = target.store.can_rename(target.path)
        try:
            settle_target(recorder, target)
            if not recorder.is_done:
                _deliver(recorder, target, file_format, request, on_written)
        except DeniedError:
            # Some servers show only at a real rename that they allow none.
            if target.store.can_rename(target.path) == could_rename:
                raise
            deliver_file(recorder, target, file_format, request, on_written)
    except OSError as error:
        raise UnavailableError(f"Cannot write {target.path}: {error.strerror or error}.") from error


def remove_file(recorder: Recorder, target: FileTarget, check: Callable[[], None]) -> None:
    """Deletes a file, unless `check` raises. After a crash it may be gone already, which counts as done."""
    try:
        settle_target(recorder, target)
        check()
        # This stores what the removal takes back.
        recorder.record(DeliveryState.PENDING)
        if target.stat():
            target.store.delete(target.path)
    except OSError as error:
        raise UnavailableError(f"Cannot remove {target.path}: {error.strerror or error}.") from error
    recorder.record(DeliveryState.DONE, result={"rows": 0, "taken_back": 1})


def needs_existing(target: FileTarget, file_format: Format, request: WriteRequest) -> bool:
    """Whether the writer is given the file that is there. A remote one is fetched only where its content matters."""
    is_local = target.store.local_path(target.path)
    return bool(is_local or file_format.container or request.take_back or not request.rows.count)


def _deliver(
    recorder: Recorder, target: FileTarget, file_format: Format, request: WriteRequest, on_written: Callable[[], None]
) -> None:
    current = None if recorder.delivery.result.get(IS_NEW) else target.stat()
    with contextlib.ExitStack() as stack:
        if current and needs_existing(target, file_format, request):
            request = dataclasses.replace(
                request, existing=stack.enter_context(target.store.fetch(target.path, target.scratch))
            )
        if current and request.if_exists in ("skip", "fail") and _is_taken(file_format, request):
            if request.if_exists == "fail":
                raise DataError(f"{recorder.delivery.label} is already there, and if_exists is fail.")
            recorder.record(DeliveryState.DONE, result={"rows": 0, "skipped": True})
            return
        if IS_NEW in recorder.delivery.result or not target.store.can_rename(target.path):
            _deliver_in_place(recorder, target, file_format, request, on_written, is_new=current is None)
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
        recorder.record(DeliveryState.PENDING, intent=intent)
        like = target.path if current and not is_append else ""
        try:
            with target.store.create(target.beside(intent.name), target.scratch, like) as draft:
                with blaming_changes(target, current):
                    written = file_format.write(draft, request)
                intent.sha256, intent.size = sha256_of(draft), draft.stat().st_size
            on_written()
            refuse_if_open(target)
        except BaseException:
            _drop_draft(target, intent)
            raise
    try:
        recorder.record(DeliveryState.PREPARED, intent=intent, result=dataclasses.asdict(written))
    except BaseException as error:
        # After an error of the database the record may stand, and the draft is then needed.
        if not isinstance(error, Exception):
            _drop_draft(target, intent)
        raise
    if not put_in_place(recorder, target, intent):
        abandon(recorder, target, intent)
        raise ChangedMeanwhileError(target)


def _deliver_in_place(
    recorder: Recorder,
    target: FileTarget,
    file_format: Format,
    request: WriteRequest,
    on_written: Callable[[], None],
    is_new: bool,
) -> None:
    earlier = recorder.delivery.result

    def prepare(local: Path) -> None:
        written = file_format.write(local, request)
        on_written()
        result = dataclasses.asdict(written) | {"notes": [*written.notes, in_place.NOTE], IS_NEW: is_new}
        recorder.record(
            DeliveryState.PREPARED, intent=WriteInPlace(sha256_of(local), local.stat().st_size), result=result
        )

    try:
        in_place.upload(target, prepare)
    except DeniedError:
        recorder.record(DeliveryState.PENDING, intent=None, result=earlier)
        raise
    except InDoubtError as error:
        recorder.doubt(str(error))
        raise InDoubtError(f"In doubt: {error}") from None
    recorder.record(DeliveryState.DONE)


def _is_taken(file_format: Format, request: WriteRequest) -> bool:
    is_about_table = file_format.container and request.table_given
    return not (is_about_table and request.existing) or file_format.holds(request.existing, request.table)


def _drop_draft(target: FileTarget, intent: Draft) -> None:
    with contextlib.suppress(OSError, UnavailableError):
        target.store.discard(target.beside(intent.name))
