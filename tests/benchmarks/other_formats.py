"""How fast XML, Parquet, dBase and Access files are staged, beside another reader's bare loop, and in how much memory.

python -m tests.benchmarks.other_formats [--rows 200000] [--kinds xml,parquet,dbf,accdb]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import dbfread
import pyarrow as pa
import pyarrow.parquet as pq
from pyopenvba.access import AccessDatabase

from exports.common.rows import Rows
from exports.writers import FormatOptions, WriteRequest, format_for
from processes.extract.contract import Limits, Source
from processes.extract.layout import Layout
from processes.staging import stage_files
from tests.benchmarks.reading import BLOCK_ROWS, FIELDS, row

OTHERS = {
    "xml": ("ElementTree.iterparse", lambda path: (each.clear() for _, each in ElementTree.iterparse(path))),
    "parquet": ("pyarrow", lambda path: pq.ParquetFile(path).iter_batches(use_threads=False)),
    "dbf": ("dbfread", dbfread.DBF),
    "accdb": ("pyopenvba", lambda path: AccessDatabase(path).table("Data").rows()),
}


def write(path, count):
    rows = [dict(zip(FIELDS, row(number), strict=True)) for number in range(BLOCK_ROWS)]
    if path.suffix == ".xml":
        block = "".join(f"<r>{''.join(f'<{k}>{v}</{k}>' for k, v in each.items())}</r>\n" for each in rows)
        with path.open("w", encoding="utf-8") as file:
            file.writelines(["<a>", *[block] * (count // BLOCK_ROWS), "<day>1</day></a>"])
    else:
        table = pa.concat_tables([pa.Table.from_pylist(rows)] * (count // BLOCK_ROWS))
        format_for(path).write(path, WriteRequest(Rows.of(table), FormatOptions(), "Data", "overwrite", bulk=True))


def measure(path):
    start = time.process_time()
    stage = stage_files([Source(path, path.name)], Layout(records_path="a.r"), Limits(), path.parent / "stage")
    ours, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    other, loop = OTHERS[path.suffix[1:]]
    start = time.process_time()
    for _ in loop(path):
        pass
    ratio, read = (time.process_time() - start) / ours, stage.files[0].read
    return f"{read:,} rows, {read / ours:,.0f} rows/s, {ratio:.2f} times the speed of {other}, peak {peak:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--kinds", default=",".join(OTHERS))
    options = parser.parse_args()
    for kind in options.kinds.split(","):
        context = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            pool.submit(write, path := Path(folder, f"orders.{kind}"), options.rows).result()
            print(f"{kind}: {path.stat().st_size / 10**6:.0f} MB, {pool.submit(measure, path).result()}")


if __name__ == "__main__":
    main()
