"""Dovecot on loopback, without privileges. Any user has a mailbox, and all have one password."""

import contextlib
import email
import email.policy
import grp
import imaplib
import itertools
import os
import pwd
import socket
import ssl
import uuid
from dataclasses import dataclass
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import Path

import pytest

from exports.locations import Address
from tests.support import certificates
from tests.support.databases import HOST, Server, find_program
from tests.support.remotes import Relay
from tests.support.requirements import require

PASSWORD = "correct-horse"
BANK = "reports@bank.example"
# 4 January 2021, 06:30 UTC.
MORNING = 1_609_741_800
CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = /dev/stderr
protocols = imap
listen = {host}
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl = required
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_failure_delay = 0
auth_username_chars =
mail_location = maildir:~
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = home={folder}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def message(files, sender=BANK):
    """A message with these attachments, by name."""
    mail = MIMEMultipart(boundary="=next=", _subparts=[MIMEText("Please find it attached.")])
    mail["From"], mail["Subject"], mail["Message-ID"] = sender, "Statement", f"<{uuid.uuid4().hex}@bank.example>"
    for name, content in files.items():
        mail.attach(part := MIMEApplication(content))
        part.add_header("Content-Disposition", "attachment", filename=name)
    return mail.as_bytes().replace(b"\n", b"\r\n")


class MailServer(Server):
    def initialise(self):
        require(find_program("dovecot"), "dovecot-imapd")
        certificates.issue(self.folder)
        self.context = ssl.create_default_context(cafile=self.folder / "ca.pem")

    def command(self):
        user = pwd.getpwuid(self.folder.stat().st_uid).pw_name
        group = grp.getgrgid(self.account.get("group", os.getegid())).gr_name
        values = {"folder": self.folder, "host": HOST, "port": self.port, "password": PASSWORD}
        (self.folder / "config").write_text(CONFIG.format(user=user, group=group, **values))
        return [find_program("dovecot"), "-F", "-c", self.folder / "config"]

    def connect(self):
        return socket.create_connection((HOST, self.port))


@dataclass
class Mailbox:
    """A location, and a way to its mail that does not go through the product. Folders are named below INBOX."""

    address: Address
    relay: Relay
    client: imaplib.IMAP4
    maildir: Path

    def __post_init__(self):
        self.times = itertools.count(MORNING)

    def receive(self, raw, folder="", at=None):
        """Delivers a message as a mail server does, a second after the last."""
        place = self.maildir / (f".{self.name(folder)}" if folder else "")
        if not place.exists():
            self.client.create(f'"{self.name(folder)}"')
        draft = place / "tmp" / f"{(at := at or next(self.times))}.{uuid.uuid4().hex}"
        draft.write_bytes(raw)
        os.utime(draft, (0, at))
        os.chown(draft, place.stat().st_uid, -1)
        return draft.rename(place / "new" / draft.name)

    def name(self, folder):
        return ".".join(["INBOX", *filter(None, folder.split("/"))])

    def stored(self):
        """The file of each message, after its folder."""
        for file in [*self.maildir.glob("**/new/*"), *self.maildir.glob("**/cur/*")]:
            top = file.parent.parent
            yield ("" if top == self.maildir else top.name.removeprefix(".INBOX.").replace(".", "/")), file

    def messages(self):
        """By folder, the names of each message's attachments, as a mail program shows them."""
        found = {}
        for folder, file in self.stored():
            found.setdefault(folder, []).append(list(attached(file)))
        return {folder: sorted(names) for folder, names in found.items()}


def attached(file):
    mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    return {part.get_filename(): part.get_payload(decode=True) for part in mail.iter_attachments()}


@pytest.fixture(scope="session")
def mail_server():
    with MailServer() as server:
        yield server


@pytest.fixture
def mailbox(mail_server):
    user = f"{uuid.uuid4().hex}@office.example"
    with (
        contextlib.closing(Relay(mail_server.port)) as relay,
        imaplib.IMAP4_SSL(HOST, mail_server.port, ssl_context=mail_server.context) as client,
    ):
        client.login(user, PASSWORD)
        client.select()
        settings = {"ca_file": str(mail_server.folder / "ca.pem"), "senders": BANK}
        address = Address(
            name="mail", root=f"imaps://{user}@{HOST}:{relay.port}/INBOX", password=PASSWORD, settings=settings
        )
        yield Mailbox(address, relay, client, mail_server.folder / "mail" / user)
