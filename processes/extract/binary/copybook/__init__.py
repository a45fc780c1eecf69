"""Turns a COBOL copybook into a `fixed_width_binary` layout."""

from exports.common.errors import DataError
from processes.extract.binary.copybook.offsets import record_of
from processes.extract.binary.copybook.parser import parse
from processes.extract.binary.copybook.sample_fit import fit_to_sample
from processes.extract.binary.record_type import BINARY
from processes.extract.contract import Limits, Source

FLOAT_NOTES = {
    "float": "COMP-1 and COMP-2 are read as IEEE 754. Most mainframe programs write ibm_float: check a known value.",
    "ibm_float": "COMP-1 and COMP-2 are read as ibm_float, which the sample fits. Check a known value: IEEE is float.",
}


def layout_settings(
    text: str, sample: Source | None = None, notes: list[str] | None = None, encoding: str = "cp037"
) -> dict[str, object]:
    """Make a layout, as plain data, of a copybook. What it leaves out, or a person should check, goes to `notes`."""
    notes = [] if notes is None else notes
    limits = Limits()
    record = record_of(parse(text, notes), limits.columns, notes)
    if record.width > limits.record_bytes:
        raise DataError(
            f"The copybook's record of {record.width:,} bytes is past the limit of {limits.record_bytes:,}."
        )
    if not record.columns:
        raise DataError(" ".join(["The copybook has no item that can be read.", *notes]))
    settings = {
        "encoding": encoding,
        "record_width": record.width,
        "columns": record.columns,
    }
    if record.shared:
        notes.append(
            "Some items describe the same bytes. Tie each to the value that selects it with `when`. "
            "If they are record types, pick one with `select`."
        )
    if sample:
        fit_to_sample(settings, record, sample, notes)
    elif record.has_variable_table:
        notes.append(
            "A table varies in length. If the records do too, set record_format to variable, or give a sample."
        )
    data_types = {keys.get("data_type") for keys in record.columns.values()}
    notes.extend(note for data_type, note in FLOAT_NOTES.items() if data_type in data_types)
    settings["columns"] = settings.pop("columns")
    return {"record_type": BINARY.name, **settings}
