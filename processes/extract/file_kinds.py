"""Tells what a file is by its first bytes, so that a wrong one is refused by its kind.

Nothing gets past such a refusal. So a sign that text could start with, such as MZ, counts only with binary after it.
"""

import re
import struct
from contextlib import suppress
from typing import IO, NamedTuple

from exports.common.errors import DataError

START_BYTES = 32 * 1024
ASK = "Ask for the rows as CSV or as a workbook."
GIVE_KEY = "Give the input `decrypt`, with your key."
UNPACK = "Unpack it first, or ask for a .zip or .gz."
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


class Kind(NamedTuple):
    name: str
    # The record types that may be given it. The first is the one to choose, unless there is other advice.
    read_by: tuple[str, ...] = ()
    advice: str = ""

    def refusal(self) -> DataError:
        if self.advice:
            return DataError(f"This is {self.name}. {self.advice}")
        if self.read_by:
            return DataError(f"This is {self.name}. To read it, set `record_type` to {self.read_by[0]}.")
        return DataError(f"This is {self.name}, which cannot be read as rows. {ASK}")


WORKBOOK = Kind("a workbook", ("excel",))
WORD, SLIDES = Kind("a Word document"), Kind("a PowerPoint presentation")
OFFICE = Kind("an Office file", ("excel",), "If it is a workbook, set `record_type` to excel.")
ZIP = Kind("a workbook or an archive", ("excel",), "Give it its real extension, such as .xlsx or .zip.")
GZIP = Kind("a gzip archive", (), "Let its name end in .gz.")
XML = Kind("an XML document", ("xml", "excel", "report", "fixed_width_text", "fixed_width_binary"))
DBASE = Kind("a dBase table", ("dbase",))
PROGRAM = Kind("a program")
# An entry of a zip that starts as Office's do. A zip of workbooks has such entries too, but starts with a file's name.
_ENTRY = rb"(?=PK\x03\x04.{26}(?:\[Content_Types|_rels/|docProps/|xl/|word/|ppt/)).*?PK\x03\x04.{26}"
# Of these, the first that matches counts.
SIGNS = {
    rb"PAR1[\x15\x19]|PARE.{0,99}[\0-\x08]": Kind("a Parquet file", ("parquet",)),
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": Kind("an Access database", ("access",)),
    rb"\s*%PDF-\d": Kind("a PDF", ("pdf_table", "report")),
    rb"(?:\xef\xbb\xbf)?\s*<\?xml\s|(?:\xff\xfe|\xfe\xff\0)<\0\?\0x\0m\0l": XML,
    rb"PK\x03\x04.{26}mimetype.{0,40}opendocument\.spreadsheet": WORKBOOK,
    rb"PK\x03\x04.{26}mimetype.{0,40}opendocument\.(?:text|presentation|graphics)": Kind("an OpenDocument file"),
    _ENTRY + rb"xl/(?:work|_rels/|styles|theme/|sharedStrings)": WORKBOOK,
    _ENTRY + rb"word/(?:_rels/)?document\d?\.xml": WORD,
    _ENTRY + rb"ppt/(?:_rels/)?(?:presentation\.xml|slide)": SLIDES,
    rb"PK\x03\x04": ZIP,
    COMPOUND_FILE: OFFICE,
    rb"\x1f\x8b\x08": GZIP,
    rb"7z\xbc\xaf\x27\x1c": Kind("a 7z archive", (), UNPACK),
    rb"Rar!\x1a\x07": Kind("a RAR archive", (), UNPACK),
    rb"BZh[1-9]1AY&SY": Kind("a bzip2 archive", (), UNPACK),
    rb"\xfd7zXZ\0": Kind("an xz archive", (), UNPACK),
    rb"\x28\xb5\x2f\xfd": Kind("a Zstandard archive", (), UNPACK),
    rb"MSCF\0\0\0\0": Kind("a cabinet archive", (), UNPACK),
    rb".{257}ustar(?:\x0000|  \0)": Kind("a tar archive", (), UNPACK),
    rb"-----BEGIN PGP MESSAGE-----|(?:[\x84\xc1].|[\x85\xc1]..)\x03.{8}[\x01\x10\x12][\x01-\x10]": Kind(
        "a message that is encrypted with PGP", (), GIVE_KEY
    ),
    rb"SQLite format 3\0": Kind("a SQLite database", (), "Read it with a connection and a query."),
    rb".{8}DUCK.\0{7}": Kind("a DuckDB database"),
    rb"Obj\x01.{1,3}avro\.": Kind("an Avro file"),
    rb"ORC[\0-\x08\x11]": Kind("an ORC file"),
    rb"ARROW1\0\0": Kind("an Arrow file"),
    rb"\x89HDF\r\n\x1a\n": Kind("an HDF5 file"),
    rb"\0{12}\xc2\xea\x81\x60": Kind("a SAS data set"),
    rb"\$FL[23]@\(#\)": Kind("an SPSS file"),
    rb"\0\0\x27\x0a\0{20}.{4}\xe8\x03": Kind("a shapefile's geometry", (), "Its rows are in the .dbf beside it."),
    rb"\x89PNG\r\n\x1a\n": Kind("a PNG image"),
    rb"\xff\xd8\xff[\xdb\xe0-\xef\xfe]": Kind("a JPEG image"),
    rb"GIF8[79]a.{0,99}[\0-\x08]": Kind("a GIF image"),
    rb"II\*\0.{3}\0|MM\0\*\0": Kind("a TIFF image"),
    rb"BM.{4}\0{4}..\0\0[\x0c\x28\x38\x6c\x7c]\0\0\0": Kind("a BMP image"),
    rb"RIFF.{4}WEBPVP8": Kind("a WebP image"),
    rb"\0\0\0.ftyp(?:hei|mif|avif)": Kind("a HEIF image"),
    rb"RIFF.{4}(?:WAVEfmt |AVI LIST)|\0\0\0.ftyp|ID3[\x02-\x04]\0|OggS\0|fLaC[\0\x80]|\x1a\x45\xdf\xa3": Kind(
        "a sound or video file"
    ),
    rb"\{\\rtf1": Kind("an RTF document"),
    rb"!BDN.{4}SM": Kind("an Outlook mailbox"),
    rb"\x7fELF|MZ.[\0\x01].{56}..\0\0|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe\0|\0asm\x01\0": PROGRAM,
}
# By the name of a stream, what a compound file of Office 97 to 2003 is.
STREAMS = {
    "Workbook": WORKBOOK,
    "WordDocument": WORD,
    "PowerPoint Document": SLIDES,
    "__substg1.0_": Kind("an Outlook message", (), "Save its attachment, and read that."),
}
_ANY_SIGN = re.compile(b"|".join(b"(%s)" % sign for sign in SIGNS), re.DOTALL)
_KINDS = list(SIGNS.values())


