import io
import json
from datetime import date

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Layout, Process, Run
from processes.support import isolated_calls
from tests.support.binary_files import dbase
from tests.support.corpus import corpus

ORDERS = b"id;amount;day\n007;2,50;31.01.2027\n008;<b>;01.02.2027\n"
SALES = b"id,amount\n1,2.50\n2,3.75\n"
COPYBOOK = b"       01 REC.\n           05 CODE PIC X(2).\n           05 AMOUNT PIC S9(3)V99 COMP-3.\n"
PREVIEW = "/admin/processes/layout/preview/"


def upload(visitor, name, content):
    response = visitor.client.post(url_of(Layout, "sample"), {"sample": SimpleUploadedFile(name, content)})
    return json.loads(response.content)["token"]


def test_a_sample_gives_a_proposal_that_is_saved_only_when_asked(designer):
    proposal = designer.open(Layout, "add").send("_propose", name="sales", _sample=upload(designer, "sales.csv", SALES))
    assert not Layout.objects.exists()

    proposal.send()

    assert dump_data()["layouts"][0]["fields"] == {"id": "integer", "amount": {"type": "decimal", "scale": 2}}


def test_a_proposal_replaces_a_stored_layouts_settings(site, designer):
    site.apply("layouts: [{name: old, record_type: excel, sheet: x, fields: {a: {type: date, format: '%Y%m%d'}}}]")

    designer.open(Layout.objects.get()).send("_propose", _sample=upload(designer, "a.csv", b"b\nx\n")).send()

    assert dump_data()["layouts"] == [
        {
            "name": "old",
            "record_type": "delimited",
            "field_delimiter": ",",
            "num_header_lines": "auto",
            "fields": {"b": "text"},
        }
    ]


def test_a_copybook_gives_the_columns_and_the_preview_reads_with_them(designer):
    token = upload(designer, "cards.dat", "AB".encode("cp037") + b"\x12\x34\x5d")

    proposal = designer.open(Layout, "add").send(
        "_propose", _sample=token, _copybook=SimpleUploadedFile("c.cpy", COPYBOOK)
    )

    assert proposal.send(to=PREVIEW).rows("data") == [["0", "AB", "-123.45"]]


def test_a_copybook_needs_no_sample(designer):
    proposal = designer.open(Layout, "add").send("_propose", _copybook=SimpleUploadedFile("c.cpy", COPYBOOK))

    assert [proposal.fields[name] for name in ("record_width", "columns-1-data_type")] == [["5"], ["packed_decimal"]]


def test_a_workbook_is_proposed_and_previewed(designer):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "day"], [7, date(2027, 1, 31)]):
        workbook.active.append(row)
    workbook.save(content)

    sheet = start_from(designer, "Días 1.XLSX", content.getvalue())

    assert sheet.fields["path"] == ["inbox/dias/Días *.XLSX"]
    assert sheet.send(to=PREVIEW).rows("data") == [["2", "7", "2027-01-31"]]


def test_a_table_with_types_is_previewed_as_rows_and_not_as_bytes(designer):
    preview = start_from(designer, "a.dbf", dbase([("CODE", "C", 1, 0)], b" 7")).send(to=PREVIEW)

    assert preview.rows("data") == [["1", "7"]]
    assert "ruler" not in preview.html


def test_the_preview_shows_rows_and_rejects_for_settings_that_are_not_saved(site, designer):
    site.apply("layouts: [{name: orders, num_header_lines: 1, fields: {amount: text}}]")
    sheet, token = designer.open(Layout.objects.get()), upload(designer, "orders.csv", ORDERS)

    as_text = sheet.send(to=PREVIEW, _sample=token)
    as_money = sheet.send(to=PREVIEW, _sample=token, fields__0__type="decimal")
    invalid = sheet.send(to=PREVIEW, _sample=token, encoding="klingon")

    assert as_text.rows("data") == [["2", "2,50", "007", "31.01.2027"], ["3", "<b>", "008", "01.02.2027"]]
    reject, row = as_money.rows("data")
    assert (reject[:2], reject[3], row) == (["3", "amount"], "008;<b>;01.02.2027", ["2", "2.50", "007", "31.01.2027"])
    assert invalid.text.startswith("Encoding: 'klingon' is not an encoding.")


def test_a_pattern_that_never_ends_costs_only_its_own_preview(site, designer, monkeypatch):
    site.apply("layouts: [{name: report, record_type: report, detail: '(?P<a>a+)'}]")
    sheet, token = designer.open(Layout.objects.get()), upload(designer, "r.txt", b"a" * 80 + b"!\n")

    with monkeypatch.context() as patch:
        patch.setattr(isolated_calls, "PATIENCE_SECONDS", 1)
        endless = sheet.send(to=PREVIEW, _sample=token, detail_pattern="^(?P<a>(a|aa)+)$")

    assert "took too long" in endless.text
    assert sheet.send(to=PREVIEW, _sample=token).rows("data") == [["1", "a" * 80]]


