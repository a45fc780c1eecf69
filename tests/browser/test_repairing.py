from playwright.sync_api import expect

from processes.models import Load
from tests.processes.loads.settings import APPEND, TYPED
from tests.support.server import wait_until


def test_rejects_are_mended_in_place_turn_valid_and_are_delivered(live, page):
    live.define(layout=TYPED, exports=f"[{APPEND}]")
    live.write("inbox/a.csv", "id,amount\n1,10\n2,2O\n3,3,0\n4,none\n")
    wait_until(live.start(), "failed")
    page.locator("#problems").get_by_role("link", name="Repair…").click()
    deliver = page.get_by_role("button", name="Deliver the file")

    page.get_by_label("amount, line 3").fill("20")
    page.keyboard.press("Enter")
    text = page.get_by_label("Text of line 4")
    expect(text).to_be_focused()
    # What is typed meanwhile stays, when the first answer comes.
    text.fill("3,30")
    expect(page.get_by_role("rowgroup", name="Line 3")).to_contain_text("Valid · amount was 2O")
    page.keyboard.press("Enter")
    expect(page.get_by_label("amount, line 4")).to_have_value("30")
    expect(deliver).to_be_disabled()

    page.get_by_role("rowgroup", name="Line 5").get_by_role("button", name="Dismiss…").click()
    page.get_by_label("Why is it left out?").fill("It was never ordered.")
    page.keyboard.press("Enter")
    page.get_by_label("Reason for the repair").fill("The supplier rang.")
    deliver.click()

    expect(page.locator("#state")).to_have_text("Succeeded")
    assert live.rows("all.csv")[1:] == [["1", "10"], ["2", "20"], ["3", "30"]]
    page.get_by_role("link", name=f"Load {Load.objects.get().pk}").click()
    expect(page.locator("#repairs")).to_contain_text("4,none is left out: It was never ordered.")
