"""Fixed-width binary records: the writer, which reads each back, against a `struct` loop that checks nothing.

python -m tests.benchmarks.fixed_output [ROWS]
"""

import random
import resource
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import pyarrow as pa

from exports.common.rows import Rows
from exports.writers import WriteRequest
from processes.fixed_output.plan import Plan
from processes.fixed_output.reading_back import sound_chunks
from processes.fixed_output.writer import FixedWidthWriter
from processes.transform.context import ExpressionContext
from tests.benchmarks.binary import LAYOUT, RECORD, SAMPLE_RECORDS, record


def by_loop(path, rows):
    def packed(value, digits):
        return bytes.fromhex(f"{abs(int(value * 100)):0{digits}}{'D' if value < 0 else 'C'}")

    def zoned(whole, digits):
        text = f"{abs(whole):0{digits}}"
        return (text[:-1] + "}JKLMNOPQR"[int(text[-1])] if whole < 0 else text).encode("cp037")

    with path.open("wb") as file:
        for batch in rows.batches():
            for key, name, account, currency, amount, fee, balance, day, rate, branch in zip(
                *(column.to_pylist() for column in batch.columns), strict=True
            ):
                texts = (text.encode("cp037") for text in (name.ljust(30), account.ljust(10), currency.ljust(3)))
                numbers = packed(amount, 11), packed(fee, 9), zoned(int(balance * 100), 9), zoned(day, 8)
                file.write(RECORD.pack(key, *texts, *numbers, rate, branch))


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        path, chance = Path(folder, "records"), random.Random(1)
        path.write_bytes(b"".join(record(chance) for _ in range(SAMPLE_RECORDS)))
        sample = pa.concat_batches([chunk.rows for chunk in sound_chunks(path, LAYOUT)])
        times = count // SAMPLE_RECORDS
        rows = Rows(sample.schema, times * SAMPLE_RECORDS, lambda: iter([sample] * times))
        context = ExpressionContext(run_date=date(2027, 1, 1), scratch=Path(folder))
        writer = FixedWidthWriter(Plan(LAYOUT, {}, {}, {}), lambda: context)
        for name, write in {
            "writer": lambda: writer.write(path, WriteRequest(rows), "fixed_width"),
            "loop": lambda: by_loop(path, rows),
        }.items():
            start = time.process_time()
            write()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(f"{name}: {time.process_time() - start:.2f} s of CPU for {rows.count:,} rows, {peak} MB at most")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
