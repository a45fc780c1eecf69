"""Repairs through pages, files and the API."""

import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from processes.models import Load, Mend
from tests.automator.test_api import post
from tests.exports.writers.readers import save_again
from tests.processes.loads.settings import APPEND, TYPED
from tests.support.people import buttons, link, logged_in, page_of, press, words

HEADER = "file,line,offset,column,reason,raw"


@pytest.fixture
def load(site, desk):
    site.define(layout=TYPED, max_rejects="9", exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:x 3:x 4:4:4")
    desk.run()
    return desk.load("a")


def url(load, what):
    return f"/admin/processes/load/{load.pk}/{what}/"


def upload(client, load, content, name="rejects.csv"):
    fields = {"file": SimpleUploadedFile(name, content), "next": page_of(load)}
    return words(client.post(url(load, "upload"), fields, follow=True))


def downloaded(client, load):
    return client.get(url(load, "rejects")).getvalue()


def test_an_operator_mends_in_the_grid_and_a_viewer_only_looks(site, desk, operator, load):
    def change(**fields):
        return operator.post(url(load, "mend"), fields).content.decode()

    assert change(do="value", place="3 0 ", column="amount", value="<b>") == ""
    assert "amount : '<b>' is not an integer" in words(operator.get(page_of(load.job)))
    change(do="value", place="3 0 ", column="amount", value="2")
    assert "Do the same for 1 more" in buttons(operator.get(page_of(load)))
    change(do="alike", place="3 0 ")
    assert change(do="dismiss", place="5 0 ", reason=" ") == "Give a reason for dismissing a row."
    change(do="dismiss", reason="A stray line.")
    seen = logged_in("Viewers").get(page_of(load))
    assert ("as mended by operator" in words(seen), buttons(seen)) == (True, [])

    press(operator, page_of(load), "Deliver 2 rows", reason="Both are 2.")
    site.settle()

    assert desk.rows() == "1:1 2:2 3:2"
    page = words(operator.get(page_of(load)))
    assert "amount: <b> → 2 operator" in page and "4,4,4 is left out: A stray line." in page


def test_the_command_prints_the_csv_that_the_pages_give(operator, load):
    call_command("rejects", str(load.pk), stdout=(printed := io.StringIO()))

    linked = operator.get(link(operator.get(page_of(load.job)), "Download as CSV")).getvalue()
    of_job = operator.get(f"/admin/processes/job/{load.job_id}/attachment/?name=rejects/main").getvalue()
    assert printed.getvalue().encode() == linked == of_job
    assert printed.getvalue().splitlines()[:2] == [
        f"\ufeff{HEADER}",
        "inbox/a.csv,3,,amount,'x' is not an integer.,\"2,x\"",
    ]


def test_a_file_that_a_spreadsheet_has_saved_changes_only_what_was_typed(site, desk, operator, tmp_path):
    site.define(layout="{num_header_lines: 1, fields: {a: boolean, b: text}}", max_rejects="20", exports=f"[{APPEND}]")
    records = ["007", "2,200", "12E3", "1/2/2027", "=1+1,é", "'x,y", ' x,"two\r\nlines" ', "TRUE", "5%", "maybe,ünï"]
    site.write("inbox/a.csv", "a,b\ntrue,fine\n" + "\n".join(records) + "\n")
    desk.run()
    load = Load.objects.get()
    assert load.rejected == len(records)
    (tmp_path / "rejects.csv").write_bytes(downloaded(operator, load).replace(b'"maybe,', b'"no,'))
    save_again([tmp_path / "rejects.csv"], "csv", tmp_path / "saved")

    assert "changes 1 row" in upload(operator, load, (tmp_path / "saved/rejects.csv").read_bytes())
    assert [mend.raw for mend in Mend.objects.all()] == ["no,ünï"]


def test_a_file_with_semicolons_other_columns_and_fewer_rows_is_understood(site, desk, operator, load):
    content = "Raw;line;dismiss\r\n4,44;5;\r\n2,x;3;Not ours\r\n;;\r\n"

    assert "changes 2 rows" in upload(operator, load, content.encode())

    assert [row.state for row in desk.rejects(load).rows] == ["dismissed", "rejected", "valid"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,amount\n2,2\n", "is no file of rejects"),
        ("line,raw\n2,1\n", "row 2: Load {load} has no reject at line 2"),
        ("line,raw\n3,\n4,1\n", "Its raw is empty"),
        ("line,raw\n3,1\n3,2\n", "named twice"),
        ("line,reason,raw\n3,'y' is not an integer.,1\n", "the rejects of another load"),
        ("line,raw\n3,é\n", "Save it as CSV UTF-8"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_whole(operator, load, content, message):
    page = upload(operator, load, content.encode("cp1252")).replace("`", "")

    assert message.format(load=load.pk) in page and not Mend.objects.exists()


def test_a_program_tries_mends_delivers_them_once_and_reads_who_made_them(site, desk, api, load):
    path, rows = f"/api/loads/{load.pk}", [{"line": 3, "values": {"amount": "2"}}, {"line": 5, "raw": "4,4"}]
    listed = api.get(f"{path}/rejects").json()
    assert [(row["line"], row["column"], row["values"]) for row in listed["rows"][1:]] == [
        (4, "amount", {"id": "3", "amount": "x"}),
        (5, None, {}),
    ]
    assert len(list(csv.reader(io.StringIO(api.get(f"{path}/rejects.csv").getvalue().decode())))) == 4
    refused = post(api, f"{path}/repair", {"reason": "Asked.", "rows": [{"line": 3, "raw": "2,y"}]})
    assert (refused.status_code, "'y' is not an integer" in refused.json()["detail"]) == (409, True)
    assert post(api, f"{path}/repair", {"rows": rows}).status_code == 422

    tried = post(api, f"{path}/repair", {"rows": rows, "deliver": False}).json()
    assert (tried["job"], [row["state"] for row in tried["rejects"]["rows"]]) == (None, ["valid", "rejected", "valid"])
    jobs = [post(api, f"{path}/repair", {"reason": "Asked.", "rows": rows}).json()["job"]["id"] for _ in range(2)]
    site.settle()

    late = post(api, f"{path}/repair", {"reason": "Asked.", "rows": rows}).json()
    assert (jobs[0], late["job"], desk.rows()) == (jobs[1], None, "1:1 2:2 4:4")
    assert [late["load"][key] for key in ("rows", "rejected", "repaired", "dismissed")] == [3, 1, 2, 0]
    repairs = api.get(f"{path}/repairs").json()["items"]
    assert [(each["line"], each["raw"], each["by"], each["reason"]) for each in repairs] == [
        (3, "2,x", "operator", "Asked."),
        (5, "4,4,4", "operator", "Asked."),
    ]


def test_the_board_counts_only_the_rejects_that_are_left(desk, operator, load):
    assert "3 rows rejected" in words(operator.get("/admin/"))
    desk.repair(load, line3="2")
    board = operator.get("/admin/")
    assert ("3 rows rejected" in words(board), board.context["table"][0].rows) == (False, 2)
    desk.repair(load, line4=None, line5=None)
    assert "with rejects" not in operator.get("/admin/").content.decode()


def test_the_board_shows_a_repaired_row_that_a_later_layout_rejects(site, desk, operator):
    keys = {"max_rejects": "9", "exports": "[{path: all.csv}]"}
    site.define(layout=TYPED, **keys)
    desk.drop("a", "1:1 2:x")
    desk.run()
    desk.repair(desk.load("a"), line3="2")
    site.define(layout="{num_header_lines: 1, fields: {id: integer, amount: boolean}}", **keys)
    assert desk.run().rows_rejected == 1
    assert "1 row rejected" in words(operator.get("/admin/"))
