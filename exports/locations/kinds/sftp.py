"""The kind of location that is a folder on an SFTP server."""

from exports.locations.contract import Address, Extra, Kind, Store
from exports.locations.roots import ServerRoot, parse_server_root

FORM = "sftp://user@host:22/folder"


def _parse_root(root: str) -> ServerRoot:
    return parse_server_root(root, FORM, default_port=22)


def _open(address: Address, timeout: float) -> Store:
    from exports.locations.sftp import SftpStore

    return SftpStore(address, _parse_root(address.root), timeout)


KIND = Kind(
    scheme="sftp",
    form=FORM,
    is_remote=True,
    settings={
        "host_key": "The server's public key or SHA256 fingerprint.",
        "private_key": "The path of a key file to log in with.",
        "passphrase": "The secret that opens the key, as ${secrets.NAME}, if the server wants a password too.",
    },
    secret_settings=("passphrase",),
    check_root=_parse_root,
    needs=Extra("sftp", module="paramiko", purpose="An SFTP location"),
    open=_open,
)
