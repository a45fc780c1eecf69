"""Encrypted inputs and outputs, zips, and files that are passed on, as loads."""

import gzip
import io
import json
import shutil
import subprocess
import zipfile
from importlib import import_module

import openpyxl
import pyarrow as pa
import pytest
from django.apps import apps
from django.conf import settings

from exports.common.errors import SettingError
from processes.definitions.files import dump_data
from processes.definitions.snapshots import forget_snapshots
from processes.definitions.unsaved import unsaved_file
from processes.models import Layout, Load, Snapshot
from processes.operations.controls import restart_job
from processes.operations.undoing import preview_undo
from processes.pipeline.loads import indexing
from processes.pipeline.rehearsal.rehearsing import rehearse_here
from tests.processes.loads.settings import APPEND, TYPED
from tests.processes.pipeline.actions.helpers import add_location
from tests.processes.pipeline.test_trace import traced
from tests.support.gnupg import PASSPHRASE, define_keys, gpg  # noqa: F401
from tests.support.home import home_contents
from tests.support.remotes import s3_place, s3_server, sftp_place, sftp_server  # noqa: F401
from tests.support.requirements import require
from tests.support.site import log_of

DECRYPT = "{path: inbox/*, decrypt: {key: ours, signed_by: bank}}"
ENCRYPT = "encrypt: {to: bank, sign_with: ours}"
MARK = "7654321"


@pytest.fixture
def bank(site, gpg):  # noqa: F811
    gpg.file = define_keys(site, gpg)
    return gpg


def text(rows):
    return "".join(f"{row}\n" for row in ["id,amount", *rows.replace(":", ",").split()])


def read(site, path):
    return (site.files / path).read_bytes()


def plain_copies(*words):
    """The files of the home, outside the users' folder, that have any of these, packed or not."""
    found = []
    for path, stored in home_contents().items():
        if not path.is_relative_to(settings.HOME / "files"):
            data = pa.input_stream(path, "zstd").read() if path.suffix == ".zst" else stored
            found += [path] * (path.suffix == ".arrow" or any(word.encode() in data for word in words))
    return found


def last_load():
    return Load.objects.exclude(state="dropped").latest("id")


def test_an_encrypted_input_is_a_load_like_any_other_and_stays_encrypted(site, desk, bank, monkeypatch):
    monkeypatch.setattr(indexing, "FEWEST_ROWS", 0)
    site.define(input=DECRYPT, layout=TYPED, max_rejects="1", exports=f"[{APPEND}]")
    site.write("inbox/a.csv.pgp", bank.encrypt(text(f"{MARK}:1 2:2 3:3")))
    assert (desk.run().state, desk.rows()) == ("succeeded", f"{MARK}:1 2:2 3:3")

    site.write("inbox/a.csv.pgp", bank.encrypt(text(f"{MARK}:1 2:2 3:3"), "--armor"))
    assert (desk.run().state, desk.states(), desk.rows()) == ("succeeded", ["delivered"], f"{MARK}:1 2:2 3:3")

    site.write("inbox/a.csv.pgp", bank.encrypt(text(f"{MARK}:1 2:2 3:30 4:x")))
    held = desk.run()
    assert (held.held_for, list((settings.HOME / "staging").iterdir())) == ("correction", [])
    assert (desk.release(held, "replace").state, desk.rows()) == ("succeeded", f"{MARK}:1 2:2 3:30")

    # The bank's key is not needed for what has been taken.
    bank.file.unlink()
    load = last_load()
    desk.repair(load, line5="4")
    assert desk.rows() == f"{MARK}:1 2:2 3:30 4:4"
    assert [(row.file, row.raw) for row in traced(f"id={MARK}").rows] == [("inbox/a.csv.pgp", f"{MARK},1")]
    data = dump_data(["orders"])
    data["processes"][0]["projects"][0]["transform"] = {"where": "amount < 30"}
    [tried] = rehearse_here(unsaved_file(json.dumps(data)), 7, lambda *_: None).loads
    assert [(each.added, each.removed) for each in tried.exports] == [(0, 1)]
    assert plain_copies(MARK) == []
    assert (desk.undo(load).state, desk.rows(), plain_copies(MARK)) == ("succeeded", "", [])


