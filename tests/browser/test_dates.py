from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect


def test_a_process_gets_a_date_and_a_parameter_and_its_missing_days_are_backfilled(live, page):
    process = live.define(
        input="'inbox/&[business_date].csv'",
        transform="{formulas: {day: _business_date, branch: _params.branch}}",
        exports="[{path: all.csv, if_exists: append}]",
    )
    days = [str(timezone.localdate() - timedelta(back)) for back in (3, 2, 1)]
    for number, day in enumerate(days):
        live.write(f"inbox/{day}.csv", f"id\n{number}\n")
    address = f"/admin/processes/process/{process.pk}/change/"

    page.goto(address)
    page.get_by_role("tab", name="Date and parameters").click()
    page.get_by_label("Offset").fill("-1")
    page.get_by_role("button", name="Add parameter").click()
    page.locator("[name^=parameters-][name$=-name]").fill("branch")
    page.locator("[name^=parameters-][name$=-default]").fill("001")
    page.locator("[name^=parameters-][name$=-choices]").fill("001\n002")
    page.get_by_role("button", name="Save and continue editing").last.click()
    page.get_by_role("button", name="Run now").click()
    page.get_by_label("branch").select_option("002")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#state")).to_have_text("Succeeded")
    assert live.rows("all.csv")[1:] == [["2", days[2], "002"]]

    page.goto(address)
    page.get_by_role("link", name="Backfill", exact=True).click()
    page.get_by_label("From", exact=True).fill(days[0])
    expect(page.get_by_role("button", name="Start 3 runs")).to_be_enabled()
    page.get_by_label("branch").select_option("002")
    expect(page.get_by_role("row").last).to_contain_text("Passes it over.")
    page.get_by_label("branch").select_option("001")
    page.get_by_role("button", name="Start 3 runs").click()

    expect(page.locator("#dates .day.loaded")).to_have_count(3)
    assert live.rows("all.csv")[2:] == [[str(number), day, "001"] for number, day in enumerate(days)]
    page.get_by_role("link", name=f"{days[0]}: loaded").click()
    expect(page.get_by_role("link", name=f"inbox/{days[0]}.csv")).to_be_visible()
