"""How a run over unchanged rows grows with their number: python -m tests.benchmarks.lookups [ROWS]

Each run has a process of its own, so that its peak memory is its own.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

DEFINITION = """
connections: [{{name: db, odbc: "Driver=SQLite3;Database={folder}/source.db"}}]
processes:
- name: orders
  projects:
  - input: {{connection: db, query: SELECT * FROM source, {keys}}}
    exports: [{{path: out.csv, if_exists: append}}]
"""
KEYS = {"plain": "", "first": "key: [id], hash_name: seen", "second": "key: [id], hash_name: seen"}


def one_run(folder, step):
    import resource

    import django

    django.setup()
    from django.core.management import call_command
    from django.db import connection

    import processes.pipeline.project  # noqa: F401
    from tests.support.site import Site

    call_command("migrate", verbosity=0)
    connection.cursor().execute("PRAGMA journal_mode=WAL")
    site = Site()
    site.apply(DEFINITION.format(folder=folder, keys=KEYS[step]))
    before, start = psutil.Process().memory_info().rss, time.process_time()
    run = site.run()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
    figures = {"seconds": time.process_time() - start, "megabytes": (peak - before) / 1e6}
    print(json.dumps(figures | {"state": run.state, "rows": run.rows_staged}))


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(Path(folder, "source.db"))) as source, source:
            source.execute("CREATE TABLE source (id BIGINT, name TEXT, amount DECIMAL_TEXT(9,2), day DATE)")
            rows = ((n, f"Customer {n}", f"{n % 9999}.{n % 100:02}", "2027-01-04") for n in range(count))
            source.executemany("INSERT INTO source VALUES (?, ?, ?, ?)", rows)
        environment = os.environ | {"AUTOMATOR_HOME": f"{folder}/home", "DJANGO_SETTINGS_MODULE": "automator.settings"}
        environment.pop("DATABASE_URL", None)
        runs = {}
        for step in KEYS:
            command = [sys.executable, "-m", "tests.benchmarks.lookups", folder, step]
            runs[step] = run = json.loads(subprocess.check_output(command, env=environment))
            print(f"{count:>9,} rows, {step:<6} {run['seconds']:6.2f} CPU s {run['megabytes']:5.0f} MB  {run['state']}")
    assert [run["rows"] for run in runs.values()] == [count, count, 0]
    return runs


def main(count=1_000_000):
    small, large = measure(count // 4), measure(count)
    time_ratio, memory_ratio = (large["second"][key] / small["second"][key] for key in ("seconds", "megabytes"))
    print(f"4 times the unchanged rows take {time_ratio:.1f} times the time and {memory_ratio:.1f} times the memory.")
    print(f"Passing over them takes {large['second']['seconds'] / large['plain']['seconds']:.1f} times a plain export.")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        one_run(*sys.argv[1:])
    else:
        main(*map(int, sys.argv[1:]))
