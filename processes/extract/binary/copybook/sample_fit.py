"""Completes a copybook's layout from a sample of the data: how records are framed, and how floats are stored."""

import io

import numpy as np

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.binary.copybook.offsets import Record
from processes.extract.binary.copybook.pictures import ColumnKeys
from processes.extract.binary.framing import PREFIX_BYTES, frames
from processes.extract.binary.reader import BinaryRecords
from processes.extract.binary.settings import BinarySettings, FramingSettings
from processes.extract.contract import Limits, Source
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
    settings.update(_framing(data, size, record, notes))
    layout = load(BinarySettings, settings)
    block = next(frames(io.BytesIO(data), layout, layout.columns.values(), Limits()), None)
    if block is None or block.cut_short:
        return
    records = BinaryRecords(block, layout, code_page(codec_name(layout.encoding)))
    _detect_ibm_floats(record.columns, records)
    failing = [name for name in record.shared if _has_invalid_values(name, records)]
    for name in failing:
        record.columns[name]["null_if_invalid"] = True
    if failing:
        notes.append(
            f"null_if_invalid is set on {', '.join(failing)}: in some records those bytes have another use. "
            "Once `select` picks one record type, take it off that type's columns and remove the others."
        )


def _framing(data: bytes, size: int, record: Record, notes: list[str]) -> dict[str, object]:
    """Find the settings that cut the sample into records: lengths in front, line ends behind, or neither."""
    width = record.width
    for form in VARIABLE_FORMS:
        lengths = _lengths(data, len(data) == size, form)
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
    if size % width:
        notes.append(
            f"The sample's {size:,} bytes are no whole number of {width:,}-byte records, and they have no lengths in "
            "front. Check record_width, and that this is the file's copybook."
        )
    return {}


def _lengths(data: bytes, is_whole: bool, form: dict[str, object]) -> list[int]:
    """List the records' lengths under one form of framing. Empty unless each leads to the next, right to the end."""
    try:
        blocks = list(frames(io.BytesIO(data), load(FramingSettings, form), (), Limits()))
    except DataError:
        return []
    lengths = [length for block in blocks if not block.cut_short for length in block.lengths.tolist()]
    # A sample may be the head of a file, but then a few records are no proof.
    return [] if is_whole and len(lengths) < 8 and any(block.cut_short for block in blocks) else lengths


def _has_invalid_values(name: str, records: BinaryRecords) -> bool:
    column = records.layout.columns[name]
    invalid = records.decode(column)[1]
    if column.depends_on:
        counts = records.decode(records.layout.columns[column.depends_on])[0].to_pylist()
        invalid &= np.array([(count or 0) >= column.occurrence for count in counts])
    return bool(invalid.any())


def _detect_ibm_floats(columns: dict[str, ColumnKeys], records: BinaryRecords) -> None:
    """Make the floats ibm_float if all look so: no fraction starts with a zero digit, and exponents are near 64."""
    floats = [keys for keys in columns.values() if keys.get("data_type") == "float"]
    grid = records.frames.grid(records.layout.record_width or 0)
    heads = [grid[records.frames.lengths >= keys["offset"] + keys["width"], keys["offset"] :][:, :2] for keys in floats]
    used = np.concatenate([head[head.any(axis=1) & (head != 0x40).any(axis=1)] for head in heads] or [grid[:0, :2]])
    if len(used) and (used[:, 1] >= 0x10).all() and (abs((used[:, 0] & 0x7F).astype(int) - 64) <= 12).all():
        for keys in floats:
            keys["data_type"] = "ibm_float"
