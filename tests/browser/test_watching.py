from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from processes.handlers import submit
from processes.models import Event, Status
from tests.support.people import page_of
from tests.support.server import wait_until

GATED = """
import time
from django.conf import settings
from processes.handlers import BatchJob

class Gated(BatchJob):
    key = "test.gated"
    batch_size = 1

    def items(self):
        return ["first", "second", "third"]

    def process(self, item):
        while not (settings.HOME / "files" / item).exists():
            time.sleep(0.02)
"""


def test_from_a_late_process_to_the_reason_and_on_to_its_output(live, page):
    expect(page.get_by_text("Make your first process")).to_be_visible()
    live.define(
        "bank-statements",
        process="prerequisite_retry: {every: 1h, indefinitely: true}\ndue_by: {cron: '0 0 1 1 *', window: 1h}",
        input="{path: 'bank/*.csv'}",
        exports="[{path: out/statements.csv}]",
    )
    Status.objects.update(next_deadline=timezone.now() - timedelta(seconds=1))

    problems = page.locator("#problems")
    expect(problems).to_contain_text("No run has succeeded since")
    problems.get_by_role("button", name="Run now").click()
    page.get_by_role("link", name="Board").click()
    problems.get_by_role("link", name="Waiting for a file that matches bank/*.csv").click()

    expect(page.get_by_text("It was due by")).to_be_visible()
    why = page.locator(".notice", has_text="Why it waits")
    expect(why).to_contain_text("Waiting for a file that matches bank/*.csv in the location default.")
    expect(why).to_contain_text("Next check:")

    live.write("bank/today.csv", "id\n7\n")
    expect(page.locator("#state")).to_have_text("Succeeded")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_text().split()) == (
        "statements.csv",
        ["id", "7"],
    )
    page.get_by_role("link", name="Board").click()
    expect(page.locator("#processes")).to_contain_text("Delivered")
    expect(problems).to_have_count(0)


def test_a_page_that_updates_keeps_the_readers_place_and_typing(live, log_in):
    live.handlers(GATED)
    job = submit("test.gated")
    Event.objects.bulk_create(Event(job=job, message=f"Note {number}.") for number in range(60))
    page = log_in(viewport={"width": 1360, "height": 500})
    page.goto(page_of(job))
    field = page.get_by_label("At once")
    field.fill("2")
    page.mouse.wheel(0, 120)
    page.wait_for_function("() => scrollY == 120")

    live.write("first", "")

    expect(page.get_by_text("1 of 3 items")).to_be_visible()
    expect(field).to_be_focused()
    page.keyboard.type("5")
    assert (field.input_value(), page.evaluate("scrollY")) == ("25", 120)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Concurrency set to 25 by admin.")).to_be_attached()

    for name in ("orders", "stock"):
        live.define(name)
    page.get_by_role("link", name="Board").click()
    page.get_by_label("Find a process").press_sequentially("sto")
    expect(page.locator("#processes tbody th")).to_have_text(["stock"])
    expect(page.get_by_label("Find a process")).to_be_focused()


def test_a_held_job_is_released_from_the_board_with_a_reason(live, page):
    live.write("inbox/a.csv", "id\n1\n")
    live.define(checks="[{total: 'count(*)', equals: 2}]", exports="[{path: out.csv}]")
    live.define("stock", checks="[{total: 'count(*)', equals: 3}]", exports="[{path: stock.csv}]")
    run, other = live.start(), live.start("stock")
    entries = page.locator("#problems li")

    entries.filter(has_text="stock").get_by_role("button", name="Release").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Release job {other.jobs.get().pk}: stock")
    expect(page.get_by_role("dialog")).to_contain_text("but it must be 3")
    page.get_by_label("Reason").fill("Not this one.")
    page.get_by_role("button", name="Keep it held").click()
    entries.filter(has_text="orders").get_by_role("button", name="Release").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Release job {run.jobs.get().pk}: orders")
    expect(page.get_by_label("Reason")).to_have_value("")
    page.get_by_label("Reason").fill("The bank confirmed it.")
    page.get_by_role("dialog").get_by_role("button", name="Release").click()

    expect(page.locator("#processes")).to_contain_text("Delivered")
    assert "Released by admin: The bank confirmed it." in wait_until(run, "succeeded").events.values_list(
        "message", flat=True
    )
