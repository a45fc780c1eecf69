"""Reads the header of a table of dBase III to 7, Clipper, FoxPro or Visual FoxPro.

After 32 bytes, each field has 32: name (11), type, unused (4), width, decimals, flags. dBase 7 has the name of its
code page in 36 more bytes, and then 48 for a field: name (32), type, width, decimals.
"""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from exports.common.errors import DataError, SettingError
from exports.writers.dbase.header import CODE_PAGE, ENCRYPTED, MARKS, START
from processes.extract.archives import open_bytes
from processes.extract.contract import Source
from processes.extract.settings import TextSettings, codec_name

FIRST_BYTES = 32
FIELD, FIELD_OF_7 = struct.Struct("<11sc4xBBB13x"), struct.Struct("<32scBBB12x")
DBASE_7, VISUAL_FOXPRO = (0x04, 0x8C), (0x30, 0x31, 0x32)
NULLABLE, BINARY = 0x02, 0x04
NO_TABLE = "This is no dBase table, or its header is damaged."


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    # Where it starts in a record, whose first byte marks it as deleted or not.
    start: int
    width: int
    decimals: int
    is_binary: bool
    # In Visual FoxPro's hidden field, the bits that say that its value is null, and shorter than the field.
    null_bit: int | None
    short_bit: int | None


@dataclass(frozen=True)
class Header:
    version: int
    count: int
    record_length: int
    encoding: str
    fields: list[Field]


def read_header(file: IO[bytes], source: Source, layout: TextSettings) -> Header:
    """Read up to the first record."""
    raw = file.read(FIRST_BYTES)
    if len(raw) < FIRST_BYTES:
        raise DataError(NO_TABLE if raw else "The file is empty.")
    version, _, count, length, record_length = START.unpack_from(raw)
    raw += file.read(max(length - FIRST_BYTES, 0))
    shape, first = (FIELD_OF_7, 68) if version in DBASE_7 else (FIELD, FIRST_BYTES)
    described = []
    for place in range(first, len(raw) - shape.size + 1, shape.size):
        if raw[place] in b"\r\0":
            break
        described.append(shape.unpack_from(raw, place))
    # Clipper keeps the high byte of a long text's width in the place of the decimals.
    has_long_texts = 1 + sum(each[2] for each in described) != record_length
    encoding = _encoding(raw, source, layout)
    fields, start, bits = [], 1, iter(range(2 * len(described)))
    for name, kind, width, decimals, flags in described:
        flags = flags if version in VISUAL_FOXPRO else 0
        width += 256 * decimals if has_long_texts and kind == b"C" else 0
        short_bit = next(bits) if kind in b"VQ" and version in VISUAL_FOXPRO else None
        null_bit = next(bits) if flags & NULLABLE else None
        name = name.partition(b"\0")[0].decode(encoding, "replace").strip()
        fields.append(
            Field(name, kind.decode("latin-1"), start, width, decimals, bool(flags & BINARY), null_bit, short_bit)
        )
        start += width
    if not fields or start != record_length or len(raw) < length or not all(field.width for field in fields):
        raise DataError(NO_TABLE)
    if raw[ENCRYPTED] == 1:
        raise DataError("The table is encrypted. Ask for a copy that is not.")
    return Header(version, count, record_length, encoding, fields)


def _encoding(raw: bytes, source: Source, layout: TextSettings) -> str:
    """The layout's encoding if it is set, or that in a .cpg beside the table, or the table's own, or else UTF-8."""
    stated = encoding_beside(source)
    if not stated and raw[0] in DBASE_7 and (driver := re.match(rb"DB(\d{3}|WIN)", raw[FIRST_BYTES:])):
        stated = "cp1252" if driver[1] == b"WIN" else f"cp{driver[1].decode()}"
    if layout.encoding == TextSettings.encoding:
        with suppress(SettingError):
            return codec_name(
                stated or next((name for name, marks in MARKS.items() if raw[CODE_PAGE] in marks), "utf-8")
            )
    return codec_name(layout.encoding)


def encoding_beside(source: Source) -> str:
    """The encoding that a .cpg beside the table names. Empty if there is none, or it names no known one."""
    if side := source.beside(".cpg"):
        with open_bytes(side) as file, suppress(SettingError):
            stated = file.read(64).decode("utf-8-sig", "replace").strip()
            stated = re.sub(r"^(?:ANSI |OEM )?(?!8859)(\d+)$", r"cp\1", stated)
            # A layout's `utf-8` is the default, which does not overrule a table's mark.
            return codec_name(re.sub(r"^8859-?", "iso-8859-", stated)).replace("utf-8", "utf8")
    return ""
