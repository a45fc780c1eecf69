"""The two kinds of location that are a folder on an FTP server: with TLS, and without."""

import dataclasses

from exports.locations.contract import Address, Extra, Kind, Store
from exports.locations.roots import ServerRoot, parse_server_root
from exports.locations.tls import CA_FILE, tls_context

FORM = "ftps://user@host:21/folder"


def _parse_root(root: str) -> ServerRoot:
    return parse_server_root(root, FORM, default_port=21)


def _open(address: Address, timeout: float, is_plain: bool = False) -> Store:
    from exports.locations.ftp import FtpStore

    return FtpStore(address, _parse_root(address.root), timeout, None if is_plain else tls_context(address))


KIND = Kind(
    scheme="ftps",
    form=FORM,
    is_remote=True,
    settings=CA_FILE,
    check_root=_parse_root,
    needs=Extra("ftp", module="ftputil", purpose="An FTP location"),
    open=_open,
)
PLAIN_KIND = dataclasses.replace(
    KIND,
    scheme="ftp",
    form="ftp://user@host:21/folder (not encrypted)",
    settings={},
    open=lambda address, timeout: _open(address, timeout, is_plain=True),
)
