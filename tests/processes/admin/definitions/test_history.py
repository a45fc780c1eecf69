import socket

import pytest

from exports.models import Connection
from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Export, Layout, Process, Project, Revision


def undo(visitor, revision=None):
    return visitor.post(url_of(revision or Revision.objects.first(), "undo")).messages[0]


def test_history_shows_who_changed_what_by_any_way(clock, site, designer, visit, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "deploy")
    account = f"deploy on {socket.gethostname()}"
    process = site.define(exports="[{name: file, path: out/a.csv}]")
    designer.open(Export.objects.get()).send(path="out/<b>.csv")
    site.define(exports="[{name: file, path: out/<b>.csv}]", process="max_attempts: 5")
    viewer = visit("Viewers")

    history = viewer.open(process.projects.get(), "history")

    assert history.tree.xpath("//section/header/h2/text()") == [
        f"Changed by {account}",
        "Changed by designers",
        f"Created by {account}",
    ]
    assert history.rows()[:2] == [["Max attempts", "3", "5"], ["main › file › Path", "out/a.csv", "out/<b>.csv"]]
    assert viewer.open(Revision, "changelist").rows("result_list")[:2] == [
        ["orders", "Today 06:00", account, "apply"],
        ["orders", "Today 06:00", "designers", "Export page"],
    ]
    assert viewer.post(url_of(Revision.objects.first(), "undo")).status == 403


def test_every_key_can_be_told_in_the_history(admin, every_key):
    rows = admin.open(Revision.objects.get()).rows()

    assert ["relay › Input › Items per run › Size", "", "10"] in rows
    assert ["orders › Checks › 8 › Unique", "", "store"] in rows
    assert ["Header", "", "On"] in rows
    assert ["Password", "(not shown)", "(changed)"] in rows
    assert "s3cret" not in repr(rows)


def test_a_field_that_gains_a_setting_is_told_key_by_key(site, admin):
    site.apply("layouts: [{name: cols, fields: {a: integer, b: text}}]")
    site.apply("layouts: [{name: cols, fields: {b: text, a: {type: decimal, required: true}}}]")

    assert admin.open(Revision.objects.first()).rows() == [
        ["cols", "Fields › a › Type", "Integer", "Decimal"],
        ["Fields › a › Required", "No", "Yes"],
        ["Fields (order)", "a, b", "b, a"],
    ]


def test_undo_keeps_later_changes_to_other_settings(site, designer):
    process = site.define(exports="[{name: file, path: out/a.csv}]")
    designer.open(Export.objects.get()).send(path="out/b.csv")
    edit = Revision.objects.first()
    designer.open(Export.objects.get()).send(delimiter=";")
    designer.open(process).send(max_attempts="9")

    assert undo(designer, edit) == f"Revision {edit.pk} is undone."

    (saved,) = dump_data()["processes"]
    assert saved["max_attempts"] == 9
    assert saved["projects"][0]["exports"] == [{"name": "file", "path": "out/a.csv", "delimiter": ";"}]
    assert undo(designer, edit) == "Everything is already as it was before this revision."


def bulk_edit(visitor, **change):
    visitor.act(Process, "bulk_edit", Process.objects.all()).send("_preview", **change).send("_apply")
    return Revision.objects.first()


def test_undo_takes_back_what_it_can_and_lists_the_rest(site, designer):
    for name in "abcd":
        site.define(name, exports=f"[{{name: file, path: out/{name}.csv}}]")
    edit = bulk_edit(designer, set_process_max_attempts="on", process_max_attempts="5", find="out/", replace="new/")
    designer.open(Process.objects.get(name="b")).send(max_attempts="7")
    designer.post(url_of(Process.objects.get(name="c"), "delete"), {"post": "yes"})
    designer.open(Project.objects.get(process__name="d")).send(input_path="out/*.csv")

    partly, *rest = designer.post(url_of(edit, "undo")).messages

    assert partly == f"Revision {edit.pk} is partly undone. Left as they are: 3."
    assert rest[:2] == [
        "b › Max attempts: This has been changed again since, and Undo would lose that.",
        "c: It has been deleted since.",
    ]
    assert (rest[2][:3], "would read again" in rest[2]) == ("d ›", True)
    assert list(Export.objects.order_by("id").values_list("project__process__max_attempts", "path")) == [
        (3, "out/a.csv"),
        (7, "new/b.csv"),
        (5, "new/d.csv"),
    ]
    assert undo(designer, edit).startswith("Nothing was undone. b › Max attempts")


