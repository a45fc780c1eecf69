"""A Designer chooses any path in any location, and still does not get the machine."""

import sys

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile

from exports.common.errors import DataError, SettingError
from exports.models import Location
from processes.admin.definitions.pages import url_of
from processes.admin.definitions.try_settings import open_location
from processes.models import Process

RESERVED = "no process may read or write it"


def listed(store):
    return sorted(file.path for file in store.scan(lambda path: True, lambda path: True))


@pytest.mark.parametrize("path", ["secret_key", "SECRET_KEY", "automator.sqlite3-wal", "handlers/a.csv", "files/link"])
def test_a_location_that_holds_the_home_reaches_only_its_files(site, path):
    site.apply(f"locations: [{{name: all, root: '{settings.HOME}'}}]")
    site.write("a.csv", "id\n")
    (site.files / "link").symlink_to(settings.HOME / "secret_key")

    with open_location("all") as store:
        assert listed(store) == ["files/a.csv"]
        with pytest.raises(DataError, match=RESERVED):
            store.local_path(path)


def test_the_handlers_folder_is_no_location(admin):
    answer = admin.open(Location, "add").send(to=url_of(Location, "test"), name="code", root="handlers")

    assert "is Automator's own, so it cannot be the location 'code'" in answer.text


def test_the_accounts_settings_keys_and_a_connections_database_are_out_of_reach(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (".profile", "id_partner", "dw.db", "dw.db-wal", "dw.db.csv"):
        (tmp_path / name).touch()
    site.apply(f"""
        locations:
          - {{name: mine, root: '{tmp_path}'}}
          - {{name: partner, root: 'sftp://me@127.0.0.1/in', private_key: '~/id_partner'}}
        connections: [{{name: dw, odbc: 'Driver=SQLite3;Database={tmp_path / "dw.db"}'}}]
    """)

    with open_location("mine") as store:
        assert listed(store) == ["dw.db.csv"]
        with pytest.raises(DataError, match=RESERVED):
            store.local_path(".ssh/authorized_keys")


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("[bin/load, out/data.csv]", "bin/load"),
        ("[sh, -e, load, out/data.csv]", "load"),
        ("[sh, -c, './load out/data.csv']", "load"),
        ("[psql, --file=load.sql, out/data.csv]", "load.sql"),
    ],
)
def test_no_export_replaces_what_a_command_runs_though_it_may_write_its_data(site, command, script):
    site.write("inbox/a.csv", "id\n1\n")
    site.write(script, "original")
    site.define("guarded", prerequisites=f"[{{command: {command}}}]")
    site.define(exports=f"[out/data.csv, {{path: {script}, format: csv}}]")

    run = site.run()

    assert f"{script!r} is run by a command" in run.jobs.get().error
    site.define(exports="[out/data.csv]")
    site.run()
    assert ((site.files / script).read_text(), site.rows("out/data.csv")) == ("original", [["id"], ["1"]])


def test_no_action_moves_a_file_to_where_a_command_will_look_for_its_script(site):
    site.write("inbox/load", "id\n1\n")
    site.define("guarded", after=f"[{{command: ['{sys.executable}', bin/load]}}]")
    site.define(input="inbox/load", layout="{record_type: delimited}", after="[{move: input, to: bin}]")

    assert RESERVED in site.run().jobs.get().error
    assert site.names("bin") == []


def test_neither_an_export_nor_a_sample_becomes_a_module_that_a_script_would_import(site, designer):
    with pytest.raises(SettingError, match=r"csv\.py is named like a program"):
        site.define(exports="[{path: csv.py, format: csv}]")
    site.write("inbox/a.csv", "id\n1\n")
    site.define("py", exports="[{path: 'csv.&[process]', format: csv}]")
    sample = {"sample": SimpleUploadedFile("csv.py", b"id,amount\n1,2\n")}

    uploaded = designer.post(url_of(Process, "from_sample"), sample).send("_run", path="csv.py")

    assert "csv.py is named like a program" in site.run("py").jobs.get().error
    assert "csv.py is named like a program" in uploaded.messages[1]
    assert not (site.files / "csv.py").exists()


def test_a_removed_command_keeps_its_script_while_a_run_may_still_come_to_it(site):
    site.define(after="[{command: [bin/load]}]")
    run = site.start()
    site.define()

    with open_location("default") as store, pytest.raises(DataError, match=RESERVED):
        store.local_path("bin/load")

    run.delete()
    site.define(exports="[{path: bin/load, format: csv}]")
    with open_location("default") as store:
        assert store.local_path("bin/load") == site.files / "bin/load"
