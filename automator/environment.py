"""Reads AUTOMATOR_* variables, with the same spellings as the definition file."""

import os
from datetime import timedelta
from importlib.util import find_spec
from typing import Any
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured
from tzlocal import get_localzone_name

from exports.common.durations import parse_keeping
from exports.common.errors import MissingExtraError, SettingError
from exports.common.shapes import load_value
from processes.extract.contract import Limits

MB = 1024**2


def option(name: str, kind: object, default: object, *, may_be_zero: bool = False) -> Any:
    """The value of AUTOMATOR_NAME, read as that kind. A number or a duration must be above zero."""
    text = os.environ.get(f"AUTOMATOR_{name}", "")
    if not text:
        return default
    try:
        value = load_value(kind, text)
        if kind in (int, float, timedelta) and value <= type(value)() and not (may_be_zero and not value):
            raise SettingError(f"Must be more than 0, not {text}.")
        return value
    except SettingError as error:
        raise ImproperlyConfigured(f"AUTOMATOR_{name}: {error}") from None


def keeping(text: str) -> timedelta:
    try:
        return parse_keeping(text)
    except SettingError as error:
        raise ImproperlyConfigured(f"AUTOMATOR_KEEP_INPUTS: {error}") from None


def time_zone() -> str:
    """The configured time zone, or else the machine's."""
    name = option("TIME_ZONE", str, "")
    try:
        return ZoneInfo(name or get_localzone_name() or "UTC").key
    except (KeyError, ValueError, OSError):
        fault = f"{name!r} is not a time zone" if name else "The machine's time zone is not known"
        raise ImproperlyConfigured(f"AUTOMATOR_TIME_ZONE: {fault}. Give one such as Europe/Berlin.") from None


def postgresql(url: str) -> dict[str, Any]:
    """Django's database settings for a PostgreSQL address."""
    if find_spec("psycopg") is None:
        raise ImproperlyConfigured(str(MissingExtraError("DATABASE_URL", "postgres")))
    try:
        return dict(environ.Env.db_url_config(url))
    except ValueError:
        # The error's own text may quote the password.
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/NAME. "
            "Percent-encode any of / ? # @ [ ] in the password."
        ) from None


def names(name: str) -> list[str]:
    """The entries of a variable that holds a list, parted by commas or spaces."""
    return option(name, str, "").replace(",", " ").split()


def limits() -> Limits:
    """The limits on what an input may hold."""
    usual = Limits()
    return Limits(
        columns=option("MAX_COLUMNS", int, usual.columns),
        record_bytes=option("MAX_RECORD_MB", int, usual.record_bytes // MB) * MB,
        json_depth=option("MAX_JSON_DEPTH", int, usual.json_depth),
        unpacked_bytes=option("MAX_UNPACKED_MB", int, usual.unpacked_bytes // MB) * MB,
    )
