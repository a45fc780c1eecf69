"""The two kinds of fixed-width file: records of bytes, and lines of text.

A record is a `str` in both. That of a binary file has a character for each byte, as Latin-1 gives it.
"""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.errors import DataError
from exports.common.groups import in_groups
from exports.writers.columns import Column as Values
from exports.writers.text import bytes_of
from processes.extract.binary.framing import PREFIX_BYTES, frames
from processes.extract.binary.settings import BinarySettings
from processes.extract.contract import Limits, Source
from processes.extract.decoding import INVALID
from processes.extract.fixed_text.settings import FixedTextSettings
from processes.extract.fixed_width.strings import REPLACEMENT, code_page
from processes.extract.settings import codec_name
from processes.extract.text_lines import EBCDIC_NEW_LINE, numbered_lines
from processes.fixed_output.plan import Settings

# A row for each record, and in it the code of each byte or character.
Cells = NDArray[np.unsignedinteger]
# The most that the two bytes of a length can say, and the largest block that z/OS takes on a disk.
LONGEST_RECORD, LARGEST_BLOCK = 0xFFFF - PREFIX_BYTES, 32_760
RECORDS_AT_ONCE = 1024


class Medium(ABC):
    """How one layout's records are made of text, and how they stand in a file."""

    unit: ClassVar[str]
    cell: ClassVar[str]
    # Makes a record's text of its cells.
    cell_codec: ClassVar[str]
    # The cell of a place that holds nothing.
    blank: int
    # Whether digits are those of ASCII.
    is_ascii: bool
    longest: int

    def __init__(self, settings: Settings) -> None:
        self.encoding = settings.encoding
        self.page = code_page(codec_name(settings.encoding))

    @abstractmethod
    def cells(self, texts: pa.Array, given: Values, width: int, padding: str, is_right: bool = False) -> Cells:
        """Pads and encodes text that has no nulls. It refuses the value of `given` whose text does not fit."""

    @abstractmethod
    def write(self, path: Path, records: Iterable[str]) -> None: ...

    @abstractmethod
    def records(self, path: Path) -> Iterator[tuple[int, str]]:
        """Yields all the records of a file, each with the position that the reader gives it."""

    def text(self, record: str) -> str:
        """The record as a pattern sees it."""
        return record

    def _padded(self, texts: pa.Array, given: Values, width: int, padding: str, is_right: bool) -> str:
        lengths = pc.utf8_length(texts).to_numpy()
        if (long := np.flatnonzero(lengths > width)).size:
            self._refuse_long(given, int(long[0]), int(lengths[long[0]]), width)
        return bytes_of((pc.utf8_lpad if is_right else pc.utf8_rpad)(texts, width, padding)).decode()

    def _refuse_long(self, given: Values, index: int, length: int, width: int) -> NoReturn:
        given.refuse(index, f"takes {length:,} {self.unit}, and the layout has {width:,}. Shorten it with a formula.")

    def _refuse_character(self, given: Values, index: int, character: str) -> NoReturn:
        given.refuse(index, f"holds {character!r}, which {self.encoding} lacks. Replace that with a formula.")


