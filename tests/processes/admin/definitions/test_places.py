import sqlite3
from contextlib import closing

import pytest

from exports.models import Connection, Location
from processes.admin.definitions.pages import url_of
from processes.definitions.files import apply_data, dump_data
from processes.models import Change, Project
from tests.support.kafka import Cluster
from tests.support.remotes import remote_place, s3_place, s3_server, sftp_place, sftp_server  # noqa: F401


def test_a_password_is_kept_replaced_and_removed_without_being_shown(admin):
    admin.open(Connection, "add").send(name="dw", odbc="DSN=dw", password=" first s3cret ")
    row = Connection.objects.get()

    def after(**changes):
        assert "s3cret" not in admin.open(row).send("_continue", **changes).html
        return Connection.objects.get().stored_password()

    assert after(odbc="DSN=other") == " first s3cret "
    assert after(password="second s3cret") == "second s3cret"
    assert after(password_remove="on") == ""


@pytest.mark.parametrize(
    ("model", "key", "typed", "kept"),
    [
        (Connection, "odbc", "DSN=dw;PWD={s3cret;x};UID=me", "DSN=dw;UID=me"),
        (Location, "root", "sftp://me:s3cret;x@127.0.0.1/in", "sftp://me@127.0.0.1/in"),
        (Location, "root", "ftps://me@office.example:s3cret;x@127.0.0.1/in", "ftps://me@office.example@127.0.0.1/in"),
    ],
)
def test_a_password_inside_an_address_moves_to_the_encrypted_field(admin, model, key, typed, kept):
    invalid = admin.open(model, "add").send(name="a/b", **{key: typed})
    saved = admin.open(model, "add").send("_continue", name="place", **{key: typed})

    assert (list(invalid.errors), invalid.fields[key]) == (["name"], [kept])
    assert "The password was taken out" in invalid.text
    row = model.objects.get(name="place")
    assert (getattr(row, key), row.stored_password()) == (kept, "s3cret;x")
    shown = [invalid.html, saved.html, admin.open(row, "history").html, dump_data(), list(Change.objects.values())]
    assert "s3cret" not in repr(shown)


@pytest.mark.parametrize(
    ("model", "typed"),
    [
        (Connection, {"odbc": "", "password": "s3cret"}),
        (Connection, {"odbc": "postgresql://me:s3cret@127.0.0.1/dw?sslmode=require"}),
        (
            Connection,
            {
                "kind": "kafka",
                "kafka": "",
                "options": "n1",
                "options-n1-name": "sasl.password",
                "options-n1-value": "s3cret",
            },
        ),
        (Location, {"root": "http://me:s3cret@127.0.0.1/in"}),
        (Location, {"root": "imaps://me@office.example:s3cret@127.0.0.1/INBOX"}),
        (Location, {"root": "sftp:/me:s3cret@127.0.0.1/in"}),
        (Location, {"root": "s3://bucket", "endpoint": "http://me:s3cret@127.0.0.1:9"}),
    ],
)
def test_an_invalid_form_never_sends_a_password_back(admin, model, typed):
    sheet = admin.open(model, "add").send(name="place", **typed)

    assert sheet.errors
    assert "s3cret" not in sheet.html


def test_a_list_cannot_be_filtered_by_the_encrypted_password(admin):
    assert admin.open(f"{url_of(Connection, 'changelist')}?encrypted_password__startswith=g").status == 400


def test_the_test_button_tries_what_is_on_the_page_and_saves_nothing(admin, tmp_path):
    sqlite3.connect(tmp_path / "dw.db").close()
    location, connection = admin.open(Location, "add"), admin.open(Connection, "add")

    there = location.send(to=url_of(Location, "test"), name="share", root=str(tmp_path))
    gone = location.send(to=url_of(Location, "test"), name="share", root=str(tmp_path / "gone"))
    database = connection.send(
        to=url_of(Connection, "test"), name="dw", odbc=f"Driver=SQLite3;Database={tmp_path / 'dw.db'}"
    )

    assert there.text == f"{tmp_path} can be read."
    assert "tone-bad" in gone.html
    assert database.text.startswith("Connected to SQLite")
    assert (Location.objects.count(), Connection.objects.count()) == (1, 0)


def test_a_filter_is_tried_on_the_files_that_match_now(site, designer):
    project = site.define().projects.get()
    site.write("inbox/a.csv", "id\n")
    site.write("inbox/draft.csv", "id\n1\n")

    def trying(filters):
        return designer.open(project).send(to=url_of(Project, "try_filter"), input_filters=filters)

    assert trying("item.name=in|draft").rows("data") == [
        ["Taken", "inbox/a.csv", "3"],
        ["Left out", "inbox/draft.csv", "5"],
    ]
    assert trying("item.name=has|draft").text.startswith("Filters: At position 1: Unknown operator 'has'.")


def test_a_designer_tries_a_filter_on_the_stored_query_and_no_other(site, designer, tmp_path):
    with closing(sqlite3.connect(tmp_path / "dw.db")) as database:
        database.executescript("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (2);")
    site.apply(f"connections: [{{name: dw, odbc: 'Driver=SQLite3;Database={tmp_path / 'dw.db'}'}}]")
    sheet = designer.open(site.define(input="{connection: dw, query: SELECT id FROM t}").projects.get())
    own = {"to": url_of(Project, "try_filter"), "input_query": "SELECT 99 AS id", "input_connection": "dw"}

    assert sheet.send(input_filters="item.id=gt|1", **own).rows("data") == [["Taken", "1"], ["Left out", "2"]]
    assert sheet.send(_row="", **own).text == "Query: Only an Administrator can set this."


def test_the_test_button_reaches_a_remote_location_with_its_stored_password(site, admin, remote_place):  # noqa: F811
    address = remote_place.address
    apply_data({"locations": [{"name": "far", "root": address.root, "password": address.password, **address.settings}]})
    sheet = admin.open(Location.objects.get(name="far"))

    assert sheet.send(to=url_of(Location, "test")).text == f"{address.root.rstrip('/')} can be read."
    assert "tone-bad" in sheet.send(to=url_of(Location, "test"), root=address.root.rpartition("/")[0] + "-gone/x").html


def test_the_test_button_reaches_kafka(admin):
    with closing(Cluster().connect()):
        answer = admin.open(Connection.objects.get()).send(to=url_of(Connection, "test"))

    assert "tone-good" in answer.html
    assert answer.text == "Kafka answers. Brokers: 1. Topics: 1."


def test_a_page_keeps_and_replaces_a_password_that_is_a_secret(site, admin):
    site.apply("secrets: [{name: pw, value: s3cret}]")
    page = admin.open(Connection, "add").send("_continue", name="dw", odbc="DSN=dw", password="${secrets.pw}")
    row = Connection.objects.get()

    def after(**changes):
        assert "s3cret" not in admin.open(row).send("_continue", **changes).html
        return dump_data()["connections"][0].get("password"), Connection.objects.get().stored_password()

    assert "From ${secrets.pw}" in page.html
    assert admin.open(Connection, "changelist").rows("result_list")[0][-1] == "From ${secrets.pw}"
    assert after(odbc="DSN=other") == ("${secrets.pw}", "")
    assert after(odbc="DSN=other;PWD=s3cret-a") == (None, "s3cret-a")
    assert after(password="${secrets.pw}")[0] == "${secrets.pw}"
    assert after(password_remove="on") == (None, "")
