"""Drives an installation inside the test's own process, with the same functions as a server's loops."""

import csv
import textwrap
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from exports.common.yaml_text import parse_yaml
from processes.definitions.files import apply_data, apply_text
from processes.lifecycle.prerequisite_checks import check_run
from processes.lifecycle.starting import start_run
from processes.models import Job, Node, Process, Run
from processes.nodes.execution import execute
from processes.queue.claims import claim, wake_due
from processes.triggers.schedules import fire_schedules


class Installation:
    """Definitions and files."""

    @property
    def files(self):
        return settings.HOME / "files"

    def apply(self, text):
        return apply_text(textwrap.dedent(text))

    def define(self, name="orders", *, project="", process="", **project_keys):
        """A process of one project that reads inbox/*.csv with no size check. Values are YAML."""
        keys = {"name": "main", "input": {"path": "inbox/*.csv"}} | (parse_yaml(textwrap.dedent(project)) or {})
        keys |= {key: parse_yaml(value) for key, value in project_keys.items()}
        if "handler" in keys:
            del keys["input"]
        data = {"name": name, "size_check": {"times": 0}, "projects": [keys]} | (
            parse_yaml(textwrap.dedent(process)) or {}
        )
        apply_data({"processes": [data]})
        return Process.objects.get(name=name)

    def write(self, path, content):
        file = self.files / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.draft")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(file)

    def handlers(self, source, name="custom.py"):
        (settings.HOME / "handlers" / name).write_text(textwrap.dedent(source), encoding="utf-8")

    def rows(self, path):
        with (self.files / path).open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    def names(self, folder):
        """Hidden files too."""
        return sorted(file.name for file in (self.files / folder).iterdir()) if (self.files / folder).exists() else []

    def start(self, name="orders", **options):
        return start_run(Process.objects.get(name=name), **options)


class Site(Installation):
    def __init__(self):
        forever = timezone.now() + timedelta(days=36500)
        self.node = Node.objects.create(role=Node.Role.WORKERS, pid=0, workers=1, lease_until=forever)
        Node.objects.create(role=Node.Role.SCHEDULER, pid=0, lease_until=forever)

    def check_runs(self):
        fire_schedules()
        due = list(Run.objects.filter(next_check_at__lte=timezone.now()).order_by("id").values_list("pk", flat=True))
        for run_id in due:
            check_run(run_id, self.node.pk)
        return bool(due)

    def claim(self):
        wake_due()
        return claim(self.node.pk, "test:1")

    def work_once(self):
        if job := self.claim():
            execute(job)
        return job

    def settle(self, *watched):
        """Does all that is due now, and reloads the rows given."""
        for _ in range(20_000):
            if not (self.check_runs() or self.work_once()):
                break
        else:
            raise AssertionError("The work never came to rest.")
        for row in watched:
            row.refresh_from_db()

    def run(self, name="orders", **options):
        run = self.start(name, **options)
        self.settle(run)
        return run

    def pass_time(self, clock, *watched, **duration):
        """Moves the clock on, stopping wherever something is due."""
        end = timezone.now() + timedelta(**duration)
        while True:
            self.settle(*watched)
            if timezone.now() >= end:
                return
            moments = [end, fire_schedules()]
            for model in (Run, Job):
                moments += model.objects.exclude(next_check_at=None).values_list("next_check_at", flat=True)
            clock.move_to(min(filter(None, moments)))


def log_of(work):
    return "\n".join(work.events.values_list("message", flat=True))
