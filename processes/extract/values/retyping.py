"""Makes one column of values that a reader has typed and of text that a person has typed."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import pyarrow as pa

from processes.extract.field import Field
from processes.extract.values.convert import Converter
from processes.extract.values.text import Converted, as_text

Cell: TypeAlias = pa.Scalar | str | None


def text_of(cell: Cell) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return cell.as_py() if pa.types.is_string(cell.type) else as_text(pa.array([cell], cell.type))[0].as_py()


def converted_to(
    cells: Sequence[Cell], kind: pa.DataType, declared: Field | None, convert: Callable[[pa.Array], Converted]
) -> Converted:
    """Convert cells as if the reader had given them in a column of this kind, which is null where that is not known.

    Text that does not fit the kind is a fault, unless a field is `declared`, which then reads it as it is spelled.
    """
    if pa.types.is_null(kind) and not any(map(text_of, cells)):
        return convert(pa.nulls(len(cells)))
    if pa.types.is_null(kind):
        kind = next((cell.type for cell in cells if isinstance(cell, pa.Scalar) and cell.is_valid), pa.string())
    if pa.types.is_string(kind) or (declared and declared.type == "text"):
        return convert(pa.array(map(text_of, cells), pa.string()))
    are_typed = [isinstance(cell, pa.Scalar) and cell.type == kind for cell in cells]
    texts = [None if is_typed else text_of(cell) for cell, is_typed in zip(cells, are_typed, strict=True)]
    parsed, misfits = _parsed(texts, kind)
    values, faults = convert(pa.array([cells[at] if own else parsed[at] for at, own in enumerate(are_typed)], kind))
    if not (declared and misfits):
        return values, faults | misfits
    spelled, spelling_faults = convert(
        pa.array([text if at in misfits else None for at, text in enumerate(texts)], pa.string())
    )
    merged = pa.array([spelled[at] if at in misfits else values[at] for at in range(len(cells))], values.type)
    faults = {at: reason for at, reason in faults.items() if at not in misfits}
    return merged, faults | {at: reason for at, reason in spelling_faults.items() if at in misfits}


def _parsed(texts: Sequence[str | None], kind: pa.DataType) -> Converted:
    field = _field_of(kind)
    if field is None or field.arrow_type != kind:
        return pa.nulls(len(texts), kind), {
            at: f"A value of the type {kind} cannot be typed." for at, text in enumerate(texts) if text
        }
    return Converter(field)(pa.array([text or None for text in texts], pa.string()))


def _field_of(kind: pa.DataType) -> Field | None:
    if pa.types.is_decimal(kind):
        return Field(type="decimal", precision=kind.precision, scale=kind.scale)
    if pa.types.is_timestamp(kind):
        return Field(type="datetime", timezone=kind.tz)
    plain = (Field(type="integer"), Field(type="float"), Field(type="boolean"), Field(type="date"), Field(type="time"))
    return next((field for field in plain if field.arrow_type == kind), None)
