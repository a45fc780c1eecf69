"""What the wizard and a layout's page make of a sample, and of what is typed afterwards."""

import io
import json

import lxml.html
import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from processes.admin.definitions.pages import url_of
from processes.admin.definitions.sample_names import is_monthly, pattern_for_next
from processes.definitions.files import dump_data
from processes.matching.patterns import compile_pattern
from processes.models import Layout, Process
from tests.processes.admin.definitions.test_layouts import COPYBOOK, PREVIEW, SALES, start_from, upload

PROPOSE = "/admin/processes/layout/propose/"
GERMAN = "Nr;Straße;Gebiet;Betrag\n1;Ring;01067;12,5\n2;Weg;50667;7\n".encode("cp1252")
EBCDIC = ("12".encode("cp037") + b"\x40\x40\x0c") * 40


def fitted(sheet, **changes):
    """Makes the changes, and puts the server's answer into the page as its script does."""
    answer = json.loads(sheet.send(to=PROPOSE, **changes).html)
    (settings,) = sheet.tree.xpath("//*[@id='id_layout' or @data-settings]")
    settings[:] = [lxml.html.fromstring(f"<div>{answer['settings']}</div>")]
    sheet.tree.xpath("//input[@name='_proposal']")[0].value = answer["carried"]
    return sheet


def created_layout(sheet):
    assert sheet.send("_create").errors == {}
    return dump_data()["processes"][0]["projects"][0]["layout"]


def test_the_encodings_are_offered_and_the_chosen_one_brings_the_proposal(designer):
    sheet = start_from(designer, "a.csv", GERMAN)
    offers = sheet.send(to=PREVIEW).tree.xpath("//button[@data-encoding]")
    lines = {offer.get("data-encoding"): offer.findtext("span") for offer in offers}

    assert (lines["windows-1252"], lines["cp850"]) == ("Nr;Straße;Gebiet;Betrag", "Nr;Stra▀e;Gebiet;Betrag")
    assert created_layout(fitted(sheet, layout_encoding="windows-1252")) == {
        "record_type": "delimited",
        "encoding": "windows-1252",
        "field_delimiter": ";",
        "num_header_lines": "auto",
        "fields": {
            "Nr": {"type": "integer", "decimal_separator": ","},
            "Straße": "text",
            "Gebiet": "text",
            "Betrag": {"type": "decimal", "scale": 2, "decimal_separator": ","},
        },
    }


def test_a_sample_in_utf8_is_asked_no_encoding(designer):
    sheet = start_from(designer, "a.csv", GERMAN.decode("cp1252").encode())

    assert sheet.send(to=PREVIEW).tree.xpath("//button[@data-encoding]") == []


def test_what_was_typed_outlasts_several_proposals(designer):
    sheet = start_from(designer, "a.csv", b"a,b,c,d\n1,-,?,4\n5,6,7,8\n")
    renamed = {"layout_fields-0-name": "id", "layout_fields-0-source": "a", "layout_fields-3-type": "text"}

    fitted(sheet, layout_null_strings="-", layout_fields=["3", "0", "1", "2"], **renamed)
    layout = created_layout(fitted(sheet, layout_null_strings="-\n?"))

    assert layout["null_strings"] == ["-", "?"]
    assert list(layout["fields"].items()) == [
        ("d", "text"),
        ("id", {"type": "integer", "source": "a"}),
        ("b", "integer"),
        ("c", "integer"),
    ]


@pytest.mark.parametrize(
    "way_back",
    [
        {"layout_exclude_columns": ""},
        {"layout_fields": ["0", "1", "n1"], "layout_fields-n1-name": "b", "layout_fields-n1-type": "integer"},
    ],
)
def test_a_column_that_was_left_out_comes_back_to_its_place(designer, way_back):
    sheet = fitted(start_from(designer, "a.csv", b"a,b,c\n1,2,3\n4,5,6\n"), layout_exclude_columns="b")
    assert sheet.send(to=PREVIEW).rows("data")[0] == ["2", "1", "3"]

    layout = created_layout(fitted(sheet, **way_back))

    assert (list(layout["fields"]), "exclude_columns" in layout) == (["a", "b", "c"], False)


@pytest.mark.parametrize(
    "changes",
    [{"layout_encoding": "windo"}, {"layout_fields-1-name": "id"}, {"layout_num_header_lines": "-1"}],
)
def test_a_half_typed_setting_changes_nothing(designer, changes):
    assert json.loads(start_from(designer).send(to=PROPOSE, **changes).html) == {}


