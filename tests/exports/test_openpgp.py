"""OpenPGP against real GnuPG, both ways."""

import random
import re

import pytest

from exports import openpgp
from exports.common.errors import AutomatorError, DataError
from exports.openpgp import Decryption, Encryption, Key
from tests.support.gnupg import LONG_AGO, PASSPHRASE, gpg  # noqa: F401

# Long enough to come in several parts, and with every byte.
CONTENT = random.Random(1).randbytes(70_000)


@pytest.fixture(scope="module")
def keys(gpg):  # noqa: F811
    gpg.generate("expired", *LONG_AGO, lasts="1y")
    gpg.generate("revoked")
    gpg.generate("lapsed", *LONG_AGO, kind="ed25519", usage="sign")
    gpg.add_subkey("lapsed", *LONG_AGO, lasts="1y")
    gpg.generate("old", "--cert-digest-algo", "SHA1", kind="rsa2048", usage="sign,encr")
    gpg.by_revoked = gpg.encrypt(CONTENT, by="revoked")
    gpg.revoke("revoked")
    return gpg


@pytest.fixture
def decrypt(keys, tmp_path):
    def decrypt(message, key="ours", by="bank", passphrase=PASSPHRASE, limit=10**6, weak=False):
        (tmp_path / "in").write_bytes(message)
        own = key if isinstance(key, Key) else Key(key, keys.private(key), passphrase, weak)
        signer = Key(by, keys.public(by), allow_weak=weak) if by else None
        openpgp.decrypt(tmp_path / "in", tmp_path / "out", Decryption((own,), signer), limit)
        return (tmp_path / "out").read_bytes()

    return decrypt


@pytest.fixture
def encrypt(keys, tmp_path):
    def encrypt(to="bank", by="ours", armor=False):
        (tmp_path / "in").write_bytes(CONTENT)
        signer = Key(by, keys.private(by), PASSPHRASE) if by else None
        openpgp.encrypt(tmp_path / "in", tmp_path / "out", Encryption(Key(to, keys.public(to)), signer, armor))
        return (tmp_path / "out").read_bytes()

    return encrypt


@pytest.mark.parametrize(
    ("options", "transfer"),
    [
        ((), bytes),
        (("--armor",), bytes),
        (("--armor", "--comment", "a: b"), lambda text: b"\xef\xbb\xbfHello,\r\n" + text.replace(b"\n", b"\r\n")),
        (("-z", "0", "--throw-keyids", "--recipient", "=bank"), lambda data: data + b"\r\n" + bytes(70)),
    ],
    ids=["binary", "armoured", "as Windows saves it", "hidden recipients and padding"],
)
def test_what_gnupg_encrypts_and_signs_is_read(keys, decrypt, options, transfer):
    assert decrypt(transfer(keys.encrypt(CONTENT, *options))) == CONTENT


@pytest.mark.parametrize(("armor", "by"), [(False, "ours"), (True, "ours"), (False, None)])
def test_gnupg_reads_what_is_encrypted_and_signed(keys, encrypt, armor, by):
    message = encrypt(by=by, armor=armor)

    assert (keys.decrypt(message, by), message.startswith(b"-----BEGIN PGP MESSAGE")) == (CONTENT, armor)


def flipped(message):
    return message[:40_000] + bytes([message[40_000] ^ 1]) + message[40_001:]