def kind_of(start: bytes) -> Kind | None:
    """Name the kind of file that starts so. None for plain text, and for all that is not known."""
    if found := _ANY_SIGN.match(start[:START_BYTES]):
        return _KINDS[(found.lastindex or 0) - 1]
    return DBASE if _is_dbase(start) else None


def kind_in(file: IO[bytes]) -> Kind | None:
    """As `kind_of`, for an open file. One that can seek also tells the old Office formats apart."""
    start = file.read(START_BYTES)
    kind = kind_of(start)
    if kind is OFFICE and hasattr(file, "seek"):
        with suppress(struct.error, OSError, ValueError, OverflowError):
            shift, sector = struct.unpack_from("<30xH16xI", start)
            file.seek((sector + 1) << shift)
            directory = file.read(4096)
            return next((each for name, each in STREAMS.items() if name.encode("utf-16-le") in directory), kind)
    return kind


def _is_dbase(start: bytes) -> bool:
    """dBase has no sign but its shape: a version, a date, and a first field with a name and a type."""
    shape = rb"[\x03-\x05\x30-\x32\x43\x63\x83\x8b\x8c\x8e\xcb\xe5\xf5\xfb].[\0-\x0c][\0-\x1f].{8}\0\0.{18}"
    return bool(re.match(shape + rb"(?:[^\0- ].{9}\0|.{36}[^\0- ].{30}\0)[A-Z@+]", start, re.DOTALL))
