"""Real GnuPG, as the other side of an exchange. "ours" is the product's key, and the others are partners'."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from processes.definitions.files import apply_data
from tests.support.requirements import require

PASSPHRASE = "unlock-me-4711"
LONG_AGO = ("--faked-system-time", "20200101T000000")


class GnuPG:
    def __init__(self, home):
        self.home = home
        # The agent would spend a tenth of a second on each use of a passphrase.
        (home / "gpg-agent.conf").write_text("s2k-count 65536\n")

    def run(self, *arguments, given=b"", passphrase=PASSPHRASE):
        options = ["--batch", "--yes", "--pinentry-mode", "loopback", "--trust-model", "always", "--status-fd", "2"]
        command = ["gpg", "--homedir", self.home, *options, "--passphrase", passphrase, *arguments]
        done = subprocess.run(command, input=given, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr.decode()
        self.status = done.stderr.decode(errors="replace")
        return done.stdout

    def generate(self, name, *options, kind="future-default", usage="default", lasts="never", passphrase=""):
        self.run(*options, "--quick-generate-key", name, kind, usage, lasts, passphrase=passphrase)

    def add_subkey(self, name, *options, lasts="never"):
        self.run(*options, "--quick-add-key", self.fingerprint(name), "cv25519", "encr", lasts, passphrase="")

    def revoke(self, name):
        certificate = (self.home / f"openpgp-revocs.d/{self.fingerprint(name)}.rev").read_bytes()
        self.run("--import", given=certificate.replace(b":-----BEGIN", b"-----BEGIN"))

    def fingerprint(self, name):
        lines = self.run("--with-colons", "--list-keys", f"={name}").decode().splitlines()
        return next(line.split(":")[9] for line in lines if line.startswith("fpr"))

    def public(self, name):
        return self.run("--armor", "--export", f"={name}")

    def private(self, name):
        return self.run("--armor", "--export-secret-keys", f"={name}")

    def encrypt(self, content, *options, to="ours", by="bank"):
        signing = ("--sign", "--local-user", f"={by}") if by else ()
        given = content if isinstance(content, bytes) else content.encode()
        return self.run(*options, "--encrypt", "--recipient", f"={to}", *signing, given=given)

    def encrypt_with_ocb(self, content, *options, to="ours", by="bank"):
        """As GnuPG 2.3 and later do. Debian's is older and only reads that mode, so RNP writes it."""
        require(shutil.which("rnp"), "rnp")
        keys = self.home / "for-rnp"
        keys.write_bytes(self.run("--export", f"={to}") + (self.run("--export-secret-keys", f"={by}") if by else b""))
        signing = ("--sign", "--userid", by, "--password", "") if by else ()
        command = ["rnp", "--keyfile", keys, "--encrypt", "--aead=ocb", "--recipient", to, *signing, *options]
        done = subprocess.run([*command, "--output", "-"], input=content, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr.decode()
        assert b"aead encrypted packet" in self.run("--list-only", "--list-packets", given=done.stdout)
        return done.stdout

    def decrypt(self, message, by="ours"):
        content = self.run("--decrypt", given=message)
        status = self.status
        assert "DECRYPTION_OKAY" in status
        assert f"GOODSIG {self.fingerprint(by)[-16:]}" in status if by else "SIG " not in status
        return content


@contextlib.contextmanager
def keyring():
    require(shutil.which("gpg"), "gnupg")
    # The path of the agent's socket must be short.
    with tempfile.TemporaryDirectory(prefix="gpg-", ignore_cleanup_errors=True) as home:
        try:
            yield GnuPG(Path(home))
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=False)


@pytest.fixture(scope="module")
def gpg():
    with keyring() as gpg:
        gpg.generate("ours", *LONG_AGO, passphrase=PASSPHRASE)
        gpg.generate("bank", *LONG_AGO)
        yield gpg


def define_keys(site, gpg):
    """Ours is written out, and so moves into secrets. The bank's is a file, whose path this gives."""
    file = site.files.parent / "bank.asc"
    file.write_bytes(gpg.public("bank"))
    ours = {"name": "ours", "secret": gpg.private("ours").decode(), "passphrase": PASSPHRASE}
    apply_data({"keys": [ours, {"name": "bank", "file": "bank.asc"}]})
    return file