class Lines(Medium):
    unit, cell, cell_codec = "characters", "<u4", "utf-32-le"
    blank, is_ascii, longest = ord(" "), True, LONGEST_RECORD

    def __init__(self, settings: FixedTextSettings, line_end: str) -> None:
        super().__init__(settings)
        self.settings, self.line_end = settings, line_end
        is_ebcdic = self.page.characters[0x40:0x41] == " "
        self._line_ends = f"[\r\n{EBCDIC_NEW_LINE * is_ebcdic}]"

    def cells(self, texts: pa.Array, given: Values, width: int, padding: str, is_right: bool = False) -> Cells:
        given.refuse_any(
            pc.match_substring_regex(texts, self._line_ends), "has a line break, which would end the record."
        )
        text = self._padded(texts, given, width, padding, is_right)
        try:
            text.encode(self.page.codec)
        except UnicodeEncodeError as error:
            self._refuse_character(given, error.start // width, text[error.start])
        return np.frombuffer(text.encode(self.cell_codec), self.cell).reshape(-1, width)

    def write(self, path: Path, records: Iterable[str]) -> None:
        with path.open("w", encoding=self.page.codec, newline="") as file:
            for some in in_groups(records, RECORDS_AT_ONCE):
                file.write(self.line_end.join(some) + self.line_end)

    def records(self, path: Path) -> Iterator[tuple[int, str]]:
        for line in numbered_lines(Source(path, path.name), self.settings, Limits()) if path.stat().st_size else ():
            if INVALID in line[1]:
                raise DataError(
                    f"Line {line[0]:,} of {path.name} is not {self.encoding} text. Mend it, or move it away."
                )
            yield line

    def follow(self, existing: Path) -> None:
        """Ends lines as the first line of that file ends."""
        with existing.open(encoding=self.page.codec, errors="replace", newline="") as file:
            line = file.readline(LONGEST_RECORD)
        ends = ("\r\n", "\n", "\r", *filter(self._line_ends.__contains__, EBCDIC_NEW_LINE))
        self.line_end = min((end for end in ends if end in line), key=line.index, default=self.line_end)


class Binary(Medium):
    unit, cell, cell_codec = "bytes", "u1", "latin-1"

    def __init__(self, settings: BinarySettings) -> None:
        super().__init__(settings)
        self.settings, self.is_ascii = settings, self.page.is_ascii
        # Python marks the start of such text, which no column has room for.
        self._codec = "utf-8" if self.page.codec == "utf-8-sig" else self.page.codec
        space = " ".encode(self._codec)
        self.blank = space[0] if len(space) == 1 else 0
        most = LARGEST_BLOCK - 2 * PREFIX_BYTES if settings.record_format == "variable_blocked" else LONGEST_RECORD
        width = settings.record_width or most
        self.longest = width if settings.record_format == "fixed" or settings.length_column else min(width, most)

    def cells(self, texts: pa.Array, given: Values, width: int, padding: str, is_right: bool = False) -> Cells:
        if self.page.is_single_byte or (self.is_ascii and bytes_of(texts).isascii() and padding.isascii()):
            text = self._padded(texts, given, width, padding, is_right)
            characters = self.page.characters if self.page.is_single_byte else self.page.characters[:128]
            try:
                # U+FFFE marks a byte that stands for no character.
                table = codecs.charmap_build(characters.replace(REPLACEMENT, "\ufffe").ljust(256, "\ufffe"))
                data = codecs.charmap_encode(text, "strict", table)[0]
            except UnicodeEncodeError as error:
                self._refuse_character(given, error.start // width, text[error.start])
        else:
            each = enumerate(texts.to_pylist())
            data = b"".join(self._encoded(text, given, index, width, padding, is_right) for index, text in each)
        return np.frombuffer(data, np.uint8).reshape(-1, width)

    def _encoded(self, text: str, given: Values, index: int, width: int, padding: str, is_right: bool) -> bytes:
        """Encodes one value whose characters may take several bytes."""
        codec = self._codec
        try:
            size = len(text.encode(codec))
            fill = padding * ((width - size) // (len((2 * padding).encode(codec)) - len(padding.encode(codec))))
            data = (fill + text if is_right else text + fill).encode(codec)
        except UnicodeEncodeError as error:
            self._refuse_character(given, index, error.object[error.start])
        if len(data) > width:
            self._refuse_long(given, index, size, width)
        return data.ljust(width, bytes([self.blank]))

    def write(self, path: Path, records: Iterable[str]) -> None:
        if self.settings.record_format != "fixed" and not self.settings.length_column:
            records = map(self._with_length, records)
        if self.settings.record_format == "variable_blocked":
            records = map(self._with_length, _blocks(records))
        with path.open("wb") as file:
            for some in in_groups(records, 1 if self.settings.record_format == "variable_blocked" else RECORDS_AT_ONCE):
                file.write("".join(some).encode(self.cell_codec))

    def records(self, path: Path) -> Iterator[tuple[int, str]]:
        with path.open("rb") as file:
            for block in frames(file, self.settings, Limits()):
                data, before = block.data.decode(self.cell_codec), block.base - block.prefix
                for start, length in zip(block.starts.tolist(), block.lengths.tolist(), strict=True):
                    yield before + start, data[start : start + length]

    def text(self, record: str) -> str:
        return record.encode(self.cell_codec).decode(self.page.codec, "replace")

    def _with_length(self, content: str) -> str:
        """Puts two bytes of length and two zeros in front."""
        length = len(content) + PREFIX_BYTES * self.settings.length_includes_prefix
        return f"{length.to_bytes(2, self.settings.length_endianness).decode(self.cell_codec)}\0\0{content}"


def medium_of(settings: Settings, line_end: str) -> Medium:
    return Binary(settings) if isinstance(settings, BinarySettings) else Lines(settings, line_end)


def _blocks(records: Iterable[str]) -> Iterator[str]:
    block, size = list[str](), PREFIX_BYTES
    for record in records:
        if block and size + len(record) > LARGEST_BLOCK:
            yield "".join(block)
            block, size = [], PREFIX_BYTES
        block.append(record)
        size += len(record)
    if block:
        yield "".join(block)
