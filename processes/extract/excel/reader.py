"""Reads `excel`: the table on a sheet."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from operator import attrgetter, itemgetter

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Chunk, Limits, Reject, Source, Summary
from processes.extract.delimited import reader as delimited
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.excel.appearance import as_seen
from processes.extract.excel.cells import Cell, CellColumn, as_line, as_record
from processes.extract.excel.dump_sheet import characters_in
from processes.extract.excel.repairing import UNCALCULATED, TakingApart
from processes.extract.excel.settings import ExcelSettings
from processes.extract.excel.sheet import Row, Sheet
from processes.extract.excel.table import Table, filled_rows, find_table
from processes.extract.excel.workbook import SheetPart, check_text, damage_as_data_error, parts
from processes.extract.headers import clean, column_names, fold
from processes.extract.notices import NOTICE
from processes.extract.settings import CommonSettings
from processes.extract.spans import delimited_spans

BATCH_CELLS, BATCH_CHARACTERS = 200_000, 8 * 1024**2
SECTION = (
    "This row is one label, merged across the table, and no record. Set `total_rows` to skip to leave such rows out, "
    "or to keep to read them."
)


def read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    """Yield the chunks of one part of a workbook, or of all its parts."""
    settings = layout.narrowed_to(ExcelSettings)
    if not isinstance(source, SheetPart):
        with closing(parts(source, settings, limits)) as found:
            for part in found:
                yield from read(part, layout, limits, summary)
    elif source.sheet:
        yield from _read_sheet(source.name, source.sheet, settings, limits, summary)
    elif settings.range:
        raise DataError("This is text under a workbook's name, and has no `range`. Set `num_header_lines` instead.")
    else:
        count = "auto" if settings.num_header_lines is None else settings.num_header_lines
        yield from delimited.read(
            source, replace(layout.narrowed_to(DelimitedSettings), num_header_lines=count), limits, summary
        )


def _read_sheet(file: str, sheet: Sheet, layout: ExcelSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    """Yield the table on a sheet. Its rows are gone through twice, first to settle each column's type."""
    table = find_table(sheet, layout, limits)
    names = column_names(table.header, table.width, layout)
    columns = _observed(sheet, table, names, layout)
    with damage_as_data_error():
        _check_unread(sheet, table)
        seen = sheet if layout.as_stored else as_seen(sheet, table, columns)
    if seen is not sheet:
        check_text([seen], limits)
        sheet, columns = seen, _observed(seen, table, names, layout)
    kept = {
        index: name
        for index, name in enumerate(names)
        if name is not None and not (columns[index].is_empty and _is_unnamed(index, table, layout))
    }
    if not kept:
        raise DataError("No column is left. Give at least one name in `headers`.")
    keeps_blanks = len(kept) == 1 if layout.skip_blank_lines is None else not layout.skip_blank_lines
    summary.header_lines = [as_line(cells[table.left :]) for _, cells in table.above]
    summary.trailer_lines = [as_line(cells[table.left :]) for _, cells in table.trailer]
    summary.skipped += max([table.last, *(number for number, _ in table.trailer + table.notice)]) - table.top
    if layout.sheet is None and len(sheet.names) > 1:
        if layout.fields and not any(columns[index].declared for index in kept):
            choices, missing = ", ".join(map(repr, sheet.names)), ", ".join(map(repr, layout.fields))
            raise DataError(f"Sheet {sheet.name!r} has none of the columns {missing}. Set `sheet` to one of {choices}.")
        summary.notes.append(f"Read sheet {sheet.name!r}, one of {len(sheet.names)}. Set `sheet` for another.")
    for rows in _batches(sheet, table, keeps_blanks):
        chunk = _chunk(file, _without_sections(rows, table), table, kept, columns)
        if table.sections and layout.total_rows == "reject":
            rejects = chunk.rejects + _rejects(file, [row for row in rows if row[0] in table.sections], table, SECTION)
            chunk = replace(chunk, rejects=sorted(rejects, key=attrgetter("position")))
        summary.skipped -= len(chunk.positions) + len(chunk.rejects)
        yield chunk
    if table.notice:
        summary.skipped -= len(table.notice)
        yield replace(_chunk(file, [], table, kept, columns), rejects=_rejects(file, table.notice, table, NOTICE))


def _rejects(file: str, rows: list[Row], table: Table, reason: str) -> list[Reject]:
    return [Reject(file, number, "row", as_record(cells[table.left :]), "", reason) for number, cells in rows]


def _without_sections(rows: list[Row], table: Table) -> list[Row]:
    return [row for row in rows if row[0] not in table.sections] if table.sections else rows


