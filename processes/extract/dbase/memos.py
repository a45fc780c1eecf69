"""Reads the long values that a table keeps in a file beside it, in numbered blocks."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from exports.common.errors import DataError
from processes.extract.archives import inner_name, on_disk
from processes.extract.contract import Limits, Source
from processes.extract.dbase.header import VISUAL_FOXPRO, Header

FOXPRO = (*VISUAL_FOXPRO, 0xF5, 0xFB)
DBASE_III, DBASE_III_BLOCK = 0x83, 512
# A memo of dBase IV starts with this and its length. One of dBase III just ends, with END.
COUNTED, END = b"\xff\xff\x08\x00", b"\x1a"


class Memos:
    def __init__(self, file: IO[bytes], name: str, version: int, limits: Limits) -> None:
        self._file, self._name, self._limits = file, name, limits
        self._is_foxpro = name.lower().endswith(".fpt")
        start = file.read(22).ljust(22, b"\0")
        size = struct.unpack_from(">6xH" if self._is_foxpro else "<20xH", start)[0]
        self._block = DBASE_III_BLOCK if not size or (version == DBASE_III and not self._is_foxpro) else size

    def at(self, number: int) -> bytes:
        """Give the memo that starts in a block. One that is not whole is a DataError."""
        self._file.seek(number * self._block)
        start = self._file.read(8)
        if len(start) == 8 and (self._is_foxpro or start.startswith(COUNTED)):
            length = int.from_bytes(start[4:], "big") if self._is_foxpro else int.from_bytes(start[4:], "little") - 8
            is_start = not self._is_foxpro or int.from_bytes(start[:4], "big") <= 2
            if is_start and length >= 0 and len(data := self._file.read(self._allowed(length))) == length:
                return data
        elif not self._is_foxpro:
            blocks = [start]
            while blocks[-1] and END not in blocks[-1]:
                self._allowed(len(blocks) * DBASE_III_BLOCK)
                blocks.append(self._file.read(DBASE_III_BLOCK))
            if blocks[-1]:
                return b"".join(blocks).partition(END)[0]
        raise DataError(
            f"{self._name} lacks the memo in block {number:,}. It is cut short, or belongs to another table."
        )

    def _allowed(self, length: int) -> int:
        if length > self._limits.record_bytes:
            raise DataError(f"A memo in {self._name} is longer than the limit of {self._limits.record_bytes:,} bytes.")
        return length


@contextmanager
def opened_memos(source: Source, header: Header, column: str, limits: Limits) -> Iterator[Memos]:
    """Open a table's memo file, for the sake of `column`."""
    endings = (".fpt", ".dbt") if header.version in FOXPRO else (".dbt", ".fpt")
    side = source.beside(endings[0]) or source.beside(endings[1])
    if side is None:
        name = PurePosixPath(inner_name(source)).stem + endings[0]
        raise DataError(
            f"The column {column!r} is a memo, whose values are in the file {name}. Have both files sent in one zip, "
            "or put the column in `exclude_columns`."
        )
    with on_disk(side) as plain, plain.path.open("rb") as file:
        yield Memos(file, PurePosixPath(side.name).name, header.version, limits)
