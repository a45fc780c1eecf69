"""Works a home with the code of commit d6f8261. It names that version's modules, so it never follows a rename.

Each line of standard input is a request, as JSON: the name of a function below, and its arguments. Jobs are done in a
worker process, which a trap may kill. It is forked, since starting a hundred would take minutes.
"""

# ruff: noqa: E402

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys
import traceback
from datetime import timedelta

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "automator.settings"
django.setup()

from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone
from processes.actions import passages
from processes.handlers.batching import controls as batch_controls
from processes.handlers.batching import records
from processes.runs.checking import check_run
from processes.runs.starting import start_run

from automator.accounts import create_first_administrator
from automator.database import prepare_database
from automator.tokens import issue_token
from exports import databases
from exports.delivery import journal, settling
from exports.locations.local import LocalStore
from exports.models import Delivery
from processes.definitions.files import apply_text
from processes.handlers import submission
from processes.models import Event, Job, Node, Process, Run
from processes.queue import claims, execution, leases
from processes.queue.attempt import Attempt
from processes.runs import controls
from processes.triggers.poller import Poller

PACKAGES = ("automator", "processes", "exports")
IMPORTED_ONCE = ("exports.writers", "exports.databases", "processes.extract", "processes.handlers", "processes.actions")
# Every key of this version's Job.saved, of a project's part of that, of a project's Run.turns, and of Delivery.intent.
KEYS = {
    "job": "batch column copy done drafts failure_seen has_batches has_split has_worked hash_at_fault is_generated "
    "is_sub_task projects retry rolled_up",
    "project": "changing children copy counts ends exported forced_at is_accepted is_delivered is_done is_read_again "
    "is_remembering list members obsolete old_column own_table parts quarantine releases result result_folder "
    "size_checks_left stages starts whole_hash",
    "turn": "has_more items_digest missing_files missing_processes next_size_check next_try previous_digest reason "
    "since size_checks sizes state tries",
    "intent": "base draft has_ledger offset passages sha256 size",
}


def install():
    """Gives an API token."""
    prepare_database()
    create_first_administrator()
    return issue_token(User.objects.get(), "before the upgrade")


def apply(text):
    """In a process of its own, since validation may start threads that a forked worker would wait for in vain."""
    apply_text(text)


def start(process, force=False):
    return start_run(Process.objects.get(name=process), user=User.objects.get(), force=force).pk


def submit(handler, data, in_seconds=None):
    when = in_seconds and timezone.now() + timedelta(seconds=in_seconds)
    return submission.submit(handler, data, activation_date=when).pk


def scan():
    Poller(claims.EVERYTHING).poll()


def work(process=None, job=None, jobs=1000, kill_at=None, passing=0):
    """Does what is due for one process, or one job and those below it, up to a number of jobs."""
    set_trap(kill_at, passing)
    lease = leases.Lease(Node.Role.WORKERS, workers=1)
    scope = claims.Scope(job=job) if job else claims.Scope(process=Process.objects.get(name=process).pk, run=2**31)
    while True:
        if run := Run.objects.filter(process__name=process, next_check_at__lte=timezone.now()).first():
            check_run(run.pk, lease.node_id)
        elif jobs and (claimed := claims.claim(lease.node_id, f"old:{os.getpid()}", scope)):
            jobs -= 1
            execution.execute(claimed)
        else:
            return lease.end()


def rescue(job):
    leases.interrupt(Job.objects.get(pk=job), "Its worker was killed, or ended by itself.")


def press(button, job):
    buttons = {"cancel": controls.cancel_job, "restart": controls.restart_job, "run again": batch_controls.rerun_all}
    buttons[button](Job.objects.get(pk=job), User.objects.get())


def runs(process=None):
    found = Run.objects.filter(process__name=process) if process else Run.objects.all()
    return list(found.order_by("id").values("id", "state"))


def jobs(process=None):
    found = Job.objects.filter(run__process__name=process) if process else Job.objects.all()
    return list(found.order_by("id").values("id", "state", "held_for", "parent", "error"))


def logs():
    """Each run's lines, but for those of batches, which go when their job is run again."""
    found = {}
    for run, *line in Event.objects.filter(run__isnull=False, job__parent=None).values_list("run", "id", "message"):
        found.setdefault(run, []).append(line)
    return found


def unused_keys():
    """Those that the home does not hold, and so the test says nothing about."""
    saved = list(Job.objects.values_list("saved", flat=True))
    stored = {
        "job": saved,
        "project": [own for each in saved for own in each.get("projects", {}).values()],
        "turn": [turn for turns in Run.objects.values_list("turns", flat=True) for turn in turns.values()],
        "intent": list(Delivery.objects.values_list("intent", flat=True)),
    }
    return [
        f"{kind}: {key}"
        for kind, keys in KEYS.items()
        for key in keys.split()
        if not any(key in each for each in stored[kind])
    ]


def set_trap(kill_at, passing):
    """This process kills itself at that step, once it has let it pass so many times."""

    def step(name):
        nonlocal passing
        if name == kill_at:
            if not passing:
                os.kill(os.getpid(), signal.SIGKILL)
            passing -= 1

    def around(owner, attribute, name):
        original = getattr(owner, attribute)

        def trapped(*arguments, **options):
            step(f"before {name.format(*arguments)}")
            result = original(*arguments, **options)
            step(f"after {name.format(*arguments)}")
            return result

        setattr(owner, attribute, trapped)

    def copy_in_halves(source, sink):
        content = source.read()
        sink.write(content[: len(content) // 2])
        step("halfway")
        sink.write(content[len(content) // 2 :])

    around(execution, "execute", "job")
    around(journal.Journal, "record", "record {1}")
    around(Attempt, "progress", "progress {1}")
    around(LocalStore, "rename", "rename")
    around(LocalStore, "delete", "delete")
    around(passages, "rename_to_new", "move")
    around(records, "_child", "batch")
    around(databases, "drop_staging", "drop staging")
    settling._copy = copy_in_halves


def answer(name, arguments):
    try:
        value = globals()[name](**arguments)
        for title, module in list(sys.modules.items()):
            if title.partition(".")[0] in PACKAGES:
                assert module.__file__.startswith(sys.argv[1]), f"{module} is not the release's."
    except BaseException:
        return {"error": traceback.format_exc()}
    return {"value": value}


def serve():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for package in IMPORTED_ONCE:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
    for library in ("cryptography.fernet", "numpy.ma"):
        importlib.import_module(library)
    gc.freeze()
    for line in sys.stdin:
        name, arguments = json.loads(line)
        if name not in ("work", "apply"):
            print(json.dumps(answer(name, arguments)), file=answers)
            continue
        connection.close()
        if not (child := os.fork()):
            print(json.dumps(answer(name, arguments)), file=answers)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            print(json.dumps({"value": "killed"} if status == -signal.SIGKILL else {"error": status}), file=answers)


serve()
