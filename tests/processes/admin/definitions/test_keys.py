"""Keys, and the settings that use them, on their pages."""

import re

from exports.models import Key, Secret
from processes.admin.definitions.pages import url_of
from processes.definitions.files import dump_data
from processes.models import Export, Layout, Load, Project
from tests.support.gnupg import PASSPHRASE, define_keys, gpg  # noqa: F401


def test_a_pasted_key_is_tested_and_stored_as_a_secret_and_never_sent_back(admin, gpg):  # noqa: F811
    private = gpg.private("ours").decode()
    typed, hidden = {"secret": private, "passphrase": PASSPHRASE}, (PASSPHRASE, private.splitlines()[3])
    page = admin.open(Key, "add")

    tested = page.send(to=url_of(Key, "test"), name="ours", **typed)
    wrong = page.send(to=url_of(Key, "test"), name="ours", secret=private, passphrase="other")
    refused, misplaced = page.send(name="a/b", **typed), page.send(name="ours", kind="file", file=private)
    saved = page.send("_continue", name="ours", **typed)

    assert f"The private key of ours, with the fingerprint {gpg.fingerprint('ours')[:4]} " in tested.text
    assert "The passphrase of the key 'ours' is wrong." in wrong.text
    assert (list(refused.errors), list(misplaced.errors), saved.errors) == (["name"], ["file"], {})
    pages = [tested, refused, misplaced, saved, admin.open(Key, "changelist"), admin.open(Key.objects.get(), "history")]
    assert not [each for each in hidden for page in pages if each in page.html]
    assert Secret.objects.get(name="ours.passphrase").value() == PASSPHRASE


def test_a_designer_chooses_keys_and_no_layout_but_changes_no_key_or_password(site, designer, admin, gpg):  # noqa: F811
    define_keys(site, gpg)
    site.define(exports="['&[job].zip']")
    page = designer.open(Project.objects.get())

    chosen = {"input_decrypt_on": "on", "input_decrypt_key": "ours", "exports__0__encrypt_to": "bank"}
    saved = page.send(layout="none", exports__0__encrypt_on="on", **chosen)
    admin.open(Key.objects.get(name="bank")).send(name="the bank")
    admin.open(Export.objects.get()).send(password="typed here")

    project = dump_data()["processes"][0]["projects"][0]
    assert (saved.errors, project["layout"], project["input"]["decrypt"]) == ({}, "none", {"key": "ours"})
    assert project["exports"][0]["encrypt"] == {"to": "the bank"}
    assert project["exports"][0]["password"] == "${secrets.orders.password}"
    assert (page.state_of("input_password"), designer.open(Key, "add").status) == ("disabled", 403)


def test_a_layout_is_previewed_on_its_projects_encrypted_file(site, designer, gpg):  # noqa: F811
    define_keys(site, gpg)
    site.define(input="{path: inbox/*, decrypt: ours}", layout="{num_header_lines: 1}")
    site.write("inbox/a.csv.pgp", gpg.encrypt("id,town\n1,Ulm\n"))

    sample = f"project-{Project.objects.get().pk}"
    shown = designer.open(Layout.objects.get()).send(to=url_of(Layout, "preview"), _sample=sample)

    assert "Ulm" in shown.text


def test_the_pages_of_a_file_that_is_passed_on_speak_of_no_rows(site, admin_client):
    site.define(input="inbox/*", layout="none", exports="['out/&[input.name]']")
    site.write("inbox/a.pdf", "1")
    site.write("inbox/b.pdf", "2")
    run = site.run()

    load = Load.objects.latest("id")
    addresses = ["/admin/", *map(url_of, (run, run.jobs.first(), load)), url_of(load, "undo")]
    pages = [admin_client.get(address).content.decode() for address in addresses]

    assert [re.findall(r"\b[12] rows?\b|Rows read|its rows|>sha256<", page) for page in pages] == [[]] * 5
    assert ["1 file" in page for page in pages[:3]] == [True] * 3
