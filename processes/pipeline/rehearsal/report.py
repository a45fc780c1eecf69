"""What a rehearsal has found. "Before" is with the present definitions, and "after" with the unsaved ones.

These are the keys of its JSON. Values are text, so that no digit is lost.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Values = dict[str, str | None]
# How many loads of each project are tried, unless somebody says otherwise, and at most.
LAST, MOST_LOADS = 7, 1000


@dataclass(frozen=True)
class Question:
    """What a rehearsal's job is to try."""

    # Each is an `Unsaved`, as data.
    changes: list[dict[str, Any]]
    last: int
    # The name of the sample that is attached to the job, if one is.
    sample: str = ""


@dataclass(frozen=True)
class Step:
    """The first rows after one step."""

    name: str
    detail: str
    rows: int
    # The type of each column.
    columns: dict[str, str]
    # The columns that this step has made.
    made: list[str]
    first_rows: list[Values]


@dataclass(frozen=True)
class RejectExample:
    file: str
    # What `line` counts: line, row or offset.
    unit: str
    line: int
    column: str
    reason: str
    raw: str


@dataclass(frozen=True)
class CheckOutcome:
    label: str
    passed: bool
    message: str


@dataclass
class Outcome:
    """What one definition makes of one input."""

    read: int = 0
    filtered: int = 0
    rejected: int = 0
    staged: int = 0
    # Why it cannot be worked out at all.
    error: str | None = None
    has_too_many_rejects: bool = False
    first_rejects: list[RejectExample] = field(default_factory=list)
    # The first of the records that the other definition does not reject.
    own_rejects: list[RejectExample] = field(default_factory=list)
    checks: list[CheckOutcome] = field(default_factory=list)

    @property
    def failed_checks(self) -> list[CheckOutcome]:
        return [check for check in self.checks if not check.passed]

    @property
    def stops(self) -> bool:
        """Whether a job would deliver nothing."""
        return bool(self.error or self.has_too_many_rejects or self.failed_checks)


@dataclass(frozen=True)
class RowExample:
    kind: Literal["added", "removed", "changed"]
    # None for a summary's row.
    line: int | None
    before: Values | None
    after: Values | None
    # Those whose values differ.
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ColumnChange:
    name: str
    # Its type on each side, or None where it is missing.
    before: str | None
    after: str | None
    # In how many rows its value differs.
    changed: int = 0


@dataclass(frozen=True)
class Total:
    column: str
    before: str | None
    after: str | None
    difference: str | None


@dataclass
class ExportChange:
    name: str
    added: int = 0
    removed: int = 0
    changed: int = 0
    rows_before: int = 0
    rows_after: int = 0
    # Where the rows go, and how. None where there is no such export.
    target_before: str | None = None
    target_after: str | None = None
    # Only those that differ in some way.
    columns: list[ColumnChange] = field(default_factory=list)
    is_reordered: bool = False
    has_reordered_columns: bool = False
    totals: list[Total] = field(default_factory=list)
    examples: list[RowExample] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        is_moved = self.is_reordered or self.has_reordered_columns or self.target_before != self.target_after
        return bool(self.added or self.removed or self.changed or self.columns or is_moved)


@dataclass
class InputRehearsal:
    """What both definitions make of one load, or of a sample, which has no `id`."""

    id: int | None
    process: str
    project: str
    file: str | None
    date: str
    # None for a project that is new.
    before: Outcome | None
    after: Outcome
    exports: list[ExportChange]
    # Only for a project's first input, and the first that fails.
    steps: list[Step]
    notes: list[str]

    @property
    def breaks(self) -> bool:
        """Whether only the unsaved definition cannot be worked out, or both fail in different ways."""
        return bool(self.after.error) and self.after.error != (self.before and self.before.error)

    @property
    def newly_stops(self) -> bool:
        return self.after.stops and not (self.before and self.before.stops)

    @property
    def is_mended(self) -> bool:
        return bool(self.before and self.before.stops and not self.after.stops)

    @property
    def differs(self) -> bool:
        before, after = self.before, self.after
        if before is None or any(export.differs for export in self.exports) or after.own_rejects or before.own_rejects:
            return True
        return (before.stops, before.staged, before.error) != (after.stops, after.staged, after.error)


@dataclass(frozen=True)
class Doubt:
    """Something about a project that would stop its next run, or that has kept it from being tried."""

    process: str
    project: str
    text: str
    # A run would fail on it.
    is_fault: bool = False


@dataclass
class Rehearsal:
    loads: list[InputRehearsal] = field(default_factory=list)
    samples: list[InputRehearsal] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def inputs(self) -> list[InputRehearsal]:
        return [*self.samples, *self.loads]

    @property
    def has_faults(self) -> bool:
        return any(each.breaks for each in self.inputs) or any(doubt.is_fault for doubt in self.doubts)

    @property
    def verdict(self) -> str:
        """Says all in one sentence."""
        inputs = self.inputs
        if not inputs:
            return "There is nothing to try it on."
        noun = "load" if not self.samples else "sample" if not self.loads else "input"

        def among(count: int) -> str:
            if len(inputs) == 1:
                return inputs[0].file or f"load {inputs[0].id}"
            if count < len(inputs):
                return f"{count:,} of {len(inputs):,} {noun}s"
            return f"both {noun}s" if count == 2 else f"all {count:,} {noun}s"

        if count := sum(each.breaks for each in inputs):
            return f"It fails on {among(count)}."
        if count := sum(each.newly_stops for each in inputs):
            return f"It would have stopped {among(count)}."
        if count := sum(each.is_mended for each in inputs):
            return f"It would have let through what stops now: {among(count)}."
        if count := sum(each.after.stops for each in inputs):
            return f"It stops {among(count)}, as the saved definition does."
        if all(each.before is None for each in inputs):
            return f"It works on {among(len(inputs))}."
        if count := sum(each.differs for each in inputs):
            return f"It makes a difference to {among(count)}."
        return f"It makes no difference to {among(1) if len(inputs) == 1 else f'these {len(inputs):,} {noun}s'}."
