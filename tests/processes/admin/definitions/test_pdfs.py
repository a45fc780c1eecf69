"""A PDF in the wizard and on a layout's page."""

import json

from exports.models import Secret
from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Job, Layout, Run
from tests.processes.admin.definitions.test_layouts import PREVIEW, start_from, upload
from tests.processes.extract.pdf.tables import sheet_of
from tests.support.pdfs import Sheet, pdf_of

PASSWORD = "open-sesame-42"
TABLE = "Date|Text|Qty|Amount\n2027-01-04|Bolts|2|1,010.50\n2027-01-05|Oil|1|7.00"


def test_the_wizard_asks_for_the_password_and_then_proposes_and_runs(clock, site, admin):
    sheet = start_from(admin, "Bank.pdf", pdf_of([sheet_of(TABLE)], PASSWORD))
    assert "The PDF has a password" in sheet.text and sheet.state_of("layout_password") == "open"

    answer = sheet.send(to=url_of(Layout, "propose"), _prefix="layout", layout_password=PASSWORD)
    assert "Amount" in json.loads(answer.html)["settings"]
    sheet.send("_run", layout_password=PASSWORD, export_path="out.csv")
    site.pass_time(clock, seconds=10)

    assert (Run.objects.get().state, len(site.rows("out.csv"))) == ("succeeded", 3)
    assert Secret.objects.get().value() == PASSWORD and PASSWORD not in json.dumps(dump_data())


def test_the_wizard_says_that_a_page_is_scanned(designer):
    assert "Page 1 is scanned" in start_from(designer, "Bank.pdf", pdf_of([Sheet().picture()])).text


def test_a_designer_previews_with_the_stored_password_and_with_no_other_secret(site, designer, visit):
    site.apply(f"layouts: [{{name: bank, password: {PASSWORD}, fields: {{Date: date}}}}, {{name: mine}}]")
    bank, mine = Layout.objects.order_by("name")
    token = upload(designer, "a.pdf", pdf_of([sheet_of(TABLE)], PASSWORD))

    assert len(designer.open(bank).send(to=PREVIEW, _sample=token).rows("data")) == 2
    borrowed = designer.open(mine).send(to=PREVIEW, _sample=token, password=bank.options["password"])
    assert "The PDF has a password" in borrowed.text
    assert PASSWORD not in designer.open(bank).html + visit("Viewers").open(bank).html


def test_a_password_that_is_only_typed_is_not_stored_with_a_rehearsal(admin):
    token = upload(admin, "a.pdf", pdf_of([sheet_of(TABLE)], PASSWORD))

    answer = admin.open(Layout, "add").send(to=url_of(Layout, "try"), name="bank", _sample=token, password=PASSWORD)

    assert "Save a new password" in answer.text and not Job.objects.exists()
