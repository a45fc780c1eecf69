"""The designer on a layout's page: what it leaves in the form, and what saving does to the projects."""

import json

import lxml.html

from exports.common.shapes import load
from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.definitions.renamed_columns import with_rename
from processes.definitions.shapes import ProjectDef
from processes.models import Layout, Revision
from processes.transform.renaming import Rename
from tests.processes.admin.definitions.test_layouts import upload

DESIGN = url_of(Layout, "design")
REPORT = b"""\
Region: North
  1017   12.00
  1018    5.50
  Total  17.50
Region: South
  1019    3.10
  Total   3.10
"""
LAYOUT = r"""
layouts:
  - name: sales
    record_type: report
    detail: {pattern: '^  (?P<id>\d{4}) ', columns: {amount: {offset: 7}}}
    carry: [{mask: "Region:", columns: {region: {offset: 8}}}]
    footers: [{mask: "  Total", columns: {subtotal: {offset: 8}}}]
    fields: {region: text, id: text, amount: decimal}
"""
BALANCE = {"total": "sum(amount)", "by": ["region"], "equals": {"trailer_column": "subtotal"}}


class Page:
    """Keeps a layout's form in step with the designer's answers, as the page's script does."""

    def __init__(self, visitor, layout, sample=REPORT):
        self.visitor, self.sheet = visitor, visitor.open(layout)
        self.sent = {"_sample": upload(visitor, "sales.txt", sample)}

    def ask(self, **question):
        data = self.sheet.fields | self.sent | {"_question": json.dumps(question)}
        return self.visitor.client.post(DESIGN, data).json()

    def edit(self, **edit):
        answer = self.ask(want="outline", edit=edit)
        self.sent["_design"] = json.dumps(answer["design"])
        (settings,) = self.sheet.tree.xpath("//fieldset[@data-settings]")
        settings[:] = [lxml.html.fromstring(f"<div>{answer['settings']}</div>")]
        return answer

    def totals(self):
        return self.ask(want="totals", layout=self.ask(want="outline")["layout"])

    def save(self):
        return self.sheet.send(**self.sent)


def projects():
    return [process["projects"][0] for process in dump_data()["processes"]]


def test_a_layout_with_every_key_survives_the_designer(designer, every_key):
    before = dump_data()
    page = Page(designer, Layout.objects.get(record_type="report"))
    opened = page.ask(want="outline")
    page.edit(do="clear")
    page.edit(do="restore", layout=opened["layout"], design=opened["design"])

    assert page.save().messages[0].startswith("Nothing was changed")
    assert dump_data() == before


def test_a_check_goes_to_each_project_of_the_layout_in_the_same_edit_and_stops_a_wrong_file(site, designer):
    site.apply(LAYOUT)
    page = Page(designer, Layout.objects.get())
    assert (page.totals()["may_check"], "none reads with this layout" in page.totals()["note"]) == (False, True)
    site.define("first", layout="sales", exports="[out/a.csv]", checks="[{unique: [id]}]")
    site.define("second", layout="sales", exports="[out/b.csv]")
    revisions = Revision.objects.count()

    (offer,) = page.totals()["checks"]
    assert (offer["check"], offer["passed"], offer["is_made"]) == (BALANCE, True, False)
    page.edit(do="add_check", check=offer["check"])
    page.save()

    assert [each["checks"] for each in projects()] == [[{"unique": ["id"]}, BALANCE], [BALANCE]]
    assert Revision.objects.count() == revisions + 1
    page = Page(designer, Layout.objects.get(), REPORT.replace(b"5.50", b"5.40"))
    (made,) = page.totals()["checks"]
    assert (made["is_made"], made["passed"], "17.40" in made["message"]) == (True, False, True)
    page.edit(do="remove_column", rule="footers.0", name="subtotal")
    page.save()
    assert [each.get("checks") for each in projects()] == [[{"unique": ["id"]}], None]


