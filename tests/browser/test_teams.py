"""A team from its first page to its first run."""

import pytest
from playwright.sync_api import expect

from processes.models import Run
from tests.browser.test_designing import field, press
from tests.support.server import wait_for, wait_until

PASSWORD = "a long password"


@pytest.mark.slow
def test_a_member_makes_and_runs_a_process_in_their_team_and_sees_no_other(page, log_in, live, tmp_path):
    live.define("payroll")
    (tmp_path / "cards").mkdir()
    (tmp_path / "fees.csv").write_text("id,fee\n1,2.50\n")
    page.goto("/admin/exports/team/add/")
    field(page, "Name").fill("cards")
    press(page, "Save")
    page.goto("/admin/exports/location/add/")
    field(page, "Name").fill("cards")
    field(page, "Team").select_option("cards")
    field(page, "Root").fill("files/cards")
    press(page, "Save")
    expect(page.locator(".errornote")).to_contain_text("This overlaps the location default, which is open to all")
    field(page, "Root").fill(str(tmp_path / "cards"))
    press(page, "Save")
    expect(page.locator("#result_list")).to_contain_text("Open to all")
    page.goto("/admin/auth/user/add/")
    for name, text in {"username": "de1", "password1": PASSWORD, "password2": PASSWORD}.items():
        page.fill(f"[name={name}]", text)
    page.get_by_label("cards").select_option(label="Designer")
    page.press("[name=username]", "Enter")
    expect(page.locator("#result_list")).to_contain_text("Designer in cards")

    page = log_in("de1", PASSWORD)
    page.goto("/admin/processes/process/from-sample/")
    field(page, "Sample file").set_input_files(tmp_path / "fees.csv")
    for label in ("Next", "Next", "Next", "Create and run the sample"):
        press(page, label)
    wait_until(wait_for(Run.objects.first), "succeeded")
    page.goto("/admin/")

    expect(page.locator("main")).to_contain_text("fees")
    expect(page.locator("main")).not_to_contain_text("payroll")
    assert len(list((tmp_path / "cards/out").glob("fees*.xlsx"))) == 1
