"""Drives files, corrections and undos through real servers, under faults.

Parts are killed, nodes are frozen and cut off from their database, the database restarts and a disk fills.
"""

import contextlib
import csv
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import openpyxl
import psutil
from django.conf import settings
from django.db import connection, transaction
from django.db.models.functions import Now

from exports.models import Delivery
from processes.models import Event, Hold, Job, Load, Node, Run
from processes.models.states import ACTIVE_JOBS, ACTIVE_RUNS
from processes.nodes.worker import pid_of
from processes.operations.undoing import start_undo
from tests.support.remotes import Relay
from tests.support.server import wait_for

ROWS_A_FILE = 5
BRANCHES = ("north", "south", "west")
# The share of faults that meet a replace or an undo.
CORRECTIONS = 0.4
LEASE = "3s"
BACKLOG = 4
# Those of each job: two groups and their tally, three more exports, and the move.
DELIVERIES = 7
PARTS = {"worker": "processes.nodes", "sentinel": "qcluster", "scheduler": "scheduler", "server": ""}
SHARES = {"worker": 14, "sentinel": 2, "scheduler": 2, "server": 2}


@contextlib.contextmanager
def small_disk(folder):
    """Gives whether the folder now is one. Only root may mount."""
    folder.mkdir(parents=True)
    is_mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], capture_output=True
    ).returncode
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Soak:
    def __init__(self, live, root, postgres, postgres_server, seed):
        self.live, self.root, self.postgres, self.postgres_server = live, root, postgres, postgres_server
        self.random = random.Random(seed)
        self.dropped = 0
        self.names = []
        # By each file's number, the rows that the destinations must end with.
        self.expected = {}
        self.corrected = set()
        self.faults, self.work, self.met = Counter(), Counter(), Counter()
        patiently = {"every": "200ms", "indefinitely": True}
        project = {
            "input": {"path": "inbox/*.csv", "location": "share", "on_correction": "replace"},
            "exports": [
                {"path": "out/&[group.branch].csv", "location": "share", "if_exists": "append", "split_by": ["branch"]},
                {"path": "out/all.csv", "location": "share", "if_exists": "append"},
                {"path": "out/all.xlsx", "location": "share", "if_exists": "append"},
                {"connection": "dw", "table": "rows", "if_exists": "append"},
            ],
            "after": [{"move": "input", "to": "archive/"}],
        }
        process = {"name": "soak", "monitoring": True, "allow_parallel_jobs": True, "max_attempts": 1000}
        process |= {"size_check": {"times": 1, "every": "50ms"}, "export_retry": patiently, "projects": [project]}
        places = {
            "locations": [{"name": "share", "root": str(root)}, {"name": "kept", "root": str(live.folder / "kept")}],
            "connections": [{"name": "dw", "odbc": postgres.odbc, "password": postgres.password}],
        }
        live.apply(json.dumps(places | {"processes": [process]}))
        (root / "inbox").mkdir()
        (live.folder / "kept").mkdir()
        # On PostgreSQL the nodes share only the database, the secret key and the locations.
        self.homes = (
            [live.folder / f"node-{number}" for number in range(2)] if settings.ON_POSTGRESQL else [settings.HOME]
        )
        self.relays = {home: Relay(postgres_server.port) for home in self.homes if settings.ON_POSTGRESQL}
        self.servers = [self._serve(home) for home in self.homes]

    def close(self):
        for job in Job.objects.exclude(state="succeeded")[:10]:
            print(job, job.name, job.state, *job.events.values_list("message", flat=True), job.details, sep="\n  ")
        for relay in self.relays.values():
            relay.close()

    def _serve(self, home):
        options = {"home": home, "secret_key": settings.SECRET_KEY, "lease": LEASE, "scan_every": "200ms"}
        options |= {"keep_location": "kept", "through": self.relays.get(home)}
        return self.live.launch("serve", "--port", "0", "--workers", "2", **options)

    def drop(self, count):
        for number in range(self.dropped, self.dropped + count):
            self._send(number, f"{number}.csv", [(f"{number}-{row}", BRANCHES[row % 2]) for row in range(ROWS_A_FILE)])
        self.dropped += count

    def _send(self, number, name, rows):
        draft = self.root / "inbox/.draft"
        draft.write_text("".join(f"{id},{branch}\n" for id, branch in [("id", "branch"), *rows]))
        draft.rename(self.root / "inbox" / name)
        self.names.append(name)
        self.expected[number] = rows

    def correct(self):
        """Has a delivered load replaced, with one row moved to another group, or else undone."""
        done = Load.objects.filter(state="delivered", job__state="succeeded", file__regex=r"/\d+\.csv$")
        load = done.exclude(pk__in=self.corrected).last()
        if load is None:
            return
        self.corrected.add(load.pk)
        number = int(Path(load.file).stem)
        if len(self.corrected) % 2:
            self._send(number, f"{number}-mended.csv", [*self.expected[number][1:], (f"{number}-mended", BRANCHES[2])])
            self.work["replaced"] += 1
        else:
            start_undo(load, "It was wrong.")
            self.expected[number] = []
            self.work["undone"] += 1

    def with_work_under_way(self, files):
        """Gives a job that has just started, or begun one of its deliveries. The pause only varies what a fault meets.

        The servers first catch up. With a backlog, faults would only ever meet new workers as they load their code.
        """
        wait_for(lambda: len(self._waiting()) <= BACKLOG or self._has_stopped(), "the servers to catch up", 300)
        assert not self._has_stopped()
        step = self.random.randrange(DELIVERIES + 1)
        steps = Delivery.objects.all() if step else Event.objects.filter(job__isnull=False, state="running")
        seen = steps.order_by("id").values_list("id", flat=True).last() or 0
        if self.random.random() < CORRECTIONS:
            self.correct()
        self.drop(files)
        later = steps.filter(id__gt=seen).order_by("id").values_list("job_number" if step else "job", flat=True)
        number = wait_for(lambda: later[max(step - 1, 0) :].first(), "a job to get there", 120)
        time.sleep(self.random.uniform(0, 0.03))
        job = Job.objects.get(pk=number)
        self.met["its end" if job.state != "running" else job.phase.partition(" ")[0] or "its start"] += 1
        return job

    def _waiting(self):
        return os.listdir(self.root / "inbox")  # noqa: PTH208

    def _has_stopped(self):
        return Job.objects.filter(state__in=("suspended", "quarantined")).exists()

    def _node_of(self, job):
        pid = pid_of(job.worker)
        busy = [number for number, server in enumerate(self.servers) if pid in [each.pid for each in server.workers()]]
        return busy[0] if busy else self.random.randrange(len(self.servers))

    def kill(self, job):
        [part] = self.random.choices(list(SHARES), list(SHARES.values()))
        pid, number = pid_of(job.worker), self._node_of(job)
        server = self.servers[number]
        if part == "server":
            server.process.kill()
            server.process.wait()
            self.servers[number] = self._serve(self.homes[number])
        else:
            members = wait_for(lambda: server.family(PARTS[part]))
            with contextlib.suppress(psutil.NoSuchProcess):
                next((each for each in members if each.pid == pid), members[0]).kill()
        self.faults[f"{part} killed"] += 1

    def freeze(self, job):
        server = self.random.choice(self.servers)
        family = [psutil.Process(server.pid), *wait_for(server.family)]
        # SQLite has one lock, so a node frozen with it would freeze this test too.
        with transaction.atomic():
            self._signal(family, signal.SIGSTOP)
        self._await_lapse(family)
        self._signal(family, signal.SIGCONT)
        self.faults["node frozen past its lease"] += 1

    def cut_off(self, job):
        """Of the node that has the job. It still reaches the destinations."""
        number = self._node_of(job)
        with self.relays[self.homes[number]].unplugged():
            self._await_lapse(self.servers[number].family())
        self.faults["node cut off from its database past its lease"] += 1

    def _await_lapse(self, family):
        wait_for(lambda: not Node.objects.filter(pid__in=[each.pid for each in family], lease_until__gt=Now()).exists())

    def restart_postgresql(self, job):
        self.postgres.close()
        self.postgres_server.restart()
        if settings.ON_POSTGRESQL:
            connection.close()
        self.faults["PostgreSQL restarted"] += 1

    def fill_disk(self, job):
        filler = self.root / "out/filler"
        refusals = Event.objects.filter(message__contains="No space left")
        before = refusals.count()

        def is_refused():
            with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
                while file.write(bytes(2**16)):
                    pass
            return refusals.count() > before

        is_refused()
        self.drop(1)
        wait_for(is_refused, "an export to find the disk full", 120)
        filler.unlink()
        self.faults["disk filled"] += 1

    def run(self, files, kills, other_faults):
        faults = [self.kill] * kills + other_faults
        self.random.shuffle(faults)
        for number, fault in enumerate(faults):
            fault(self.with_work_under_way(max((files - self.dropped) // (len(faults) - number), 1)))
        wait_for(lambda: len(self.corrected) > 1 or self.correct(), "a replace and an undo", 120)

        def is_over():
            is_busy = (
                Run.objects.filter(state__in=ACTIVE_RUNS).exists() or Job.objects.filter(state__in=ACTIVE_JOBS).exists()
            )
            return not is_busy and (not self._waiting() or Run.objects.filter(state="failed").exists())

        wait_for(is_over, "the last file", 900)
        interrupted = sum(Job.objects.values_list("interruptions", flat=True))
        print(f"{self.dropped} files, {interrupted} interruptions of their jobs. {dict(self.work | self.faults)}")
        print(f"The faults met a job at: {dict(self.met)}")
        assert interrupted

    def verify(self):
        assert not Job.objects.exclude(state="succeeded").exists()
        expected = sorted(row for rows in self.expected.values() for row in rows)
        assert self._rows_in("all") == expected
        for branch in BRANCHES:
            assert self._rows_in(branch) == [row for row in expected if row[1] == branch]
        sheet = openpyxl.load_workbook(self.root / "out/all.xlsx").active
        assert sorted(sheet.iter_rows(min_row=2, values_only=True)) == expected
        assert sorted(self.postgres.query("SELECT id, branch FROM rows")) == expected
        found = sorted(path.relative_to(self.root).as_posix() for path in self.root.rglob("*") if path.is_file())
        outputs = ["out/all.xlsx", *(f"out/{name}.csv" for name in ("all", *BRANCHES))]
        assert found == sorted([*(f"archive/{name}" for name in self.names), *outputs])
        assert not Hold.objects.exists()
        wait_for(lambda: not any(any((home / "staging").iterdir()) for home in self.homes), "staged rows to go", 120)

    def _rows_in(self, name):
        with (self.root / f"out/{name}.csv").open(newline="") as file:
            return sorted((row["id"], row["branch"]) for row in csv.DictReader(file))

    @staticmethod
    def _signal(family, number):
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)