@pytest.mark.queue
def test_undo_follows_renames_and_a_restored_deletion(site, admin):
    site.apply("connections: [{name: old, odbc: 'DSN=old'}, {name: new, odbc: 'DSN=new'}]")
    for name in "ab":
        site.define(name, exports=f"[{{name: rows, connection: old, table: {name}, if_exists: append}}]")
    edit = bulk_edit(admin, set_export_connection="on", export_connection="new")
    admin.post(url_of(Process.objects.get(name="b"), "delete"), {"post": "yes"})
    undo(admin)
    for row in (Export.objects.get(table="a"), Project.objects.get(process__name="a"), Process.objects.get(name="b")):
        admin.open(row).send(name="renamed")
    # The name that the edit knew now belongs to the other connection.
    for old, new in (("old", "first"), ("new", "old")):
        admin.open(Connection.objects.get(name=old)).send(name=new)

    assert undo(admin, edit) == f"Revision {edit.pk} is undone."

    names = ("project__process__name", "project__name", "name", "connection__odbc")
    assert list(Export.objects.order_by("table").values_list(*names)) == [
        ("a", "renamed", "renamed", "DSN=old"),
        ("renamed", "main", "rows", "DSN=old"),
    ]


def test_undo_does_not_take_another_export_for_a_renamed_one(site, designer):
    site.define(exports="[{name: one, path: a.csv}]")
    edit = bulk_edit(designer, set_export_if_exists="on", export_if_exists="append")
    site.define(exports="[{name: other, path: b.csv, if_exists: append}]")

    assert "Undo would lose that" in undo(designer, edit)
    assert Export.objects.get().if_exists == "append"


def test_definitions_that_were_changed_together_are_left_together(site, designer):
    def apply(field, attempts):
        def process(name, layout):
            project = f"{{input: a.csv, layout: {layout}, transform: {{where: '{field} > 0'}}}}"
            return f"{{name: {name}, max_attempts: {attempts}, projects: [{project}]}}"

        layouts = [f"{{name: {name}, fields: {{{field}: integer}}}}" for name in ("shared", "apart")]
        processes = [process("a", "shared"), process("b", "shared"), process("c", "apart")]
        site.apply(f"layouts: [{', '.join(layouts)}]\nprocesses: [{', '.join(processes)}]")

    apply("old", 4)
    apply("new", 5)
    edit = Revision.objects.first()
    designer.open(Process.objects.get(name="a")).send(max_attempts="6")

    messages = designer.post(url_of(edit, "undo")).messages

    assert "shared: It was changed together with a, which is left as it is." in messages
    assert list(Process.objects.values_list("max_attempts", flat=True)) == [6, 5, 4]
    assert {row.name: row.fields.get().name for row in Layout.objects.all()} == {"shared": "new", "apart": "old"}


def test_undo_leaves_what_it_made_where_that_has_come_into_use(site, designer):
    site.apply("layouts: [{name: idle}, {name: used}]")
    edit = Revision.objects.first()
    site.define(layout="used")

    assert "used is used by orders" in designer.post(url_of(edit, "undo")).messages[1]
    assert Layout.objects.get().name == "used"


def test_undo_does_not_lose_a_later_order_of_fields(site, designer):
    site.apply("layouts: [{name: cols, fields: {a: text, b: text, c: text}}]")
    site.apply("layouts: [{name: cols, fields: {a: text, b: text}}]")
    edit = Revision.objects.first()
    site.apply("layouts: [{name: cols, fields: {b: text, a: text}}]")

    assert "Undo would lose that" in undo(designer, edit)
    assert [field.name for field in Layout.objects.get().fields.all()] == ["b", "a"]


def test_undoing_a_rename_keeps_the_projects_memory_of_files(site, designer):
    process = site.define()
    project = process.projects.get()
    designer.open(process).send(name="renamed")
    designer.open(project).send(name="other")

    undo(designer)

    assert list(Project.objects.values_list("pk", "name", "key")) == [(project.pk, "main", "orders/main")]


@pytest.mark.queue
def test_undo_takes_back_a_whole_applied_file_and_a_deletion(site, admin):
    empty = dump_data()
    site.apply("""
        locations: [{name: share, root: share}]
        layouts: [{name: cols}]
        processes:
          - {name: a, projects: [{input: {path: a.csv, location: share}, layout: cols, prerequisites: [{process: b}]}]}
          - {name: b}
    """)
    applied = dump_data()

    undo(admin)
    assert dump_data() == empty
    undo(admin)
    assert dump_data() == applied


def test_undo_does_not_delete_a_process_that_has_run(site, admin):
    site.define()
    site.run()

    assert "Undo would delete its runs" in undo(admin)
    assert Process.objects.exists()


def test_undo_does_not_send_a_new_password_to_an_old_server(site, admin):
    site.apply("connections: [{name: dw, odbc: 'DSN=old', password: one}]")
    site.apply("connections: [{name: dw, odbc: 'DSN=new', password: two}]")

    assert "set a password" in undo(admin)
    assert Connection.objects.get().odbc == "DSN=new"
