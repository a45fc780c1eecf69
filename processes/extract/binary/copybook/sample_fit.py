"""Completes a copybook's layout from a sample of the data: how records are framed, and how floats are stored."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from exports.common.errors import DataError, SettingError
from exports.common.shapes import load
from processes.extract.binary.copybook.offsets import Record
from processes.extract.binary.copybook.pictures import ColumnKeys
from processes.extract.binary.framing import PREFIX_BYTES, frames
from processes.extract.binary.reader import BinaryRecords
from processes.extract.binary.settings import BinarySettings, FramingSettings
from processes.extract.contract import Limits, Source
from processes.extract.fixed_width.decoder import Decoder
from processes.extract.fixed_width.strings import code_page
from processes.extract.settings import codec_name

SAMPLE_BYTES = 1024**2
# Blocks come first, since a block also passes for one long record.
VARIABLE_FORMS: list[dict[str, object]] = [
    {"record_format": record_format, **counted, **order}
    for record_format in ("variable_blocked", "variable")
    for order in ({}, {"length_endianness": "little"})
    for counted in ({}, {"length_includes_prefix": False})
]
LINE_ENDS = (b"\r\n", b"\x0d\x25", b"\n", b"\x25", b"\x15")


def fit_to_sample(settings: dict[str, object], record: Record, sample: Source, notes: list[str]) -> None:
    """Change `settings` and the record's columns to fit the sample. What stays in doubt is added to `notes`."""
    size = sample.path.stat().st_size
    with sample.path.open("rb") as file:
        data = file.read(max(SAMPLE_BYTES, 2 * record.width))
    if not data:
        raise DataError(f"{sample.name} is empty.")
    if data.isascii() and settings["encoding"] == "cp037":
        notes.append("The sample is ASCII, and cp037 is for EBCDIC. Set `encoding` to ascii.")
    settings.update(_framing(data, size, settings, record, notes))
    records = _first_records(data, settings)
    if records is None:
        return
    if record.full_offsets:
        records = _fit_tables(data, settings, record, records, notes)
    _detect_ibm_floats(record.columns, records)
    failing = [name for name in record.shared if _has_invalid_values(name, records)]
    for name in failing:
        record.columns[name]["null_if_invalid"] = True
    if failing:
        notes.append(
            f"null_if_invalid is set on {', '.join(failing)}: in some records those bytes have another use. "
            "Once `select` picks one record type, take it off that type's columns and remove the others."
        )


def _first_records(data: bytes, settings: dict[str, object]) -> BinaryRecords | None:
    layout = load(BinarySettings, settings)
    block = next(frames(io.BytesIO(data), layout, Limits()), None)
    return (
        None
        if block is None or block.cut_short
        else BinaryRecords(block, layout, code_page(codec_name(layout.encoding)))
    )


def _fit_tables(
    data: bytes, settings: dict[str, object], record: Record, records: BinaryRecords, notes: list[str]
) -> BinaryRecords:
    """Pin the columns behind tables of varying length, if the sample keeps the room of unused occurrences."""
    pinned = {name: keys.copy() for name, keys in record.columns.items()}
    for name, offset in record.full_offsets.items():
        pinned[name]["offset"] = offset
        del pinned[name]["moved_by"]
    other = _first_records(data, settings | {"columns": pinned})
    if other is None or records.frames.lengths.min() < record.width:
        return records
    behind = next(iter(record.full_offsets))
    if _count_values(other, record.full_offsets) <= _count_values(records, record.full_offsets):
        notes.append(f"{behind} is taken to follow the last occurrence that is in use. Check a known value.")
        return records
    notes.append(f"The sample keeps room for every occurrence, so {behind} has a fixed offset. Check a known value.")
    record.columns.update(pinned)
    return other


def _count_values(records: BinaryRecords, names: Iterable[str]) -> int:
    """Count these columns' values that are not blank, less the records in which one is invalid."""
    decoder = Decoder(records, records.layout.columns, records.layout)
    return sum(value not in (None, "") for name in names for value in decoder.values(name).to_pylist()) - len(
        decoder.faults
    )


