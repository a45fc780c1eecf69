"""A table's indexes, kept in memory while rows change and written once.

pyopenvba rewrites an index page for each row, and reads the whole index to see whether a key is new.
"""

import struct
from collections.abc import Mapping

from pyopenvba.access import RowId, Table
from pyopenvba.access._alloc import release_page, remove_from_map
from pyopenvba.access._btree import entry_bytes, serialize_index_page
from pyopenvba.access._index import ENTRY_AREA, IndexEntry, leaf_entries
from pyopenvba.access._pages import read_usage_map_ref
from pyopenvba.access._tdef import (
    INDEX_IGNORE_NULLS,
    INDEX_REQUIRED,
    OFFSET_INDEX_HEADERS,
    SIZE_REAL_INDEX_HEADER,
)
from pyopenvba.access_read import AccessError

from exports.writers.access.collation import index_key
from exports.writers.access.pages import Pages


class RowRefusedError(Exception):
    """The table will not take a row. The caller knows which row, and raises the error that people see."""

    def __init__(self, column: str, reason: str) -> None:
        super().__init__(reason)
        self.column = column
        self.reason = reason


class Index:
    """One index of a table. It refuses a repeated key if it is unique, and an empty one if it is required."""

    def __init__(self, table: Table, position: int) -> None:
        self.table = table
        self.position = position
        self.real = table.definition.real_indexes[position]
        self.columns = [(table.definition.column_by_number(c.number), c.ascending) for c in self.real.columns]
        self.names = [column.name for column, _ in self.columns]
        entries = leaf_entries(table.database.store, self.real.root_page)
        self.keys = {(entry.page, entry.row): entry.key for entry in entries}
        self.taken = set(self.keys.values()) if self.real.unique else set()
        self.changed = False

    def add(self, row: RowId, values: Mapping[str, object]) -> None:
        parts = [values.get(name) for name in self.names]
        nulls = [name for name, part in zip(self.names, parts, strict=True) if part is None]
        if nulls and self.real.flags & INDEX_REQUIRED:
            raise RowRefusedError(nulls[0], f"cannot be empty, because it is in a key of {self.table.name!r}.")
        if len(nulls) == len(parts) and self.real.flags & INDEX_IGNORE_NULLS:
            return
        try:
            key = index_key(parts, self.columns)
        except AccessError as error:
            raise RowRefusedError(self.names[0], f"{error}.") from None
        if self.real.unique and len(nulls) < len(parts):
            if key in self.taken:
                shown = ", ".join(repr(str(part)[:60]) for part in parts)
                reason = f"{shown} is already in {self.table.name!r}, which allows it once, in any letter case."
                raise RowRefusedError(", ".join(self.names), reason)
            self.taken.add(key)
        self.keys[row.page, row.slot] = key
        self.changed = True

    def remove(self, row: RowId) -> None:
        self.taken.discard(self.keys.pop((row.page, row.slot), b""))
        self.changed = True

    def write(self, pages: Pages) -> None:
        """Builds the tree anew from its leaves up. Its root stays on the page that the table names."""
        if not self.changed:
            return
        store, real = pages.store, self.real
        for page in read_usage_map_ref(store, real.usage_map_ref).pages():
            if page != real.root_page:
                release_page(store, page)
                remove_from_map(store, real.usage_map_ref, page)
        entries = [IndexEntry(key, page, row, None) for (page, row), key in self.keys.items()]
        entries.sort(key=entry_bytes)
        level = 0
        while entries := self._write_level(pages, entries, level):
            level += 1
        counts = struct.pack("<II", len(self.keys) if real.row_count else 0, len(set(self.keys.values())))
        place = OFFSET_INDEX_HEADERS + self.position * SIZE_REAL_INDEX_HEADER
        self.table.database.patch_definition(self.table.definition, place, counts)

    def _write_level(self, pages: Pages, entries: list[IndexEntry], level: int) -> list[IndexEntry]:
        """Writes one level of the tree, and gives the entries of the level above: each page's greatest."""
        groups = _pagefuls(entries)
        is_root, is_leaf = len(groups) == 1, level == 0
        numbers = [self.real.root_page] if is_root else [pages.take(self.real.usage_map_ref) for _ in groups]
        neighbours = [0, *numbers, 0]
        for place, (number, group) in enumerate(zip(numbers, groups, strict=True)):
            # A node names its last child in its header, with no entry.
            page = serialize_index_page(
                group if is_leaf else group[:-1],
                is_leaf=is_leaf,
                owner=self.table.definition.page,
                prev=neighbours[place] if is_leaf else 0,
                next=neighbours[place + 2] if is_leaf else 0,
                tail=0 if is_leaf else group[-1].child or 0,
                level=level,
                prefix=0,
            )
            pages.store.write(number, page)
        if is_root:
            return []
        return [IndexEntry(g[-1].key, g[-1].page, g[-1].row, n) for n, g in zip(numbers, groups, strict=True)]


def _pagefuls(entries: list[IndexEntry]) -> list[list[IndexEntry]]:
    """Divides entries into groups that each fit a page."""
    groups: list[list[IndexEntry]] = [[]]
    used = 0
    for entry in entries:
        size = len(entry_bytes(entry))
        if used + size >= ENTRY_AREA:
            groups.append([])
            used = 0
        groups[-1].append(entry)
        used += size
    # A node with one child would have no entry at all.
    if len(groups) > 1 and len(groups[-1]) == 1:
        groups[-1].insert(0, groups[-2].pop())
    return groups
