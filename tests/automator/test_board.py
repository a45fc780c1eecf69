import lxml.html
import pytest

from processes.alerts.deadlines import check_deadlines
from processes.handlers import registry, submit
from processes.models import Job, Node, Notice, Process, Queue, Status
from processes.operations.controls import quarantine_job
from tests.automator import scenes
from tests.support.history import add_processes
from tests.support.people import buttons, link, logged_in, page_of, press, words

pytestmark = pytest.mark.queue


def lines(client, url="/admin/"):
    rows = lxml.html.fromstring(client.get(url).content).xpath("//*[@id='processes']//tbody/tr")
    return [tuple(" ".join(" ".join(cell.itertext()).split()) for cell in row[:3]) for row in rows]


def problems(client):
    items = lxml.html.fromstring(client.get("/admin/").content).xpath("//*[@id='problems']//li")
    return [" ".join(" ".join(item.itertext()).split()) for item in items]


def test_an_empty_installation_shows_how_to_make_the_first_process(site):
    page = logged_in("Designers").get("/admin/")

    assert "Make your first process" in words(page)
    assert link(page, "New process from a sample file") == "/admin/processes/process/from-sample/"


def test_each_process_shows_where_it_stands_with_trouble_first(site, clock, operator):
    scenes.delivered(site)
    scenes.held(site)
    scenes.waiting(site)
    scenes.run_with(site, "missing", None)
    site.define("fresh")
    site.define("asleep", process="enabled: false")

    assert [line[:2] for line in lines(operator)] == [
        ("missing", "Failed"),
        ("short", "Held"),
        ("fresh", "Idle"),
        ("good", "Delivered"),
        ("patient", "Waiting"),
        ("asleep", "Disabled"),
    ]
    reason = "Waiting for a file that matches patient/*.csv in the location default. Next check: Today 07:00"
    reason += " · Never gives up"
    assert lines(operator, "/admin/?state=waiting") == [("patient", "Waiting", reason)]
    assert "Late 0 Failed 1 Held 1 Running 0 Waiting 1 Delivered 1" in words(operator.get("/admin/"))


def test_a_running_process_shows_how_far_it_is(site, operator):
    for name in "abcd":
        site.write(f"inbox/{name}.csv", "id\n1\n")
    site.define(input="{path: 'inbox/*.csv', each_file: true}")
    site.start()
    site.check_runs()
    site.work_once()
    Job.objects.filter(pk=site.claim().pk).update(progress_done=40, progress_total=100)

    assert lines(operator) == [("orders", "Running", "35% 1 of 4 jobs done")]


def test_a_run_behind_a_paused_queue_is_queued_until_the_queue_is_resumed(site):
    designer = logged_in("Designers")
    press(designer, "/admin/", "Pause")
    run = scenes.delivered(site)
    assert lines(designer) == [("good", "Queued", "The queue default is paused.")]

    press(designer, "/admin/", "Resume")
    site.settle(run)

    assert (run.state, Queue.objects.get().paused) == ("succeeded", False)


def test_the_button_beside_a_failure_resolves_it(site, operator):
    run = scenes.rejected(site)
    [problem] = problems(operator)
    assert "bad/in.csv, line 3, column 'id'" in problem
    site.write("bad/in.csv", "id\n1\n2\n")

    assert "was restarted" in words(press(operator, "/admin/", "Restart"))
    site.settle(run)

    assert (run.state, problems(operator)) == ("succeeded", [])


def test_a_suspended_job_needs_a_person_however_well_later_runs_go(site, operator):
    scenes.rejected(site)
    site.write("bad/in.csv", "id\n3\ny\n")
    site.run("bad")
    site.write("bad/in.csv", "id\n2\n")
    assert site.run("bad").state == "succeeded"
    assert "1 more job needs a person." in problems(operator)[0]

    press(operator, "/admin/", "Cancel")
    press(operator, "/admin/", "Cancel")

    assert (problems(operator), lines(operator)[0][1]) == ([], "Delivered")


