"""What the API takes and gives about rejects."""

from datetime import datetime
from typing import Literal

from ninja import Field, Schema
from pydantic import StrictBool, StrictInt

from automator.api.schemas import Job, Load, Request, Text

OFFSET = "In a binary file, its first byte. With a line, how many records come before it on that line."


class MendedRow(Request):
    file: str = Field("", description="Needed where the input has several sheets or files.")
    line: StrictInt | None = Field(None, description="Its line, or its row on a sheet.")
    offset: StrictInt | None = Field(None, description=OFFSET)
    raw: str | None = Field(None, description="Other text for the whole record.")
    values: dict[str, str] = Field({}, description="Other values, by column.")
    dismiss: Text | None = Field(None, max_length=2000, description="Why it is to be left out.")
    revert: StrictBool = Field(False, description="Put it back as it arrived.")


class RepairRequest(Request):
    reason: Text = Field("", max_length=2000, description="Needed to deliver. The load keeps it.")
    rows: list[MendedRow] = []
    deliver: StrictBool = Field(True, description="With false, the mends are only stored and tried.")


class RejectedRow(Schema):
    file: str
    line: int | None
    offset: int | None = Field(description=OFFSET)
    state: Literal["rejected", "checking", "valid", "dismissed"]
    column: str | None
    reason: str = Field(description="Why it is rejected, or was.")
    raw: str
    values: dict[str, str] = Field(description="Empty if its text cannot be taken apart.")
    by: str | None = Field(description="Who last mended it.")


class Check(Schema):
    label: str
    passed: bool
    message: str


class Rejects(Schema):
    obstacle: str | None = Field(description="Why they cannot be mended.")
    job: Job | None = Field(description="The job that is reading a large input. Ask again when it has ended.")
    rejected: int = Field(description="How many are left, with the mends.")
    rows: list[RejectedRow]
    checks: list[Check]


class Repaired(Schema):
    load: Load
    job: Job | None = Field(description="The job that delivers the mends. Null if there is nothing to deliver.")
    rejects: Rejects


class ChangedValue(Schema):
    column: str | None = Field(description="Null for the record's whole text.")
    before: str
    after: str
    by: str | None
    at: datetime


class RepairedRow(Schema):
    file: str
    line: int | None
    offset: int | None
    state: Literal["repaired", "dismissed"]
    raw: str = Field(description="The record as it arrived.")
    rejected_for: str
    changes: list[ChangedValue]
    by: str | None = Field(description="Who last mended or dismissed it. Null for a command on the server.")
    dismissed_for: str | None
    delivered_by: str | None
    delivered_at: datetime | None
    reason: str


class Repairs(Schema):
    items: list[RepairedRow]
