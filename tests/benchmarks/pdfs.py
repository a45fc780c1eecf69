"""`convert` on a ruled table in a PDF: its speed against pdfplumber, and its memory over 2,000 pages.

python -m tests.benchmarks.pdfs [--pages 200] [--long 2000], once `make var/peers/installed` has installed pdfplumber
"""

import argparse
import contextlib
import csv
import resource
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import psutil

from tests.benchmarks.comparisons.stand import AUTOMATOR, PEER_PYTHON, PEERS, job_lock
from tests.processes.extract.pdf.tables import Style, made_up, typeset_table
from tests.support.pdfs import write_pdf


def write(path, pages):
    names, rows, _ = made_up(4, 1000)
    return write_pdf(path, islice(cycle(typeset_table(names, rows, Style(size=8, padding=0.2))), pages))


def measured(*command):
    """CPU seconds and peak megabytes, of a command and all that it starts."""
    before, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in job_lock(process)))
            time.sleep(0.1)
    assert process.returncode == 0, command
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak / 10**6


def rows_in(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--long", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, longer = (Path(folder, f"{name}.csv") for name in ("ours", "theirs", "longer"))
        source = write(Path(folder, "table.pdf"), options.pages)
        seconds, peak = measured(*AUTOMATOR, "convert", source, ours)
        peer_seconds, _ = measured(PEER_PYTHON, PEERS / "pdfplumber_tables.py", source, theirs)
        assert rows_in(ours) == rows_in(theirs)
        print(f"{options.pages:,} pages, {len(rows_in(ours)) - 1:,} rows: {seconds:.1f} s of CPU in {peak:.0f} MB")
        print(f"pdfplumber takes {peer_seconds:.1f} s, {peer_seconds / seconds:.1f} times as long")
        seconds, long_peak = measured(*AUTOMATOR, "convert", write(source, options.long), longer)
        print(
            f"{options.long:,} pages, {len(rows_in(longer)) - 1:,} rows: {seconds:.1f} s of CPU in {long_peak:.0f} MB"
        )


if __name__ == "__main__":
    main()
