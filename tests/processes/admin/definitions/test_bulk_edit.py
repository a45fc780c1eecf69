import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from exports.models import Location
from processes.admin.definitions.pages import url_of
from processes.definitions import bulk
from processes.definitions.files import apply_data, dump_data
from processes.definitions.snapshots import load_snapshot
from processes.models import Export, Process, Project, Revision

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


def test_keys_and_keyed_modes_go_only_to_exports_that_take_them(site, designer, three):
    site.define("d", exports="[{name: log, connection: old, table: log, if_exists: append}]")
    keys = {"set_export_keys": "on", "export_keys": "code"}
    sheet = designer.act(Process, "bulk_edit", Process.objects.all())

    assert sheet.send("_preview", **keys).rows() == [["a", "main › table › Keys", "id", "code"]]
    sheet.send("_preview", set_export_if_exists="on", export_if_exists="update", **keys).send("_apply")

    assert [(each.if_exists, each.keys) for each in Export.objects.order_by("id")] == [
        *[("", []), ("update", ["code"])],
        *[("", []), ("", []), ("update", ["code"])],
    ]


def test_filters_go_by_what_is_in_force(site, designer, three):
    site.define("d", exports="[{path: d.csv, if_exists: overwrite}]", process="queue: default")
    site.define("e", input="{connection: old, query: SELECT 1}")
    default = f"{Location.objects.get().pk}"

    def found(model, label):
        page = designer.open(model, "changelist")
        [query] = page.tree.xpath("//*[@id='changelist-filter']//a[normalize-space() = $text]/@href", text=label)
        return len(designer.open(page.url + query).rows("result_list"))

    def with_query(model, query):
        return len(designer.open(f"{url_of(model, 'changelist')}?{query}").rows("result_list"))

    site.apply("{locations: [{name: other, root: other}], queues: [{name: other}]}")
    assert (found(Export, "Overwrite"), found(Export, "Upsert"), found(Process, "default")) == (4, 1, 5)
    assert with_query(Export, f"location__id__exact={default}") == 4
    assert with_query(Project, f"input_location__id__exact={default}") == 4


def can_apply(preview):
    return bool(preview.tree.xpath("//button[@name='_apply']"))


@pytest.mark.parametrize(
    ("file", "name", "refusal"),
    [("a.xlsx", "Q1/Q2", "Excel"), ("a.xlsx", "&[process]" + "x" * 26, "Excel"), ("a.mdb", "a.b", "Access")],
)
def test_the_preview_refuses_a_name_that_the_file_cannot_have(site, designer, file, name, refusal):
    process = site.define(exports=f"[{{path: {file}, table: Sales, if_exists: append}}]")

    preview = designer.act(Process, "bulk_edit", [process]).send("_preview", find="Sales", replace=name)

    assert (f"{refusal} does not allow" in preview.text, can_apply(preview)) == (True, False)
    assert f"{refusal} does not allow" in designer.open(Export.objects.get()).send(table=name).errors["table"]


APPEND, OVERWRITE = ({"set_export_if_exists": "on", "export_if_exists": mode} for mode in ("append", "overwrite"))


@pytest.mark.parametrize(
    ("other", "change", "is_told", "is_refused"),
    [
        ("out/b.csv", {"find": "a.csv", "replace": "b.csv"}, True, True),
        ("{path: b.csv, location: out}", {"find": "a.csv", "replace": "b.csv", **APPEND}, True, True),
        ("{path: out/b.csv, if_exists: append}", {"find": "a.csv", "replace": "b.csv", **APPEND}, True, False),
        ("{path: out/a.csv, if_exists: append}", OVERWRITE, True, True),
        ("{path: out/a.csv, if_exists: append}", DAO, False, False),
        ("'out/&[process].csv'", {"find": "a.csv", "replace": "&[process].csv"}, False, False),
        ("'out/&[job].csv'", {"find": "a.csv", "replace": "&[job].csv"}, False, False),
    ],
)
def test_exports_that_come_to_share_a_target_are_named(site, designer, other, change, is_told, is_refused):
    site.apply("locations: [{name: out, root: files/out}]")
    process = site.define("a", exports="[{path: out/a.csv, if_exists: append}]")
    site.define("b", exports=f"[{other}]")
    before = dump_data()

    preview = designer.act(Process, "bulk_edit", [process]).send("_preview", **change)
    preview.send("_apply")

    assert ("the same target as b › main" in preview.text, can_apply(preview)) == (is_told, not is_refused)
    assert (dump_data() == before) == is_refused


@pytest.mark.parametrize(
    ("path", "content", "key", "value", "is_told", "is_refused"),
    [
        ("all04.csv", "a,b\r\n", "delimiter", ";", True, True),
        ("all04.csv", "a,b\r\n", "line_ending", "lf", True, True),
        ("all04.csv", "\ufeffa,b\r\n", "encoding", "cp1252", True, True),
        ("all04.csv", "a;b\r\n", "delimiter", ";", False, False),
        ("all&[dd].csv", "a,b\r\n", "delimiter", ";", True, False),
    ],
)
def test_the_preview_tells_of_a_style_that_appending_would_ignore(
    site, clock, designer, path, content, key, value, is_told, is_refused
):
    process = site.define(exports=f"[{{path: '{path}', if_exists: append}}]")
    site.write("all04.csv", content)

    change = {f"set_export_{key}": "on", f"export_{key}": value}
    preview = designer.act(Process, "bulk_edit", [process]).send("_preview", **change)

    assert ("added to all04.csv keep that file's own" in preview.text, can_apply(preview)) == (is_told, not is_refused)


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
