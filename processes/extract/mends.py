"""What people have made of a file's rejects, as a reading is told of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

# Stands in a cell whose bytes are no value.
UNREADABLE = "?"


class Place(NamedTuple):
    """Where a record is in an input file."""

    # The sheet or the file of an archive, after a slash. Empty for a plain file.
    member: str
    position: int
    # How many records come before it at that position, as on one line of JSON.
    nth: int = 0


@dataclass(frozen=True)
class Edit:
    """How one record is to be read."""

    number: int
    # Its text as it was rejected. A record that has other text is left alone.
    record: str
    # Text to read in its place, and values, by column, to take in the place of those in the text.
    raw: str | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    is_dismissed: bool = False


@dataclass(frozen=True)
class Examined:
    """A rejected or edited record, taken apart."""

    place: Place
    unit: str
    record: str
    # The column and the reason for which the record as it arrived cannot be read, if it cannot.
    fault: tuple[str, str] | None
    edit: Edit | None
    # By column, the text of its values, without the edit's own.
    values: Mapping[str, str]
    # By column, what is wrong with it now. The record as a whole has the empty name.
    faults: Mapping[str, str]
    # Its place among the file's rows, if it has become one.
    row: int | None


@dataclass
class Mending:
    """The edits for one input file. With `most`, the reading also notes that many rejects in `examined`."""

    edits: Mapping[Place, Edit] = field(default_factory=dict)
    most: int = 0
    # By member, the places among its rows of those that are to be examined though they are read well.
    wanted: Mapping[str, Collection[int]] = field(default_factory=dict)
    examined: list[Examined] = field(default_factory=list)