def test_a_sample_is_its_uploaders_alone(designer, admin):
    token = upload(admin, "secret.csv", SALES)

    for wanted in (token, "../secret_key", "*"):
        assert designer.post(PREVIEW, {"_sample": wanted}).text == "Upload a sample file. One is kept for a day."


def test_a_projects_own_layout_is_edited_on_the_file_that_failed(site, designer):
    process = site.define(layout="{num_header_lines: 1, fields: {amount: integer}}")
    site.write("inbox/a.csv", SALES)
    site.write("inbox/z.csv", "id,amount\n3,4\n")
    site.run()
    sheet = designer.open(Layout.objects.get())

    assert sheet.send(to=PREVIEW).text.startswith("inbox/a.csv 0 rows 2 rejected")
    assert list(sheet.send(fields__0__type="decimal", fields__0__scale="99").errors) == ["fields-0-scale"]
    assert sheet.send(fields__0__type="decimal").url == url_of(process.projects.get())
    assert site.run().state == "succeeded"


def start_from(visitor, name="Sales_2027-01-04.csv", content=SALES):
    return visitor.post(url_of(Process, "from_sample"), {"sample": SimpleUploadedFile(name, content)})


def test_a_sample_becomes_a_scheduled_process_with_a_first_run(clock, site, designer):
    start_from(designer).send("_run", export_path="out/sales.csv")
    site.settle()

    (process,) = dump_data()["processes"]
    assert (process["name"], process["schedules"][0]["cron"]) == ("sales", "0 6 * * 1-5")
    assert process["projects"][0]["input"] == {"path": "inbox/sales/Sales_*.csv"}
    site.pass_time(clock, seconds=10)
    assert Run.objects.get().state == "succeeded"
    assert site.rows("out/sales.csv") == [["id", "amount"], ["1", "2.50"], ["2", "3.75"]]
    assert (site.names("inbox/sales"), site.names("archive/sales/2027")) == ([], ["Sales_2027-01-04.csv"])


def test_the_sample_is_put_in_place_only_when_asked_and_over_no_file(site, designer):
    start_from(designer).send("_create", starts="monitor")
    assert site.names("inbox/sales") == []

    real = site.write("inbox/sales-2/Sales_2027-01-04.csv", "id,amount\n9,9\n")
    start_from(designer).send("_run", starts="hand")

    assert real.read_text() == "id,amount\n9,9\n"
    assert list(Process.objects.values_list("name", "monitoring", "schedules")) == [
        ("sales", True, None),
        ("sales-2", False, None),
    ]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"archive": "inbox/sales"}, "archive"),
        ({"starts": "monitor", "export_path": "out/fixed.csv"}, "export_if_exists"),
        ({"path": "../*.csv"}, "path"),
        ({"name": "a/b"}, "name"),
        ({"schedule_cron": "soon"}, "schedule_cron"),
    ],
)
def test_a_wrong_answer_leads_back_to_its_field(designer, changes, field):
    assert list(start_from(designer).send("_run", **changes).errors) == [field]
    assert not Process.objects.exists()


def test_a_sample_that_cannot_be_read_says_why_and_can_still_be_described(designer):
    sheet = start_from(designer, "empty.csv", b"\n")

    assert "No columns could be proposed." in sheet.text
    assert sheet.state_of("layout_encoding") == "open"


def test_a_database_of_several_tables_asks_only_for_its_table(designer):
    sheet = start_from(designer, "stock.accdb", corpus("databases/testV2010.accdb").read_bytes())

    assert "No columns could be proposed." not in sheet.text
    assert sheet.state_of("layout_table") == "open" != sheet.state_of("layout_records_path")


def test_a_sample_that_the_layout_cannot_read_is_not_run(designer):
    sheet = start_from(designer, "data.csv", "id,town\n1,Köln\n".encode("cp1252")).send("_run")

    assert "The sample cannot be run yet." in sheet.text
    assert "<code>encoding</code>" in sheet.send(to=PREVIEW).html
    assert not Process.objects.exists()


def test_the_proposed_schedule_is_in_the_analysts_own_zone(designer):
    designer.client.cookies["automator_zone"] = "America%2FNew_York"

    start_from(designer).send("_create")

    (schedule,) = dump_data()["processes"][0]["schedules"]
    assert (schedule["cron"], schedule["timezone"]) == ("0 6 * * 1-5", "America/New_York")


def test_a_printed_report_is_cut_into_columns_and_previewed_from_the_archive_afterwards(clock, site, designer):
    report = b"""STOCK REPORT

Item    Name        Count
------  ----------  -----
1001    Hex bolt       12
1002    Nut          1400
A-7     Washer          3

Total                1415
"""
    start_from(designer, "stock.txt", report).send("_run", export_path="out/stock.csv")
    site.pass_time(clock, seconds=10)

    assert site.rows("out/stock.csv") == [
        ["Item", "Name", "Count"],
        ["1001", "Hex bolt", "12"],
        ["1002", "Nut", "1400"],
        ["A-7", "Washer", "3"],
    ]
    assert designer.open(Layout.objects.get()).send(to=PREVIEW).text.startswith("archive/stock/2027/stock.txt 3 rows")
