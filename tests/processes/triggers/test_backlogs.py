"""Very many files, or a slow pattern, are that process's own trouble."""

from datetime import timedelta

import pytest
from django.utils import timezone

from processes.models import Run, Status
from processes.triggers.poller import Poller
from tests.support.site import Site

APPEND = "[{path: out/all.csv, if_exists: append}]"


@pytest.fixture
def site(transactional_db, home, monkeypatch):
    """A backlog is compared with the ledger in another thread, which sees only what is committed."""
    for module in ("matching.scanning", "triggers.monitoring", "triggers.sites"):
        monkeypatch.setattr(f"processes.{module}.MOST_FILES", 3)
    return Site()


@pytest.fixture
def poller(site):
    return Poller()


def scan(poller):
    for each in poller.sites.values():
        each.due = 0
    poller.poll()
    while any(each.scan for each in poller.sites.values()) or poller.apart - poller.sites.keys():
        poller.poll()


def taken(name):
    runs = Run.objects.filter(process__name=name).order_by("id")
    return ["".join(item.path[-5] for item in run.items.all()) for run in runs]


def test_a_backlog_goes_in_slices_in_order_and_each_file_once(site, poller):
    site.define(process="monitoring: true", exports=APPEND)
    site.define("other", process="monitoring: true", input="other/*.csv")
    for name in "hgfedcba":
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")
    site.write("other/z.csv", "id\n1\n")

    for _ in range(4):
        scan(poller)
        site.settle()

    assert (taken("orders"), taken("other")) == (["abc", "def", "gh"], ["z"])
    assert Run.objects.earliest("id").process.name == "other"
    assert site.rows("out/all.csv")[1:] == [[name] for name in "abcdefgh"]
    for file in (site.files / "inbox").iterdir():
        file.unlink()
    scan(poller)
    assert poller.apart == set()


def test_files_that_never_stop_changing_take_no_others_place_in_the_slice(site, poller, clock):
    site.define(process="{monitoring: true, size_check: {times: 1, every: 1s}}")
    site.write("inbox/z.csv", "id\n1\n")
    for size in range(5):
        for name in "abc":
            site.write(f"inbox/{name}.csv", "x" * size)
        scan(poller)
        clock.shift(timedelta(seconds=1))
    assert taken("orders") == ["z"]


def test_a_waiting_run_is_woken_by_one_file_among_many_that_its_filter_leaves_out(site, poller):
    retry = "prerequisite_retry: {every: 1h, at_most: 1}"
    site.define(process=retry, input="{path: inbox/*.csv, filters: 'item.name=sw|old'}")
    for number in range(5):
        site.write(f"inbox/old{number}.csv", "id\n1\n")
    site.run()
    scan(poller)
    assert Run.objects.get().next_check_at > timezone.now()

    site.write("inbox/new.csv", "id\n1\n")
    scan(poller)
    site.settle()
    assert Run.objects.get().state == "succeeded"


def test_a_pattern_that_takes_too_long_is_shown_and_holds_up_no_other(site, poller):
    slow = site.define("slow", process="monitoring: true", input=r"{path: 'bad/(\d|\d\d)+\.csv', matcher: regex}")
    site.define(process="monitoring: true")
    culprit = site.write(f"bad/{'1' * 80}x.csv", "")
    site.write("bad/1.csv", "id\n1\n")
    site.write("inbox/a.csv", "id\n1\n")

    scan(poller)
    assert (taken("orders"), taken("slow")) == (["a"], [])
    assert "takes too long on 'bad/111" in Status.objects.get(pk=slow.pk).monitor_error

    culprit.unlink()
    scan(poller)
    assert (taken("slow"), Status.objects.get(pk=slow.pk).monitor_error) == (["1"], "")
