from playwright.sync_api import expect

from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Project
from tests.browser.test_designing import field, press
from tests.support.people import page_of
from tests.support.server import wait_until


def test_a_reconciliation_is_set_up_in_the_form_and_its_job_shows_the_balance(live, page):
    live.define(exports="[all.csv]")
    live.write("inbox/a.csv", "ref,amount\nA,10.00\nB,20.00\n")
    live.write("ledger.csv", "ref,amount\nA,10.03\nC,5.00\n")
    page.goto(url_of(Project.objects.get()))
    page.get_by_text("Transform", exact=True).click()
    field(page, "Reconcile").check()
    page.locator("[name=transform_reconcile_input_path]").fill("ledger.csv")
    field(page, "Equal columns").fill("ref")
    press(page, "Add tolerance")
    page.keyboard.type("amount")
    page.locator("[name*=within][name$=value]:visible").fill("5 cents")
    press(page, "Save")
    expect(page.get_by_text("'5 cents' is no tolerance").first).to_be_visible()
    page.locator("[name*=within][name$=value]:visible").fill("0.05")
    press(page, "Save")

    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert dump_data(["orders"])["processes"][0]["projects"][0]["transform"] == {
        "reconcile": {"input": {"path": "ledger.csv"}, "passes": [{"keys": ["ref"], "within": {"amount": "0.05"}}]}
    }
    page.goto(page_of(wait_until(live.start(), "succeeded").jobs.get()))
    expect(page.locator("[data-key^=balance] tr").last.locator("td")).to_have_text(
        ["All", "2", "2", "30.00", "15.03", "14.97"]
    )
