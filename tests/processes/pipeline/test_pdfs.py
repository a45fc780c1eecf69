"""A PDF in a job: its password, and its pages in rejects and traces."""

import io
import json

import pytest
from django.apps import apps
from django.core import serializers
from django.core.management import call_command

from automator.management.load_commands import current_rejects
from exports.common.errors import SettingError
from exports.models import Secret
from processes.definitions.files import apply_data, dump_data
from processes.models import Load
from processes.operations.reject_files import alterations_in
from processes.operations.repairing import deliver, mend
from tests.processes.extract.pdf.tables import sheet_of
from tests.support.home import home_contents
from tests.support.pdfs import pdf_of, printed
from tests.support.people import person
from tests.support.site import log_of

PASSWORD = "open-sesame-42"
PAGES = ["Date|Text|Qty|Amount\n2027-01-04|Bolts|2|10.50", "Date|Text|Qty|Amount\n2027-01-05|Oil|1|7.00"]
ROWS = [["Date", "Text", "Qty", "Amount"], ["2027-01-04", "Bolts", "2", "10.50"], ["2027-01-05", "Oil", "1", "7.00"]]
KEYS = {"input": "inbox/*.pdf", "exports": "[out.csv]"}


def everything_stored():
    models = (model for model in apps.get_models() if model._meta.app_label in ("processes", "exports"))
    return "".join(serializers.serialize("json", model.objects.all()) for model in models) + json.dumps(dump_data())


def output_of(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.mark.parametrize("is_named", [False, True])
def test_a_typed_password_moves_into_a_secret_and_opens_the_file(site, is_named):
    if is_named:
        site.apply(f"layouts: [{{name: bank, password: {PASSWORD}}}]")
    site.define(layout="bank" if is_named else f"{{password: {PASSWORD}}}", **KEYS)
    site.write("inbox/a.pdf", pdf_of(map(sheet_of, PAGES), PASSWORD))

    assert site.run().state == "succeeded"

    assert site.rows("out.csv") == ROWS
    assert "a.pdf, page 2" in output_of("trace", "orders", "Text=Oil")
    assert [secret.value() for secret in Secret.objects.all()] == [PASSWORD]
    assert "${secrets." in json.dumps(dump_data()) and PASSWORD not in everything_stored()
    assert not [file for file, content in home_contents().items() if PASSWORD.encode() in content]


def test_a_wrong_password_fails_the_job_and_is_not_shown(site):
    site.define(layout=f"{{password: {PASSWORD}}}", **KEYS)
    site.write("inbox/a.pdf", pdf_of(map(sheet_of, PAGES), "another"))

    run = site.run()

    assert run.state == "failed" and "`password` does not open the PDF" in log_of(run.jobs.get())
    assert PASSWORD not in everything_stored()


def test_only_an_administrator_points_a_layout_at_a_secret(site):
    site.apply(f"layouts: [{{name: bank, password: {PASSWORD}}}]")
    [layout], designer = dump_data()["layouts"], person("Designers")

    apply_data({"layouts": [layout | {"pages": "2"}]}, user=designer)
    with pytest.raises(SettingError, match="the password of a PDF"):
        apply_data({"layouts": [layout | {"name": "mine"}]}, user=designer)


def test_a_reports_rejects_and_traces_give_the_page(site):
    columns = "{id: {offset: 7, width: 2}, n: {offset: 10, width: 4}}"
    layout = f"{{record_type: report, detail: {{pattern: A, columns: {columns}}}, fields: {{n: integer}}}}"
    site.define(layout=layout, max_rejects="3", transform="{formulas: {m: CAST(n AS TINYINT)}}", **KEYS)
    site.write("inbox/a.pdf", pdf_of(printed("A1 1\n\fA2 2\nA3 x\n\fstray\n\fA4 999")))

    assert site.run().state == "succeeded"

    assert "a.pdf, line 2, on page 2" in output_of("trace", "orders", "id=A2")
    rejects = output_of("rejects", Load.objects.get().pk).splitlines()[1:]
    assert [line.partition("It is on page ")[2][0] for line in rejects] == ["2", "3", "4"]


def test_one_of_a_pages_rejects_is_repaired_and_traced(site, tmp_path):
    page = "Date|Text|Qty|Amount\n2027-01-04|Bolts|2|10.50\n2027-01-05|Oil|one|7.00\n2027-01-06|Nuts|few|8.00"
    keys = KEYS | {"exports": "[{path: out.csv, if_exists: append}]"}
    site.define(layout="{fields: {Date: date, Text: text, Qty: integer}}", max_rejects="2", **keys)
    site.write("inbox/a.pdf", pdf_of([sheet_of(page + "\n2027-01-07|Tea|3|1.00")]))
    site.run()
    load, file = Load.objects.get(), tmp_path / "rejects.csv"
    file.write_text(output_of("rejects", load.pk).replace("Nuts,few", "Nuts,9"), encoding="utf-8")

    mend(rejects := current_rejects(load), alterations_in(file, file.name, rejects))
    deliver(current_rejects(load), "Counted.")
    site.settle()

    assert [row[1:3] for row in site.rows("out.csv")[1:]] == [["Bolts", "2"], ["Tea", "3"], ["Nuts", "9"]]
    assert "2027-01-07,Tea,3,1.00" in output_of("trace", "orders", "Text=Tea")
