"""What rehearsals and traces cost: python -m tests.benchmarks.inquiries [rehearsing] [tracing] [indexing]

Each is set against `prepare` of the same files, in turns. Processor time includes that of the process for expressions.
"""

import copy
import itertools
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from unittest import mock

import psutil

from tests.benchmarks.comparisons.stand import LAYOUT, write_orders

ROWS = 100_000
TIMES = 5
GROSS = {"formulas": {"gross": "amount * 1.19"}}


def seconds_of(work):
    """Gives the time on the clock and on the processor."""

    def used():
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    wall, cpu = time.perf_counter(), used()
    work()
    return time.perf_counter() - wall, used() - cpu


def report(name, ours, theirs):
    """Runs both in turns, after a round that warms them up, and prints the medians."""
    rounds = [(*seconds_of(ours), *seconds_of(theirs)) for _ in range(TIMES + 1)][1:]
    wall, cpu, other_wall, other_cpu = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name}: {cpu / other_cpu:.2f} times the CPU ({cpu:.2f} s against {other_cpu:.2f} s), ", end="")
    print(f"{wall / other_wall:.2f} times the time ({wall:.2f} s against {other_wall:.2f} s).", flush=True)


def definition(name, transform):
    export = {"path": f"out/{name}/&[input.stem].parquet"}
    project = {"name": "main", "input": {"path": f"{name}/*.csv", "each_file": True}, "exports": [export]}
    project |= {"layout": copy.deepcopy(LAYOUT)} | ({"transform": copy.deepcopy(transform)} if transform else {})
    return {"processes": [{"name": name, "size_check": {"times": 0}, "projects": [project]}]}


def deliver(site, name, count, transform):
    """Gives the files, each of which has become a load."""
    from processes.definitions.files import apply_data

    apply_data(definition(name, transform))
    paths = [write_orders(site.files / f"{name}/{number:02}.csv", ROWS, number * ROWS) for number in range(count)]
    assert site.run(name).rows_staged == count * ROWS
    return paths


def prepare_each(name, paths, transforms=True):
    from django.conf import settings

    from processes.definitions.snapshots import load_snapshot
    from processes.extract.contract import Source
    from processes.models import Process
    from processes.pipeline.prepare import Files, Steps, prepare, temporary_workspace

    project = load_snapshot(Process.objects.get(name=name).snapshot_id).process.projects[0]
    for path in paths:
        with temporary_workspace(settings.LIMITS, settings.HOME / "staging") as workspace:
            prepare(
                Files([Source(path, path.name)]),
                Steps(project.layout, project.transform if transforms else None),
                workspace,
            )


def rehearsing(site):
    from processes.definitions.unsaved import unsaved_file
    from processes.pipeline.rehearsal.rehearsing import rehearse_here

    def measure(title, name, paths, edit):
        data = definition(name, GROSS if name == "formula" else None)
        edit(data["processes"][0]["projects"][0])

        def rehearse():
            loads = rehearse_here(unsaved_file(json.dumps(data)), len(paths), lambda *_: None).loads
            assert [load.differs for load in loads] == [True] * len(paths)

        report(f"A rehearsal of {title}", rehearse, lambda: prepare_each(name, paths))

    def other_scale(project):
        project["layout"]["fields"]["amount"]["scale"] = 3

    def other_formula(project):
        project["transform"] = {"formulas": {"gross": "amount * 1.2"}, "where": "id % 10 > 0"}

    with_formula, plain = deliver(site, "formula", 7, GROSS), deliver(site, "plain", 7, None)
    measure("another formula and a filter", "formula", with_formula, other_formula)
    measure("another layout, under a formula", "formula", with_formula, other_scale)
    measure("another layout, with no transform", "plain", plain, other_scale)


def tracing(site):
    from processes.models import Process
    from processes.pipeline.trace.report import Question
    from processes.pipeline.trace.tracing import trace_here

    paths = deliver(site, "traced", 30, GROSS)
    process = Process.objects.get(name="traced").pk
    first = trace_here(Question(process, [("id", "50000")]), lambda *_: None).rows[0].values

    def measure(title, conditions, count):
        def trace():
            found = trace_here(Question(process, conditions), lambda *_: None)
            assert (found.searched, [bool(row.raw) for row in found.rows]) == (30, [True] * count)

        report(f"A trace of {title}, against reading five", trace, lambda: prepare_each("traced", paths[:5], False))

    measure("one row in 30 loads", [("id", str(12 * ROWS + 77_000))], 1)
    measure("a value that no column has", [("", "1234567.891")], 0)
    measure("a row of each of 30 loads", [(name, first[name]) for name in ("customer", "moment", "gross")], 30)
    sizes = [sum(file.stat().st_size for file in (site.files.parent / name).iterdir()) for name in ("indexes", "kept")]
    print(f"The indexes take {sizes[0] / sizes[1]:.1f} times the room of the kept inputs.")


def indexing(site, firsts=itertools.count(0, ROWS)):  # noqa: B008
    from processes.definitions.files import apply_data
    from processes.pipeline.delivery import exporting

    apply_data(definition("indexed", GROSS))
    drafts = [write_orders(site.files / f"drafts/{each}.csv", ROWS, next(firsts)) for each in range(2 * TIMES + 2)]

    def run():
        shutil.rmtree(site.files / "indexed", ignore_errors=True)
        (site.files / "indexed").mkdir()
        drafts.pop().rename(site.files / f"indexed/{len(drafts)}.csv")
        assert site.run("indexed").rows_staged == ROWS

    def run_without():
        with mock.patch.object(exporting, "index_meanwhile"):
            run()

    report("A job that writes an index, against one that does not", run, run_without)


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
        for measure in (rehearsing, tracing, indexing):
            if measure.__name__ in names or not names:
                measure(site)


if __name__ == "__main__":
    main(*sys.argv[1:])
