"""The kind of location that is a folder in a mailbox, whose attachments are the files."""

from collections.abc import Mapping

from exports.common.errors import SettingError
from exports.locations.contract import Address, Extra, Kind, Store
from exports.locations.roots import ServerRoot, parse_server_root
from exports.locations.senders import parse_senders
from exports.locations.tls import CA_FILE, tls_context

FORM = "imaps://user@host:993/INBOX"


def _parse_root(root: str) -> ServerRoot:
    server = parse_server_root(root, FORM, default_port=993)
    if not server.folder.strip("/"):
        raise SettingError(f"Name the mailbox's folder, like {FORM}.")
    return server


def _check_settings(settings: Mapping[str, str]) -> None:
    parse_senders(settings["senders"])


def _open(address: Address, timeout: float) -> Store:
    from exports.locations.mailbox import MailboxStore

    return MailboxStore(address, _parse_root(address.root), timeout, tls_context(address))


KIND = Kind(
    scheme="imaps",
    form=FORM,
    is_remote=True,
    is_mailbox=True,
    settings={
        **CA_FILE,
        "senders": "Whose mail is taken, such as reports@bank.example, @branch.example. Or * for anybody's.",
    },
    required={"senders": "Anybody can write to a mailbox. Say whose mail is taken, or write * for anybody's."},
    check_root=_parse_root,
    check_settings=_check_settings,
    needs=Extra("imap", module="imapclient", purpose="A mailbox location"),
    open=_open,
)
