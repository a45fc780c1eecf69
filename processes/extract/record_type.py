"""What a record type declares about itself."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

from processes.extract.contract import Limits, Part, Reader, Source
from processes.extract.settings import CommonSettings, TextLineSettings, TextSettings, codec_name

MessageTest = Callable[[bytes], bool]
Proposer = Callable[[Source, Limits, TextSettings], CommonSettings | None]


@dataclass(frozen=True, kw_only=True)
class RecordType:
    """One kind of file: its settings, how it is read, and the traits that the steps after reading go by.

    Declarations are loaded with every definition. So their functions import pyarrow and numpy only when called.
    """

    # The value of `record_type` in a layout, and what the pages call it.
    name: str
    label: str
    # Its fields become keys of `Layout`, and its `__post_init__` checks them.
    settings: type[CommonSettings]
    # Files that end so are of this type, where the layout names none.
    extensions: tuple[str, ...] = ()
    read: Reader
    # Yields the tables of a file that may have several. Each is read, and accounted for, as a file is.
    split: Callable[[Source, CommonSettings, Limits], Generator[Part, None, None]] | None = None
    # Gives the settings that fit a sample in a stated encoding, or None if it is not of this type. Fields are only
    # named, not typed. A type with no extensions is tried on text in which no delimiter is found.
    propose: Proposer | None = None
    # As `propose`, for text that is plainly of this type though it has a delimiter.
    recognize: Proposer | None = None
    # Gives the project's checks that pass on a sample under a layout, as plain data.
    propose_checks: Callable[[Source, CommonSettings, Limits], list[dict[str, object]]] = lambda *_: []
    # What a person should check in any proposal of this type.
    proposal_note: str = ""

    # The reader goes through the file once, so it can read straight from an archive. Others get the file unpacked.
    is_streamed: bool = False
    # The reader spends its time in numpy and Arrow, so it pays to run it on a thread beside the conversion.
    is_read_ahead: bool = False
    # Each record names its own values. So a column may first appear in the last record, and empty text is not null.
    has_keyed_records: bool = False
    # It is usual to leave out a value that is empty, and with it the name.
    omits_empty_values: bool = False
    # `address` stands for `address.city` too.
    has_nested_columns: bool = False
    # The file says what type each column has. So a proposal keeps to those, and empty text is not null.
    has_stated_types: bool = False
    # Numbers are written as in the sender's country, so the file as a whole is asked what 12.500 means.
    may_have_decimal_commas: bool = False
    # Columns are set by their offsets in a line, so a preview shows the lines under a ruler.
    has_ruler: bool = False
    # The bytes are no text: a rejected message is shown in hex, and messages are joined with no line ends.
    is_binary: bool = False
    # Gives the test of whether a message is exactly one record, or None if under this layout none is. Messages that
    # pass are read as one file, which is many times quicker.
    one_record_test: Callable[[CommonSettings], MessageTest | None] = lambda layout: None


def can_join_lines(settings: TextLineSettings) -> bool:
    """Whether messages of one line each read the same when they are joined with line feeds."""
    is_plain_line_feed = "\n".encode(codec_name(settings.encoding)) == b"\n"
    return is_plain_line_feed and not settings.num_header_lines and not settings.num_trailer_lines


def is_one_line(message: bytes) -> bool:
    line = message.removesuffix(b"\n").removesuffix(b"\r")
    return b"\n" not in line and b"\r" not in line
