import json

import pytest

from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import keys_of
from exports.common.yaml_text import format_yaml
from exports.models import Connection, Location, Secret
from processes.alerts.outbox import Sender
from processes.definitions import deleting
from processes.definitions.editing import editing
from processes.definitions.files import apply_data, dump_data
from processes.definitions.places import brokers_of, database_of
from processes.definitions.privileges import PRIVILEGED_KEYS
from processes.definitions.records import SHAPES
from processes.definitions.secrets.values import Secrets
from processes.definitions.shapes import ConnectionDef, KeyDef, LocationDef, SecretDef
from processes.definitions.snapshots import load_snapshot
from processes.definitions.undo import undo
from processes.models import Job, Process, Revision
from processes.operations.controls import cancel_run
from tests.processes.pipeline.actions.helpers import actions, python
from tests.support.people import person
from tests.support.receivers import web  # noqa: F401
from tests.support.site import log_of

HANDLERS = """
    from pathlib import Path
    from django.conf import settings
    from processes.handlers import BatchJob, JobChain

    def note(text):
        with (settings.HOME / "files/seen").open("a") as file:
            print(text, file=file)

    class Parts(JobChain):
        key = "test.parts"

        def split(self):
            return None if "part" in self.data else [self.data | {"part": 1}]

        def map(self):
            note(f"{self.data['token']} {self.data['file']}")

    class Items(BatchJob):
        key = "test.items"

        def items(self):
            return [1]

        def process(self, item):
            note(self.data["token"])
"""


def values():
    return {secret.name: secret.value() for secret in Secret.objects.all()}


def hooks(site, *addresses, name="orders"):
    site.define(name, after=actions(*({"webhook": address} for address in addresses)))
    return [action["webhook"] for action in dump_data([name])["processes"][0]["projects"][0]["after"]]


def rename(old, new):
    with editing(None, "Test") as edit:
        row = Secret.objects.get(name=old)
        edit.touch(row)
        edit.save(row, SecretDef(name=new))
    return edit.revision


def test_names_stay_when_a_file_or_its_dump_is_applied_again_or_reordered(site):
    first = hooks(site, "https://a.test/one", "https://a.test/two")
    revisions = Revision.objects.count()

    assert first == [
        "https://a.test/${secrets.orders.webhook.a.test}",
        "https://a.test/${secrets.orders.webhook.a.test-2}",
    ]
    assert hooks(site, "https://a.test/one", "https://a.test/two") == first
    assert site.apply(format_yaml(dump_data())) == []
    assert Revision.objects.count() == revisions
    assert hooks(site, "https://a.test/two", "https://a.test/one") == first[::-1]
    assert values() == {"orders.webhook.a.test": "one", "orders.webhook.a.test-2": "two"}


def test_a_new_literal_in_the_same_place_is_the_secrets_new_value_and_can_be_undone(site):
    first = hooks(site, "https://a.test/one")

    assert hooks(site, "https://a.test/two") == first
    replaced = Revision.objects.first()
    assert values() == {"orders.webhook.a.test": "two"}
    hooks(site, "https://a.test/three")
    assert "changed again" in undo(replaced, None).left[0].reason
    undo(Revision.objects.first(), None)
    undo(replaced, None)
    assert values() == {"orders.webhook.a.test": "one"}


def test_a_literal_never_replaces_a_value_that_another_address_or_process_gets(site, web):  # noqa: F811
    site.write("inbox/a.csv", "id\n1\n")
    hooks(site, f"{web.url}/old")
    run, other, name = site.start(), "https://127.0.0.1", "orders.webhook.127.0.0.1"

    assert hooks(site, f"{other}/new") == [f"{other}/${{secrets.{name}-2}}"]
    hooks(site, f"{other}/${{secrets.{name}-2}}", name="other")
    assert hooks(site, f"{other}/newer") == [f"{other}/${{secrets.{name}-3}}"]
    site.settle(run)
    assert [request.path for request in web.requests] == ["/old"]
    assert values() == {name: "old", f"{name}-2": "new", f"{name}-3": "newer"}


def test_undoing_an_edit_deletes_the_secret_that_it_made_unless_that_is_needed(site):
    site.define()
    hooks(site, "https://a.test/one")
    undone = undo(Revision.objects.first(), None).revision
    assert values() == {}

    again = undo(undone, None).revision
    hooks(site, "https://a.test/${secrets.orders.webhook.a.test}", name="other")
    rename("orders.webhook.a.test", "chat")
    assert undo(again, None).left == []
    assert values() == {"chat": "one"}
    assert "webhook" not in repr(dump_data(["orders"]))


