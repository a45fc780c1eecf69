"""Gives each item its offset, and unrolls tables into columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from processes.extract.binary.copybook.branches import tie_branches
from processes.extract.binary.copybook.parser import Item
from processes.extract.binary.copybook.pictures import ColumnKeys, Storage, storage
from processes.extract.headers import distinct


@dataclass(eq=False)
class PlacedItem:
    """An item with the offset and size of its first occurrence."""

    item: Item
    offset: int
    size: int
    # Whether other items describe the same bytes.
    is_shared: bool = False
    stored: Storage | None = None
    children: list["PlacedItem"] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.offset + self.size * (1 if self.item.occurs is None else self.item.occurs)

    def walk(self) -> Iterator["PlacedItem"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Shift:
    """How far the tables of varying length above an item move it from where it stands when they are full."""

    # The bytes that they take then, and by each one's count, the bytes of an occurrence.
    full: int = 0
    sizes: "tuple[tuple[Leaf, int], ...]" = ()
    # A table whose length cannot be told, behind which no offset is known.
    unknown: Item | None = None


@dataclass(frozen=True, eq=False)
class Leaf:
    """One occurrence of an elementary item, which becomes a column."""

    path: tuple[Item, ...]
    subscripts: tuple[int, ...]
    keys: ColumnKeys
    is_shared: bool
    # The column that counts the table which this is in, and the occurrence.
    counter: "tuple[Leaf, int] | None"
    shift: Shift


@dataclass(frozen=True)
class Record:
    """A copybook's record as columns. `shared` names those whose bytes other columns describe too."""

    width: int
    columns: dict[str, ColumnKeys]
    shared: list[str]
    has_variable_table: bool
    # For each column that such a table moves, its offset when the table is full.
    full_offsets: dict[str, int]
    # Where one table varies the record's length: its count, the bytes of an occurrence, and those of the rest.
    length_count: tuple[str, int, int] | None


def record_of(items: list[Item], most_columns: int, notes: list[str]) -> Record:
    """Lay out the items as columns. What is left out is added to `notes`."""
    root = _place(Item(0, 0, children=items), 0)
    unroller = _Unroller(_tables_past_limit(root, most_columns, notes))
    unroller.add(root, (), (), 0, False, None)
    notes.extend(unroller.notes)
    names = dict(zip(unroller.leaves, _names(unroller.leaves), strict=True))
    full_offsets = {}
    for leaf, name in names.items():
        if leaf.counter:
            leaf.keys.update({"depends_on": names[leaf.counter[0]], "occurrence": leaf.counter[1]})
        for count, size in leaf.shift.sizes:
            sizes = leaf.keys.setdefault("moved_by", {})
            sizes[names[count]] = sizes.get(names[count], 0) + size
            full_offsets[name] = leaf.keys["offset"]
        leaf.keys["offset"] -= leaf.shift.full
    columns = {name: leaf.keys for leaf, name in names.items()}
    notes.extend(tie_branches(columns, {name: leaf.path for leaf, name in names.items()}))
    end = unroller.shift
    return Record(
        width=root.size,
        columns=columns,
        shared=[name for leaf, name in names.items() if leaf.is_shared and "when" not in leaf.keys],
        has_variable_table=any(placed.item.depends_on for placed in root.walk()),
        full_offsets=full_offsets,
        length_count=(names[end.sizes[0][0]], end.sizes[0][1], root.size - end.full)
        if len(end.sizes) == 1 and not end.unknown
        else None,
    )


def _place(item: Item, offset: int) -> PlacedItem:
    """Give an item, and all under it, their offsets and sizes."""
    if not item.children:
        stored = storage(item)
        slack = -offset % stored.boundary if item.is_synchronized else 0
        return PlacedItem(item, offset + slack, stored.width, stored=stored)
    group, end = PlacedItem(item, offset, 0), offset
    earlier: dict[str, PlacedItem] = {}
    for child in item.children:
        if child.level == 1:
            # Each level 01 describes the record from its start.
            target = next(iter(group.children), None)
        elif not child.redefines:
            target = None
        elif (target := earlier.get(child.redefines)) is None:
            raise child.fault(f"It redefines {child.redefines}, which is not above it at the same level.")
        placed = _place(child, target.offset if target else end)
        if target:
            target.is_shared = placed.is_shared = True
        group.children.append(placed)
        earlier[child.name.upper()] = placed
        end = max(end, placed.end)
    group.size = end - offset
    if item.occurs:
        # Every occurrence must be aligned as the first is.
        boundaries = [each.stored.boundary for each in group.walk() if each.stored and each.item.is_synchronized]
        group.size += -group.size % max(boundaries, default=1)
    return group


