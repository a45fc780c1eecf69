"""What a scene of the upgrade test has to work with: a process, a folder and a schema, each of the scene's name."""

import json
import re
import shutil
import textwrap

import openpyxl
import yaml

from tests.support.server import wait_for

SCENES = {}
ACTIVE = ("waiting", "queued", "running")
PATIENCE_SECONDS = 40
TO_FILE = "{name: file, path: HERE/out/all.csv, if_exists: append}"
TO_TABLE = "{name: table, connection: db, table: HERE.copy, if_exists: append}"


def scene(function):
    """A generator. Up to its `yield` the released version is at work, and after it today's."""
    assert function.__name__ not in SCENES
    SCENES[function.__name__] = function
    return function


class Scene:
    def __init__(self, name, home, old, database, web, kafka):
        self.name, self.home, self.old, self.database, self.web, self.kafka = name, home, old, database, web, kafka
        self.folder = home / "files" / name
        self.today = None
        self.expected = {}
        database.execute(f"CREATE SCHEMA {name}")

    # On both sides

    def named(self, text):
        return re.sub(r"\bHERE\b", self.name, text)

    def write(self, path, *lines):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(".draft")
        draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        draft.replace(file)

    def sql(self, statement):
        return self.database.query(self.named(statement))

    def source(self, *ids):
        """Adds rows to the table that queries read."""
        self.sql("CREATE TABLE IF NOT EXISTS HERE.source (id BIGINT, name TEXT)")
        for number in ids:
            self.sql(f"INSERT INTO HERE.source VALUES ({number}, 'n{number}')")

    def contents(self):
        """The lines of each file and the rows of each table, but for inputs and the ledger. Drafts count too."""
        found = {}
        for file in self.folder.rglob("*"):
            path = file.relative_to(self.folder).as_posix()
            if file.is_file() and not path.startswith("in/"):
                is_workbook = file.suffix == ".xlsx"
                found[path] = (
                    list(openpyxl.load_workbook(file).active.values)
                    if is_workbook
                    else file.read_text(encoding="utf-8", errors="replace").splitlines()
                )
        for (table,) in self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'HERE'"):
            if table not in ("source", "automator_deliveries"):
                found[table] = sorted(self.sql(f'SELECT * FROM HERE."{table}"'))
        return found

    def expect(self, contents):
        self.expected = contents
        assert self.contents() == contents

    def inputs(self):
        return sorted(file.name for file in (self.folder / "in").iterdir())

    def has_draft(self):
        return any(".automator-" in path for path in self.contents())

    # Before the upgrade

    def define(self, *projects, process="{}", name=None):
        """Projects and the process's keys are YAML, in which HERE is the scene's name. The input is in/*.csv."""

        def parsed(text):
            return yaml.safe_load(self.named(textwrap.dedent(text)))

        keys = [parsed(project) for project in projects]
        usual = {"name": "main", "input": f"{self.name}/in/*.csv"}
        keys = [({"name": "main"} if "handler" in each else usual) | each for each in keys]
        definition = {"name": name or self.name, "size_check": {"times": 0}, "projects": keys} | parsed(process)
        self.old.apply(text=json.dumps({"processes": [definition]}))

    def start(self, **options):
        self.run = self.old.start(process=self.name, **options)

    def work(self, *, kill_at=None, **options):
        where = {} if "job" in options else {"process": self.name}
        outcome = self.old.work(kill_at=kill_at, **where, **options)
        assert outcome == ("killed" if kill_at else None), self.old.jobs(process=self.name)

    def run_old(self, state=None, *, force=False, **options):
        """Starts a run and works on it, until it is in that state or the worker is killed."""
        self.start(force=force)
        self.work(**options)
        jobs = self.old.jobs(process=self.name)
        self.job = next((job["id"] for job in reversed(jobs) if not job["parent"]), None)
        assert {"id": self.run, "state": state or "running"} in self.old.runs(process=self.name), jobs

    def old_states(self):
        return [job["held_for"] or job["state"] for job in self.old.jobs(process=self.name)]

    def lose_staged_rows(self):
        shutil.rmtree(self.home / "staging" / str(self.job))

    # After it

    def rest(self):
        """Waits until the process has nothing to do, and gives its runs."""

        def runs_at_rest():
            runs = self.today.list("runs", process=self.name)
            return not any(run["state"] in ACTIVE for run in runs) and runs

        return wait_for(runs_at_rest, f"the runs of {self.name} to end", PATIENCE_SECONDS)

    def ends(self, state="succeeded", run=None):
        report = next(each for each in self.rest() if each["id"] == (run or self.run))
        assert report["state"] == state, report
        return report

    def job_ends(self, state="succeeded", job=None):
        def ended():
            report = self.today.get(f"jobs/{job or self.job}")
            return report["state"] not in ACTIVE and report

        report = wait_for(ended, f"a job of {self.name} to end", PATIENCE_SECONDS)
        assert (report["held_for"] or report["state"]) == state, report
        return report

    def press(self, button, **body):
        self.today.post(f"jobs/{self.job}/{button}", **body)

    def run_today(self, state="succeeded"):
        return self.ends(state, self.today.post(f"processes/{self.name}/runs")["id"])

    def nothing_is_delivered_again(self):
        self.run_today("skipped")
        self.expect(self.expected)

    def finishes_with(self, contents):
        """The usual end: the run succeeds, these are the destinations, and one more run leaves them so."""
        report = self.ends()
        self.expect(contents)
        self.nothing_is_delivered_again()
        return report
