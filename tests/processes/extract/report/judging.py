"""Proposes a layout for one file, and judges what it reads from another."""

from dataclasses import replace
from decimal import Decimal

from processes.extract.contract import Limits, Source
from processes.extract.field import Field
from processes.extract.sample import read_sample
from processes.extract.suggest import suggest


def source_of(folder, text, name="report.txt"):
    (folder / name).write_text(text, "utf-8")
    return Source(folder / name, name)


def proposed(folder, text):
    return suggest(source_of(folder, text), Limits())


def rows_and_rejects(folder, text, layout):
    """Decimals stay decimals, and any other value is the text that was printed. Blanks are None."""
    source = source_of(folder, text)
    rejects = read_sample(source, layout, Limits()).rejects
    fields = {name: field if field.type == "decimal" else Field() for name, field in layout.fields.items()}
    table = read_sample(source, replace(layout, fields=fields), Limits()).table()
    names = [name for name in table.column_names if not name.startswith("_")]
    return [
        tuple(value if isinstance(value, Decimal) else value or None for value in row.values())
        for row in table.select(names).to_pylist()
    ], rejects
