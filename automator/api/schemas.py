"""What the API takes and gives."""

import functools
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from ninja import Field, Schema
from pydantic import ConfigDict, PlainValidator, StrictBool, StrictFloat, StrictInt, StrictStr, create_model

from processes.models import JobState, RunState, Trigger
from processes.models.findings import Answer

# PostgreSQL stores no NUL.
NO_NUL = r"^[^\x00]*$"
Text = Annotated[str, Field(pattern=NO_NUL)]
LoadState = Literal["delivered", "partial", "held", "replaced", "undone"]


def _moment(given: object) -> date:
    """Reads a date, or a date with a time. Pydantic would take a time at midnight for a date, and drop its zone."""
    if not isinstance(given, str):
        raise ValueError("give a date like 2027-01-31 or 2027-01-31T06:00")
    moment = datetime.fromisoformat(given)
    if not 1900 <= moment.year <= 9000:
        raise ValueError("the year must be from 1900 to 9000")
    return moment.date() if len(given) <= len("2027-01-31") else moment


Moment = Annotated[date | datetime, PlainValidator(_moment, json_schema_input_type=date | datetime)]


class Request(Schema):
    model_config = ConfigDict(extra="forbid")


class WithParameters(Request):
    parameters: dict[str, StrictStr | StrictBool | StrictInt | StrictFloat] = Field(
        {}, description="Values for the process's parameters, by name. The others have their defaults."
    )


class RunOptions(WithParameters):
    force: StrictBool = Field(False, description="Also take what was delivered before.")
    as_of: Moment | None = Field(None, description="The run's own date, for naming macros.")


class BackfillRequest(WithParameters):
    first: date = Field(alias="from", description="The first business date.")
    last: date = Field(alias="to", description="The last business date.")
    force: StrictBool = Field(False, description="Also run the dates that are loaded, and deliver them again.")
    notify: StrictBool = Field(False, description="Send mail and call webhooks, as any run does.")
    dry_run: StrictBool = Field(False, description="Only say which dates would be run.")


class Release(Request):
    reason: Text = Field("", max_length=2000, description="Needed after a failed check. The log keeps it.")
    answer: Answer | None = Field(None, alias="as", description="Without it, all the rows are delivered.")


class UndoRequest(Request):
    reason: Text = Field("", max_length=2000, description="Needed unless it is a dry run. The load keeps it.")
    dry_run: StrictBool = Field(False, description="Only say what would be done.")


class Verdict(Request):
    it_happened: StrictBool = Field(description="True counts the step in doubt as done. False does it again.")


class Submission(Request):
    data: Any = Field(None, description="Any JSON, for the handler.")
    priority: Annotated[StrictInt, Field(ge=0, le=100)] | None = Field(None, description="0 to 100. Higher goes first.")
    activation_date: Moment | None = Field(None, description="It does not start before this.")


class NewLookup(Request):
    name: Text = Field(min_length=1, max_length=255)
    key: Text
    value: Text = ""


class Rows(Schema):
    read: int
    filtered: int
    rejected: int
    staged: int


class Work(Schema):
    id: int
    error: str | None
    reason: str | None = Field(description="Why it waits, or was skipped.")
    next_check_at: datetime | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    rows: Rows


class Progress(Schema):
    done: int
    total: int | None


class Hold(Schema):
    kind: str
    message: str
    same: int | None
    new: int | None
    gone: int | None
    loads: list[int]
    earlier_loads: list[int]
    answers: list[Answer]
    missing_columns: list[str]
    new_columns: list[str]


class Job(Work):
    name: str
    handler: str
    run: int | None
    parent: int | None
    project: str | None
    state: JobState
    priority: int
    attempts: int
    held_for: str | None
    hold: Hold | None = Field(description="Why it is held, and the answers that a release takes.")
    progress: Progress
    checks: list[dict[str, Any]]
    result: Any


class Tally(Schema):
    rows: int
    sums: list[Decimal] = Field(description="One for each of the balance's columns, as exact text.")


