"""Gets a PDF's pages, one after another.

PDFium may crash on a damaged file, or unpack a small one without end. So it runs in a process of its own, which may
take only so much memory, and so much time for a page.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import msgspec
import psutil

from exports.common.errors import DataError
from processes.extract.contract import Source
from processes.extract.pdf.page import End, Page
from processes.extract.pdf.sample import PdfSample
from processes.extract.pdf.settings import PdfSettings, page_ranges, value_of
from processes.extract.pdf.signature import is_pdf

PROGRAM = "processes.extract.pdf.dump_pages"
ROOT = Path(__file__).parents[3]
MOST_MEMORY, CPU_SECONDS_PER_PAGE = 1024**3, 60
WATCH_SECONDS = 0.05
# Of a sample, which is read several times.
KEPT_PAGES = 400


def read_pages(source: Source, settings: PdfSettings) -> Generator[Page, None, None]:
    """Yield the pages that the settings name. A page or a file that cannot be read is a DataError."""
    if not isinstance(source, PdfSample):
        yield from _read(source, settings, 0)
        return
    count = 0
    while count < len(source.kept):
        if isinstance(kept := source.kept[count], End):
            return
        count += 1
        yield kept
    with closing(_read(source, source.settings, count)) as pages:
        for page in chain[Page | End](pages, [End()]):
            if count == len(source.kept) < KEPT_PAGES:
                source.kept.append(page)
            count += 1
            if isinstance(page, Page):
                yield page


def _read(source: Source, settings: PdfSettings, skip: int) -> Generator[Page, None, None]:
    if not is_pdf(source):
        raise DataError("This is not a PDF." if source.path.stat().st_size else "The file is empty.")
    request = {
        "path": str(source.path),
        "password": source.password or value_of(settings.password),
        "ranges": page_ranges(settings.pages),
        "skip": skip,
    }
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
    ) as program:
        assert program.stdin and program.stdout
        watch, decoder, where = _Watch(program.pid), msgspec.msgpack.Decoder(Page | End), ""
        try:
            with suppress(BrokenPipeError), program.stdin:
                program.stdin.write(json.dumps(request).encode())
            watch.start()
            while (size := int.from_bytes(program.stdout.read(4))) and len(data := program.stdout.read(size)) == size:
                if isinstance(message := decoder.decode(data), End):
                    if message.fault:
                        raise DataError(message.fault)
                    return
                watch.pages, where = watch.pages + 1, f" after page {message.number:,}"
                yield message
        finally:
            watch.is_over.set()
            program.kill()
    raise DataError(
        f"The PDF takes far more memory or time{where} than pages of text do. It is damaged, or too intricate to read."
        if watch.has_stopped_it
        else f"The PDF cannot be read{where}. It is probably damaged: ask for it again."
    )


class _Watch(threading.Thread):
    """Kills the program once it passes its memory, or its CPU time since the last page."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.pid, self.pages, self.has_stopped_it, self.is_over = pid, 0, False, threading.Event()

    def run(self) -> None:
        pages, since = 0, 0.0
        with suppress(psutil.Error):
            started = psutil.Process(self.pid)
            while not self.is_over.wait(WATCH_SECONDS):
                # On Windows, a virtual environment's python.exe only starts the real one.
                process = [started, *(started.children() if psutil.WINDOWS else ())][-1]
                seconds = process.cpu_times().user
                if pages != self.pages:
                    pages, since = self.pages, seconds
                if process.memory_info().rss > MOST_MEMORY or seconds - since > CPU_SECONDS_PER_PAGE:
                    self.has_stopped_it = True
                    process.kill()
