"""What is found about a load, and what a person may answer. This is stored, so a change to it needs a migration."""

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


class SurveyedRecord(Struct, array_like=True):
    """A record that is rejected, or was before it was mended."""

    member: str
    position: int
    nth: int
    unit: str
    record: str
    # Why it was rejected. The transform's reason is known only until it is mended.
    column: str
    reason: str
    # By column: its values but for those that a mend gives, and what is wrong with it now.
    values: dict[str, str]
    faults: dict[str, str]
    # The number of the mend with which it was read, or 0.
    mend: int
    is_dismissed: bool
    # The layout rejects it as it arrived, and not the transform.
    is_unread: bool


class Survey(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What a load's rejects come to with its mends, up to `last_mend`."""

    stamp: str
    last_mend: int
    # Why the input could not be read.
    error: str = ""
    columns: list[str] = []
    records: list[SurveyedRecord] = []
    # The load's rejects that are left. Then those of all the files that were read together, and all their records.
    rejected: int = 0
    rejected_in_all: int = 0
    read_in_all: int = 0
    # Each with its label, whether it passed, and its message.
    checks: list[tuple[str, bool, str]] = []
