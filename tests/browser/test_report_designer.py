"""The designer, worked by clicks and drags and by keys."""

import pytest
from playwright.sync_api import expect

from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Layout
from tests.browser.designer import Designer
from tests.browser.test_designing import field, press
from tests.support import pdfs
from tests.support.open_invoices import NAMES, ROWS, TEXT


@pytest.mark.parametrize("name", ["invoices.txt", "invoices.pdf"])
def test_a_report_is_designed_by_clicks_and_drags_and_its_rows_are_delivered(page, live, tmp_path, name):
    sample = tmp_path / name
    if name.endswith(".pdf"):
        pdfs.write_pdf(sample, pdfs.printed(TEXT))
    else:
        sample.write_text(TEXT, encoding="utf-8")
    page.goto("/admin/processes/process/from-sample/")
    field(page, "Sample file").set_input_files(sample)
    press(page, "Next")
    designer = Designer(page)
    designer.press("Start over")
    expect(designer.counters).to_have_text("25 lines not taken")

    designer.mark("70112", "Row")
    expect(page.locator(".rows-range")).to_have_text("8 rows")
    designer.mark("liners, oval", "Wrapped")
    designer.drag_over("Alder Bakery")
    designer.press("Heading")
    designer.name("Name")
    designer.drag_over("1040")
    designer.name("Customer")
    designer.mark("Customer total", "Total")
    designer.mark("Grand total", "Total")
    for _ in range(3):
        designer.counters.get_by_role("button").click()
        designer.press("Ignore")
    expect(designer.counters).to_have_text("Every line is taken")
    designer.expect_rows(NAMES, ROWS)
    expect(designer.line("hinges")).to_contain_text("<b>brass</b>")

    designer.click("1,180.00")
    designer.drag_edge("Amount", "start", 8)
    designer.counters.get_by_role("button", name="cut value").click()
    expect(designer.advice).to_contain_text("An edge of Amount cuts “12,480.00”.")
    designer.press("Undo")
    page.get_by_role("cell", name="Birch & Sons Joinery").last.click()
    expect(page.locator(".printed:has(.place)")).to_contain_text("Customer: 1175")

    for verdict in ("1 check balances", "2 checks balance"):
        designer.press("Make it a check")
        expect(page.get_by_text(verdict)).to_be_visible()
    press(page, "Next")
    field(page, "File").fill("out/invoices.csv")
    press(page, "Next")
    press(page, "Create and run the sample")

    expect(page.locator("#state")).to_have_text("Succeeded")
    assert live.rows("out/invoices.csv") == [NAMES, *ROWS]
    assert dump_data()["processes"][0]["projects"][0]["checks"] == [
        {"total": "sum(Amount)", "by": ["Customer"], "equals": {"trailer_column": "Customer total Amount"}},
        {"total": "sum(Amount)", "equals": {"trailer_column": "Grand total Amount"}},
    ]


def test_fixed_width_text_is_cut_by_keys_and_only_the_lines_in_view_are_drawn(page, live):
    live.apply("layouts: [{name: stock, record_type: fixed_width_text, columns: {all: {offset: 0, width: 20}}}]")
    live.define(layout="stock", exports="[out/stock.csv]")
    live.write("inbox/stock.csv", "".join(f"A{number:05}Bolt    {number % 90 + 10}\n" for number in range(2000)))
    page.goto(url_of(Layout.objects.get()))
    designer = Designer(page)
    designer.press("Start over")

    page.locator(".sheet").focus()
    page.keyboard.press("ArrowDown")
    for name, keys in {
        "Item": ["Shift+ArrowRight"] * 6,
        "Kind": ["Shift+Control+ArrowRight"],
        "Count": ["Control+ArrowRight"],
    }.items():
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
        designer.name(name)
    for key in ("ArrowLeft", "Delete", "Control+z", "Home", "Alt+Shift+ArrowRight", "Control+End"):
        page.keyboard.press(key)

    expect(page.locator(".printed.selected")).to_contain_text("A01999")
    assert page.locator(".printed").count() < 100
    expect(page.locator(".read-rows tbody tr").last.locator("td")).to_have_text(["2000", "01999", "Bolt", "29"])
    designer.click("A01999")
    field(page, "Column name").fill("Number")
    page.keyboard.press("Enter")
    designer.wait()
    designer.press("All settings")
    page.locator("[name=columns-1-name]").fill("Part")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved stock.")
    assert dump_data()["layouts"][0]["columns"] == {
        "Number": {"offset": 1, "width": 5},
        "Part": {"offset": 6, "width": 4},
        "Count": {"offset": 14, "width": 2},
    }
    assert list(dump_data()["layouts"][0]["fields"]) == ["Number", "Part", "Count"]
