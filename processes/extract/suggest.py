"""Proposes a layout for a sample file."""

import re
from contextlib import closing, suppress
from dataclasses import replace

import pyarrow as pa

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.archives import inner_name, members, on_disk
from processes.extract.contract import Limits, Source
from processes.extract.delimited.record_type import DELIMITED
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.field import FILE, POSITION, Field
from processes.extract.headers import POSITIONAL
from processes.extract.layout import Layout, found_layout
from processes.extract.reading import record_type_of
from processes.extract.record_type import RecordType
from processes.extract.record_types import RECORD_TYPES
from processes.extract.sample import SAMPLE_RECORDS, read_sample
from processes.extract.values.proposing import Mark, decimal_mark, propose

UNIT_ROW_SAMPLE = 5


def suggest(source: Source, limits: Limits, copybook: str | None = None) -> Layout:
    """Propose a layout for a sample, or for a mainframe file from its copybook."""
    return suggest_with_notes(source, limits, copybook)[0]


def suggest_with_notes(source: Source, limits: Limits, copybook: str | None = None) -> tuple[Layout, list[str]]:
    """Propose a layout, with notes on what the sample leaves open. Of an archive, the first file is the sample."""
    with closing(members(source, limits)) as files:
        file = next(files)
        if copybook is not None:
            from processes.extract.binary.copybook import layout_settings

            notes: list[str] = []
            with on_disk(file) as sample:
                return load(Layout, layout_settings(copybook, sample, notes)), notes
        try:
            record_type = RECORD_TYPES[record_type_of(file, found_layout())]
            untyped = _untyped(record_type, file, limits) or Layout(record_type=record_type.name)
        except DataError as error:
            raise DataError(f"{file.name}: {error}") from None
        layout, notes = _with_fields(file, untyped, limits)
        is_undivided = record_type is DELIMITED and len(layout.fields) <= 1
        if is_undivided and not inner_name(file).lower().endswith((".csv", ".tsv")):
            for other in RECORD_TYPES.values():
                with suppress(DataError):
                    if not other.extensions and (found := _untyped(other, file, limits)):
                        return _with_fields(file, found, limits)
        return layout, notes


def _untyped(record_type: RecordType, source: Source, limits: Limits) -> Layout | None:
    """The record type's own proposal, as a layout with no fields yet."""
    settings = record_type.propose(source, limits) if record_type.propose else None
    return Layout(record_type=record_type.name, **vars(settings)) if settings else None


def _with_fields(source: Source, layout: Layout, limits: Limits) -> tuple[Layout, list[str]]:
    """Add a field for each column of the sample, and note what stays in doubt or would be rejected."""
    sample = read_sample(source, layout, limits)
    record_type = RECORD_TYPES[record_type_of(source, layout)]
    rows = sample.table()[:SAMPLE_RECORDS]
    if not record_type.has_keyed_records and _starts_with_units(rows):
        rows = rows[1:]
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    marks: set[Mark | None] = {decimal_mark(column) for column in columns.values()} - {None}
    usual_mark = marks.pop() if len(marks) == 1 else None
    has_semicolons = layout.narrowed_to(DelimitedSettings).field_delimiter == ";"
    proposals = {name: propose(column, usual_mark, has_semicolons) for name, column in columns.items()}
    orders = {field.format[:2] for field, _ in proposals.values() if field.format and field.format[3:5] != "%b"}
    fields, notes = {}, []
    for name, (field, choices) in proposals.items():
        # An unnamed column may be empty tomorrow, and then it is dropped.
        if name.startswith((FILE, POSITION)) or (POSITIONAL.fullmatch(name) and field.type == "text" and not choices):
            continue
        like_others = [choice for choice in choices if choice.format and {choice.format[:2]} == orders]
        fields[name] = like_others[0] if like_others else field
        if choices and not like_others:
            notes.append(f"{name!r} is left as text, since it could be {' or '.join(map(_described, choices))}.")
    layout = replace(layout, fields=fields)
    tried = read_sample(source, layout, limits)
    if rejects := tried.rejects:
        notes.append(f"This layout rejects {len(rejects):,} of {tried.read:,} rows. The first: {rejects[0]}")
    return layout, [*filter(None, [record_type.proposal_note]), *sample.summary.notes, *notes]


def _starts_with_units(rows: pa.Table) -> bool:
    """Whether the first row is one such as `,kg,EUR`. It should become a reject, and not make its columns text."""
    digits = [
        sum(bool(re.search(r"\d", str(value))) for value in row.values()) for row in rows[:UNIT_ROW_SAMPLE].to_pylist()
    ]
    return len(digits) > 2 and not digits[0] and min(digits[1:]) > 1


def _described(field: Field) -> str:
    setting = f"`format` {field.format!r}" if field.format else f"`decimal_separator` {field.decimal_separator!r}"
    return f"{field.type} with {setting}"
