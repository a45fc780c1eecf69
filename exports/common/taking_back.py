"""What a table or a file needs to know to take an earlier delivery back."""

from dataclasses import dataclass

from exports.common.errors import DataError
from exports.common.rows import IfExists, Rows


@dataclass(frozen=True)
class TakeBack:
    """An earlier delivery to the same target, or the part of one that came from one input."""

    # As they were handed over then.
    rows: Rows
    if_exists: IfExists
    keys: tuple[str, ...] = ()
    # What a keyed mode reported as displaced then; None if that was nothing. Rows with other keys are passed over.
    displaced: Rows | None = None
    # Of the file as it was written, if its rows cannot be read again.
    sha256: str = ""


class ChangedSinceError(DataError):
    """Rows that were to be taken back are no longer as they were delivered. The message says which."""