def _tables_past_limit(root: PlacedItem, most_columns: int, notes: list[str]) -> set[PlacedItem]:
    """Pick the tables to leave out: the largest until the rest fit, and those of nothing but filler."""
    left_out: set[PlacedItem] = set()
    counts: dict[PlacedItem, int] = {}

    def count(placed: PlacedItem) -> int:
        is_column = placed.stored is not None and not _is_filler(placed.item)
        each = 0 if placed in left_out else is_column + sum(map(count, placed.children))
        counts[placed] = each * (placed.item.occurs or 1)
        return counts[placed]

    tables = [placed for placed in root.walk() if placed.item.occurs]
    while count(root) > most_columns:
        largest = max(tables, key=counts.__getitem__, default=None)
        if largest is None or len(left_out) == most_columns:
            raise root.children[0].item.fault(f"It has more than the limit of {most_columns:,} columns.")
        left_out.add(largest)
        inside = set(largest.walk())
        tables = [table for table in tables if table not in inside]
        notes.append(
            f"{largest.item.name} (offset {largest.offset}, {largest.item.occurs} times {largest.size} bytes) is left "
            f"out: its {counts[largest]:,} columns would pass the limit of {most_columns:,}."
        )
    return left_out | {table for table in tables if not counts[table]}


@dataclass
class _Unroller:
    """Walks the items, and makes a leaf of each occurrence whose offset can be told."""

    left_out: set[PlacedItem]
    leaves: list[Leaf] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    shift: Shift = Shift()

    def add(
        self,
        placed: PlacedItem,
        path: tuple[Item, ...],
        subscripts: tuple[int, ...],
        start: int,
        is_shared: bool,
        counter: tuple[Leaf, int] | None,
    ) -> None:
        """Add an item's leaves. `start` is how far the occurrences around it are from their first."""
        item, is_shared, before = placed.item, is_shared or placed.is_shared, self.shift
        count_leaf = self._counter_of(item, counter) if item.depends_on else None
        if placed in self.left_out:
            self._lose_track(
                next((each.item for child in placed.children for each in child.walk() if each.item.depends_on), None)
            )
        for index in range(0 if placed in self.left_out else 1 if item.occurs is None else item.occurs):
            place = (*subscripts, index + 1) if item.occurs else subscripts
            moved, counted = start + index * placed.size, (count_leaf, index + 1) if count_leaf else counter
            if placed.stored and not _is_filler(item):
                keys = ColumnKeys(offset=placed.offset + moved, width=placed.size) | (placed.stored.keys or {})
                self._add_leaf(Leaf((*path, item), place, keys, is_shared, counted, self.shift), placed.stored)
            # A table in one of several descriptions of the same bytes leaves open where those bytes end.
            varying = None
            for child in placed.children:
                if not (child.item.redefines or child.item.level == 1):
                    self._lose_track(varying)
                at_start = self.shift
                self.add(child, (*path, item), place, moved, is_shared, counted)
                if child.is_shared and self.shift != at_start:
                    self.shift, varying = at_start, child.item
            self._lose_track(varying)
        # Within another such table, the count must be too: else it would also move what follows unused occurrences.
        if count_leaf and count_leaf.counter == counter:
            full = placed.end - placed.offset
            size = (full - (self.shift.full - before.full)) // (item.occurs or 1)
            self.shift = replace(
                self.shift, full=before.full + full, sizes=(*self.shift.sizes, *[(count_leaf, size)] * (size > 0))
            )
        elif item.depends_on:
            self._lose_track(item)

    def _lose_track(self, table: Item | None) -> None:
        self.shift = replace(self.shift, unknown=self.shift.unknown or table)

    def _add_leaf(self, leaf: Leaf, stored: Storage) -> None:
        name = leaf.path[-1].name
        if self.shift.unknown:
            note = f"{name} is left out: its offset changes with the length of {self.shift.unknown.name}."
            self.notes[note if not leaf.subscripts else note.replace(" is left", ", in a table, is left")] = None
        elif stored.keys is None:
            self.notes[f"{name} is left out: {stored.note}."] = None
        else:
            self.leaves.append(leaf)
            if stored.note:
                self.notes[f"{name}: {stored.note}."] = None

    def _counter_of(self, table: Item, around: tuple[Leaf, int] | None) -> Leaf | None:
        """Find the column that counts a table's occurrences. None, with a note, if it is no whole number."""
        for leaf in reversed(self.leaves):
            is_whole = not leaf.keys.get("decimals") and leaf.keys.get("data_type", "float") != "float"
            if leaf.path[-1].name.upper() == table.depends_on and is_whole and leaf.counter in (None, around):
                return leaf
        note = (
            f"{table.name} depends on {table.depends_on}, which cannot be read as its count: every occurrence is read."
        )
        self.notes[note] = None
        return None


def _is_filler(item: Item) -> bool:
    return item.name.upper() == "FILLER"


def _names(leaves: list[Leaf]) -> list[str]:
    """Name the columns. A name that several items have takes its groups' names in front, enough to tell them apart."""
    depths = {leaf.path: 1 for leaf in leaves}

    def qualified(path: tuple[Item, ...]) -> str:
        words = [item.name for item in path if not _is_filler(item)][-depths[path] :]
        return re.sub(r"\W+", "_", "_".join(words)).strip("_") or "FIELD"

    for _ in range(max(map(len, depths), default=0)):
        uses = Counter(qualified(path).casefold() for path in depths)
        for path in [path for path in depths if uses[qualified(path).casefold()] > 1]:
            depths[path] += 1
    return distinct(["_".join([qualified(leaf.path), *map(str, leaf.subscripts)]) for leaf in leaves])
