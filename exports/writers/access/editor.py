"""The conservative writer (ACE OleDb): pyopenvba's own row-by-row editing, with its faults guarded."""

import struct
from collections.abc import Mapping

from pyopenvba.access import RowId, Table
from pyopenvba.access._alloc import release_page, remove_from_map
from pyopenvba.access._datapage import DataPage
from pyopenvba.access._lval import memo_bytes
from pyopenvba.access._pages import read_usage_map_ref
from pyopenvba.access._rows import split_row
from pyopenvba.access._tdef import OFFSET_NEXT_AUTONUMBER, TYPE_COMPLEX, TYPE_LONG, ColumnDef, RealIndex
from pyopenvba.access_read import AccessError

from exports.writers.access.indexes import Index, RowRefusedError
from exports.writers.access.pages import LONGEST_ROW, MOST_ROWS, LongValues, Pages

TOO_LONG = "makes the row longer than the 4,000 bytes that Access allows. Change some text columns to Long Text."


class Editor(Table):
    """A table whose rows can be changed. Its indexes are held in memory until `close` writes them."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.database, table.definition, table.name)
        definition = self.definition
        self.pages = Pages(table.database.store)
        self.held_indexes = [Index(table, position) for position in range(len(definition.real_indexes))]
        self.counter = next((c for c in definition.columns if c.auto_number and c.type_code == TYPE_LONG), None)
        self.last_number = struct.unpack("<i", struct.pack("<I", definition.next_autonumber & 0xFFFFFFFF))[0]
        self._has_complex = any(column.type_code == TYPE_COMPLEX for column in definition.columns)
        self._long_values: dict[int, LongValues] = {}
        for number, (owned, with_room) in definition.column_usage_maps.items():
            self._long_values[number] = LongValues(self.pages, owned, table.database.lval_stamp)
            if with_room:
                self.pages.clear(with_room)
        with_room_now = set(read_usage_map_ref(self.pages.store, definition.free_space_pages_ref).pages())
        self._last_page = max(with_room_now.intersection(self.data_pages()), default=0)

    def insert(self, values: Mapping[str, object]) -> None:
        try:
            row = self.insert_row(values)
        except AccessError as error:
            raise self._refusal(error, values) from None
        if self._has_complex:
            # The library has given the row an id for its attachments, and that id is indexed.
            values = self.values_of(row)
        for index in self.held_indexes:
            index.add(row, values)

    def update(self, row: RowId, changes: Mapping[str, object]) -> None:
        try:
            self.update_row(row, changes)
        except AccessError as error:
            raise self._refusal(error, changes) from None
        touched = [index for index in self.held_indexes if not changes.keys().isdisjoint(index.names)]
        if touched:
            values = self.values_of(row)
            for index in touched:
                index.remove(row)
                index.add(row, values)

    def values_of(self, row: RowId) -> dict[str, object]:
        return self._exact_values(split_row(self.definition, self.fetch_row(row.page, row.slot) or b""))

    def delete(self, row: RowId) -> None:
        self.delete_row(row)
        for index in self.held_indexes:
            index.remove(row)

    def close(self) -> None:
        for index in self.held_indexes:
            index.write(self.pages)
        self.pages.close()
        if self.counter:
            # The library leaves the counter at the last number given, where the greatest is needed.
            self.database.patch_definition(self.definition, OFFSET_NEXT_AUTONUMBER, struct.pack("<i", self.last_number))

    def long_value(self, column: ColumnDef, value: object) -> bytes:
        """Stores a Memo or OLE value, and gives the bytes that stand for it in its row."""
        assert isinstance(value, str | bytes)
        data = value
        if isinstance(data, str):
            data = memo_bytes(data) if column.compressed_unicode else data.encode("utf-16-le")
        return self._long_values[column.number].store(data)

    def _refusal(self, error: AccessError, values: Mapping[str, object]) -> RowRefusedError:
        """The library's error as ours, with the column that most likely caused it."""
        if "row is too long" in str(error) or str(error) == TOO_LONG:
            return RowRefusedError(max(values, key=lambda name: len(str(values[name]))), TOO_LONG)
        rules = self.rules().columns
        named = (name for name, rule in rules.items() if f".{name}'" in str(error) or rule.message == str(error))
        return RowRefusedError(next(named, next(iter(values))), f"the table refuses the row: {error}")

    # What follows replaces parts of the library's Table.

    def _real_indexes(self) -> list[tuple[int, RealIndex, list[tuple[ColumnDef, bool]]]]:
        return []

    def _store_long_value(self, column: ColumnDef, value: object) -> bytes:
        return self.long_value(column, value)

    def _long_value_maps(self, column: ColumnDef) -> tuple[int, int]:
        # Pages of long values are filled once, so none is listed as having room.
        return super()._long_value_maps(column)[0], 0

    def _page_with_room(self, row_length: int, exclude: int | None = None) -> int:
        if row_length > LONGEST_ROW:
            raise AccessError(TOO_LONG)
        store, definition = self.pages.store, self.definition
        if self._last_page:
            page = DataPage(store.read(self._last_page))
            if self._last_page != exclude and page.fits(row_length) and page.slot_count < MOST_ROWS:
                return self._last_page
            remove_from_map(store, definition.free_space_pages_ref, self._last_page)
        self._last_page = self.pages.take(definition.owned_pages_ref)
        store.write(self._last_page, DataPage.new(definition.page).to_bytes())
        self.pages.enter(definition.free_space_pages_ref, self._last_page)
        return self._last_page

    def _row_removed(self, page_number: int, page: DataPage, *, settle: bool = True, retire: bool = True) -> None:
        store, definition = self.pages.store, self.definition
        if settle and not page.live_rows and page_number != self._last_page:
            page.retire()
            release_page(store, page_number)
            remove_from_map(store, definition.owned_pages_ref, page_number)
            remove_from_map(store, definition.free_space_pages_ref, page_number)
        elif settle and page.slot_count < MOST_ROWS:
            self.pages.enter(definition.free_space_pages_ref, page_number)
        store.write(page_number, page.to_bytes())
