"""The fields of a new dBase file, and which field of an existing one a column means."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.writers.checks import find_columns, match_columns
from exports.writers.column_sizes import ColumnSize, measure_columns
from exports.writers.dbase.header import Field

NAME_LENGTH = 10
MOST_FIELDS = 255
LONGEST_TEXT = 254
WIDEST_NUMBER = 20
# dBase III to 5 open no longer records, though other readers take 65,535 bytes.
USUAL_RECORD = 4000
# What GIS programs use for a double. Its shortest exact text always fits.
DOUBLE_WIDTH, DOUBLE_DECIMALS = 24, 15
MULTI_BYTE = ("utf-8", "cp932", "cp949", "cp950", "gbk")


def new_fields(rows: Rows, encoding: str, will_grow: bool) -> list[Field]:
    """Lays out a new file's fields. Text gets room to spare, the more so if rows are to be added later."""
    if len(rows.schema) > MOST_FIELDS:
        raise DataError(f"{len(rows.schema):,} columns do not fit: a dbf file has {MOST_FIELDS} at most.")
    column_sizes, names = measure_columns(rows), short_names(rows.schema.names)
    for least_text in (LONGEST_TEXT, 50, 1) if will_grow else (50, 1):
        fields, start = [], 1
        for column in rows.schema:
            field = _field(names[column.name], column.type, column_sizes[column.name], encoding, least_text)
            fields.append(replace(field, start=start))
            start += field.width
        if start <= USUAL_RECORD:
            break
    return fields


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Cuts names to 10 characters. Those cut alike get a code from the full name, so order never matters."""
    alike = Counter(_cut(name).lower() for name in names)
    exact = Counter(name.lower() for name in names)
    short = {}
    for name in names:
        keeps = alike[_cut(name).lower()] == 1 or (_cut(name) == name and exact[name.lower()] == 1)
        short[name] = _cut(name) if keeps else _coded(name)
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(short[name].lower(), name)) != name:
            raise DataError(f"{other!r} and {name!r} would both be named {short[name]!r}. Rename one with `columns`.")
    return short


def match_fields(names: Sequence[str], fields: Sequence[Field], target: str) -> dict[str, Field]:
    """Finds an existing file's field for each column: by its coded name, its full name, or its short one."""
    theirs = [field.name for field in fields]
    short = short_names(names)
    spelt = {}
    for name in names:
        spellings = (_coded(name), name, short[name])
        spelt[name] = next((each for each in spellings if find_columns([each], theirs)), name)
    if len(set(spelt.values())) < len(names):
        raise DataError(f"Two columns would go to the same field of {target}. Rename them with `columns`.")
    places = match_columns(list(spelt.values()), theirs, target)
    return {name: fields[places[spelt[name]]] for name in names}


def _cut(name: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name.strip()) if not unicodedata.combining(c))
    plain = re.sub(r"[^A-Za-z0-9_]", "_", plain)
    return (plain if plain[:1].isalpha() else "F" + plain)[:NAME_LENGTH]


def _coded(name: str) -> str:
    return f"{_cut(name)[:5]}_{zlib.crc32(name.encode()) & 0xFFFF:04X}"


def _field(name: str, kind: pa.DataType, column_size: ColumnSize, encoding: str, least_text: int) -> Field:
    if pa.types.is_boolean(kind):
        return Field(name, "L", 1)
    if pa.types.is_date(kind):
        return Field(name, "D", 8)
    if pa.types.is_floating(kind):
        return Field(name, "N", DOUBLE_WIDTH, DOUBLE_DECIMALS)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        before_point = max(column_size.whole_digits, 1) + column_size.has_negatives
        decimals = max(0, min(getattr(kind, "scale", 0), WIDEST_NUMBER - before_point - 1))
        # Readers take a whole number of up to 18 places for a 64-bit integer.
        return Field(name, "N", 18 if not decimals and before_point <= 18 else WIDEST_NUMBER, decimals)
    if pa.types.is_timestamp(kind):
        return Field(name, "C", len("2027-01-31T23:59:59.999999") + len("+00:00") * bool(kind.tz))
    if pa.types.is_time(kind):
        return Field(name, "C", len("23:59:59.999999"))
    longest = column_size.longest_utf8 if encoding in MULTI_BYTE else column_size.longest
    needed = longest * 2 if pa.types.is_binary(kind) else longest
    return Field(name, "C", min(max(needed * 2 if least_text > 1 else needed, least_text), LONGEST_TEXT))
