from playwright.sync_api import expect

from processes.admin.definitions.pages import url_of
from processes.definitions.files import apply_data
from processes.models import Export
from tests.browser.test_designing import press
from tests.processes.loads.settings import TYPED
from tests.processes.loads.test_fixed_width import layout, records
from tests.support.server import wait_until


def test_a_fixed_width_export_is_set_up_in_the_form(live, page):
    apply_data({"layouts": [layout()]})
    live.define(layout=TYPED, exports="[all.csv]")
    live.write("inbox/a.csv", "id,amount\n1,10\n")
    page.goto(url_of(Export.objects.get()))
    expect(page.get_by_text("Fixed-width records", exact=True)).to_be_hidden()
    page.fill("[name=path]", "pay.txt")
    page.get_by_text("File format", exact=True).click()
    page.select_option("[name=format]", "fixed_width")
    page.select_option("[name=layout]", "pay")
    press(page, "Save")
    expect(page.get_by_text("Give an expression for the header's sender").first).to_be_visible()
    for record, name, value in [(0, "sender", "'X'"), (1, "count", "count(*)"), (1, "total", "sum(amount)")]:
        page.get_by_role("button", name="Add value").nth(record).click()
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        page.keyboard.type(value)
    press(page, "Save")

    expect(page.get_by_role("status")).to_contain_text("Saved")
    wait_until(live.start(), "succeeded")
    assert records(live) == "HX 1010 T1010"
