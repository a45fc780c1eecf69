"""Proposes the type of a report's column."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from processes.extract.field import DATED_TYPES, Field
from processes.extract.report.settings import ReportColumn
from processes.extract.values.proposing import propose

# A year of two digits is taken to lie at most so many years before this decade.
YEARS_BACK = 70


def values_in(column: ReportColumn, lines: Sequence[str]) -> list[str]:
    return [line[column.offset :][: column.width].strip() for line in lines]


def field_for(name: str, column: ReportColumn, lines: Sequence[str]) -> Field:
    """Propose a field as for any file, and settle what printed reports have a custom for."""
    values = [value for value in values_in(column, lines) if value.strip("-") not in ("", "NULL")]
    field, choices = propose(name, pa.array(values, pa.string()), None, False)
    # Totals are read with CR as their minus, and so are the rows.
    if any(re.search(r"\d ?C[Rr]$", value) for value in values):
        field = next((choice for choice in choices if choice.negative_mark == "CR"), field)
    if field.type in DATED_TYPES and "%y" in (field.format or ""):
        return replace(field, first_year=datetime.now(UTC).year // 10 * 10 - YEARS_BACK)
    return field
