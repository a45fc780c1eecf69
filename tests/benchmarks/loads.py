"""What loads cost: python -m tests.benchmarks.loads [keeping] [judging]

`keeping` runs a job of a million rows with and without keeping and comparing its input. `judging` runs a small job
after 1,000 and after 100,000 earlier loads. The jobs run in this process, with its own tables on SQLite.
"""

import contextlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from unittest import mock

from tests.benchmarks.comparisons.databases import connection_to
from tests.benchmarks.comparisons.stand import LAYOUT, write_orders
from tests.support.databases import PostgresServer

TIMES = 3
SMALL = 100
# Of each earlier load. Their number, and not their size, is what is measured.
SAMPLES = 10


def define(site, name, export, connections=()):
    from processes.definitions.files import apply_data

    project = {"input": f"{name}.csv", "layout": LAYOUT, "exports": [export]}
    process = {"name": name, "size_check": {"times": 0}, "projects": [project]}
    apply_data({"connections": list(connections), "processes": [process]})


def seconds_of_run(site, name, count, firsts=itertools.count(0, 10_000_000)):  # noqa: B008
    """Gives the time on the clock and on the processor. Each run has new rows."""
    write_orders(site.files / f"{name}.csv", count, next(firsts))
    wall, cpu = time.perf_counter(), time.process_time()
    run = site.run(name)
    seconds = time.perf_counter() - wall, time.process_time() - cpu
    assert (run.state, run.rows_staged) == ("succeeded", count), run.error
    return seconds


@contextlib.contextmanager
def without_loads():
    from processes.pipeline.loads.job_loads import JobLoads
    from processes.pipeline.loads.keeper import Keeper

    with mock.patch.object(Keeper, "keep_each"), mock.patch.object(JobLoads, "examine", JobLoads.note_read):
        yield


def keeping(site, count=1_000_000):
    with PostgresServer(durable=True) as server:
        postgres, file = server.create_database(), site.files / "target.sqlite3"
        places = {
            "PostgreSQL": connection_to(postgres),
            "SQLite": [{"name": "dw", "odbc": f"Driver=SQLite3;Database={file}"}],
        }
        for (place, connections), mode in itertools.product(places.items(), ("overwrite", "append")):
            times = {"with": [], "without": []}
            for way in times:
                export = {"connection": "dw", "table": "orders", "if_exists": mode}
                define(site, f"{place}-{mode}-{way}", export, connections)
            # The first round only gives the others a load to be compared with.
            for _, way in itertools.product(range(TIMES + 1), times):
                postgres.execute("DROP TABLE IF EXISTS orders")
                postgres.execute("CHECKPOINT")
                file.unlink(missing_ok=True)
                with without_loads() if way == "without" else contextlib.nullcontext():
                    times[way].append(seconds_of_run(site, f"{place}-{mode}-{way}", count))
            (wall, cpu), (plain_wall, plain_cpu) = (
                map(statistics.median, zip(*each[1:], strict=True)) for each in times.values()
            )
            print(
                f"{place}, {mode}: {wall:.2f} s against {plain_wall:.2f} s, {wall / plain_wall - 1:.0%} more. "
                f"On the processor {cpu:.2f} s against {plain_cpu:.2f} s."
            )


def multiply(count):
    """Copies the newest load with all its records, under other numbers and hashes."""
    from django.db import connection

    from exports.models import Delivery
    from processes.models import Arrival, Content, HashPart, Keeping, Load, Output, RowSample, Share

    load = Load.objects.latest("id")
    first, chance = (
        max(load.pk, Delivery.objects.latest("id").pk, Content.objects.latest("id").pk) + 1,
        "lower(hex(randomblob(16)))",
    )
    numbers = dict.fromkeys(("id", "load_id", "output_id", "delivery_id", "content_id", "sequence"), f"{first} + n")
    hashes = dict.fromkeys(("sha256", "head", "rows_digest", "digest", "key", "name"), chance)
    originals = [
        load,
        *(model.objects.latest("pk") for model in (Delivery, Output, Share, Arrival, Content, Keeping, HashPart)),
        *RowSample.objects.filter(load=load)[:SAMPLES],
    ]
    with connection.cursor() as cursor:
        for row in originals:
            values = (
                numbers
                | hashes
                | {"job_id": "NULL"}
                | ({} if type(row) in (Load, Delivery, Content) else {"id": "NULL"})
            )
            values |= {"key": "random()"} if isinstance(row, RowSample) else {}
            columns = [field.column for field in row._meta.concrete_fields]
            quoted = [f'"{column}"' for column in columns]
            cursor.execute(
                f"WITH RECURSIVE series(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM series WHERE n < {count - 1}) "
                f"INSERT INTO {row._meta.db_table} ({', '.join(quoted)}) "
                f"SELECT {', '.join(map(values.get, columns, quoted))} FROM series, {row._meta.db_table} "
                f"WHERE {row._meta.pk.column} = {row.pk}"
            )


def judging(site):
    from django.db import transaction

    from processes.loads.judging import Judge
    from processes.models import Load

    verdict, spent, medians = Judge.verdict, [], []

    def timed(*arguments):
        start = time.process_time()
        result = verdict(*arguments)
        spent.append(time.process_time() - start)
        return result

    define(site, "small", {"path": "all.csv", "if_exists": "append"})
    seconds_of_run(site, "small", SMALL)
    for count in (1_000, 100_000):
        with transaction.atomic():
            multiply(count - Load.objects.filter(process__name="small").count())
        with mock.patch.object(Judge, "verdict", timed):
            jobs = [seconds_of_run(site, "small", SMALL)[1] for _ in range(31)]
        medians.append((statistics.median(spent[-len(jobs) :]), statistics.median(jobs)))
        print(f"After {count:,} loads: judging {medians[-1][0] * 1e3:.1f} ms, the job {medians[-1][1] * 1e3:.0f} ms.")
    judged, job = (large / small for small, large in zip(*medians, strict=True))
    print(f"With 100 times the loads, judging takes {judged:.2f} times as long, and the whole job {job:.2f} times.")


def main(*names):
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"AUTOMATOR_HOME": home, "DJANGO_SETTINGS_MODULE": "automator.settings"}
        os.environ.pop("DATABASE_URL", None)
        import django

        django.setup()
        from automator.database import prepare_database
        from tests.support.site import Site

        prepare_database()
        site = Site()
        for measure in (judging, keeping):
            if measure.__name__ in names or not names:
                measure(site)


if __name__ == "__main__":
    main(*sys.argv[1:])
