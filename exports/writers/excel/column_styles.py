"""The number formats and widths of columns."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import is_text
from exports.common.rows import Rows
from exports.writers.checks import match_columns
from exports.writers.contract import WriteRequest


def chosen_formats(request: WriteRequest) -> dict[str, str]:
    """The user's `number_formats`, by the exact names of the columns."""
    names, given = request.rows.schema.names, request.options.number_formats
    places = match_columns(list(given), names, "the export, though `number_formats` names one")
    return {names[place]: given[name] for name, place in places.items()}


def number_formats(request: WriteRequest) -> dict[str, str]:
    """Each column's number format: the user's, or else the default for its type."""
    return {field.name: default_format(field.type) for field in request.rows.schema} | chosen_formats(request)


def default_format(kind: pa.DataType) -> str:
    if pa.types.is_date(kind):
        return "yyyy-mm-dd"
    if pa.types.is_timestamp(kind):
        return "yyyy-mm-dd hh:mm:ss"
    if pa.types.is_time(kind):
        return "hh:mm:ss"
    if pa.types.is_decimal(kind) and kind.scale > 0:
        # A wide scale is room to spare, and showing all of it would bury the digits that matter.
        return "0." + "0" * kind.scale if kind.scale <= 6 else "0.0" + "#" * (min(kind.scale, 30) - 1)
    # "General" would show twelve digits or more as 1.23E+11.
    return "0" if pa.types.is_integer(kind) or pa.types.is_decimal(kind) else "General"


def fitted_widths(rows: Rows, formats: Mapping[str, str]) -> dict[str, float]:
    """Each column's width, in characters. Widths come before the rows in a sheet, so this is a pass of its own."""
    # The heading needs room for its filter button.
    longest = {name: len(name) + 2 for name in rows.schema.names}
    for batch in rows.batches():
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            longest[name] = max(longest[name], _longest(values, formats[name]))
    return {name: min(max(length, 6), 60) + 2 for name, length in longest.items()}


def _longest(values: pa.Array, code: str) -> int:
    kind = values.type
    if is_text(kind):
        return pc.max(pc.utf8_length(values)).as_py() or 0
    if pa.types.is_temporal(kind):
        names = 5 * (code.count("mmmm") + code.count("dddd"))
        return len(code) + names
    if not (pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind)):
        return 6
    extremes = pc.min_max(values).as_py().values()
    digits = 12 if pa.types.is_floating(kind) else max(len(str(value)) for value in extremes)
    # Leave room for thousands separators, and for what the format adds.
    return digits if code == default_format(kind) else digits + digits // 3 + len(code.split(";")[0].lstrip("#,0"))