def test_a_missing_secret_is_refused_by_name(site):
    with pytest.raises(SettingError, match=r"after\[0\].webhook: There is no secret named 'chat'"):
        hooks(site, "https://a.test/${secrets.chat}")
    with pytest.raises(SettingError, match="odbc: There is no secret named 'dw'"):
        site.apply("connections: [{name: dw, odbc: 'DSN=a;Token=${secrets.dw}'}]")
    with pytest.raises(SettingError, match="no secret named 'a', 'b'"):
        site.apply("secrets: [{name: a}, {name: b}, {name: c, env: C}]")
    assert not Revision.objects.exists()


def test_a_dump_of_a_process_leaves_its_places_alone_unless_asked(site):
    site.apply("""
        secrets: [{name: chat, env: TEST_CHAT}, {name: idle, value: unused}]
        connections: [{name: dw, odbc: "DSN=test;Token=abc"}]
    """)
    site.define(exports="[{connection: dw, table: t, if_exists: append}]", after="[{webhook: '${secrets.chat}'}]")
    alone, whole = dump_data(["orders"]), dump_data(["orders"], with_places=True)
    site.apply("""
        secrets: [{name: chat, env: LIVE_CHAT}]
        locations: [{name: default, root: live}]
        connections: [{name: dw, odbc: "DSN=live"}]
    """)

    assert apply_data(alone) == []
    assert list(whole) == ["secrets", "locations", "connections", "queues", "processes"]
    assert whole["secrets"] == [{"name": "chat", "env": "TEST_CHAT"}, {"name": "dw.token"}]
    assert dump_data()["secrets"] == [{"name": "chat", "env": "LIVE_CHAT"}]


def test_a_renamed_secret_takes_its_references_along_and_work_under_way_goes_on(site, web):  # noqa: F811
    site.write("inbox/a.csv", "id\n1\n")
    site.apply("secrets: [{name: a, value: first}]\nconnections: [{name: dw, odbc: 'DSN=a;Token=${secrets.a}'}]")
    hook = json.dumps({"webhook": web.url + "/${secrets.a}"})
    site.define(after=f"[{hook}]", process=f"alerts: [{hook[:-1]}, when: [succeeded]}}]")
    site.run()
    run = site.start(force=True)

    revision = rename("a", "b")
    site.apply("secrets: [{name: a, value: another}]")
    site.settle(run)
    Sender("webhook").send_due(site.node.pk)

    assert [request.path for request in web.requests] == ["/first"] * 4
    assert "secrets.a" not in repr(dump_data())
    deleting.delete([Secret.objects.get(name="a")], None, "Test")
    undo(revision, None)
    assert (values(), Connection.objects.get().odbc) == ({"a": "first"}, "DSN=a;Token=${secrets.a}")


def test_a_secret_is_not_deleted_while_anything_needs_it(site):
    site.apply("secrets: [{name: a, value: first}]\nconnections: [{name: dw, odbc: 'DSN=a;Token=${secrets.a}'}]")
    hooks(site, "https://a.test/${secrets.a}")
    secret, run = Secret.objects.get(), site.start()

    assert deleting.obstacles([secret], None) == ["a is used by the connection dw, orders. Change that first."]
    site.apply("connections: [{name: dw, odbc: DSN=a}]")
    site.define()
    with pytest.raises(SettingError, match="still needed by a run"):
        deleting.delete([secret], None, "Test")
    cancel_run(run, None)
    deleting.delete([secret], None, "Test")
    assert values() == {}
    deletion = Revision.objects.first()
    undo(deletion, None)
    assert values() == {"a": "first"}
    site.apply("secrets: [{name: a, value: second}]")
    assert undo(deletion, None).left
    assert values() == {"a": "second"}


