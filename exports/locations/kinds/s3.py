"""The kind of location that is a prefix in an S3 bucket."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from exports.common.errors import SettingError
from exports.locations.contract import Address, Extra, Kind, Store
from exports.locations.roots import split_root

FORM = "s3://bucket/prefix"


def _parse_root(root: str) -> tuple[str, str]:
    """The bucket, and the folder in it."""
    bucket, folder = split_root(root)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{1,254}", bucket):
        raise SettingError(f"Write it like {FORM}. The endpoint and the keys have their own settings.")
    return bucket, folder


def _check_settings(settings: Mapping[str, str]) -> None:
    if "@" in settings["endpoint"] and urlsplit(settings["endpoint"]).password:
        raise SettingError("Give the secret key as the password, not in the address.", "endpoint")


def _open(address: Address, timeout: float) -> Store:
    from exports.locations.s3 import S3Store

    return S3Store(address, *_parse_root(address.root), timeout)


KIND = Kind(
    scheme="s3",
    form=FORM,
    is_remote=True,
    settings={
        "access_key": "The access key ID; its secret key is the password.",
        "endpoint": "The address of a service other than Amazon's.",
        "region": "The bucket's region, such as eu-west-1.",
    },
    check_root=_parse_root,
    check_settings=_check_settings,
    needs=Extra("s3", module="boto3", purpose="An S3 location"),
    open=_open,
)
