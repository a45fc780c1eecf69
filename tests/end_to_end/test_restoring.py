"""Backups and restores with real commands: ours, and those of the databases themselves."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

import pytest

from tests.support.requirements import require
from tests.support.server import MANAGE

EXPORTS = [{"path": "out/all.csv", "if_exists": "append"}, {"name": "each", "path": "out/job-&[job].csv"}]


class House:
    """An installation whose inputs and outputs lie outside its home, and so outlast it."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.home, self.share, self.file = folder / "home", folder / "share", folder / "backup"
        self.new_database()
        (self.share / "inbox").mkdir(parents=True)
        project = {"input": "inbox/*.csv", "exports": EXPORTS}
        definitions = {
            "locations": [{"name": "default", "root": str(self.share)}],
            "processes": [{"name": "orders", "size_check": {"times": 0}, "projects": [project]}],
        }
        (folder / "orders.json").write_text(json.dumps(definitions))
        self.automator("apply", folder / "orders.json")

    def new_database(self):
        self.url = self.server.create_database().url if self.server else ""

    def automator(self, *arguments, status=0):
        environment = os.environ | {"AUTOMATOR_HOME": str(self.home), "DATABASE_URL": self.url}
        done = subprocess.run([*MANAGE, *map(str, arguments)], env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    def run(self, status=0, **files):
        for name, row in files.items():
            (self.share / f"inbox/{name}.csv").write_text(f"id\n{row}\n")
        return json.loads(self.automator("run", "orders", "--json", status=status))

    def rows(self):
        return (self.share / "out/all.csv").read_text().split()[1:]

    def back_up_by_hand(self):
        if self.server:
            require(shutil.which("pg_dump"), "postgresql-client")
            subprocess.run(["pg_dump", "--format=custom", f"--file={self.file}.raw", self.url], check=True)
            return
        with (
            contextlib.closing(sqlite3.connect(self.home / "automator.sqlite3")) as database,
            contextlib.closing(sqlite3.connect(f"{self.file}.raw")) as copy,
        ):
            database.backup(copy)

    def restore_by_hand(self):
        if self.server:
            self.new_database()
            subprocess.run(["pg_restore", f"--dbname={self.url}", f"{self.file}.raw"], check=True)
            return
        self.home.mkdir(exist_ok=True)
        for file in self.home.glob("automator.sqlite3*"):
            file.unlink()
        shutil.copy(f"{self.file}.raw", self.home / "automator.sqlite3")

    def lose_all(self):
        shutil.rmtree(self.home)
        self.new_database()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_no_way_of_restoring_delivers_twice_or_uses_a_number_twice(database, request, tmp_path):
    house = House(tmp_path, request.getfixturevalue("postgres_server") if database == "postgresql" else None)
    key = (house.home / "secret_key").read_text()
    house.automator("backup", house.file)
    house.back_up_by_hand()
    runs = [house.run(a=1)]
    assert house.file.stat().st_mode & 0o777 == 0o600

    house.restore_by_hand()
    runs.append(house.run(b=2))
    assert house.rows() == ["1", "2"]

    assert house.automator("restore", house.file).endswith("remembers: 2.\n")
    runs.append(house.run(c=3))
    assert house.rows() == ["1", "2", "3"]

    house.lose_all()
    assert "will be held" in house.automator("restore", house.file)
    assert (house.home / "secret_key").read_text() == key
    runs.append(house.run(status=1))

    house.lose_all()
    house.restore_by_hand()
    runs.append(house.run(status=1))

    for run in runs[-2:]:
        assert "whether inbox/a.csv, inbox/b.csv, inbox/c.csv had been delivered" in run["jobs"][0]["error"]
    assert house.rows() == ["1", "2", "3"]
    assert len(list(house.share.glob("out/job-*.csv"))) == 3
    for numbers in ([run["id"] for run in runs], [run["jobs"][0]["id"] for run in runs]):
        assert numbers == sorted(set(numbers))


def test_a_running_server_is_backed_up_and_not_restored(live, tmp_path):
    live.serve()
    assert live.command("backup", tmp_path / "backup").returncode == 0
    refused = live.command("restore", tmp_path / "backup")
    assert (refused.returncode, "Stop all nodes" in refused.stderr) == (1, True)