def test_nothing_is_delivered_or_moved_while_any_file_lacks_its_signature(site, desk, bank):
    site.define(input=DECRYPT, exports=f"[{APPEND}]", after="[{move: input, to: done/}]")
    site.write("inbox/a.csv.pgp", bank.encrypt(text(f"{MARK}:1")))
    site.write("inbox/b.csv.pgp", bank.encrypt(text("2:2"), by=None))

    job = desk.run()

    assert (job.state, job.item_at_fault, desk.rows(), site.names("done")) == ("suspended", "inbox/b.csv.pgp", None, [])
    assert job.error == "inbox/b.csv.pgp: It is not signed, and must be signed by the key 'bank'."
    assert plain_copies(MARK) == []
    site.write("inbox/b.csv.pgp", bank.encrypt(text("2:2")))
    restart_job(job)
    site.settle()
    assert desk.rows() == f"{MARK}:1 2:2"


def test_no_record_or_dump_has_a_private_key_a_passphrase_or_a_password(site, desk, bank):
    site.define(
        input="{path: inbox/*, decrypt: ours, password: opens-zips}",
        exports=f"[{{path: a.zip.pgp, password: locks-zips, {ENCRYPT}}}]",
    )
    site.write("inbox/a.csv.pgp", bank.encrypt(text("1:1")))
    assert desk.run().state == "succeeded"

    rows = (row for model in apps.get_models() for row in model._default_manager.all())
    stored = repr([vars(row) for row in rows]) + repr(dump_data())

    hidden = [PASSPHRASE, "opens-zips", "locks-zips", bank.private("ours").decode().splitlines()[3]]
    assert ([each for each in hidden if each in stored], plain_copies(*hidden)) == ([], [])
    assert dump_data()["keys"][1] == {
        "name": "ours",
        "secret": "${secrets.ours.key}",
        "passphrase": "${secrets.ours.passphrase}",
    }


@pytest.mark.parametrize("line_end", [" ", "", "\\n"])
def test_a_key_that_has_lost_its_line_ends_is_read(site, desk, bank, monkeypatch, line_end):
    monkeypatch.setenv("BANK", bank.public("bank").decode().replace("\n", line_end))
    site.apply("{secrets: [{name: bank, env: BANK}], keys: [{name: bank, secret: '${secrets.bank}'}]}")
    site.define(exports="[{path: a.csv.asc, encrypt: bank}]")
    desk.drop("a", "1:1")

    assert desk.run().error == ""
    assert read(site, "a.csv.asc").startswith(b"-----BEGIN PGP MESSAGE")
    assert bank.decrypt(read(site, "a.csv.asc"), by=None) == b"id,amount\r\n1,1\r\n"


def test_no_process_can_replace_or_read_the_file_of_a_key(site, desk, bank):
    site.write("keys/bank.csv", bank.public("bank"))
    site.apply("keys: [{name: bank, file: files/keys/bank.csv}]")
    site.define(exports="[keys/bank.csv]")
    desk.drop("a", "1:1")

    assert "an OpenPGP key" in desk.run().error
    assert read(site, "keys/bank.csv") == bank.public("bank")


def test_an_encrypted_output_is_undone_as_a_whole_unless_it_has_been_replaced(site, desk, bank):
    site.define(exports=f"[{{path: pay.csv.gz.pgp, if_exists: overwrite, {ENCRYPT}}}]")
    for rows in ("1:1", "2:2"):
        desk.drop("a", rows)
        desk.run()
    written = read(site, "pay.csv.gz.pgp")
    assert gzip.decompress(bank.decrypt(written)) == b"id,amount\r\n2,2\r\n"

    site.write("pay.csv.gz.pgp", b"Somebody else's")
    assert "changed or replaced since" in preview_undo(last_load()).obstacles[0]
    site.write("pay.csv.gz.pgp", written)

    assert desk.undo(last_load()).state == "succeeded"
    assert gzip.decompress(bank.decrypt(read(site, "pay.csv.gz.pgp"))) == b"id,amount\r\n1,1\r\n"


def test_a_key_that_cannot_be_used_stops_the_job_before_its_first_export(site, desk, bank):
    site.define(exports=f"[{APPEND}, {{path: pay.csv.pgp, {ENCRYPT}}}]")
    bank.file.write_text("Not a key")
    desk.drop("a", "1:1")

    job = desk.run()

    assert ("'bank' is no OpenPGP key" in job.error, desk.rows(), site.names("")) == (True, None, ["inbox"])


