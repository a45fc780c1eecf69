"""Applies formulas and `where`, batch by batch, with an account of each row that they take out."""

import dataclasses
import heapq
import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from processes.extract.contract import Reject, on_page
from processes.staging import FILE, POSITION, StagedFile
from processes.staging.rejects import encode_rejects
from processes.transform.columns import ColumnScope, empty_batch, find_column, with_column
from processes.transform.engine import Engine, errors_about
from processes.transform.expressions import (
    WINDOW,
    Expression,
    bind_condition,
    bind_value,
    evaluate,
    explain,
    no_values,
    values_read,
    with_windows,
)
from processes.transform.settings import Transform
from processes.transform.syntax import has_window

# DuckDB gives a reason only for a query of that row alone. Further rejects show the values.
EXPLAINED_REJECTS = 1000
LONGEST_RAW = 2000
# Of the batches that are joined for one query.
MOST_ROWS, MOST_BYTES = 70_000, 12 * 1024**2


def in_rounds(transform: Transform) -> list[Transform]:
    """Part the formulas and `where` before each that has a window function, which needs all the rows so far."""
    start = Transform(reconcile=transform.reconcile)
    rounds: list[Transform] = []
    for name, formula in transform.formulas.items():
        last = start if not rounds or has_window(formula.expression) else rounds.pop()
        rounds.append(dataclasses.replace(last, formulas=last.formulas | {name: formula}))
    if transform.where:
        last = start if not rounds or has_window(transform.where) else rounds.pop()
        rounds.append(dataclasses.replace(last, where=transform.where))
    return rounds


class RowSteps:
    """Applies one round's formulas and `where`, and writes the rows on which they fail to the file `rejects`.

    Rows that come from no file cannot be rejected, so they fail the whole. So do those of a reconciliation, where a
    reject would take the other side's row with it.
    """

    def __init__(self, engine: Engine, scope: ColumnScope, transform: Transform, rejects: Path) -> None:
        self.engine = engine
        self.scope = scope
        self.rejects = rejects
        self.may_reject = transform.reconcile is None
        self.filtered: Counter[int] = Counter()
        self.rejected: Counter[int] = Counter()
        self.explained: Counter[str] = Counter()
        self.formulas: list[tuple[str, Expression]] = []
        self.where: Expression | None = None
        self.empty = empty_batch(scope.stage.traced_schema)
        for name, formula in transform.formulas.items():
            with errors_about(f"The formula {name!r}"):
                sample = scope.sample(self.empty)
                expression = bind_value(engine, formula, sample)
                values = no_values(engine, expression, sample)
            column = find_column(name, self.empty.schema.names) or name
            self.formulas.append((column, expression))
            self.empty = with_column(self.empty, column, values)
        # The first batch that has rows after the formulas, and how many all have.
        self.first, self.count = self.empty, 0
        if transform.where:
            with errors_about(f"The condition {transform.where!r}"):
                self.where = bind_condition(engine, transform.where, scope.sample(self.empty))

    def batches(self, needed: Collection[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Yield the rows that are kept, with their origins, in the `needed` columns or in all.

        The first batch has no rows, so that the columns are always known.
        """
        names = [name for name in self.empty.schema.names if needed is None or name in (*needed, FILE, POSITION)]
        yield self.empty.select(names)
        with self.rejects.open("wb") as file:
            for batch in _joined(self._with_windows()):
                rejects: list[list[tuple[int, int, Reject]]] = []
                for name, expression in self.formulas:
                    batch, values = self._apply(expression, batch, name, rejects)
                    batch = with_column(batch, name, values)
                self.first, self.count = self.first if self.count else batch, self.count + len(batch)
                if self.where:
                    batch, values = self._apply(self.where, batch, "", rejects)
                    kept = values.fill_null(False)
                    self.filtered += _count_by_file(batch[FILE].filter(pc.invert(kept)))
                    batch = batch.select(names).filter(kept)
                file.write(encode_rejects(entry[2] for entry in heapq.merge(*rejects, key=lambda entry: entry[:2])))
                yield batch.select(names)

    def _with_windows(self) -> Iterator[pa.RecordBatch]:
        """Adds the values of window functions, which only the round's first expression can have."""
        name, first = self.formulas[0] if self.formulas else ("", self.where)
        assert first is not None
        with errors_about(f"The formula {name!r}" if name else "The condition"):
            yield from with_windows(self.engine, self.scope, first)

    def files(self) -> list[StagedFile]:
        """Give the files' new accounts. They are complete once the last batch has been taken."""
        return [
            dataclasses.replace(
                file,
                filtered=file.filtered + self.filtered[index],
                rejected=file.rejected + self.rejected[index],
                staged=file.staged - self.filtered[index] - self.rejected[index],
            )
            for index, file in enumerate(self.scope.stage.files)
        ]

    def _apply(
        self, expression: Expression, batch: pa.RecordBatch, column: str, rejects: list[list[tuple[int, int, Reject]]]
    ) -> tuple[pa.RecordBatch, pa.Array]:
        """Evaluate an expression. Gives the batch and the values without the failed rows, which go to `rejects`."""
        inputs = self.scope.pick(batch, expression.inputs)
        with errors_about(f"The formula {column!r}" if column else "The condition"):
            values, failed = evaluate(self.engine, expression, inputs)
        if failed is None:
            return batch, values
        rejects.append(list(self._reject(expression, batch.filter(failed), inputs.filter(failed), column)))
        kept = pc.invert(failed)
        return batch.filter(kept), values.filter(kept)

    def _reject(
        self, expression: Expression, rows: pa.RecordBatch, inputs: pa.RecordBatch, column: str
    ) -> Iterator[tuple[int, int, Reject]]:
        for number, values in enumerate(
            rows.drop_columns([each for each in rows.schema.names if each.startswith(WINDOW)]).to_pylist()
        ):
            row = inputs.slice(number, 1)
            read = f" for {values_read(expression, row)}" if expression.columns else ""
            reason = f"The {'formula' if column else 'condition'} cannot be worked out{read}."
            self.explained[column] += 1
            if self.explained[column] <= EXPLAINED_REJECTS:
                reason = f"{reason} {explain(self.engine, expression, row)}".strip()
            index, position = values.pop(FILE), values.pop(POSITION)
            subject = f"{column}: " if column and not self.may_reject else ""
            if index is None:
                raise DataError(f"{subject}{reason}")
            file = self.scope.stage.files[index]
            if not self.may_reject:
                raise DataError(f"{file.name}, {file.unit} {position}, {subject}{reason}")
            self.rejected[index] += 1
            raw = json.dumps(values, default=str, ensure_ascii=False)[:LONGEST_RAW]
            yield (
                index,
                position,
                Reject(file.name, position, file.unit, raw, column, on_page(reason, file.page_starts, position)),
            )


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches, since beginning a query takes as long as a simple one does on 100,000 rows."""
    group, rows, size = list[pa.RecordBatch](), 0, 0
    for batch in batches:
        if group and (rows + len(batch) > MOST_ROWS or size + batch.nbytes > MOST_BYTES):
            yield pa.concat_batches(group) if len(group) > 1 else group[0]
            group, rows, size = [], 0, 0
        group.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
    if group:
        yield pa.concat_batches(group) if len(group) > 1 else group[0]


def _count_by_file(indexes: pa.Array) -> Counter[int]:
    return Counter({entry["values"]: entry["counts"] for entry in indexes.value_counts().to_pylist()})