class SideBalance(Schema):
    passes: list[Tally] = Field(description="What each pass paired.")
    left: Tally
    whole: Tally


class Balance(Schema):
    project: str
    name: str = Field(description="Of the other side.")
    passes: list[str]
    columns: list[str]
    input: SideBalance
    other: SideBalance


class JobInFull(Job):
    balances: list[Balance] = Field(description="One for each project that has reconciled.")


class PassedOver(Schema):
    path: str
    reason: str
    earlier_run: int | None


class Run(Work):
    process: str
    state: RunState
    trigger: Trigger
    user: str | None
    slot: datetime | None
    as_of: datetime
    business_date: date
    parameters: dict[str, str]
    passed_over: list[PassedOver]
    jobs: list[Job]


class BusinessDate(Schema):
    date: date
    state: Literal["loaded", "held", "partial", "undone", "queued", "missing", "upcoming", "off"]
    run: int | None = Field(description="The run that is under way for it.")


class Calendar(Schema):
    dates: list[BusinessDate]


class BackfillDate(BusinessDate):
    is_run: bool = Field(description="False if it is passed over.")
    remark: str


class Backfill(Schema):
    dates: list[BackfillDate]


class Cancelled(Schema):
    cancelled: int


class LoadExport(Schema):
    name: str
    target: str
    if_exists: str
    state: Literal["delivered", "partial", "in_doubt", "skipped", "overwritten", "taken_back"]
    rows: int | None
    shared_with: int
    job: int


class Load(Schema):
    id: int
    process: str
    project: str
    file: str | None = Field(description="Null for a query or a topic.")
    date: date
    parameters: dict[str, str] = Field(description="Those that tell it from the project's other loads.")
    state: LoadState
    rows: int | None = Field(description="Those that went on to the exports.")
    rejected: int = Field(description="Those that are neither repaired nor dismissed.")
    repaired: int = Field(description="The rejects that people have made rows of.")
    dismissed: int
    left_out: int = Field(description="Those that add_new left out.")
    exports: list[LoadExport]
    run: int | None
    job: int | None
    sha256: str | None
    created_at: datetime
    delivered_at: datetime | None
    replaced_by: int | None
    undone_at: datetime | None
    undone_by: str | None
    undo_reason: str | None
    undo_job: int | None


class UndoTarget(Schema):
    label: str
    rows: int
    text: str
    columns: list[str]
    first_rows: list[list[str | None]]


class Undo(Schema):
    load: Load
    job: Job | None = Field(description="The job that takes the rows back. Null in a dry run.")
    targets: list[UndoTarget] = Field(description="What is done at each file or table.")
    lasting: list[str] = Field(description="What cannot be taken back.")
    obstacles: list[str] = Field(description="In a dry run, why it would be refused.")


class LastRun(Schema):
    id: int
    state: RunState


class Process(Schema):
    id: int
    name: str
    description: str
    enabled: bool
    monitoring: bool
    last_run: LastRun | None = Field(description="Skipped runs are passed over.")
    next_run_at: datetime | None
    late_since: datetime | None
    late_reason: str | None
    monitor_error: str | None
    monitor_reason: str | None = Field(description="Why the monitor does not yet take a new file.")


class LogLine(Schema):
    id: int
    at: datetime
    level: str
    job: int | None
    message: str


class Lookup(Schema):
    id: int
    name: str
    key: str
    value: str
    updated_at: datetime


class Deleted(Schema):
    deleted: int


class Queue(Schema):
    id: int
    name: str
    paused: bool
    open: bool
    opens_at: datetime | None
    concurrency: int | None = Field(description="The limit that is in force now.")
    jobs: dict[str, int]


class Handler(Schema):
    key: str
    name: str
    enabled: bool
    priority: int


@functools.cache
def list_of(item: type[Schema]) -> type[Schema]:
    """The schema of one page of a list of such items."""
    return create_model(f"{item.__name__}List", __base__=Schema, items=(list[item], ...), next=(str | None, ...))  # type: ignore[valid-type]
