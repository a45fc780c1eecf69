"""Uploads under the final name, for an account that may not rename, as banks give.

The receiver may take a file at any moment, whole or not. So an upload that was cut short is never repeated unasked:
it is done if the file is seen to be whole, and otherwise in doubt.
"""

import contextlib
from collections.abc import Callable
from pathlib import Path

from exports.common.errors import DeniedError, InDoubtError, UnavailableError
from exports.delivery.targets import FileTarget
from exports.locations import FileInfo

NOTE = "This account may not rename, so the file was uploaded under its final name."


def upload(target: FileTarget, prepare: Callable[[Path], None]) -> None:
    """Uploads what `prepare` writes, whose last step is to record the intent.

    Raises DeniedError only if the target is as it was, and InDoubtError if the upload broke off.
    """
    before, has_begun = target.stat(), False
    try:
        with target.store.create(target.path, target.scratch) as local:
            prepare(local)
            has_begun = True
    except UnavailableError as error:
        if not has_begun or (isinstance(error, DeniedError) and _is_as_it_was(target, before)):
            raise
        raise InDoubtError(_doubt(target, f"{error} A part of it may be there, or may have been taken.")) from None


def confirm(target: FileTarget, sha256: str, size: int) -> None:
    """Raises InDoubtError, with what can be seen, unless an interrupted upload is there whole."""
    found = target.stat()
    if found is None:
        seen = "It is not there now: either it was never begun, or its receiver has taken it."
    elif found.size != size:
        seen = f"The file that is there has {found.size:,} bytes, and the whole has {size:,}."
    else:
        try:
            if target.has_content(sha256, size):
                return
            seen = "The file that is there has other content."
        except DeniedError:
            seen = "The file that is there has the right size, but this account may not read it."
    raise InDoubtError(_doubt(target, seen))


def _is_as_it_was(target: FileTarget, before: FileInfo | None) -> bool:
    with contextlib.suppress(UnavailableError):
        return target.stat() == before
    return False


def _doubt(target: FileTarget, seen: str) -> str:
    return (
        f"The upload of {target.path} was interrupted. This account may not rename, so it went under its final name. "
        f"{seen} Ask its receiver whether it has arrived whole."
    )