def test_controls_are_not_replaced_where_the_proposal_stays_the_same(designer):
    answer = json.loads(start_from(designer).send(to=PROPOSE, layout_total_rows="skip").html)

    assert set(answer) == {"carried", "notes"}


def test_a_field_added_to_a_stored_layout_moves_and_changes_no_column(site, designer):
    site.apply("layouts: [{name: a, num_header_lines: 1}]")
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "code", "amount", "note"], [7, "12", 2.5, "x"]):
        workbook.active.append(row)
    workbook.save(content)
    added = {"fields": "n1", "fields-n1-name": "amount", "fields-n1-type": "decimal"}

    fitted(designer.open(Layout.objects.get()), _sample=upload(designer, "a.xlsx", content.getvalue()), **added).send()

    (layout,) = dump_data()["layouts"]
    assert list(layout["fields"].items()) == [("id", "integer"), ("code", "text"), ("amount", "decimal")]


def test_a_proposal_keeps_the_stored_encoding_and_takes_values_as_they_are_meant(site, designer):
    site.apply("layouts: [{name: a, encoding: cp1252, as_stored: true}]")

    designer.open(Layout.objects.get()).send("_propose", _sample=upload(designer, "a.csv", GERMAN)).send()

    (layout,) = dump_data()["layouts"]
    assert (layout["encoding"], "Straße" in layout["fields"], "as_stored" in layout) == ("cp1252", True, False)


def test_the_wizards_sample_is_previewed_until_the_process_has_run(site, designer):
    start_from(designer).send("_create", starts="hand")

    def previewed():
        return designer.open(Layout.objects.get()).send(to=PREVIEW).text.split()[0]

    assert previewed() == "Sales_2027-01-04.csv"
    site.write("inbox/sales/Sales_2.csv", SALES)
    site.start("sales")
    assert previewed() == "inbox/sales/Sales_2.csv"


def test_a_mainframe_file_is_asked_for_its_copybook_and_is_not_uploaded_twice(designer):
    asked = start_from(designer, "DALYTRAN.D261231", EBCDIC)
    (token,) = asked.tree.xpath("//input[@name='_sample']/@value")
    assert "It needs its copybook." in asked.text
    assert "It needs its copybook." in designer.open(Layout, "add").send(to=PREVIEW, _sample=token).text

    def go_on(**more):
        return designer.post(url_of(Process, "from_sample"), {"_sample": token, "_propose": ""} | more)

    with_copybook = go_on(copybook=SimpleUploadedFile("c.cpy", COPYBOOK)).send(to=PREVIEW)
    by_hand = go_on(_propose="by_hand").send(to=PREVIEW, layout_record_width="5")

    assert with_copybook.rows("data")[0] == ["0", "12", "404.00"]
    assert by_hand.tree.xpath("//div[@class='report']/div/span/text()")[1:3] == ["12  ·", "12  ·"]


def test_rows_are_not_appended_to_a_file_that_is_new_for_each_job(designer):
    assert list(start_from(designer).send("_create", export_if_exists="append").errors) == ["export_path"]


@pytest.mark.parametrize(
    ("sample", "following", "monthly"),
    [
        ("DALYTRAN.D261231", "DALYTRAN.D270101", False),
        ("PAY.G0001V00", "PAY.G0002V00", False),
        ("Umsätze März 2026.csv", "Umsätze April 2026.csv", True),
        ("Umsa\u0308tze Ma\u0308rz.csv", "Umsätze Mai.csv", True),
        ("UmsatzMaerz.csv", "UmsatzApril.csv", True),
        ("ventes_2026-03.xlsx", "ventes_2026-04 (1).xlsx", True),
        ("ventes 3 août 2026.csv", "ventes 1 septembre 2026.csv", False),
        ("POS31DEC26.json.gz", "POS01JAN27.json.gz", False),
        ("stock Monday.csv", "stock Tuesday.csv", False),
        ("orders (1).csv", "orders.csv", False),
        ("x-3f2a9c1e-77ab-4c1d-9e0f-aabbccddeeff.csv", "x-badcafe1-0000-4aaa-8bbb-0123456789ab.csv", False),
        ("R&[D] 1.csv", "R&[D] 2.csv", False),
    ],
)
def test_the_proposed_pattern_takes_the_next_file_and_no_other(sample, following, monthly):
    pattern = compile_pattern(pattern_for_next(sample))

    assert [pattern.matches(name) for name in (sample, following, f"_{sample}")] == [True, True, False]
    assert is_monthly(sample) == monthly
