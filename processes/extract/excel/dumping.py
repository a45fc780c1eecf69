"""Gets sheets' rows out of a workbook.

calamine holds the whole rectangle between a sheet's farthest cells, and a failed allocation ends its process. So it
runs in a process of its own, which may take memory and time in proportion to the workbook's size and no more.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypedDict

import psutil

from exports.common.errors import DataError
from processes.extract.excel.dump_sheet import Batch, Bounds

PROGRAM = Path(__file__).with_name("dump_sheet.py")
LEAST_MEMORY, MEMORY_PER_BYTE = 192 * 1024**2, 24
LEAST_CPU_SECONDS, BYTES_PER_CPU_SECOND = 20, 250_000
WATCH_SECONDS = 0.01


class DumpedSheet(TypedDict):
    batches: list[Batch]
    # The first and the last cell of each merged range, as a row and a column from 0.
    merges: list[list[list[int]]]


@dataclass(frozen=True)
class Dump:
    """What the program reports at its end: the sheets that it wrote among all, or an error."""

    names: list[str] = field(default_factory=list)
    visible: list[str] = field(default_factory=list)
    dumped: dict[str, DumpedSheet] = field(default_factory=dict)
    # Where no sheet is named, the texts in the first rows of the other visible ones.
    heads: dict[str, list[list[str]]] = field(default_factory=dict)
    error: str | None = None
    has_password: bool = False


def dump_sheets(path: Path, kind: str, size: int, wanted: list[str] | None, bounds: Bounds, file: IO[bytes]) -> Dump:
    """Add the wanted sheets' rows to `file`. An xlsx that is too spread out is tried again sparsely."""
    request = {"path": str(path), "wanted": wanted, "bounds": bounds, "kind": kind}
    result = _dump({**request, "is_sparse": False}, file, size)
    if result and "Cell limit exceeded" in (result.error or ""):
        result = None
    if result is None and kind == "xlsx":
        result = _dump({**request, "is_sparse": True}, file, size)
    if result is None:
        raise DataError(
            "The workbook takes far more memory or time than its size explains. It is damaged, or has cells far "
            "from the rest: delete those, or save it as xlsx."
        )
    if result.has_password:
        raise DataError("The workbook has a password. Save it without one.")
    if result.error is not None:
        raise DataError(f"The workbook is damaged, or is none: {result.error[:200]}")
    return result


def _dump(request: dict[str, object], file: IO[bytes], size: int) -> Dump | None:
    """Run the program that writes the rows to `file`. None if it died, or had to be stopped."""
    file.flush()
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
        return Dump(**json.loads(messages.read().splitlines()[-1]))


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