def test_each_file_of_a_split_export_is_packed_and_encrypted(site, desk, bank):
    site.define(exports=f"[{{path: 'out/&[group.id].csv.gz.pgp', split_by: [id], {ENCRYPT}}}]")
    desk.drop("a", "1:1 2:2 1:3")

    def contents():
        return [gzip.decompress(bank.decrypt(read(site, f"out/{name}"))).split()[1:] for name in site.names("out")]

    assert (desk.run().error, contents()) == ("", [[b"1,1", b"1,3"], [b"2,2"]])
    assert (desk.undo(last_load()).error, contents()) == ("", [[], []])


@pytest.mark.parametrize("mode", ["overwrite", "fail"])
def test_a_repair_writes_an_encrypted_output_anew_with_all_its_rows(site, desk, bank, mode):
    site.define(layout=TYPED, max_rejects="1", exports=f"[{{path: a.csv.pgp, if_exists: {mode}, {ENCRYPT}}}]")
    desk.drop("a", "1:1 2:x")
    desk.run()

    desk.repair(last_load(), line3="2")

    assert bank.decrypt(read(site, "a.csv.pgp")).split() == [b"id,amount", b"1,1", b"2,2"]
    assert (desk.undo(last_load()).error, bank.decrypt(read(site, "a.csv.pgp")).split()) == ("", [b"id,amount"])


def unpacked(site, path):
    if path.endswith(".gz"):
        return gzip.decompress(read(site, path)).decode().split()
    with zipfile.ZipFile(site.files / path) as archive:
        [name] = archive.namelist()
        assert name == ("all.xlsx" if "xlsx" in path else "all.csv")
        if name.endswith(".csv"):
            return archive.read(name).decode().split()
        return [",".join(row) for row in openpyxl.load_workbook(io.BytesIO(archive.read(name)))["all"].values]


@pytest.mark.parametrize("path", ["all.csv.gz", "all.zip", "all.xlsx.zip"])
def test_a_packed_output_is_appended_to_and_taken_back(site, desk, path):
    site.define(exports=f"[{{path: {path}, if_exists: append}}]")
    for name, rows in {"a": "1:1", "b": "2:2 3:3"}.items():
        desk.drop(name, rows)
        desk.run()
    assert unpacked(site, path) == ["id,amount", "1,1", "2,2", "3,3"]

    desk.undo(desk.load("a"))

    assert unpacked(site, path) == ["id,amount", "2,2", "3,3"]


def zipped(folder, cipher, password, **files):
    """Made by libarchive, which shares no code with the product's readers."""
    require(shutil.which("bsdtar"), "libarchive-tools")
    for name, content in files.items():
        (folder / name).write_text(content)
    options = ["--format", "zip", "--options", f"zip:encryption={cipher}", "--passphrase", password]
    subprocess.run(["bsdtar", *options, "-cf", "made.zip", *files], cwd=folder, check=True)
    return (folder / "made.zip").read_bytes()


@pytest.mark.parametrize("cipher", ["zipcrypt", "aes256"])
def test_a_zip_is_opened_with_its_password_and_only_its_members_are_read(site, desk, tmp_path, cipher):
    files = {"Orders_1.csv": text("1:1"), "readme.txt": "Hello", "orders_2.csv": text("2:2")}
    site.write("inbox/a.zip", zipped(tmp_path, cipher, "Grüße", **files))

    def run(keys):
        site.define(input=f"{{path: inbox/*, {keys}}}", exports=f"[{APPEND}]")
        return desk.run().error

    assert run("member: orders*") == "inbox/a.zip/Orders_1.csv: It has a password. Give that as the input's `password`."
    assert "`password`" in run("member: orders*, password: wrong")
    assert "It has Orders_1.csv, readme.txt, orders_2.csv." in run("member: stock*, password: Grüße")
    assert (run("member: orders*, password: Grüße"), desk.rows()) == ("", "1:1 2:2")
    assert (desk.undo(last_load()).state, desk.rows()) == ("succeeded", "")


