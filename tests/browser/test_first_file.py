"""An ordinary file, as somebody in a hurry takes it through the wizard and the layout's page."""

from datetime import datetime

import openpyxl
from playwright.sync_api import expect

from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Layout, Run
from tests.browser.test_designing import field, press
from tests.support.server import wait_for, wait_until

HEADER = "Nr;Kunde;Ort;Gebiet;Betrag;Menge;Datum;Intern\r\n"
MARCH = HEADER + "1;Müller;Dresden;01067;12,5;3;02.03.2026;x\r\n2;Meier;Köln;50667;7;4;15.03.2026;y\r\n"
MARCH += "3;Schulz;Berlin;10115;1,5;5;31.03.2026;z\r\n"
APRIL = HEADER + "4;Weiß;Görlitz;02826;1.234,56;1.200;01.04.2026;x\r\n"


def test_files_from_a_german_excel_are_appended_to_one_workbook(page, live, tmp_path):
    sample = tmp_path / "Umsätze März 2026.csv"
    sample.write_bytes(MARCH.encode("cp1252"))
    page.goto("/admin/processes/process/from-sample/")
    field(page, "Sample file").set_input_files(sample)
    press(page, "Next")

    expect(page.locator(".preview")).to_contain_text("2 rejected")
    page.locator(".preview").get_by_role("link", name="Encoding").first.click()
    expect(field(page, "Encoding")).to_be_focused()
    field(page, "Name").first.fill("Beleg")
    page.locator(".cell-row:visible").last.get_by_label("Remove").click()
    page.get_by_role("button", name="(windows-1252)").filter(has_text="Müller").click()
    expect(page.locator(".preview tbody tr").first).to_have_text("21MüllerDresden0106712.5032026-03-02")
    press(page, "Next")
    field(page, "If it exists").select_option(label="Append")
    expect(field(page, "File")).to_have_value("out/umsatze.xlsx")
    press(page, "Next")
    press(page, "Create and run the sample")
    wait_until(wait_for(Run.objects.first), "succeeded")

    live.write("inbox/umsatze/Umsätze April 2026.csv", APRIL.encode("cp1252"))
    wait_until(wait_for(lambda: Run.objects.order_by("pk")[1:].first()), "succeeded")

    assert live.names("out") == ["umsatze.xlsx"]
    assert list(openpyxl.load_workbook(live.files / "out/umsatze.xlsx").active.values) == [
        ("Beleg", "Kunde", "Ort", "Gebiet", "Betrag", "Menge", "Datum"),
        (1, "Müller", "Dresden", "01067", 12.5, 3, datetime(2026, 3, 2)),
        (2, "Meier", "Köln", "50667", 7, 4, datetime(2026, 3, 15)),
        (3, "Schulz", "Berlin", "10115", 1.5, 5, datetime(2026, 3, 31)),
        (4, "Weiß", "Görlitz", "02826", 1234.56, 1200, datetime(2026, 4, 1)),
    ]


def test_a_layouts_page_follows_what_is_typed_and_keeps_its_sample(page, live, tmp_path):
    sample = tmp_path / "stock.csv"
    sample.write_bytes("Nr;Größe;Preis\n1;L;2,5\n2;M;3,5\n".encode("cp1252"))
    headings = page.locator(".preview .data:not(.rejects) th")
    page.goto(url_of(Layout, "add"))
    field(page, "Name").fill("proposed")
    page.get_by_label("Upload a sample").set_input_files(sample)
    expect(page.locator(".encodings")).to_be_visible()
    field(page, "Encoding").fill("windows-1252")
    expect(headings).to_have_text(["Line", "Nrinteger", "Größetext", "Preisdecimal"])
    expect(field(page, "Encoding")).to_be_focused()
    press(page, "Save and continue editing")
    expect(page.get_by_role("status")).to_contain_text("Saved proposed.")
    expect(page.locator(".tally")).to_contain_text("stock.csv")

    process = live.define(layout="{encoding: cp1252, num_header_lines: 1}", exports="[out/stock.csv]")
    live.write("inbox/stock.csv", sample.read_bytes())
    project = process.projects.get()
    page.goto(url_of(project.layout))
    press(page, "Add field")
    page.keyboard.type("Größe")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert list(dump_data()["processes"][0]["projects"][0]["layout"]["fields"]) == ["Nr", "Größe"]

    warning = page.get_by_text("Saving deletes its own layout")
    expect(warning).to_be_hidden()
    page.locator("[name=layout]").select_option("proposed")
    expect(warning).to_be_visible()