def test_a_failure_is_over_once_a_later_run_finds_nothing_to_do(site, clock, operator):
    quarantine_job(scenes.rejected(site).jobs.get())
    assert problems(operator)[0].startswith("Quarantined bad")
    clock.shift(60)

    assert site.run("bad").state == "skipped"

    assert problems(operator) == []


def test_a_late_process_that_nothing_has_started_can_be_run_from_the_board(site, clock, operator):
    site.define(process="due_by: {cron: '0 7 * * *'}")
    clock.shift(7200)
    check_deadlines()
    assert problems(operator)[0].startswith("Late orders Today 07:00 It was due by 2027-01-04 07:00 UTC.")

    page = press(operator, "/admin/", "Run now")

    assert page.request["PATH_INFO"] == page_of(Process.objects.get().runs.get())


def test_what_is_broken_around_the_processes_is_shown_too(site, operator):
    process = site.define()
    Status.objects.update(monitor_error="Cannot read inbox: Permission denied.")
    Notice.objects.create(process=process, content={"subject": "Hello"}, error="The mail server is away.")
    site.handlers(scenes.HANDLERS)
    site.handlers("import nowhere", "broken.py")
    site.settle(submit("test.total", {"low": 0, "high": 1, "bad": 0}))
    Node.objects.filter(role="scheduler").delete()

    text = words(operator.get("/admin/"))

    assert "No scheduler is running." in text
    assert "No worker is running." not in text
    assert "Cannot monitor orders Cannot read inbox: Permission denied." in text
    assert "Broken handler broken.py ModuleNotFoundError: No module named 'nowhere'" in text
    assert "The mail server is away. It will be tried again." in text
    assert "That one is bad. Restart Cancel" in text


def test_the_strip_has_the_latest_runs_oldest_first(site, operator):
    scenes.delivered(site)
    for _ in range(15):
        site.run("good")
    site.write("good/in.csv", "id\nx\n")
    site.run("good")

    strip = lxml.html.fromstring(operator.get("/admin/").content).xpath("//*[@class='strip']/a/@class")

    assert strip == ["succeeded"] * 13 + ["failed"]


def test_many_processes_are_paged_and_searched(site, operator):
    add_processes(27)

    assert [line[0] for line in lines(operator, link(operator.get("/admin/"), "Next"))] == [
        "process-0025",
        "process-0026",
    ]
    assert [line[0] for line in lines(operator, "/admin/?q=S-0013")] == ["process-0013"]


def test_a_viewer_is_offered_no_button(site):
    scenes.rejected(site)

    assert buttons(logged_in("Viewers").get("/admin/")) == []


def test_times_are_in_the_readers_zone(site, clock, operator):
    scenes.delivered(site)
    for zone, time in (
        ("Asia%2FKolkata", "Today 11:30"),
        ("..%2F..%2Fnowhere", "Today 06:00"),
        ("Asia", "Today 06:00"),
    ):
        operator.cookies["automator_zone"] = zone
        assert lines(operator) == [("good", "Delivered", time)]


def test_a_refresh_leaves_messages_for_the_page_that_they_are_meant_for(site, operator):
    operator.post("/admin/processes/run/control/", {"control": "restart"})

    assert "Choose one or more runs" not in words(operator.get("/admin/", headers={"X-Refresh": "1"}))
    assert "Choose one or more runs" in words(operator.get("/admin/"))


def test_a_handler_that_hangs_while_it_is_imported_is_reported_and_the_others_load(site, admin_client, monkeypatch):
    monkeypatch.setattr(registry, "PATIENCE_SECONDS", 0.5)
    site.handlers("import threading; threading.Event().wait()", "hangs.py")
    site.handlers("from processes.handlers import SimpleJob\nclass Sum(SimpleJob): key = 'acme.sum'", "sum.py")

    board = admin_client.get("/admin/").content.decode()

    assert "Importing it takes over 0.5 seconds." in board
    assert (list(registry.handlers().errors), list(registry.handlers().by_key)) == (["hangs.py"], ["acme.sum"])
