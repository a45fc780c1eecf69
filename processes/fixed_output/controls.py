"""Makes the records around the rows: the header, the trailers, and the lines above and below them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.errors import MisfitError, RecordsError
from exports.common.rows import Rows
from exports.common.user_patterns import UserPattern
from exports.writers.columns import Column as Values
from exports.writers.text import as_text
from processes.extract.fixed_width.column import Column
from processes.extract.headers import fold
from processes.extract.other_records import ControlRecord
from processes.fixed_output.media import Medium, medium_of
from processes.fixed_output.plan import Plan, settings_of
from processes.fixed_output.reading_back import Positions, no_rows, parent_positions, sound_chunks
from processes.fixed_output.records import constant
from processes.fixed_output.rows import RowEncoder
from processes.transform.context import ExpressionContext
from processes.transform.record_values import GROUP, values_of_groups
from processes.transform.syntax import has_aggregate, quote

# The text with which a pattern such as ^TRL or ^9\d+ says that its record starts.
PLAIN_START = re.compile(r"\^((?:[\w ](?![*?{]))+)")


@dataclass(frozen=True)
class Frame:
    """What stands above and below the body of a file."""

    above: Sequence[str] = ()
    below: Sequence[str] = ()


@dataclass(frozen=True)
class Controls:
    """Works the values out over `body`, a file of nothing but the rows and their parents."""

    plan: Plan
    medium: Medium
    shortest: int
    expressions: Callable[[], ExpressionContext]
    body: Path

    def frame(self, earlier: Frame | None = None) -> Frame:
        """Of an `earlier` frame only the totals change."""
        plan, header, trailer = self.plan, self.plan.settings.header, self.plan.settings.trailer
        roles = {"header": plan.header_values, "trailer": plan.trailer_values}
        texts = {f"{role}'s {name}": text for role, own in roles.items() for name, text in own.items()}
        found = values_of_groups(self._batches(), texts, self.expressions()) if texts else {}
        above, below = ({name: found[f"{role}'s {name}"] for name in own} for role, own in roles.items())
        new = Frame(
            [*self._header_lines(above), *(self._records(header, above, "header") if header else ())],
            [
                *(self._records(trailer, below, "trailer") if trailer else ()),
                *(self._line(below[name], f"trailer's {name}") for name in plan.trailer_lines),
            ],
        )
        if earlier is None:
            return new
        lines = plan.header_lines or [""] * (len(new.above) - bool(header))
        tops: list[str | ControlRecord] = [*lines, *filter(None, [header])]
        ends: list[str | ControlRecord] = [*filter(None, [trailer]), *plan.trailer_lines]
        return Frame(
            _with_new_totals(earlier.above, new.above, tops, plan.header_values),
            _with_new_totals(earlier.below, new.below, ends, plan.trailer_values),
        )

    def with_group_trailers(self) -> Iterator[str]:
        """Yields the body's records, with a trailer behind each group."""
        if not self.plan.settings.group_trailers:
            yield from (record for _, record in self.medium.records(self.body))
            return
        parents = parent_positions(self.body, self.plan.body)
        rows = [chunk.positions.to_numpy() for chunk in sound_chunks(self.body, self.plan.body)]
        # A group's trailer stands before the next row or parent, so that other records stay with their row.
        starts = np.sort(np.concatenate([*rows, *parents, [np.iinfo(np.int64).max]]))
        inner_first = sorted(self.plan.settings.group_trailers, key=self.plan.depth_of, reverse=True)
        due = defaultdict(list)
        for last_rows, records in (self._group_trailers(each, parents) for each in inner_first if any(map(len, rows))):
            for position, record in zip(
                starts[np.searchsorted(starts, last_rows, "right")].tolist(), records, strict=True
            ):
                due[position].append(record)
        for position, record in self.medium.records(self.body):
            yield from due.get(position, ())
            yield record
        yield from due.get(int(starts[-1]), ())

    def _group_trailers(self, trailer: ControlRecord, parents: list[Positions]) -> tuple[list[int], list[str]]:
        """Gives the position of each group's last row, and its record."""
        keys, last_rows = self.plan.keys_of(trailer), list[int]()
        # A new parent starts a new group, unless it lies within those that tell the group.
        ending = np.sort(np.concatenate([np.zeros(0, np.int64), *parents[: self.plan.depth_of(trailer)]]))

        def batches() -> Iterator[pa.RecordBatch]:
            last = None
            for chunk in sound_chunks(self.body, self.plan.body):
                positions, numbers = chunk.positions.to_pylist(), []
                values = (as_text(chunk.rows[slot.name]).to_pylist() for slot in keys.values())
                for position, *key in zip(positions, np.searchsorted(ending, positions).tolist(), *values, strict=True):
                    if key != last:
                        last_rows.append(position)
                    last, last_rows[-1] = key, position
                    numbers.append(len(last_rows))
                yield chunk.rows.append_column(GROUP, pa.array(numbers, pa.int64()))

        texts = {
            f"group trailer's {name}": f"first({quote(keys[name].name)})"
            if name in keys
            else self.plan.group_trailer_values[name]
            for name in trailer.columns
        }
        found = values_of_groups(batches(), texts, self.expressions())
        values = dict(zip(trailer.columns, found.values(), strict=True))
        return last_rows, self._records(trailer, values, "group trailer", len(last_rows))

    def _batches(self) -> Iterator[pa.RecordBatch]:
        batches = (chunk.rows for chunk in sound_chunks(self.body, self.plan.body))
        yield next(batches, no_rows(self.plan.body))
        yield from batches

    def _records(self, control: ControlRecord, values: Mapping[str, pa.Array], role: str, count: int = 1) -> list[str]:
        layout, pattern = self.plan.of_control(control), control.pattern or ""
        start = None if "|" in pattern else PLAIN_START.match(pattern)
        marks = [constant("pattern", Column(offset=0, width=len(start[1])), start[1], 1)] if start else []
        table = pa.table(
            {name: values[name] for name in control.columns} or {"": pa.repeat(start and start[1][0], count)}
        )
        # A variable header may be longer than any row.
        medium = medium_of(settings_of(layout), "\n")
        encoder = RowEncoder(layout, medium, self.shortest, self.body.with_name("trial"))
        try:
            records = [record for block, _ in encoder.blocks(Rows.of(table), marks) for record in block]
        except MisfitError as error:
            which = f" of group {error.row:,}" if count > 1 else ""
            raise RecordsError(
                f"The {role}'s {error.column or 'record'}{which} cannot be written. {error.reason}"
            ) from None
        wanted = UserPattern(pattern)
        for text in (text for text in map(self.medium.text, records) if not wanted.search(text)):
            raise RecordsError(
                f"The {role} would be {text[:80]!r}, which lacks its `pattern`. "
                "Give it a column and a value for the text that the pattern looks for."
            )
        return records

    def _header_lines(self, values: Mapping[str, pa.Array]) -> list[str]:
        """A line that has no expression is blank, but the last has the columns' names as far as there is room."""
        names, columns, line = self.plan.header_lines, self.plan.settings.columns, ""
        for name, column in sorted(columns.items(), key=lambda each: each[1].offset):
            line = line.ljust(column.offset) + name[: column.width] if len(line) <= column.offset else line
        if self.plan.layout.num_header_lines == "auto":
            is_known = 2 * sum(fold(line[each.offset : each.end]) == fold(n) for n, each in columns.items()) >= len(
                columns
            )
            return [self._line(pa.array([line]), "header line")] if is_known else []
        usual = {name: pa.array([line if name == names[-1] else ""]) for name in names}
        return [self._line(values.get(name, usual[name]), f"header's {name}") for name in names]

    def _line(self, value: pa.Array, name: str) -> str:
        text = as_text(value).fill_null("")
        try:
            cells = self.medium.cells(text, Values(name, value, 0), max(self.shortest, len(text[0].as_py())), " ")
        except MisfitError as error:
            raise RecordsError(f"The {name} cannot be written. {error.reason}") from None
        return cells.tobytes().decode(self.medium.cell_codec)


def _with_new_totals(
    old: Sequence[str], new: Sequence[str], parts: Sequence[str | ControlRecord], texts: Mapping[str, str]
) -> Sequence[str]:
    """Gives the old records with the totals of the new. `parts` has the name of each line, or the type of record."""
    if len(old) != len(new):
        return new
    totals, records = {name for name, text in texts.items() if has_aggregate(text)}, []
    for record, fresh, part in zip(old, new, parts, strict=True):
        if isinstance(part, str):
            records.append(fresh if part in totals else record)
            continue
        columns = [column for name, column in part.columns.items() if name in totals]
        if any(column.needs for column in part.columns.values()):
            record, columns = fresh, []
        for column in columns:
            record = (
                record[: column.offset].ljust(column.offset) + fresh[column.offset : column.end] + record[column.end :]
            )
        records.append(record)
    return records
