"""One process that cannot go on must hold up no other."""

from datetime import timedelta

import pytest
from django.utils import timezone

from processes.definitions.snapshots import LoadedSnapshot, forget_snapshots
from processes.lifecycle.interruptions import rescue
from processes.models import Job, Node, Process, Run, Snapshot, Status
from processes.triggers.poller import Poller

pytestmark = pytest.mark.queue
NEWER = "This definition was stored by a newer Automator. Upgrade this node."


def store_as_by_a_newer_node(name, format=99):
    Snapshot.objects.filter(pk=Process.objects.get(name=name).snapshot_id).update(format=format)
    forget_snapshots()


def poll_all(poller):
    poller.poll()
    while any(place.scan for place in poller.sites.values()):
        poller.poll()


def states():
    return dict(Run.objects.values_list("process__name", "state"))


@pytest.fixture
def define_both(site):
    site.write("inbox/a.csv", "id\n1\n")
    return lambda process="": [site.define(name, process=process) for name in ("broken", "sound")]


def test_a_schedule_that_cannot_fire_holds_up_no_other_and_keeps_its_slot(site, clock, define_both):
    define_both("schedules: ['0 7 * * *']")
    store_as_by_a_newer_node("broken")
    clock.shift(timedelta(hours=1))
    site.settle()
    assert states() == {"sound": "succeeded"}

    store_as_by_a_newer_node("broken", format=1)
    site.settle()
    assert states() == {"sound": "succeeded", "broken": "succeeded"}


def test_a_run_that_cannot_be_checked_says_why_and_is_looked_at_later(site, clock, define_both):
    define_both()
    run = site.start("broken")
    store_as_by_a_newer_node("broken")
    assert site.run("sound").state == "succeeded"
    run.refresh_from_db()
    assert (run.state, NEWER in run.reason, run.next_check_at > timezone.now()) == ("waiting", True, True)

    store_as_by_a_newer_node("broken", format=1)
    site.pass_time(clock, run, minutes=1)
    assert run.state == "succeeded"


def test_a_monitored_process_that_cannot_be_loaded_is_shown_and_holds_up_no_other(site, define_both):
    broken, _ = define_both("monitoring: true")
    store_as_by_a_newer_node("broken")
    poll_all(Poller())
    assert (list(states()), Status.objects.get(pk=broken.pk).monitor_error) == (["sound"], NEWER)


def test_a_location_that_fails_in_an_unforeseen_way_is_shown_and_holds_up_no_other(site, tmp_path, monkeypatch):
    site.apply(f"locations: [{{name: share, root: '{tmp_path}'}}]")
    broken = site.define("broken", process="monitoring: true", input="{path: '*.csv', location: share}")
    site.define("sound", process="monitoring: true")
    site.write("inbox/a.csv", "id\n1\n")
    usual = LoadedSnapshot.open
    monkeypatch.setattr(
        LoadedSnapshot, "open", lambda snapshot, name: 1 / 0 if name == "share" else usual(snapshot, name)
    )
    poll_all(Poller())
    assert (list(states()), "division by zero" in Status.objects.get(pk=broken.pk).monitor_error) == (["sound"], True)


def test_a_job_that_cannot_be_rescued_holds_up_no_other(site, define_both):
    define_both("max_attempts: 1")
    runs = [site.start("sound"), site.start("broken")]
    site.check_runs()
    assert site.claim()
    assert site.claim()
    store_as_by_a_newer_node("broken")
    Node.objects.all().delete()
    rescue()
    assert Job.objects.get(run=runs[0]).state == "suspended"


def test_a_commands_output_cannot_break_the_record_of_its_run(site):
    site.write("inbox/a.csv", "id\n1\n")
    retry = "prerequisite_retry: {every: 1h, at_most: 1}"
    site.define(process=retry, prerequisites="""[{command: [sh, -c, 'printf "a\\000b"; exit 1']}]""")
    assert "it gave 1: a\\0b" in site.run().reason
