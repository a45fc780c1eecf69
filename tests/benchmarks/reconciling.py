"""A reconciliation against a plain join of the same rows, and crowds of equal keys against crowds a quarter the size.

    python -m tests.benchmarks.reconciling [ROWS]

Times are the CPU's, of this process and the sandbox together. It exits with 1 if a reconciliation takes over 3 times
the join, or if four times the equal keys take over 8 times as long, where the square would be 16.
"""

import os
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.shapes import load
from processes.staging import FILE, POSITION
from processes.transform.apply import apply_transform
from processes.transform.balances import Balance
from processes.transform.context import ExpressionContext
from processes.transform.settings import Transform
from tests.benchmarks.transforming import BATCH_ROWS, MEGABYTE, measure, staged

PASSES = [{"keys": ["ref"], "within": {"amount": "0.05", "day": "2d"}}, {"keys": ["amount", "day"]}]
WIDE = [{"keys": ["ref"], "within": {"amount": "1000000", "day": "2d"}}]
CROWD = 10_000


def side(folder, refs, cents, days, prefix=""):
    texts = pa.array(refs).cast(pa.string())
    columns = {
        "ref": pc.binary_join_element_wise("REF", texts, "-"),
        f"{prefix}amount": pa.array(cents).cast(pa.decimal128(38, 0)).view(pa.decimal128(38, 2)),
        f"{prefix}day": pa.array((days + 20_000).astype(np.int32)).view(pa.date32()),
        f"{prefix}note": pc.binary_repeat(texts, 4),
        FILE: np.zeros(len(refs), np.int32),
        POSITION: np.arange(len(refs)),
    }
    return staged(pa.table(columns).to_batches(BATCH_ROWS), folder)


def cpu_seconds():
    """The sandbox may be running, or have ended."""
    return sum(os.times()[:4]) + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())


def timed(folder, ours, theirs, settings):
    context = ExpressionContext(run_date=date(2027, 1, 31), scratch=folder / "scratch")
    # Starts the sandbox, if the last work has used it up.
    apply_transform(side(folder / "one", *[np.arange(1)] * 3), Transform(sort=("ref",)), [], folder / "warm", context)
    start = cpu_seconds()
    _, _, peak = measure(lambda: apply_transform(ours, load(Transform, settings), [theirs], folder / "out", context))
    return cpu_seconds() - start, peak // MEGABYTE


def reconciling(folder, ours, theirs, passes):
    sides = side(folder / "ours", *ours), side(folder / "theirs", *theirs)
    return timed(folder, *sides, {"reconcile": {"input": "ledger.csv", "passes": passes}})


def main(count, folder):
    chance, missed = np.random.default_rng(1), False
    refs, cents, days = np.arange(count), chance.integers(10**6, size=count), chance.integers(30, size=count)
    order = chance.permutation(count)

    def sometimes(share, most):
        return (chance.random(count) < share) * chance.integers(1, most + 1, size=count)

    # In another order, with a tenth under other references, and some amounts and days a little or too far off.
    renamed, near = sometimes(0.1, 1) * count, ((cents + sometimes(0.2, 8))[order], (days + sometimes(0.3, 3))[order])
    sides = side(folder / "ours", refs, cents, days), side(folder / "theirs", (refs + renamed)[order], *near, "their_")
    joining, peak = timed(folder, *sides, {"joins": [{"input": "ledger.csv", "keys": ["ref"]}]})
    print(f"{count:,} rows a side. A plain join takes {joining:.2f} s and {peak} MB.")
    for name, keys in {"unique keys": refs, "each key five times": refs // 5}.items():
        seconds, peak = reconciling(folder, (keys, cents, days), ((keys + renamed)[order], *near), PASSES)
        print(f"{name:24} {seconds:6.2f} s {seconds / joining:5.1f} times the join {peak:5} MB", flush=True)
        print(f"    {Balance.load(folder / 'out')}")
        missed |= seconds > 3 * joining
    for name, spread, passes in (("all alike", 1, PASSES), ("within cents", 1000, PASSES), ("all near", 10**6, WIDE)):
        times = []
        for size in (CROWD, 4 * CROWD):
            ours, theirs = (
                (
                    np.zeros(size, np.int64),
                    chance.integers(spread, size=size),
                    chance.integers(min(spread, 30), size=size),
                )
                for _ in range(2)
            )
            times.append(reconciling(folder, ours, theirs, passes)[0])
        print(f"{CROWD:,} equal keys, {name:13} {times[0]:6.2f} s. Four times as many: {times[1] / times[0]:.1f} times")
        missed |= times[1] > 8 * times[0]
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, Path(temporary)))