def test_a_changed_byte_in_an_aes_zip_delivers_nothing(site, desk, tmp_path):
    data = bytearray(zipped(tmp_path, "aes256", "pw", **{"a.csv": text(" ".join(f"{n}:{n}" for n in range(9999)))}))
    # The last byte of its authentication code.
    data[data.rindex(b"PK\x07\x08") - 1] ^= 1
    site.write("inbox/a.zip", bytes(data))
    site.define(input="{path: inbox/*, password: pw}", exports=f"[{APPEND}]")

    assert ("damaged" in desk.run().error, desk.rows()) == (True, None)


def test_a_file_is_decrypted_renamed_and_mailed_once(site, desk, bank, smtp):
    content = b"%PDF-1.7\0\xff not read"
    site.define(
        input=DECRYPT,
        layout="none",
        exports="['out/bank_&[input.plain_name]']",
        after="[{email: [ops@example.com], attach: output}]",
    )
    site.write("inbox/a.pdf.gpg", bank.encrypt(content))
    job = desk.run()
    assert (read(site, "out/bank_a.pdf"), "Passed the file on as out/bank_a.pdf." in log_of(job)) == (content, True)
    [attachment] = smtp.messages[0].iter_attachments()
    assert (attachment.get_filename(), attachment.get_content()) == ("bank_a.pdf", content)

    (site.files / "out/bank_a.pdf").unlink()
    site.write("inbox/again.pdf.gpg", bank.encrypt(content))
    assert (site.run().state, site.names("out"), len(smtp.messages)) == ("skipped", [], 1)

    desk.next_day()
    site.write("inbox/late.pdf.gpg", bank.encrypt(content))
    held = desk.run()
    assert (held.held_for, "has the same content as load" in held.error, site.names("out")) == ("repeat", True, [])
    assert (desk.release(held, "deliver").state, site.names("out")) == ("succeeded", ["bank_late.pdf"])

    assert [each.text for each in preview_undo(last_load()).targets] == ["The file is removed."]
    assert (desk.undo(last_load()).state, site.names("out"), plain_copies("not read")) == ("succeeded", [], [])
    site.run()
    assert (site.names("out"), len(smtp.messages)) == ([], 2)


def test_files_of_any_kind_are_only_copied_and_each_just_once(site, desk):
    site.define(input="inbox/*", layout="none", after="[{copy: input, to: sent/}]")
    for name, content in {"a.zip": b"No zip at all", "b.done": b"", "c.done": b""}.items():
        site.write(f"inbox/{name}", content)
    assert (desk.run().error, site.names("sent")) == ("", ["a.zip", "b.done", "c.done"])

    shutil.rmtree(site.files / "sent")
    site.write("inbox/d.png", b"\x89PNG\r\n\x1a\n")

    assert (desk.run().error, site.names("sent")) == ("", ["d.png"])


def test_an_archive_is_passed_on_as_it_is_unless_a_member_is_named(site, desk, tmp_path):
    data = zipped(tmp_path, "aes256", "pw", **{"a.txt": "A", "b.pdf": "B"})
    site.write("inbox/a.zip", data)

    def run(name, keys, path):
        site.define(name, input=f"{{path: inbox/a.zip, {keys}}}", layout="none", exports=f"[{path}]")
        return site.run(name).jobs.get().error

    assert (run("whole", "", "copy.zip"), read(site, "copy.zip")) == ("", data)
    assert "To unpack it, set `member`" in run("misnamed", "", "a.csv")
    assert "It holds a.txt and b.pdf" in run("several", "password: pw", "x.txt")
    assert run("one", "password: pw, member: '*.pdf'", "b.zip") == ""
    with zipfile.ZipFile(site.files / "b.zip") as archive:
        assert archive.read("b.pdf") == b"B"


