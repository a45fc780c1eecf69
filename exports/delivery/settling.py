"""Takes a prepared file delivery to its end. The same steps serve the first try and the recovery after a crash."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from exports.common.errors import UnavailableError
from exports.delivery.journal import Journal
from exports.delivery.targets import FileTarget
from exports.models import Delivery, DeliveryState
from exports.writers import lock_file

BLOCK_BYTES = 1024**2


def settle_target(journal: Journal, target: FileTarget) -> None:
    """Ends whatever was left unfinished at this target, by the journal's own job or by another."""
    unfinished = Delivery.objects.filter(
        target=target.identity, state__in=(DeliveryState.PENDING, DeliveryState.PREPARED)
    )
    for delivery in unfinished.exclude(pk=journal.delivery.pk).exclude(intent={}):
        settle(Journal(delivery, journal.fenced), target)
    # Another job may have settled ours since we loaded it.
    journal.delivery.refresh_from_db(fields=["state", "intent", "result", "doubt"])
    settle(journal, target)


def settle(journal: Journal, target: FileTarget) -> None:
    delivery = journal.delivery
    if delivery.state == DeliveryState.PENDING and "draft" in delivery.intent:
        _clear(journal, target)
    elif delivery.state != DeliveryState.PREPARED:
        return
    elif "offset" in delivery.intent:
        _recover_append(journal, target)
    elif target.store.stat(target.beside(delivery.intent["draft"])):
        refuse_if_open(target)
        if not put_in_place(journal, target):
            abandon(journal, target)
    elif target.sha256() == delivery.intent["sha256"]:
        journal.record(DeliveryState.DONE)
    else:
        journal.doubt(
            f"{target.path} was about to be replaced when the job was interrupted, and has since changed or gone. "
            "Look whether it, or whoever took it, has this job's rows."
        )


def put_in_place(journal: Journal, target: FileTarget) -> bool:
    """False, with nothing done, if the target is no longer what the draft was built from."""
    intent = journal.delivery.intent
    current = target.stat()
    if "base" in intent and intent["base"] != (current.version if current else ""):
        return False
    if "offset" in intent:
        _append(journal, target, 0)
        return True
    try:
        target.store.rename(target.beside(intent["draft"]), target.path)
    except (OSError, UnavailableError):
        # A rename whose answer was lost may yet have happened. While the draft is there, it has not.
        with contextlib.suppress(OSError, UnavailableError):
            if target.store.stat(target.beside(intent["draft"])):
                abandon(journal, target)
        journal.check_fence()
        raise
    journal.record(DeliveryState.DONE)
    return True


def refuse_if_open(target: FileTarget) -> None:
    local = target.store.local_path(target.path)
    if local and (lock := lock_file(local)):
        raise UnavailableError(f"{target.path} is locked: it is open in another program, as {lock.name} shows.")


def abandon(journal: Journal, target: FileTarget) -> None:
    journal.record(DeliveryState.PENDING)
    _clear(journal, target)


def _clear(journal: Journal, target: FileTarget) -> None:
    """Once the draft is gone, no frozen worker can put it in place. One may have done so just before."""
    intent = journal.delivery.intent
    target.store.delete(target.beside(intent["draft"]))
    if "sha256" in intent and "offset" not in intent and target.sha256() == intent["sha256"]:
        journal.record(DeliveryState.DONE)
    else:
        journal.record(DeliveryState.PENDING, intent={})


def _recover_append(journal: Journal, target: FileTarget) -> None:
    intent = journal.delivery.intent
    path, draft = _local(target, target.path), _local(target, target.beside(intent["draft"]))
    current = target.stat()
    added = min(current.size - intent["offset"], intent["size"]) if current else -1
    if added == intent["size"] and _hash(path, intent["offset"], added) == intent["sha256"]:
        _finish_append(journal, target)
    elif added >= 0 and draft.exists() and _hash(path, intent["offset"], added) == _hash(draft, 0, added):
        refuse_if_open(target)
        _append(journal, target, added)
    else:
        journal.doubt(
            f"Rows were being added to {target.path} from byte {intent['offset']:,} when the job was interrupted, "
            "and the file has since been changed by something else. Look whether it has this job's rows."
        )
        draft.unlink(missing_ok=True)


def _append(journal: Journal, target: FileTarget, done: int) -> None:
    """At a fixed offset: a frozen worker that wakes up can only write the same bytes to the same place."""
    intent = journal.delivery.intent
    with contextlib.ExitStack() as stack:
        file = None
        try:
            file = stack.enter_context(_local(target, target.path).open("r+b", buffering=0))
            draft = stack.enter_context(_local(target, target.beside(intent["draft"])).open("rb"))
            journal.check_fence()
            file.seek(intent["offset"] + done)
            draft.seek(done)
            _copy(draft, file)
            os.fsync(file.fileno())
        except OSError:
            journal.check_fence()
            if file:
                file.truncate(intent["offset"])
            if file or not done:
                abandon(journal, target)
            raise
    _finish_append(journal, target)


def _finish_append(journal: Journal, target: FileTarget) -> None:
    target.store.delete(target.beside(journal.delivery.intent["draft"]))
    journal.record(DeliveryState.DONE)


def _copy(source: BinaryIO, sink: BinaryIO) -> None:
    while block := memoryview(source.read(BLOCK_BYTES)):
        while block:
            block = block[sink.write(block) :]


def _hash(path: Path, start: int, length: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        file.seek(start)
        while length and (block := file.read(min(BLOCK_BYTES, length))):
            digest.update(block)
            length -= len(block)
    return digest.hexdigest()


def _local(target: FileTarget, path: str) -> Path:
    local = target.store.local_path(path)
    assert local is not None, "Remote locations take whole files."
    return local