def test_a_webhook_gets_its_address_headers_and_data_and_later_actions_its_links(site, web, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HOOK", f"{web.url}/whole?k=1\n")
    site.write("inbox/ä b.csv", "id\n1\n")
    site.apply("secrets: [{name: whole, env: HOOK}]")
    headers = {"Authorization": "Bearer s3cret-1", "X-File": "${item.name}", "Content-Type": "text/json"}
    first = {"webhook": web.url + "/api/tickets/${item.name}?code=s3cret-2", "headers": headers, "name": "ticket"}
    site.define(
        after=actions(
            first | {"data": {"token": "s3cret-3"}}, {"webhook": "${secrets.whole}", "data": "${ticket.body}"}
        )
    )
    web.answers.append((200, json.dumps(["/api/tickets/17", "s3cret-1 s3cret-2 s3cret-3"])))

    assert site.run().state == "succeeded"
    one, two = web.requests
    assert (one.path, one.json) == ("/api/tickets/%C3%A4%20b.csv?code=s3cret-2", {"token": "s3cret-3"})
    assert [one.headers[name].encode("latin-1").decode() for name in headers] == [
        "Bearer s3cret-1",
        "ä b.csv",
        "text/json",
    ]
    assert (two.path, two.json) == ("/whole?k=1", ["/api/tickets/17", "*** *** ***"])


def test_a_command_gets_its_secret_as_an_argument_and_not_from_the_environment(site, monkeypatch):
    site.write("inbox/a.csv", "id\n1\n")
    site.apply("secrets: [{name: key, env: VENDOR}]")
    write = python("open('seen', 'a').write(repr([sys.argv[1:], os.getenv('VENDOR')]))", "${secrets.key}", "$${x}")
    site.define(prerequisites=actions(write), after=actions(write))

    assert "The secret 'key' is read from VENDOR, which is not set on this node" in site.run().error
    monkeypatch.setenv("VENDOR", "-s3cret&[dd]")
    run = site.run()
    assert (site.files / "seen").read_text() == "[['-s3cret&[dd]', '${x}'], None]" * 2
    assert "s3cret" not in log_of(run)


def test_a_handler_gets_todays_secret_and_no_job_stores_it_or_fills_in_a_files_name(site):
    site.handlers(HANDLERS)
    site.write("inbox/${secrets.orders.token}.csv", "id\n1\n")
    data = {"token": 's3cret "one"', "file": "${item.stem}"}
    site.define(after=actions({"handler": "test.parts", "data": data}, {"handler": "test.items", "data": data}))
    run = site.start()
    site.check_runs()
    site.work_once()
    site.apply("secrets: [{name: orders.token, value: 's3cret \"two\"'}]")
    site.settle(run)

    assert run.state == "succeeded"
    assert (site.files / "seen").read_text().splitlines() == ['s3cret "two" ${secrets.orders.token}', 's3cret "two"']
    assert "s3cret" not in repr(list(Job.objects.values()))


def test_connections_get_their_secrets_and_two_that_are_alike_stay_so(site, monkeypatch):
    monkeypatch.setenv("WHOLE", "host=db password=s3cret")
    site.apply("""
        secrets: [{name: pw, value: "a;b"}, {name: whole, env: WHOLE}]
        connections:
          - {name: one, odbc: "DSN=a;Token={x;y};PWD=${secrets.pw}", password: older}
          - {name: two, odbc: "DSN=a;Token=z"}
          - {name: three, odbc: "DSN=a;Token=z"}
          - {name: whole, odbc: "${secrets.whole}"}
          - {name: bus, kafka: a.test, options: {ssl.key.password: k, sasl.password: "${secrets.pw}"}, password: x}
    """)
    exports = actions(*({"connection": name, "table": "t", "if_exists": "append"} for name in ("one", "whole")))
    site.define(input="{connection: bus, topic: t, group: g}", exports=exports)
    snapshot = load_snapshot(Process.objects.get().snapshot_id)

    assert (snapshot.database("one").odbc, snapshot.database("one").password) == ("DSN=a;Token={x;y}", "a;b")
    bus = brokers_of(*snapshot.connection("bus"))
    assert (bus.options["ssl.key.password"], bus.password) == ("k", "a;b")
    assert Connection.objects.get(name="three").odbc == "DSN=a;Token=${secrets.two.token}"
    with pytest.raises(AutomatorError, match=r"'whole' cannot be used\. Part 1"):
        snapshot.database("whole")


@pytest.mark.parametrize(
    "action",
    [
        {"webhook": "https://mine.test/${secrets.a}"},
        {"webhook": "https://a.test/", "headers": {"X": "${secrets.a}"}},
        {"webhook": "https://a.test/", "data": "${secrets.a}"},
        {"email": "me@mine.test", "body": "${secrets.a}"},
        {"copy": "input", "to": "${secrets.a}/"},
    ],
)
def test_a_designer_cannot_send_a_secret_anywhere(site, action):
    site.apply("secrets: [{name: a, value: first}]")
    hooks(site, "https://a.test/")
    data = dump_data(["orders"])
    data["processes"][0]["projects"][0]["after"] = [action]

    with pytest.raises(SettingError, match=r"Only an Administrator|is not filled in here"):
        apply_data(data, user=person("Designers"))


def test_every_key_that_takes_secrets_is_for_administrators():
    def within(shape):
        for key in keys_of(shape).values():
            if "secrets" in key.metadata.get("fills", ()):
                yield shape, key.name

    # Only Administrators edit any part of these.
    places = {ConnectionDef, KeyDef, LocationDef}
    taking = {found for shape in {*SHAPES.values(), *PRIVILEGED_KEYS} - places for found in within(shape)}
    guarded = {(shape, name) for shape, keys in PRIVILEGED_KEYS.items() for key in keys for name in (key, *keys[key])}

    assert taking
    assert taking <= guarded


def test_a_password_can_be_a_secret_which_is_followed_like_any_other(site):
    site.apply("""
        secrets: [{name: pw, value: "s3cret;1"}]
        connections: [{name: dw, odbc: DSN=a, password: older}]
        locations: [{name: bank, root: "sftp://me:${secrets.pw}@a.test/in", passphrase: "${secrets.pw}"}]
    """)
    site.define(exports="[{connection: dw, table: t, if_exists: append}, {location: bank, path: a.csv}]")

    def passwords():
        snapshot = load_snapshot(Process.objects.get().snapshot_id)
        return snapshot.database("dw").password, snapshot.address("bank").password

    site.apply("connections: [{name: dw, odbc: DSN=a, password: '${secrets.pw}'}]")
    referring = Revision.objects.latest("pk")
    assert passwords() == ("s3cret;1", "s3cret;1")
    assert apply_data(dump_data()) == []
    assert deleting.obstacles([Secret.objects.get()], None) == [
        "pw is used by the location bank, the connection dw, orders. Change that first."
    ]
    with editing(None, "test") as edit:
        edit.touch(Secret.objects.get())
        edit.save(Secret.objects.get(), SecretDef(name="login", value="s3cret-2"))
    assert passwords() == ("s3cret-2", "s3cret-2")
    assert dump_data()["locations"][0] == {
        "name": "bank",
        "root": "sftp://me@a.test/in",
        "password": "${secrets.login}",
        "passphrase": "${secrets.login}",
    }
    assert undo(referring, None).left == []
    site.apply("locations: [{name: bank, root: 'sftp://me@a.test/in', password: s3cret-typed}]")
    assert passwords() == ("older", "s3cret-typed")
    assert "s3cret" not in repr([dump_data(), *Location.objects.values()])
    for password, refusal in (("${secrets.pw}", "no secret named 'pw'"), ("x${secrets.login}", "the whole password")):
        with pytest.raises(SettingError, match=refusal):
            apply_data({"connections": [{"name": "dw", "odbc": "DSN=a", "password": password}]})


@pytest.mark.parametrize(
    "odbc",
    [
        "DSN=x",
        "dsn = My Sales\n",
        "DSN={a b}",
        r"FILEDSN=C:\My DSNs\a.dsn",
        "Driver={SQL Server}",
        "UID=me",
        "ODBC;DSN=x",
    ],
)
def test_a_stored_connection_string_that_a_driver_reads_whole_is_used_as_it_is(odbc):
    assert database_of(ConnectionDef(name="dw", odbc=odbc), "", Secrets()).odbc == odbc


def test_a_secret_that_is_a_whole_connection_string_is_checked_like_a_written_one(site):
    site.apply("secrets: [{name: whole, value: 'Driver={PostgreSQL Unicode} Server=db;UID=me'}]")

    with pytest.raises(AutomatorError, match="Part 1 of the connection string holds several settings"):
        database_of(ConnectionDef(name="dw", odbc="${secrets.whole}"), "", Secrets())


def test_a_process_from_another_server_leaves_the_default_queue_as_it_is(site):
    site.define()
    from_test = dump_data(["orders"])
    site.apply("queues: [{name: default, concurrency: 2, paused: true}]")

    assert apply_data(from_test) == []
    assert dump_data(["orders"], with_places=True)["queues"] == [{"name": "default", "concurrency": 2, "paused": True}]


@pytest.mark.parametrize("key", ["private_key", "host_key"])
def test_a_private_key_is_not_stored_where_everybody_reads_it(site, key):
    pasted = "-----BEGIN OPENSSH PRIVATE KEY----- s3cret -----END OPENSSH PRIVATE KEY-----"

    with pytest.raises(SettingError, match=f"{key}: This is a private key"):
        apply_data({"locations": [{"name": "bank", "root": "sftp://me@a.test/in", key: pasted}]})
