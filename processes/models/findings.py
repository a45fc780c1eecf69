"""Why a load is held, and what a person may answer. This is stored, so a change to it needs a migration."""

from enum import StrEnum

from msgspec import Struct


class Answer(StrEnum):
    # Take the earlier loads back, and deliver this one.
    REPLACE = "replace"
    # Deliver the rows that the earlier loads lack.
    ADD_NEW = "add_new"
    DELIVER = "deliver"
    SKIP = "skip"


class Finding(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """How one input relates to earlier loads."""

    # "repeat", "correction" or "restore".
    kind: str
    load: int
    file: str
    # An answer holds for these loads, and for no others that come to overlap later.
    earlier: list[int]
    message: str
    # Those that would be exact.
    answers: list[Answer]
    # Its rows that the earlier loads delivered, its other rows, and their other rows. None where that is not known.
    same: int | None = None
    new: int | None = None
    gone: int | None = None
    answer: Answer | None = None


class ColumnChange(Struct, forbid_unknown_fields=True):
    """How the columns of a held file differ from the usual ones."""

    file: str
    missing: list[str]
    new: list[str]
