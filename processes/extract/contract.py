"""What every reader takes and gives."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from exports.common.errors import DataError
from exports.openpgp import Decryption
from processes.extract.mends import Mending
from processes.extract.settings import CommonSettings

if TYPE_CHECKING:
    import pyarrow as pa

# A reject keeps so much of a long record.
RAW_LENGTH = 4096
# Checks see so many of the lines above the rows.
HEADER_LINES = 100
TOO_LONG_FOR_TEXT = "The record is too long to be shown whole, so it cannot be mended as text."
NOT_ONE_RECORD = "The text must be exactly one record."


@dataclass(frozen=True)
class Limits:
    """The largest input that is read. What passes one of these is refused."""

    columns: int = 1024
    record_bytes: int = 16 * 1024**2
    json_depth: int = 100
    unpacked_bytes: int = 8 * 1024**3
    # Of a file's footers with their places, which are kept only for a check by groups. 0 keeps none.
    footers: int = 0
    # So many records are a sample. A reader that needs the file's end before its first row may stop after them.
    sample_records: int = 0


@dataclass(frozen=True)
class Envelope:
    """What opens an input's files: the keys that decrypt them, a zip's password, and the pattern of its members."""

    decryption: Decryption | None = None
    password: str = field(default="", repr=False)
    member: str = ""


def _came_alone(ending: str) -> None:
    return None


@dataclass(frozen=True)
class Source:
    """A file on this machine. `name` is what people know it by, and gives the extension."""

    path: Path
    name: str
    envelope: Envelope | None = field(default=None, kw_only=True, compare=False)
    # What people have made of its rejects.
    mending: Mending | None = field(default=None, kw_only=True, compare=False)
    sieve: Sieve | None = field(default=None, kw_only=True, compare=False)
    # Gets an ending, and gives the file of the same name with it, such as a table's memos, if they came together.
    beside: Callable[[str], Source | None] = field(default=_came_alone, kw_only=True, compare=False)
    # Opens a sample, in the place of the layout's `password`.
    password: str | None = field(default=None, kw_only=True, compare=False, repr=False)

    @classmethod
    def in_its_folder(cls, path: Path) -> Source:
        """A file that a person has named, with those that lie beside it."""

        def beside(ending: str) -> Source | None:
            others = (path.with_suffix(ending), path.with_suffix(ending.upper()))
            return next((cls(other, other.name) for other in others if other.is_file()), None)

        return cls(path, path.name, beside=beside)


@dataclass(frozen=True)
class Part(Source):
    """One table of a file that may have several, such as a workbook's sheet. Its name does not tell its type."""

    record_type: str


@dataclass(frozen=True)
class Reject:
    """A record that could not be read exactly, with its place and the reason."""

    file: str
    position: int
    # What `position` counts: "line" and "row" from 1, "offset" (bytes) from 0.
    unit: str
    raw: str
    column: str
    reason: str

    def __str__(self) -> str:
        column = f", column {self.column!r}" if self.column else ""
        return f"{self.file}, {self.unit} {self.position}{column}: {self.reason}"


@dataclass(frozen=True)
class Cells:
    """One record's values by the reader's columns, and the reason for each column that has none."""

    values: Mapping[str, pa.Scalar | str | None]
    faults: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> Cells:
        return cls({name: rows[name][0] for name in rows.schema.names})


@dataclass(frozen=True)
class Chunk:
    """Some records of one file. A later chunk may have further columns, or a wider type for an undeclared one."""

    file: str
    rows: pa.RecordBatch
    # Where each row starts (int64), in `unit`.
    positions: pa.Array
    unit: str
    rejects: list[Reject] = field(default_factory=list)
    # The record behind a row, by its index, for the reject that a field may yet make of it.
    raw: Callable[[int], str] | None = None
    # Semicolons part the fields where the comma is the decimal mark.
    has_semicolons: bool = False
    # The types that some columns of text would have but for the labels of totals, should those rows be left out.
    types_without_totals: Mapping[str, pa.DataType] = field(default_factory=dict)
    # How many totals were left out of it. They are no records, and count as skipped.
    skipped: int = 0
    # For a repair: reads other text in the place of the record at a position. A fault in the whole is a DataError.
    reread: Callable[[int, str], Cells] | None = None
    # Takes the reject at a position apart, if only some of its values are at fault.
    salvage: Callable[[int], Cells | None] | None = None
    # For a trace: gets a record's text and its values, and gives where each column starts and ends. None for JSON.
    spans: Callable[[str, Mapping[str, object]], Mapping[str, tuple[int, int]]] | None = None
    # Where lines are counted through pages: the position at which each page starts, as far as the file is read.
    page_starts: Sequence[int] = ()


def page_at(page_starts: Sequence[int], position: int) -> int | None:
    return bisect_right(page_starts, position) or None


def on_page(reason: str, page_starts: Sequence[int], position: int) -> str:
    """Add the page to a reject's reason, if the file has pages that its position does not tell."""
    return f"{reason} It is on page {page:,}." if (page := page_at(page_starts, position)) else reason


class Sieve(Protocol):
    """Lets only some of a file's records through, for a trace."""

    def before(self, chunks: Iterable[Chunk]) -> Iterable[Chunk]:
        """Gets the chunks as the reader gives them."""

    def after(self, chunk: Chunk, shaped: Chunk, sources: Mapping[str, str]) -> Chunk:
        """Gets one as it was read and as it is shaped, and the file's column behind each of the latter's."""


class GroupFooter(NamedTuple):
    """A group's trailer record, or a report's total line, or several that belong together."""

    line: int
    text: str
    values: Mapping[str, object]


@dataclass
class Summary:
    """What a reader learns beside the rows. It is complete once the last chunk has been taken."""

    # Records that were counted as read, and that the layout chose to leave out.
    filtered: int = 0
    # Lines that are no records, and so not counted as read: titles, headers, blanks, comments, trailers.
    skipped: int = 0
    header_lines: list[str] = field(default_factory=list)
    footers: list[GroupFooter] = field(default_factory=list)
    trailer_lines: list[str] = field(default_factory=list)
    header_values: Mapping[str, object] = field(default_factory=dict)
    trailer_values: Mapping[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_footer(self, footer: GroupFooter, limits: Limits) -> None:
        if limits.footers:
            self.footers.append(footer)
        if len(self.footers) > limits.footers:
            raise DataError(f"The file has more than {limits.footers:,} footers, the most that `by` can check.")


# Yields at least one chunk, even of no rows, so that the columns are known. A fault of the whole file is a DataError.
Reader = Callable[[Source, CommonSettings, Limits, Summary], Iterator[Chunk]]
