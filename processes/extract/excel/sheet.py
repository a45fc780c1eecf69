"""Gets a sheet's rows out of a workbook.

calamine holds the whole rectangle between a sheet's farthest cells, and a failed allocation ends its process. So it
runs in a process of its own, which may take memory and time in proportion to the workbook's size and no more.
"""

import json
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

from exports.common.errors import DataError
from exports.common.shapes import nearest
from processes.extract.contract import Limits, Source
from processes.extract.excel.cells import Cell
from processes.extract.excel.settings import ExcelSettings, cell_bounds

Row = tuple[int, list[Cell]]

PROGRAM = Path(__file__).with_name("dump_sheet.py")
LEAST_MEMORY, MEMORY_PER_BYTE = 192 * 1024**2, 24
LEAST_CPU_SECONDS, BYTES_PER_CPU_SECOND = 20, 250_000
WATCH_SECONDS = 0.01
ZIP_START, COMPOUND_FILE_START = b"PK", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Sheet:
    """A sheet's rows in a temporary file, which can be read many times."""

    name: str
    # Every worksheet of the workbook.
    names: list[str]
    file: IO[bytes]

    def batches(self) -> Iterator[list[Row]]:
        """Yield the rows that are not empty, from the start. Only one such pass can be under way at a time."""
        self.file.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self.file)


@dataclass(frozen=True)
class _Outcome:
    """What the program reports at its end: the sheet that it found among all, or an error."""

    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    error: str | None = None
    has_password: bool = False


@contextmanager
def open_sheet(source: Source, layout: ExcelSettings, limits: Limits) -> Iterator[Sheet]:
    """Dump the layout's sheet to a temporary file. An xlsx that is too spread out is tried again sparsely."""
    size, is_xlsx = _inspect(source.path, limits)
    request = {"path": str(source.path), "sheet": layout.sheet, "bounds": cell_bounds(layout.range or "A1")}
    with tempfile.TemporaryFile() as file:
        result = _dump({**request, "sparse": False}, file, size)
        if result and "Cell limit exceeded" in (result.error or ""):
            result = None
        if result is None and is_xlsx:
            result = _dump({**request, "sparse": True}, file, size)
        if result is None:
            raise DataError(
                "The workbook takes far more memory or time than its size explains. It is damaged, or has cells far "
                "from the rest: delete those, or save it as xlsx."
            )
        if result.has_password:
            raise DataError("The workbook has a password. Save it without one.")
        if result.error is not None:
            raise DataError(f"The workbook is damaged, or is none: {result.error[:200]}")
        if result.sheet is None:
            raise DataError(f"There is no sheet {layout.sheet or 1!r}. {nearest(layout.sheet or '', result.sheets)}")
        yield Sheet(result.sheet, result.sheets, file)


def _inspect(path: Path, limits: Limits) -> tuple[int, bool]:
    """Give the workbook's unpacked size, and whether it is an xlsx. Refuses what is none, or too large."""
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise DataError("The file is empty.")
    size, is_xlsx = path.stat().st_size, False
    if start.startswith(ZIP_START):
        try:
            with zipfile.ZipFile(path) as archive:
                size = sum(part.file_size for part in archive.infolist())
                is_xlsx = "xl/workbook.xml" in archive.namelist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise DataError(f"The workbook is damaged or cut short: {error}") from None
    elif start != COMPOUND_FILE_START:
        raise DataError(
            f"This is no workbook: it starts with {start.decode('latin-1')!r}. "
            "If it is text under a workbook's name, set record_type to delimited; if a web page, save it as xlsx."
        )
    if size > limits.unpacked_bytes:
        raise DataError(f"The workbook unpacks to {size:,} bytes, and the limit is {limits.unpacked_bytes:,}.")
    return size, is_xlsx


def _dump(request: dict[str, object], file: IO[bytes], size: int) -> _Outcome | None:
    """Run the program that writes the rows to `file`. None if it died, or had to be stopped."""
    file.seek(0)
    file.truncate()
    memory = min(LEAST_MEMORY + MEMORY_PER_BYTE * size, LEAST_MEMORY + psutil.virtual_memory().available * 3 // 4)
    seconds = LEAST_CPU_SECONDS + size / BYTES_PER_CPU_SECOND
    with tempfile.TemporaryFile() as messages:
        command = [sys.executable, "-P", str(PROGRAM), json.dumps(request)]
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=messages)
        try:
            _watch(program, memory, seconds)
        finally:
            program.kill()
        if program.wait():
            return None
        messages.seek(0)
        return _Outcome(**json.loads(messages.read().splitlines()[-1]))


def _watch(program: subprocess.Popen[bytes], memory: int, seconds: float) -> None:
    """Wait for the program to end, and kill it if it passes its memory or its CPU time."""
    while program.poll() is None:
        with suppress(psutil.Error):
            process = psutil.Process(program.pid)
            # On Windows, a virtual environment's python.exe only starts the real one.
            for each in [process, *(process.children() if psutil.WINDOWS else ())]:
                if each.memory_info().rss > memory or each.cpu_times().user > seconds:
                    each.kill()
        with suppress(subprocess.TimeoutExpired):
            program.wait(WATCH_SECONDS)
