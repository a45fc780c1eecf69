import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from processes.admin.definitions.pages import url_of
from processes.definitions import bulk
from processes.definitions.files import apply_data, dump_data
from processes.definitions.snapshots import load_snapshot
from processes.models import Export, Process, Revision

DAO = {"set_process_export_behavior": "on", "process_export_behavior": "ace_dao"}


@pytest.fixture
def three(site):
    site.apply("connections: [{name: old, odbc: 'DSN=old'}, {name: new, odbc: 'DSN=new'}]")
    table = "{name: table, connection: old, table: stage_orders, if_exists: upsert, keys: [id]}"
    site.define("a", exports=f"[{{name: file, path: out/a.csv}}, {table}]")
    site.define("b", exports="[{name: file, path: out/b.xlsx}]", process="export_behavior: ace_oledb")
    site.define("c", exports="[{name: file, path: kept/c.csv}]", process="use_transaction: true")
    return list(Process.objects.all())


def many(count):
    project = {"input": "inbox/*.csv", "exports": ["out/a.csv"]}
    apply_data({"processes": [{"name": f"p{number:03}", "projects": [project]} for number in range(count)]})


@pytest.mark.queue
def test_the_preview_shows_each_old_and_new_value_and_apply_makes_one_edit(designer, three):
    before, revisions = dump_data(), Revision.objects.count()

    preview = designer.act(Process, "bulk_edit", three[:2]).send("_preview", **DAO)

    assert preview.rows() == [
        ["a", "Export behaviour", "Default", "ACE DAO"],
        ["b", "Export behaviour", "ACE OleDb", "ACE DAO"],
    ]
    assert dump_data() == before

    done = preview.send("_apply")

    assert [load_snapshot(row.snapshot_id).process.export_behavior for row in Process.objects.all()] == [
        "ace_dao",
        "ace_dao",
        "default",
    ]
    revision = Revision.objects.first()
    assert (Revision.objects.count(), revision.author, done.url) == (revisions + 1, "designers", url_of(revision))
    assert done.rows() == preview.rows()

    designer.post(url_of(revision, "undo"))

    assert dump_data() == before


def test_one_invalid_process_changes_none(designer, three):
    before = dump_data()

    preview = designer.act(Process, "bulk_edit", three).send(
        "_preview", set_process_bulk_behavior="on", process_bulk_behavior="false"
    )
    forced = preview.send("_apply")

    assert preview.rows()[:2] == [
        ["c", "Bulk behaviour", "Yes", "No"],
        ["", "Use transaction: A transaction needs bulk_behavior."],
    ]
    assert not preview.tree.xpath("//button[@name='_apply']")
    assert forced.messages == ["Nothing was changed. c › Use transaction: A transaction needs bulk_behavior."]
    assert dump_data() == before


def test_a_fault_found_only_after_others_are_written_changes_none(designer, three):
    before = dump_data()

    forced = (
        designer.act(Process, "bulk_edit", three).send("_preview", find="kept/", replace="inbox/", **DAO).send("_apply")
    )

    assert "would read again" in forced.messages[0]
    assert dump_data() == before


def test_export_settings_go_only_where_they_apply(designer, three):
    sheet = designer.act(Export, "bulk_edit", Export.objects.exclude(project__process__name="c"))

    preview = sheet.send(
        "_preview",
        set_export_connection="on",
        export_connection="new",
        set_export_delimiter="on",
        export_delimiter=";",
        set_export_if_exists="on",
        export_if_exists="append",
    )
    preview.send("_apply")

    assert [process["projects"][0]["exports"] for process in dump_data()["processes"]] == [
        [
            {"name": "file", "path": "out/a.csv", "delimiter": ";", "if_exists": "append"},
            {"name": "table", "connection": "new", "table": "stage_orders", "if_exists": "append"},
        ],
        [{"name": "file", "path": "out/b.xlsx", "if_exists": "append"}],
        [{"name": "file", "path": "kept/c.csv"}],
    ]


def test_find_and_replace_changes_only_the_chosen_exports(designer, three):
    chosen = Export.objects.exclude(path="out/b.xlsx")

    designer.act(Export, "bulk_edit", chosen).send("_preview", find="out/", replace="new/").send("_apply")
    designer.act(Export, "bulk_edit", chosen).send("_preview", find="stage_", within="tables").send("_apply")

    assert [export.path or export.table for export in Export.objects.order_by("id")] == [
        "new/a.csv",
        "orders",
        "out/b.xlsx",
        "kept/c.csv",
    ]


def test_only_what_the_preview_showed_is_applied(site, designer, three):
    preview = designer.act(Process, "bulk_edit", three).send("_preview", **DAO)
    designer.open(three[0]).send(export_behavior="ace_oledb")

    again = preview.send("_apply")

    assert "changed since the preview" in again.messages[0]
    assert again.rows()[0] == ["a", "Export behaviour", "ACE OleDb", "ACE DAO"]
    assert not Process.objects.filter(export_behavior="ace_dao").exists()


def test_a_wrong_value_is_shown_beside_its_field(designer, three):
    sheet = designer.act(Process, "bulk_edit", three).send(
        "_preview", set_process_process_priority="on", process_process_priority="0", process_max_attempts="not ticked"
    )

    assert sheet.errors == {"process_process_priority": "Must be at least 1, not 0."}


def test_select_all_takes_every_page_of_what_was_searched_for(designer):
    many(120)
    Process.objects.filter(name="p000").update(name="other")
    chosen = {"action": "bulk_edit", "_selected_action": Process.objects.last().pk, "select_across": 1, "index": 0}

    designer.post(f"{url_of(Process, 'changelist')}?q=p0", chosen).send("_preview", **DAO).send("_apply")

    assert Process.objects.filter(export_behavior="ace_dao").count() == 99


def test_a_preview_takes_the_same_number_of_queries_for_any_number_of_processes(designer):
    many(20)

    def queries_for(count):
        selection = bulk.Selection(frozenset(Process.objects.values_list("pk", flat=True)[:count]))
        with CaptureQueriesContext(connection) as queries:
            assert len(bulk.preview(selection, bulk.BulkEdit({"max_attempts": 9}), None)) == count
        return len(queries)

    assert queries_for(2) == queries_for(20)


def test_an_operator_cannot_bulk_edit(visit, three):
    request = {"_chosen": three[0].pk, "_preview": "", **DAO}

    assert visit("Operators").post(url_of(Process, "bulk_edit"), request).status == 403
