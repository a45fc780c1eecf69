"""The SFTP store against OpenSSH's own server."""

from dataclasses import replace

import asyncssh
import pytest

from exports.common.errors import DeniedError, SettingError, UnavailableError
from exports.locations import open_store
from tests.exports.locations.test_stores import LARGE, listed, read, write
from tests.processes.pipeline.actions.helpers import add_location


def with_settings(place, **settings):
    return replace(place.address, settings={**place.address.settings, **settings})


@pytest.mark.parametrize("user", ["analyst", "plain"])
def test_a_file_is_replaced_with_or_without_the_extensions(openssh, tmp_path, user):
    place, name = openssh.place(user), "in box/März [1].csv"
    place.put(name, b"old")
    with open_store(place.address) as store:
        write(store, "in box/.a", LARGE[:300_000], tmp_path)
        assert store.can_rename(name)
        store.rename("in box/.a", name)
        assert (listed(store), read(store, name, tmp_path)) == ([name], LARGE[:300_000])
        store.delete(name)
    assert place.contents() == {}


def test_any_of_the_servers_fingerprints_will_do_and_a_wrong_one_shows_them_all(openssh):
    place, prints = openssh.place(), [openssh.fingerprint(kind) for kind in ("ed25519", "rsa")]
    with open_store(with_settings(place, host_key=prints[1])) as store:
        store.check()
    wrong = with_settings(place, host_key="SHA256:" + "A" * 43)
    with open_store(wrong) as store, pytest.raises(UnavailableError, match="host key") as caught:
        store.check()
    assert all(each in str(caught.value) for each in prints)


@pytest.mark.parametrize("user", ["keyfirst", "keylast"])
def test_a_login_with_both_a_key_and_a_password(openssh, user):
    place = openssh.place(user)
    address = with_settings(place, private_key=str(openssh.folder / "client"))
    with open_store(address) as store:
        store.check()
    for half, wanted in [(replace(address, password=""), "password"), (place.address, "publickey")]:
        with open_store(half) as store, pytest.raises(UnavailableError, match=f"It asks for: {wanted}"):
            store.check()


def test_a_key_with_a_passphrase_goes_with_a_password(site, openssh, tmp_path):
    place = openssh.place("keyfirst")
    key = asyncssh.read_private_key(openssh.folder / "client")
    key.write_private_key(tmp_path / "key", "pkcs8-pem", "open sesame")
    given = with_settings(place, private_key=str(tmp_path / "key"), passphrase="open sesame")
    with pytest.raises(SettingError, match="passphrase: Add it as a secret"):
        add_location(site, replace(place, address=given))

    site.apply("secrets: [{name: bank, value: open sesame}]")
    given.settings["passphrase"] = "${secrets.bank}"
    add_location(site, replace(place, address=given))
    site.write("inbox/a.csv", "id\n1\n")
    site.define(exports="[{path: a.csv, location: there}]")
    assert (site.run().state, place.contents()) == ("succeeded", {"a.csv": b"id\r\n1\r\n"})


def test_a_draft_that_may_not_be_deleted_cannot_be_put_in_place_afterwards(openssh):
    place = openssh.place("blind")
    place.put(".a", b"rows")
    with open_store(place.address) as store:
        store.delete("never/there.csv")
        store.discard(".a")
        login = store.transport
        with pytest.raises(DeniedError):
            store.delete(".a.void")
        assert store.stat(".a") is None and store.transport is login
    assert place.contents() == {".a.void": b""}
