"""The step that follows every reader: trimming, nulls, the choice of columns, and fields."""

import copy
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.column_matching import ColumnMatcher
from processes.extract.contract import Chunk, Reject, on_page
from processes.extract.field import NUMBERS, Field
from processes.extract.headers import WHITESPACE
from processes.extract.layout import Layout
from processes.extract.named_rows import repeats_of_header
from processes.extract.record_types import RECORD_TYPES
from processes.extract.settings import TotalRowSettings
from processes.extract.total_rows import TOTAL, TotalRowFinder
from processes.extract.values.convert import Converter
from processes.extract.values.numbers import evident_decimal_mark, may_show_decimal_comma
from processes.extract.values.text import Converted, as_text, null_unless, offsets_of, to_mask

FIRST_VALUES = 200
REPEATED_HEADER = ("", "This row repeats the header. Were several files joined into one?")
# Gets a chunk as it was read and as it is shaped, the faults of its rows, and those of them that are skipped totals.
Finish = Callable[[Chunk, Chunk, Mapping[int, tuple[str, str]], Collection[int]], Chunk]


class Shaper:
    """Gives raw chunks the layout's columns and types. One serves all files or streams of an input."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._matcher = ColumnMatcher(layout)
        self._converters = {name: Converter(field) for name, field in layout.fields.items()}
        self._null_strings = pa.array(layout.null_strings, pa.string())
        self._empty_as_null = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the last file had, by their names in the output."""
        return self._matcher.found

    def field_named(self, name: str) -> Field | None:
        return self._layout.fields[name] if name in self._matcher.fields else None

    def sources(self, more: Sequence[str] = ()) -> dict[str, str]:
        """Give, by column of the output, the present file's column that feeds it. `more` may be new to the file."""
        matcher = self._matcher
        matcher.add_columns(more)
        declared = {name: matcher.sources.get(name, "") for name in matcher.fields}
        return declared | {name: source for source, name in matcher.others.items()}

    def trial(self, name: str) -> Callable[[pa.Array], Converted]:
        """Give what converts more values of a column as it now would, and leaves what it has learnt of the file."""
        convert = copy.deepcopy(self._converters[name]) if self.field_named(name) else None
        return lambda column: convert(self._tidy(column)) if convert else (self._tidy(column), {})

    def shape(
        self, chunks: Iterable[Chunk], record_type: str | None = None, finish: Finish | None = None
    ) -> Iterator[Chunk]:
        """Yield one file's chunks, typed, with a reject for each row that does not convert.

        `record_type` is None for rows that come from no file: empty text stays empty there, as in JSON.
        """
        matcher, traits = self._matcher, RECORD_TYPES[record_type] if record_type else None
        is_keyed = bool(traits and traits.has_keyed_records)
        is_handmade = bool(traits and issubclass(traits.settings, TotalRowSettings))
        has_local_numbers = bool(traits and traits.may_have_decimal_commas)
        empty_as_null = self._layout.empty_as_null
        if empty_as_null is None:
            empty_as_null = traits is not None and not (is_keyed or traits.has_stated_types)
        self._empty_as_null = empty_as_null
        matcher.start_file(is_nested=bool(traits and traits.has_nested_columns))
        numbers = [name for name in matcher.fields if self._layout.fields[name].type in NUMBERS]
        policy = self._layout.total_rows if is_handmade else "keep"
        totals = None
        has_rows = False
        for chunk in chunks:
            matcher.add_columns(chunk.rows.schema.names)
            # A key of JSON may first appear in the last record.
            if matcher.seen and not is_keyed:
                matcher.check_complete()
            if not has_rows:
                is_point_ambiguous = has_local_numbers and self._may_have_decimal_commas(chunk, numbers)
                for converter in self._converters.values():
                    converter.start_file(is_point_ambiguous)
                totals = None if policy == "keep" else TotalRowFinder(policy == "skip", chunk.has_semicolons)
            has_rows |= len(chunk.positions) > 0
            yield self._shape_one(chunk, totals, is_handmade, finish)
        if has_rows:
            matcher.check_complete()

    def _may_have_decimal_commas(self, chunk: Chunk, numbers: list[str]) -> bool:
        """Whether the file seems to write decimals with a comma. Then 12.500 may be twelve and a half thousand."""
        marks: set[str | None] = set()
        for name in numbers:
            source, stated = self._matcher.sources.get(name), self._layout.fields[name].decimal_separator
            if source in chunk.rows.schema.names and pa.types.is_string(chunk.rows[source].type):
                first = chunk.rows[source][:FIRST_VALUES]
                may_tell = chunk.has_semicolons or may_show_decimal_comma(first)
                marks.add(stated or (evident_decimal_mark(first) if may_tell else None))
        return "," in marks or (chunk.has_semicolons and "." not in marks)

    def _shape_one(
        self, chunk: Chunk, totals: TotalRowFinder | None, may_repeat_header: bool, finish: Finish | None
    ) -> Chunk:
        """Convert one chunk. A row with several faults is rejected for one of them."""
        count = len(chunk.positions)
        read = dict(zip(chunk.rows.schema.names, chunk.rows.columns, strict=True))
        columns: dict[str, pa.Array] = {}
        faults: dict[int, tuple[str, str]] = {}
        # The file's columns with the fields' conversions, and those in which text is left.
        typed, texts = dict(read), {name: column for name, column in read.items() if pa.types.is_string(column.type)}
        for name in self._matcher.fields:
            source = self._matcher.sources.get(name)
            column = self._tidy(read[source]) if source in read else pa.nulls(count)
            columns[name], reasons = self._converters[name](column)
            if source in read and self._layout.fields[name].type != "text":
                typed[source] = columns[name]
                if not reasons:
                    texts.pop(source, None)
            for row, reason in reasons.items():
                faults.setdefault(row, (name, reason))
        for source, name in self._matcher.others.items():
            if source in read:
                columns[name] = self._tidy(read[source])
        sums = totals.find(typed, texts) if totals else {}
        skipped = {row for row, reason in sums.items() if reason == TOTAL and self._layout.total_rows == "skip"}
        faults |= {row: ("", reason) for row, reason in sums.items()}
        if may_repeat_header:
            faults |= dict.fromkeys(repeats_of_header(chunk.rows), REPEATED_HEADER)
        positions, rejects = chunk.positions, chunk.rejects
        for row, (name, reason) in faults.items() if chunk.page_starts else ():
            faults[row] = name, on_page(reason, chunk.page_starts, positions[row].as_py())
        if faults:
            places = positions.to_numpy()
            rejects = rejects + [
                Reject(chunk.file, int(places[row]), chunk.unit, raw_of(chunk, row), *faults[row])
                for row in sorted(faults.keys() - skipped)
            ]
            rejects.sort(key=attrgetter("position"))
            is_good = np.ones(count, bool)
            is_good[list(faults)] = False
            keep = pa.array(is_good)
            columns = {name: column.filter(keep) for name, column in columns.items()}
            positions = positions.filter(keep)
        for source, kind in chunk.types_without_totals.items():
            if name := self._matcher.others.get(source, ""):
                with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    columns[name] = columns[name].cast(kind)
        # A batch of no columns can still count its rows.
        rows = pa.record_batch(columns) if columns else pa.record_batch({"": positions}).select([])
        shaped = Chunk(
            chunk.file,
            rows,
            positions,
            chunk.unit,
            rejects,
            has_semicolons=chunk.has_semicolons,
            skipped=len(skipped),
            page_starts=chunk.page_starts,
        )
        return finish(chunk, shaped, faults, skipped) if finish else shaped

    def _tidy(self, column: pa.Array) -> pa.Array:
        """Trim a column's text, and make null what the layout says is null."""
        is_text = pa.types.is_string(column.type)
        if is_text and self._layout.trim_whitespace:
            column = pc.utf8_trim(column, WHITESPACE)
        if len(self._null_strings) and column.null_count < len(column):
            column = null_unless(column, ~to_mask(pc.is_in(as_text(column), self._null_strings)))
        if is_text and self._empty_as_null:
            offsets = offsets_of(column)
            column = null_unless(column, offsets[1:] > offsets[:-1])
        return column


def raw_of(chunk: Chunk, row: int) -> str:
    """The record behind a row, for its reject. Where the reader keeps none, the row's values as JSON."""
    if chunk.raw:
        return chunk.raw(row)
    record = chunk.rows.slice(row, 1)
    values = {name: as_text(record[name])[0].as_py() for name in record.schema.names}
    return json.dumps(values, ensure_ascii=False)