def _framing(
    data: bytes, size: int, settings: dict[str, object], record: Record, notes: list[str]
) -> dict[str, object]:
    """Find the settings that cut the sample into records: lengths in front or inside, line ends, or none."""
    width = record.width
    for form in VARIABLE_FORMS:
        lengths = _lengths(data, len(data) == size, load(FramingSettings, form))
        if not lengths or min(lengths) == 0:
            continue
        describes_prefix = set(lengths) == {width - PREFIX_BYTES} and not record.has_variable_table
        is_chance = len(lengths) < 8 and (max(lengths) > width or len(data) < size) and size % width == 0
        if describes_prefix or is_chance:
            continue
        if max(lengths) > width:
            notes.append(f"The sample has records of {max(lengths):,} bytes, and the copybook describes {width:,}.")
        return {**form, "record_width": max(width, *lengths)}
    for end in LINE_ENDS:
        step = width + len(end)
        if size % step == 0 and all(data[at - len(end) : at] == end for at in range(step, len(data) + 1, step)):
            return {"record_width": step}
    for form in _forms_by_column(record):
        with suppress(SettingError):
            lengths = _lengths(data, len(data) == size, load(BinarySettings, settings | form))
            is_whole = sum(lengths) == size or (len(data) < size and len(lengths) >= 8)
            if is_whole and min(lengths) < width >= max(lengths) and (size % width or len(set(lengths)) > 1):
                notes.append(f"Each record's length is taken from {form['length_column']}, which the sample fits.")
                return form
    if size % width:
        notes.append(
            f"The sample's {size:,} bytes are no whole number of {width:,}-byte records, and they have no lengths in "
            "front. Check record_width, and that this is the file's copybook."
        )
    return {}


def _forms_by_column(record: Record) -> Iterator[dict[str, object]]:
    """Yield the ways in which a column may tell the length: it counts a table, the record, or the rest of it."""
    ways = [record.length_count] if record.length_count else []
    for name, keys in record.columns.items():
        if re.search("LEN|LGTH|LL$|SIZE", name.upper()):
            ways += [(name, 1, 0), (name, 1, keys["offset"] + keys["width"])]
    for name, times, plus in ways:
        yield {"record_format": "variable", "length_column": name, "length_times": times, "length_plus": plus}


def _lengths(data: bytes, is_whole: bool, form: FramingSettings) -> list[int]:
    """List the records' lengths under one form of framing. Empty unless each leads to the next, right to the end."""
    try:
        blocks = list(frames(io.BytesIO(data), form, Limits()))
    except DataError:
        return []
    lengths = [length for block in blocks if not block.cut_short for length in block.lengths.tolist()]
    # A sample may be the head of a file, but then a few records are no proof.
    return [] if is_whole and len(lengths) < 8 and any(block.cut_short for block in blocks) else lengths


def _has_invalid_values(name: str, records: BinaryRecords) -> bool:
    decoder = Decoder(records, records.layout.columns, records.layout)
    decoder.values(name)
    return any(column == name for column, _ in decoder.faults.values())


def _detect_ibm_floats(columns: dict[str, ColumnKeys], records: BinaryRecords) -> None:
    """Make the floats ibm_float if all look so: no fraction starts with a zero digit, and exponents are near 64."""
    floats = [keys for keys in columns.values() if keys.get("data_type") == "float"]
    fixed = [keys for keys in floats if "moved_by" not in keys]
    grid = records.frames.grid(records.layout.record_width or 0)
    heads = [grid[records.frames.lengths >= keys["offset"] + keys["width"], keys["offset"] :][:, :2] for keys in fixed]
    used = np.concatenate([head[head.any(axis=1) & (head != 0x40).any(axis=1)] for head in heads] or [grid[:0, :2]])
    if len(used) and (used[:, 1] >= 0x10).all() and (abs((used[:, 0] & 0x7F).astype(int) - 64) <= 12).all():
        for keys in floats:
            keys["data_type"] = "ibm_float"