def test_a_decrypted_file_does_not_leave_under_an_encrypted_name(site, desk, bank):
    site.define(input=DECRYPT, layout="none", exports="['out/&[input.name]']")
    site.write("inbox/a.csv.pgp", bank.encrypt("plain"))

    assert ("would be plain" in desk.run().error, site.names("out")) == (True, [])


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"exports": "[a.csv.pgp]"}, "would be plain"),
        ({"exports": "[a.pdf]"}, "does not tell the format"),
        ({"exports": "[{path: a.csv, password: x}]"}, "ends in .zip"),
        ({"exports": "[{path: a.csv, encrypt: nobody}]"}, "no key named 'nobody'"),
        ({"exports": "[{path: a.csv, encrypt: bank, if_exists: append}]"}, "cannot be read again"),
        ({"exports": "[{path: a.xlsx, encrypt: bank, table: '&[mm]'}]"}, "take the place of the last"),
        ({"exports": "[{path: a.xlsx, encrypt: bank, table: A}, {path: a.xlsx, table: B}]"}, "cannot be shared"),
        ({"input": "{path: a.zip, password: 'x${secrets.y}'}"}, "the whole password"),
        ({"layout": "none", "exports": "[{path: '&[job].csv', where: a > 1}]"}, "needs rows"),
        ({"layout": "none", "exports": "[a.dat]"}, "would overwrite the one before"),
    ],
)
def test_settings_that_would_lose_or_leak_are_refused_on_save(site, keys, reason):
    site.apply("keys: [{name: bank, file: bank.asc}]")

    with pytest.raises(SettingError, match=reason):
        site.define(**keys)


def test_a_layout_that_was_named_none_is_renamed_and_still_reads(site, desk):
    site.apply("layouts: [{name: nope, num_header_lines: 1, exclude_columns: [amount]}]")
    site.define(layout="nope", exports=f"[{APPEND}]")
    Layout.objects.update(name="none")
    for row in Snapshot.objects.all():
        row.definitions, row.identities = json.loads(
            json.dumps([row.definitions, row.identities]).replace("nope", "none")
        )
        row.save()

    import_module("processes.migrations.0020_layout_none").rename_the_layout_none(apps, None)

    forget_snapshots()
    desk.drop("a", "1:5")
    desk.run()
    assert (desk.rows(), dump_data()["processes"][0]["projects"][0]["layout"]) == ("1", "none-layout")


def test_a_joined_file_and_a_control_file_are_decrypted_like_the_input(site, desk, bank):
    site.define(
        input=DECRYPT,
        transform="{joins: [{input: towns.csv.pgp, keys: [id]}], where: town <> 'Ulm'}",
        checks="[{total: count(*), equals: {file: count.txt.pgp, pattern: '(.+)'}}]",
        exports=f"[{APPEND}]",
    )
    site.write("inbox/a.csv.pgp", bank.encrypt(text("1:1 2:2")))
    site.write("count.txt.pgp", bank.encrypt("2"))
    towns = f"id,town\n1,{MARK}\n2,Bonn\n"
    site.write("towns.csv.pgp", bank.encrypt(towns, by=None))
    job = desk.run()
    assert "towns.csv.pgp: It is not signed" in job.error

    site.write("towns.csv.pgp", bank.encrypt(towns))
    restart_job(job)
    site.settle()

    assert (site.rows("all.csv")[1:], plain_copies(MARK)) == ([["1", "1", MARK], ["2", "2", "Bonn"]], [])
    [tried] = rehearse_here(
        unsaved_file(json.dumps(dump_data(["orders"])).replace("Ulm", "Bonn")), 7, lambda *_: None
    ).loads
    assert [(each.added, each.removed) for each in tried.exports] == [(0, 1)]
    assert (desk.undo(last_load()).state, desk.rows()) == ("succeeded", "")


@pytest.mark.parametrize("kind", ["sftp", "s3"])
def test_encrypted_files_come_from_a_server_and_go_to_it(site, desk, bank, request, kind):
    place = request.getfixturevalue(f"{kind}_place")
    add_location(site, place)
    site.define(
        input="{path: inbox/*, location: there, decrypt: {key: ours, signed_by: bank}}",
        exports=f"[{{path: out/a.csv.pgp, location: there, {ENCRYPT}}}]",
        after="[{move: input, to: done/}]",
    )
    place.put("inbox/a.csv.pgp", sent := bank.encrypt(text(f"{MARK}:1")))

    assert desk.run().error == ""
    files = place.contents()
    assert bank.decrypt(files.pop("out/a.csv.pgp")).decode().split() == ["id,amount", f"{MARK},1"]
    assert (files, plain_copies(MARK)) == ({"done/a.csv.pgp": sent}, [])
    assert desk.undo(last_load()).state == "succeeded"
    assert bank.decrypt(place.contents()["out/a.csv.pgp"]).split() == [b"id,amount"]
