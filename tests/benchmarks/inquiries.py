"""What rehearsals and traces cost: python -m tests.benchmarks.inquiries [rehearsing] [tracing]

Each is set against `prepare` of the same files, in turns. Processor time includes that of the process for expressions.
"""

import copy
import json
import os
import statistics
import sys
import tempfile
import time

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


def prepare_each(name, paths):
    from django.conf import settings

    from processes.definitions.snapshots import load_snapshot
    from processes.extract.contract import Source
    from processes.models import Process
    from processes.pipeline.prepare import Files, Steps, prepare, temporary_workspace

    project = load_snapshot(Process.objects.get(name=name).snapshot_id).process.projects[0]
    for path in paths:
        with temporary_workspace(settings.LIMITS, settings.HOME / "staging") as workspace:
            prepare(Files([Source(path, path.name)]), Steps(project.layout, project.transform), workspace)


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

    with_formula, plain = deliver(site, "formula", 3, GROSS), deliver(site, "plain", 3, None)
    measure("another formula and a filter", "formula", with_formula, other_formula)
    measure("another layout, under a formula", "formula", with_formula, other_scale)
    measure("another layout, with no transform", "plain", plain, other_scale)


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
        for measure in (rehearsing,):
            if measure.__name__ in names or not names:
                measure(site)


if __name__ == "__main__":
    main(*sys.argv[1:])
