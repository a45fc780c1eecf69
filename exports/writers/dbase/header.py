"""The header of a dBase file.

32 bytes: version, date (3), record count (4), header length (2), record length (2), and flags at 15, 28 and 29.
Then 32 bytes a field: name (11), type, unused (4), width, decimals. Then 0D.
"""

import codecs
import struct
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from exports.common.errors import DataError

START = struct.Struct("<B3sIHH")
FIELD = struct.Struct("<11sc4xBB14x")
ENCRYPTED, FLAGS, CODE_PAGE = 15, 28, 29
HAS_INDEX = 0x01
DBASE_III = 0x03
# dBase III to 5 and FoxPro, with and without memos. dBase 7 lays its fields out differently.
VERSIONS = (0x03, 0x05, 0x30, 0x83, 0x8B, 0xF5, 0xFB)
# The first mark of each code page is the one to write.
MARKS = {
    "cp437": b"\x01\x09\x0b\x0d\x0f\x11\x15\x18\x19\x1b",
    "cp850": b"\x02\x0a\x0e\x10\x12\x14\x16\x1a\x1d\x25\x37",
    "cp1252": b"\x03\x57\x58\x59",
    "mac-roman": b"\x04",
    "cp852": b"\x64\x1f\x22\x23\x40",
    "cp866": b"\x65\x26",
    "cp865": b"\x66\x08\x17",
    "cp861": b"\x67",
    "cp737": b"\x6a",
    "cp857": b"\x6b",
    "cp863": b"\x1c",
    "cp860": b"\x24",
    "cp950": b"\x78\x4f",
    "cp949": b"\x79\x4e",
    "gbk": b"\x7a\x4d",
    "cp932": b"\x7b\x13",
    "cp874": b"\x7c\x50",
    "cp1255": b"\x7d",
    "cp1256": b"\x7e",
    "cp1250": b"\xc8",
    "cp1251": b"\xc9",
    "cp1254": b"\xca",
    "cp1253": b"\xcb",
    "cp1257": b"\xcc",
}
UNMARKED = ("utf-8", "ascii", "iso8859-1")


@dataclass(frozen=True)
class Field:
    """A column of a dBase file."""

    name: str
    type: str
    width: int
    decimals: int = 0
    # Where it starts in a record, whose first byte marks it as deleted or not.
    start: int = 1

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width)


@dataclass(frozen=True)
class Header:
    """A file's fields and code page, with the header's own bytes."""

    fields: tuple[Field, ...]
    encoding: str
    raw: bytes

    @property
    def count(self) -> int:
        return START.unpack_from(self.raw)[2]

    @property
    def record_length(self) -> int:
        return START.unpack_from(self.raw)[4]

    def with_count(self, count: int) -> bytes:
        """The header's bytes with this number of records, and today's date."""
        today = datetime.now(UTC)
        date = bytes((today.year - 1900, today.month, today.day))
        return self.raw[:1] + date + struct.pack("<I", count) + self.raw[8:]


def new_encoding(given: str | None) -> str:
    """The code page for a new file, cp1252 by default. Refuses one that dBase does not have."""
    encoding = codecs.lookup(given or "cp1252").name
    if encoding not in MARKS and encoding not in UNMARKED:
        raise DataError(f"A dbf file cannot be in {given}. Set `encoding` to one of: {', '.join(MARKS)}, utf-8.")
    return encoding


def new_header(fields: list[Field], encoding: str) -> Header:
    length = FIELD.size * (len(fields) + 1) + 1
    raw = bytearray(START.pack(DBASE_III, bytes(3), 0, length, fields[-1].span.stop).ljust(FIELD.size, b"\0"))
    # cp1252 reads ASCII and the letters of Latin-1 alike.
    raw[CODE_PAGE] = 0 if encoding == "utf-8" else MARKS.get(encoding, MARKS["cp1252"])[0]
    for field in fields:
        raw += FIELD.pack(field.name.encode(), field.type.encode(), field.width, field.decimals)
    return Header(tuple(fields), encoding, bytes(raw) + b"\r")


def read_header(path: Path, given_encoding: str | None) -> Header:
    """Reads a file's header. Refuses a file whose size does not agree with it."""
    damaged = DataError(f"{path.name} is not a dBase III, IV or FoxPro table, or is damaged. Move it away or mend it.")
    with path.open("rb") as file:
        raw = file.read(FIELD.size)
        if len(raw) < FIELD.size or raw[0] not in VERSIONS:
            raise damaged
        _, _, count, length, record_length = START.unpack_from(raw)
        raw += file.read(max(0, length - FIELD.size))
    encoding = _encoding(raw[CODE_PAGE], given_encoding)
    fields, start = [], 1
    for place in range(FIELD.size, len(raw) - FIELD.size + 1, FIELD.size):
        if raw[place] == ord("\r"):
            break
        name, kind, width, decimals = FIELD.unpack_from(raw, place)
        name = name.partition(b"\0")[0].decode(encoding, errors="replace")
        fields.append(Field(name, kind.decode("latin-1"), width, decimals, start))
        start += width
    # Bytes past the last record may be rows that the count has missed, and a rewrite would lose them.
    spare = path.stat().st_size - length - count * record_length
    if not fields or start != record_length or spare < 0 or (spare >= record_length and not _ends_at(path, spare)):
        raise damaged
    return Header(tuple(fields), encoding, raw)


def check_editable(header: Header, path: Path) -> None:
    """Refuses a file that is encrypted or indexed, or has a type of field that we cannot write."""
    if header.raw[ENCRYPTED]:
        raise DataError(f"{path.name} is encrypted, so rows cannot be added to it.")
    if header.raw[FLAGS] & HAS_INDEX:
        raise DataError(
            f"{path.name} has an index (.mdx or .cdx) that new rows would be missing from. Remove it first."
        )
    for field in header.fields:
        if field.type not in "CNFDLM":
            raise DataError(f"{path.name} has the field {field.name!r} of type {field.type}, which cannot be written.")


def _ends_at(path: Path, spare: int) -> bool:
    with path.open("rb") as file:
        file.seek(-spare, 2)
        return file.read(1) == b"\x1a"


def _encoding(mark: int, given: str | None) -> str:
    """A file's code page: its mark's, or else the user's. With neither, only ASCII is sure to be read right."""
    if marked := next((name for name, marks in MARKS.items() if mark in marks), None):
        return marked
    return new_encoding(given) if given else "ascii"
