"""Drives files through real servers while parts are killed and frozen, the database restarts and a disk fills."""

import contextlib
import csv
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter

import openpyxl
import psutil
from django.conf import settings
from django.db import connection, transaction
from django.db.models.functions import Now

from processes.models import Event, Hold, Job, Node, Run
from processes.models.states import ACTIVE_RUNS
from tests.support.server import wait_for

ROWS_A_FILE = 5
LEASE = "3s"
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
        self.faults = Counter()
        patiently = {"every": "200ms", "indefinitely": True}
        project = {
            "input": {"path": "inbox/*.csv", "location": "share"},
            "exports": [
                {"path": "out/all.csv", "location": "share", "if_exists": "append"},
                {"path": "out/all.xlsx", "location": "share", "if_exists": "append"},
                {"connection": "dw", "table": "rows", "if_exists": "append"},
            ],
            "after": [{"move": "input", "to": "archive/"}],
        }
        process = {"name": "soak", "monitoring": True, "allow_parallel_jobs": True, "max_attempts": 1000}
        process |= {"size_check": {"times": 1, "every": "50ms"}, "export_retry": patiently, "projects": [project]}
        places = {
            "locations": [{"name": "share", "root": str(root)}],
            "connections": [{"name": "dw", "odbc": postgres.odbc, "password": postgres.password}],
        }
        live.apply(json.dumps(places | {"processes": [process]}))
        (root / "inbox").mkdir()
        # On PostgreSQL the nodes share only the database, the secret key and the location.
        self.homes = (
            [live.folder / f"node-{number}" for number in range(2)] if settings.ON_POSTGRESQL else [settings.HOME]
        )
        self.servers = [self._serve(home) for home in self.homes]

    def _serve(self, home):
        options = {"home": home, "secret_key": settings.SECRET_KEY, "lease": LEASE, "scan_every": "200ms"}
        return self.live.launch("serve", "--port", "0", "--workers", "2", **options)

    def drop(self, count):
        for number in range(self.dropped, self.dropped + count):
            draft = self.root / "inbox/.draft"
            draft.write_text("id\n" + "".join(f"{number}-{row}\n" for row in range(ROWS_A_FILE)))
            draft.rename(self.root / f"inbox/{number}.csv")
        self.dropped += count

    def with_work_under_way(self, files):
        """Gives a job that has just started. The pause after it only varies the step that a fault meets."""
        seen = Event.objects.order_by("id").values_list("id", flat=True).last() or 0
        self.drop(files)
        started = wait_for(
            Event.objects.filter(id__gt=seen, job__isnull=False, state="running").last, "a job to start", 120
        )
        time.sleep(self.random.uniform(0, 0.08))
        return started.job

    def kill(self, job):
        [part] = self.random.choices(list(SHARES), list(SHARES.values()))
        pid = int(job.worker.rpartition(":")[2])
        busy = [number for number, server in enumerate(self.servers) if pid in [each.pid for each in server.workers()]]
        number = busy[0] if busy else self.random.randrange(len(self.servers))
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
        wait_for(lambda: not Node.objects.filter(pid__in=[each.pid for each in family], lease_until__gt=Now()).exists())
        self._signal(family, signal.SIGCONT)
        self.faults["node frozen past its lease"] += 1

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

        def is_over():
            return not Run.objects.filter(state__in=ACTIVE_RUNS).exists() and (
                not os.listdir(self.root / "inbox") or Run.objects.filter(state="failed").exists()  # noqa: PTH208
            )

        wait_for(is_over, "the last file", 900)
        interrupted = sum(Job.objects.values_list("interruptions", flat=True))
        print(f"{self.dropped} files, {interrupted} interruptions of their jobs. Faults: {dict(self.faults)}")
        assert interrupted

    def verify(self):
        assert list(Job.objects.exclude(state="succeeded").values_list("name", "state", "error")) == []
        expected = sorted(f"{number}-{row}" for number in range(self.dropped) for row in range(ROWS_A_FILE))
        with (self.root / "out/all.csv").open(newline="") as file:
            assert sorted(row["id"] for row in csv.DictReader(file)) == expected
        sheet = openpyxl.load_workbook(self.root / "out/all.xlsx").active
        assert sorted(row[0] for row in sheet.iter_rows(min_row=2, values_only=True)) == expected
        assert sorted(row[0] for row in self.postgres.query("SELECT id FROM rows")) == expected
        found = sorted(path.relative_to(self.root).as_posix() for path in self.root.rglob("*") if path.is_file())
        assert found == sorted(
            [*(f"archive/{number}.csv" for number in range(self.dropped)), "out/all.csv", "out/all.xlsx"]
        )
        assert not Hold.objects.exists()
        wait_for(lambda: not any(any((home / "staging").iterdir()) for home in self.homes), "staged rows to go", 120)

    @staticmethod
    def _signal(family, number):
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)