def test_projects_follow_a_renamed_column(site, designer):
    site.apply(LAYOUT)
    site.define(
        layout="sales",
        checks=json.dumps([BALANCE, {"every_row": "amount > 0 and 'amount' <> id"}]),
        transform="{formulas: {gross: 'Amount * 2'}, where: 'amount > 4', sort: [amount desc]}",
        exports="""[
            {path: out/a.csv, columns: [region, {amount: net}, gross]},
            {path: out/b.csv, summary: {by: [region], totals: {amount: sum(amount)}}, columns: [amount, region]}]""",
    )
    page = Page(designer, Layout.objects.get())
    for rule, name, to in [
        ("detail", "amount", "Net €"),
        ("carry.0", "region", "order"),
        ("footers.0", "subtotal", "Sum"),
    ]:
        page.edit(do="rename", rule=rule, name=name, to=to)

    assert page.save().messages == ["Saved sales."]
    assert projects()[0]["checks"] == [
        {"total": 'sum("Net €")', "by": ["order"], "equals": {"trailer_column": "Sum"}},
        {"every_row": """"Net €" > 0 and 'amount' <> id"""},
    ]
    site.write("inbox/sales.csv", REPORT)
    assert site.run().state == "succeeded"
    assert site.rows("out/a.csv") == [
        ["order", "net", "gross"],
        ["North", "12.00", "24.00"],
        ["North", "5.50", "11.00"],
    ]
    assert site.rows("out/b.csv") == [["amount", "order"], ["17.50", "North"]]


def test_a_split_export_and_its_mail_follow_a_renamed_column():
    def project(name):
        export = {"name": "parts", "path": f"out/&[group.{name}].csv", "split_by": [name]}
        mail = {"email": [f"${{group.{name}}}@example.com"], "for_each": "parts", "subject": f"&[group.{name}] region"}
        return load(ProjectDef, {"input": "inbox/*.txt", "exports": [export], "after": [mail]})

    assert with_rename(project("region"), Rename(old="region", new="Sales area")) == project("Sales area")


def test_a_column_cannot_get_a_formulas_name_and_a_file_that_is_added_to_is_warned_of(site, designer):
    site.apply(LAYOUT)
    exports = "[{path: out/all.csv, if_exists: append}, out/day.csv]"
    site.define(layout="sales", transform="{formulas: {gross: amount * 2}}", exports=exports)
    before = dump_data()
    page = Page(designer, Layout.objects.get())
    page.edit(do="rename", rule="detail", name="amount", to="Gross")
    assert "has a formula called Gross" in page.save().text
    assert dump_data() == before

    page = Page(designer, Layout.objects.get())
    page.edit(do="rename", rule="detail", name="amount", to="net")
    warning, saved = page.save().messages
    assert ("now delivers net. If out/all.csv exists" in warning, saved) == (True, "Saved sales.")


def test_a_projects_own_layout_gets_its_check_and_a_removed_column_that_it_needs_is_warned_of(site, designer):
    site.apply(LAYOUT)
    own = json.dumps({key: value for key, value in dump_data()["layouts"][0].items() if key != "name"})
    process = site.define(layout=own, exports="[{path: out/a.csv, where: amount > 0}]")
    page = Page(designer, process.projects.get().layout)
    page.edit(do="add_check", check=BALANCE)
    page.edit(do="rename", rule="carry.0", name="region", to="area")
    page.save()
    assert projects()[0]["checks"] == [BALANCE | {"by": ["area"]}]
    assert list(projects()[0]["layout"]["fields"]) == ["area", "id", "amount"]

    site.write("inbox/sales.csv", REPORT)
    page = Page(designer, process.projects.get().layout)
    page.edit(do="remove_column", rule="detail", name="amount")
    assert "'amount'" in page.save().messages[0]


def test_the_lines_show_while_a_setting_is_wrong(site, designer):
    site.apply(LAYOUT)
    page = Page(designer, Layout.objects.get())
    page.sent["detail_pattern"] = "("
    answer = page.ask(want="outline", edit={"do": "clear"})

    assert (answer["error"].startswith("Pattern:"), answer["text"]["lines"][0]) == (True, "Region: North")


def test_only_those_who_may_change_layouts_are_answered(visit):
    assert visit("Viewers").post(DESIGN).status == 403