def _observed(sheet: Sheet, table: Table, names: list[str | None], layout: ExcelSettings) -> list[CellColumn]:
    declared = {fold(field.source or name): field for name, field in layout.fields.items()}
    columns = [CellColumn(layout, declared.get(fold(name or ""))) for name in names]
    for rows in _batches(sheet, table, keeps_blanks=False):
        for column, cells in zip(columns, _transposed(_without_sections(rows, table), table), strict=True):
            column.observe(cells)
    return columns


def _check_unread(sheet: Sheet, table: Table) -> None:
    """Refuse to read one sheet where another has rows under much the same header: they would be lost unnoticed."""
    rows = (cells for number, cells in sheet.rows() if number >= table.after)
    cells = next(rows, []) if table.header and sheet.unread else []
    names = {fold(clean(cell)) for cell in cells if type(cell) is str and clean(cell)}
    for other, head in sheet.unread.items() if names else ():
        for texts in head()[:-1]:
            found = {fold(clean(text)) for text in texts if clean(text)}
            shared = len(names & found)
            has_most = shared == len(names) or (shared * 2 > len(names) and shared * 2 >= len(found))
            if names == found or (shared > 1 and has_most):
                raise DataError(
                    f"Sheets {sheet.name!r} and {other!r} have {'much ' * (names != found)}the same header. "
                    "Set `sheet` to the one to read, to a list of them, or to a pattern such as * for all."
                )


def _is_unnamed(index: int, table: Table, layout: ExcelSettings) -> bool:
    """Whether a column lacks a name that others have. With no names at all, positions are the names."""
    names = layout.headers or table.header
    return bool(names and not (index < len(names) and clean(names[index])))


def _batches(sheet: Sheet, table: Table, keeps_blanks: bool) -> Iterator[list[Row]]:
    """Yield the table's rows in batches, at least one."""
    rows: Iterator[Row] = (row for row in filled_rows(sheet) if table.after < row[0] <= table.last)
    if keeps_blanks:
        rows = _with_blanks(rows, table.after)
    size = max(BATCH_CELLS // table.width, 1)
    has_long_texts = max(sheet.characters, default=0) > BATCH_CHARACTERS // 2

    def next_batch() -> list[Row]:
        return list(_until_full(islice(rows, size)) if has_long_texts else islice(rows, size))

    yield next_batch()
    while batch := next_batch():
        yield batch


def _until_full(rows: Iterator[Row]) -> Iterator[Row]:
    room = BATCH_CHARACTERS
    while room > 0 and (row := next(rows, None)):
        room -= characters_in([row])
        yield row


def _with_blanks(rows: Iterator[Row], previous: int) -> Iterator[Row]:
    for row in rows:
        yield from ((number, []) for number in range(previous + 1, row[0]))
        yield row
        previous = row[0]


def _transposed(rows: list[Row], table: Table) -> list[Sequence[Cell]]:
    columns: list[Sequence[Cell]] = list(islice(zip_longest(*map(itemgetter(1), rows)), table.left, None))
    return columns + [[None] * len(rows)] * (table.width - len(columns))


def _chunk(file: str, rows: list[Row], table: Table, kept: dict[int, str], columns: list[CellColumn]) -> Chunk:
    """Make a chunk of some rows. One whose wanted cell is a formula with no result is rejected."""
    cells, apart = _transposed(rows, table), TakingApart(rows, table, kept, columns)
    faults: dict[int, str] = {}
    for index, name in kept.items():
        if type(...) in columns[index].kinds:
            if is_wanted(name, columns[index].layout):
                faults = {at: name for at, cell in enumerate(cells[index]) if cell is ...} | faults
            cells[index] = [None if cell is ... else cell for cell in cells[index]]
    batch = pa.RecordBatch.from_arrays([columns[index].array(cells[index]) for index in kept], list(kept.values()))
    rejects = [
        Reject(file, rows[at][0], "row", as_record(rows[at][1][table.left :]), faults[at], UNCALCULATED)
        for at in sorted(faults)
    ]
    if faults:
        batch = batch.filter(pa.array([at not in faults for at in range(len(rows))]))
        rows = [row for at, row in enumerate(rows) if at not in faults]
    positions = pa.array([number for number, _ in rows], pa.int64())
    types = {name: kind for index, name in kept.items() if (kind := columns[index].type_without_totals)}
    return Chunk(
        file,
        batch,
        positions,
        "row",
        rejects,
        lambda index: as_record(rows[index][1][table.left :]),
        types_without_totals=types,
        reread=apart.reread,
        salvage=apart.salvage,
        spans=partial(delimited_spans, [kept.get(index) for index in range(max(kept, default=0) + 1)], ",", '"', ""),
    )
