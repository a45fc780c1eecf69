import pytest

from processes.admin.definitions.pages import url_of
from processes.models import Export, Job, Layout, Process, Project, Revision

LAYOUT = "{num_header_lines: 1, num_trailer_lines: 1, fields: {id: integer, amount: decimal}}"
ORDERS = "id,amount,store\n1,10.00,A\n2,20.00,B\nT,2\n"


@pytest.fixture
def orders(site):
    site.define(layout=LAYOUT, transform="{formulas: {gross: amount * 1.19}}", exports="[out/all.csv]")
    site.write("inbox/a.csv", ORDERS)
    site.run()
    return site


def report(site, visitor):
    site.settle()
    return visitor.open(f"/admin/processes/project/rehearsals/{Job.objects.latest('id').pk}/").text


def test_saving_warns_of_a_misspelt_column_a_missing_reference_and_a_pattern_with_no_group(orders, designer):
    page = designer.open(Project.objects.get())
    assert page.send(transform_where="store <> 'C'").messages == ["Saved main."]
    page = designer.open(Project.objects.get())

    saved = page.send(
        transform_formulas__0__expression="amout*1.19",
        transform_joins="n1",
        transform_joins__n1__input_path="stores.csv",
        transform_joins__n1__keys="store",
        checks="n1",
        checks__n1__total="count(*)",
        checks__n1__equals_kind="trailer",
        checks__n1__equals_trailer=r"^T,\d+",
    )

    done, reference, column, pattern = saved.messages
    assert done == "Saved main."
    assert reference.endswith("The reference file stores.csv is not in the location default.")
    assert column.endswith("The formula 'gross': There is no column 'amout'. Did you mean 'amount'?")
    assert r"the pattern ^T,\d+ has no group" in pattern


def test_a_form_that_cannot_be_saved_is_not_tried(orders, designer):
    answer = designer.open(Project.objects.get()).send(to=url_of(Project, "try"), transform_where="amount >")

    assert "Keep rows where: The expression cannot be read" in answer.text
    assert Job.objects.count() == 1


def test_a_layout_is_tried_unsaved_and_a_second_try_cancels_the_first(orders, designer):
    page, revisions = designer.open(Layout.objects.get()), Revision.objects.count()
    first = page.send(to=url_of(Layout, "try")).tree.xpath("//input[@name='_rehearsal']/@value")

    page.send(to=url_of(Layout, "try"), null_strings="B", _rehearsal=first)

    assert "store differs in 1 row" in report(orders, designer)
    assert (Job.objects.get(pk=first[0]).state, Revision.objects.count()) == ("cancelled", revisions)


def test_a_new_project_and_a_new_layout_are_tried_on_an_upload(orders, designer):
    with (orders.files / "inbox/a.csv").open("rb") as file:
        token = designer.client.post(url_of(Layout, "sample"), {"sample": file}).json()["token"]
    query = f"?process={Process.objects.get().pk}"
    project = designer.open(url_of(Project, "add") + query)

    project.send(
        to=url_of(Project, "try") + query, name="second", input_path="x.csv", exports__0__path="y.csv", _sample=token
    )
    assert "It would have stopped a.csv." in report(orders, designer)
    layout = designer.open(url_of(Layout, "add"))
    layout.send(to=url_of(Layout, "try"), name="new", num_header_lines="1", num_trailer_lines="1", _sample=token)
    assert "It works on a.csv." in report(orders, designer)
    assert (Project.objects.count(), Layout.objects.count()) == (1, 1)


def test_a_bulk_edit_is_tried_from_its_preview(orders, designer):
    preview = designer.act(Process, "bulk_edit", Process.objects.all()).send("_preview", find="out/", replace="new/")

    preview.send(to=preview.tree.xpath("//@data-rehearse")[0])

    assert "out/all.csv (overwrite) → new/all.csv (overwrite)" in report(orders, designer)


def test_an_exports_page_offers_the_columns_of_its_project(orders, designer):
    offered = designer.client.post(url_of(Export, "columns"), {"_row": Export.objects.get().pk}).json()

    assert [(each["name"], each["example"]) for each in offered["read"]] == [
        ("id", "1"),
        ("amount", "10.00"),
        ("store", "A"),
    ]
    assert [each["name"] for each in offered["formulas"]] == ["gross"]