BAD_FILES = {
    "not encrypted": lambda keys: b"id\n1\n",
    "is not encrypted": lambda keys: keys.run("--sign", "--local-user", "=bank", given=CONTENT),
    "not signed, and must be signed by the key 'bank'": lambda keys: keys.encrypt(CONTENT, by=None),
    "signed by the key [0-9A-F]{40}, and not by the key 'bank'": lambda keys: keys.encrypt(CONTENT, by="ours"),
    "for the key with the ID [0-9A-F]{16}, and not for the key 'ours'": lambda keys: keys.encrypt(CONTENT, to="bank"),
    "changed or damaged": lambda keys: flipped(keys.encrypt(CONTENT, "-z", "0")),
    "cut short": lambda keys: keys.encrypt(CONTENT)[:-1],
    "or cut short": lambda keys: keys.encrypt(CONTENT, "--armor")[:-30],
    "two files are joined": lambda keys: keys.encrypt(CONTENT) * 2,
    "when two files are joined": lambda keys: keys.encrypt(CONTENT, "--armor") * 2,
    "no integrity check": lambda keys: keys.encrypt(CONTENT, "--rfc2440", "--cipher-algo", "3DES"),
    "uses CAST5, .*`allow_weak`": lambda keys: keys.encrypt(CONTENT, "--cipher-algo", "CAST5"),
    "more than the limit of 1,000,000 bytes": lambda keys: keys.encrypt(bytes(2 * 10**6)),
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(keys, decrypt, reason):
    with pytest.raises(DataError, match=reason):
        decrypt(BAD_FILES[reason](keys))


def test_a_change_is_found_with_no_signature_too(keys, decrypt):
    with pytest.raises(DataError, match="changed or damaged"):
        decrypt(flipped(keys.encrypt(CONTENT, "-z", "0", by=None)), by=None)


def test_a_key_that_cannot_be_used_says_why_and_is_no_fault_of_the_file(keys, decrypt, encrypt):
    good = keys.encrypt(CONTENT)
    attempts = {
        "'expired' expired on 2020-12-31. What it has signed": lambda: decrypt(
            keys.encrypt(CONTENT, *LONG_AGO, by="expired"), by="expired"
        ),
        "'revoked' is revoked. What it has signed": lambda: decrypt(keys.by_revoked, by="revoked"),
        "passphrase of the key 'ours' is wrong": lambda: decrypt(good, passphrase="other"),
        "'ours' is locked": lambda: decrypt(good, passphrase=""),
        "'ours' is a public key": lambda: decrypt(good, Key("ours", keys.public("ours"))),
        "'ours' is no OpenPGP key": lambda: decrypt(good, Key("ours", b"ssh-ed25519 AAAA")),
        "'expired' expired on": lambda: encrypt(to="expired"),
        "'revoked' is revoked": lambda: encrypt(to="revoked"),
        "key 'revoked' is revoked": lambda: encrypt(by="revoked"),
        "of the key 'lapsed' expired on 2020-12-31": lambda: encrypt(to="lapsed"),
        "'old' relies on SHA1": lambda: encrypt(to="old"),
    }
    for reason, attempt in attempts.items():
        with pytest.raises(AutomatorError, match=re.escape(reason)) as caught:
            attempt()
        assert not isinstance(caught.value, DataError)


def test_old_algorithms_are_taken_only_where_the_key_allows_them(keys, decrypt):
    message = keys.encrypt(CONTENT, "--cipher-algo", "CAST5", "--digest-algo", "SHA1", by="old")

    assert decrypt(message, by="old", weak=True) == CONTENT
    with pytest.raises(DataError, match="no integrity check"):
        decrypt(keys.encrypt(CONTENT, "--rfc2440", "--cipher-algo", "3DES"), weak=True)


def test_each_subkey_and_each_of_several_keys_decrypts(keys, decrypt):
    keys.generate("twice")
    first = keys.encrypt(b"first", to="twice")
    keys.add_subkey("twice")
    both = Key("both", keys.private("ours") + keys.private("twice"), PASSPHRASE)

    messages = [first, keys.encrypt(b"second", to="twice"), keys.encrypt(b"third")]

    assert [decrypt(each, both) for each in messages] == [b"first", b"second", b"third"]


@pytest.mark.parametrize("name", ["expired", "lapsed"])
def test_a_key_of_ours_that_has_expired_still_opens_what_was_sent_to_it(keys, decrypt, name):
    message = keys.encrypt(CONTENT, *LONG_AGO, "-z", "0", to=name)

    assert decrypt(message, name) == CONTENT
    with pytest.raises(DataError, match="changed or damaged"):
        decrypt(flipped(message), name, by=None)
    with pytest.raises(DataError, match="and not by the key 'ours'"):
        decrypt(message, name, by="ours")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("cv25519", ()),
        ("rsa2048", ("--armor", "--cipher", "AES128")),
        ("nistp384", ("--aead-chunk-bits", "2", "-z", "0")),
        ("brainpoolP256r1", ("--aead-chunk-bits", "16")),
    ],
)
def test_the_ocb_mode_of_newer_gnupgs_is_read(keys, decrypt, kind, options):
    name = f"with {kind}"
    keys.generate(name, kind="ed25519", usage="sign", passphrase=PASSPHRASE)
    keys.run("--quick-add-key", keys.fingerprint(name), kind, "encr")
    message = keys.encrypt_with_ocb(CONTENT, *options, to=name)

    assert decrypt(message, name) == keys.decrypt(message, "bank") == CONTENT


def test_a_message_in_ocb_mode_is_checked_like_any_other(keys, decrypt):
    message = keys.encrypt_with_ocb(CONTENT, "-z", "0", "--aead-chunk-bits", "4", by=None)
    attempts = {
        "It is not signed": lambda: decrypt(message),
        "and not by the key 'ours'": lambda: decrypt(keys.encrypt_with_ocb(CONTENT), by="ours"),
        "changed or damaged": lambda: decrypt(flipped(message), by=None),
        "has been changed": lambda: decrypt(message[:-1] + bytes([message[-1] ^ 1]), by=None),
        "been changed or": lambda: decrypt(message[:60] + bytes([message[60] ^ 1]) + message[61:], by=None),
        "cut short": lambda: decrypt(message[:-16], by=None),
        "two files are joined": lambda: decrypt(message * 2, by=None),
        "and not for the key 'bank'": lambda: decrypt(message, "bank"),
        "passphrase of the key 'ours' is wrong": lambda: decrypt(message, passphrase="other"),
        "'ours' is a public key": lambda: decrypt(message, Key("ours", keys.public("ours"))),
        "more than the limit": lambda: decrypt(keys.encrypt_with_ocb(bytes(2 * 10**6))),
    }
    assert decrypt(message, by=None) == CONTENT
    for reason, attempt in attempts.items():
        with pytest.raises(AutomatorError, match=reason):
            attempt()
