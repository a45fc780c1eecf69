"""Lays the rows of the input and of another side together, each exactly once, and draws up their balance."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa

from exports.common.casts import is_number
from exports.common.errors import DataError
from processes.transform.balances import Balance, SideBalance, Tally
from processes.transform.columns import HIDDEN, ROW, BatchQueue, ColumnScope, empty_batch, find_column
from processes.transform.comparisons import Measure, cast, measure_of
from processes.transform.engine import Engine, errors_about
from processes.transform.expressions import refuse_case_clashes
from processes.transform.grouping import by_position
from processes.transform.matching import NO_PARTNER, Matches, Sides, find_matches
from processes.transform.settings import BOTH, INPUT_ONLY, MATCH, MATCH_PASS, OTHER, OTHER_ONLY, Reconcile
from processes.transform.syntax import quote

MOST_SUMS = 6


class Reconciliation:
    def __init__(self, engine: Engine, ours: ColumnScope, settings: Reconcile, theirs: ColumnScope) -> None:
        self.engine, self.ours, self.settings, self.theirs = engine, ours, settings, theirs
        self.sides = Sides(engine, ours, theirs)
        added = [field.with_name(_other(field.name)) for field in theirs.stage.schema]
        self.added = pa.schema([(MATCH, pa.string()), (MATCH_PASS, pa.int64()), *added])
        self.schema = pa.schema([*ours.stage.traced_schema, *self.added])
        with errors_about(f"The reconciliation with {settings.input.name}"):
            refuse_case_clashes(theirs.stage.schema.names)
            for name in self.added.names:
                if find_column(name, ours.stage.schema.names):
                    raise DataError(f"The input already has a column {name!r}. Rename or exclude it in its layout.")
            self.matches = find_matches(self.sides, settings.passes)
        # The sums are taken while the sides are still apart, so that the balance tests what became of them.
        self.summed = self._summed_columns()
        self.wholes = [
            self._tallies(scope, "0", [(names[side], each) for names, each in self.summed])[0]
            for side, scope in enumerate((ours, theirs))
        ]

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the input's rows in their order, each with its partner, and then the other side's that have none."""
        yield empty_batch(self.schema)
        with contextlib.closing(self._others_in_order(self.matches)) as others:
            waiting, start = BatchQueue(others), 0
            for batch in self.ours.stage.traced():
                passes, start = self.matches.passes[start : start + len(batch)], start + len(batch)
                is_alone = passes == 0
                places = pa.array(np.cumsum(~is_alone) - 1, mask=is_alone)
                partners = waiting.take(int((~is_alone).sum())).take(places)
                match = pa.array([BOTH, INPUT_ONLY]).take(is_alone.view(np.int8))
                yield self._rows(batch.columns, match, pa.array(passes, pa.int64(), mask=is_alone), partners)
            for batch in waiting.rest():
                nothing = [pa.nulls(len(batch), field.type) for field in self.ours.stage.traced_schema]
                yield self._rows(nothing, pa.repeat(OTHER_ONLY, len(batch)), pa.nulls(len(batch), pa.int64()), batch)

    def balance(self, result: ColumnScope) -> Balance:
        """Add up the rows that came out. It is a fault of ours if they do not give what went in."""
        sides, passes = [], self.settings.passes
        for side, absent in enumerate((OTHER_ONLY, INPUT_ONLY)):
            columns = [(_other(names[1]) if side else names[0], each) for names, each in self.summed]
            group = f"CASE WHEN {quote(MATCH)} = '{absent}' THEN -1 ELSE coalesce({MATCH_PASS}, 0) END"
            left, *paired = self._tallies(result, group, columns, len(passes), (MATCH, MATCH_PASS))
            sides.append(SideBalance(paired, left, self.wholes[side]))
        if not all(side.is_balanced for side in sides):
            raise DataError(f"The reconciliation with {self.settings.input.name} does not balance: {sides}.")
        files = [file.name for file in self.theirs.stage.files]
        name = files[0] if len(files) == 1 and self.settings.input.path else self.settings.input.name
        return Balance(name, [each.label for each in passes], [names[0] for names, _ in self.summed], *sides)

    def _rows(self, own: list[pa.Array], match: pa.Array, passes: pa.Array, others: pa.RecordBatch) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays([*own, match, passes, *others.columns], schema=self.schema)

    def _others_in_order(self, matches: Matches) -> Generator[pa.RecordBatch, None, None]:
        """Yield the other side's rows as they are needed. DuckDB sorts them, on disk if it must."""
        schema = self.theirs.stage.schema
        places = np.arange(self.theirs.stage.count) + len(matches.partners)
        paired = np.flatnonzero(matches.partners != NO_PARTNER)
        places[matches.partners[paired]] = paired
        rows = (
            batch.select(schema.names).append_column(ROW, pa.array(places[batch[ROW].to_numpy()]))
            for batch in self.theirs.numbered(schema.names)
        )
        query = f"SELECT * EXCLUDE (c{len(schema)}) FROM rows ORDER BY c{len(schema)}"
        yield empty_batch(schema)
        for batch in self.engine.stream(query, rows=by_position(rows)):
            yield batch.rename_columns(schema.names).cast(schema)

    def _summed_columns(self) -> list[tuple[list[str], Measure]]:
        """Choose the numbers that have a tolerance, and those with decimal places that both sides have."""
        found: dict[tuple[str, ...], Measure] = {}
        for name, tolerance in itertools.chain(*(each.tolerances.items() for each in self.settings.passes)):
            if (measure := measure_of(name, *self.sides.types(name), tolerance)).places is not None:
                found.setdefault(tuple(self.sides.names(name)), measure)
        for name in self.ours.stage.schema.names:
            types = self.sides.types(name) if find_column(name, self.theirs.stage.schema.names) else None
            if types and all(map(is_number, types)) and not all(map(pa.types.is_integer, types)):
                found.setdefault(tuple(self.sides.names(name)), measure_of(name, *types, Decimal()))
        own = self.ours.stage.schema.names
        return [(list(names), measure) for names, measure in found.items() if names[0] in own][:MOST_SUMS]

    def _tallies(
        self,
        scope: ColumnScope,
        group: str,
        columns: list[tuple[str, Measure]],
        last: int = 0,
        further: tuple[str, ...] = (),
    ) -> list[Tally]:
        """Count and add up the rows for which `group` is 0, 1 and so on to `last`."""
        schema = scope.stage.schema
        sums = "".join(f", sum({cast(quote(name), schema.field(name).type, each.kind)})" for name, each in columns)
        query = f"SELECT {group} AS part, count(*){sums} FROM rows GROUP BY 1"
        with errors_about(f"The balance with {self.settings.input.name}"):
            rows = self.engine.fetch(query, rows=scope.numbered([*further, *(name for name, _ in columns)]))
        found = {part: totals for part, *totals in rows}
        return [
            Tally(count, [_trimmed(total, each) for total, (_, each) in zip(totals, columns, strict=True)])
            for count, *totals in (found.get(part, [0, *[None] * len(columns)]) for part in range(last + 1))
        ]


def _other(name: str) -> str:
    return name if name.startswith(HIDDEN) else f"{OTHER}{name}"


def _trimmed(total: Decimal | None, measure: Measure) -> Decimal:
    """Drop the spare places that a sum has not used."""
    whole, _, places = format(total or 0, "f").partition(".")
    return Decimal(f"{whole}.{places.rstrip('0').ljust(measure.places or 0, '0')}")
