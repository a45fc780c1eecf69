"""Which of a query's rows a run takes: after quarantine, `hash_name` and `items_per_run`.

Rows are listed in a table of ITEMS. A choice adds a column for each export: null where the export does not get the
row, and otherwise what its lookup said at that time (empty if there was none).
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from processes.inputs import lookups
from processes.inputs.item_lookups import ItemLookups
from processes.inputs.row_keys import ALL_ROWS

TEXT = pa.large_string()
ITEMS = pa.schema([("position", pa.int64()), ("key", TEXT), ("hash", TEXT)])
# Few enough to keep each write to our own database short.
AT_ONCE = 5000


@dataclass(frozen=True)
class RowSelection:
    taken: pa.Table
    # The exports that have anything to receive.
    exports: list[str]
    # Stands for all the rows together, so that one that is gone counts as a change. Empty if no export needs it.
    whole_hash: str
    quarantined: int
    unchanged: int
    remaining: int


def column_for(export: str) -> str:
    return f"for {export}"


def select_rows(items: pa.Table, memory: ItemLookups, *, force: bool) -> RowSelection:
    if memory.remembers:
        _refuse_repeated_keys(items["key"], memory)
    listed = len(items)
    items = items.filter(pc.invert(are_quarantined(items, memory)))
    whole = {export.name for export in memory.project.exports if memory.remembers and memory.needs_all_items(export)}
    whole_hash = digest_of_rows(items, "key", "hash") if whole else ""
    exports, is_taken = [], pa.repeat(False, len(items))
    for export in memory.export_names:
        known = known_for(items, memory, export)
        lacks = pc.not_equal(known, items["hash"]) if memory.skips and not force else pa.repeat(True, len(items))
        is_due = bool(pc.any(lacks).as_py())
        if export in whole:
            before = lookups.get(memory.hash_name, memory.key_for(ALL_ROWS, export))
            is_due |= before not in (None, whole_hash)
            lacks = pa.repeat(is_due, len(items))
        # With nothing to pass over, a query of no rows is delivered like any other.
        if is_due or not (listed or memory.skips or memory.source.items_per_run):
            exports.append(export)
        items = items.append_column(column_for(export), pc.if_else(lacks, known, None))
        is_taken = pc.or_(is_taken, lacks)
    due = items.filter(is_taken)
    taken = due.slice(0, memory.source.items_per_run.size) if memory.source.items_per_run else due
    if len(taken) < len(due):
        exports = [export for export in exports if len(rows_for(taken, export))]
    return RowSelection(taken, exports, whole_hash, listed - len(items), len(items) - len(due), len(due) - len(taken))


def rows_for(taken: pa.Table, export: str) -> pa.Table:
    return taken.filter(taken[column_for(export)].is_valid())


def narrowed(taken: pa.Table, memory: ItemLookups, export: str) -> pa.Table:
    """The export no longer gets the rows that have been quarantined since, or that another run has delivered to it."""
    name = column_for(export)
    stays = pc.invert(are_quarantined(taken, memory))
    if not any(each.name == export and memory.needs_all_items(each) for each in memory.project.exports):
        now = known_for(taken, memory, export)
        stays = pc.and_(stays, pc.or_kleene(pc.equal(now, taken[name]), pc.equal(now, "")))
    return taken.set_column(taken.schema.get_field_index(name), name, pc.if_else(stays, taken[name], None))


def are_quarantined(items: pa.Table, memory: ItemLookups) -> pa.Array:
    """A row with other values than its lookup's is a new item. A lookup with no value stands for any."""
    if not (memory.source.key and lookups.exist(memory.quarantine_name)):
        return pa.repeat(False, len(items))
    bad = _values(memory.quarantine_name, items["key"], "")
    return pc.or_(pc.equal(bad, items["hash"]), pc.equal(bad, "")).fill_null(False)


def known_for(items: pa.Table, memory: ItemLookups, export: str) -> pa.Array:
    if not (memory.skips and lookups.exist(memory.hash_name)):
        return pa.repeat(pa.scalar("", TEXT), len(items))
    return _values(memory.hash_name, items["key"], memory.key_for("", export)).fill_null("")


def hashes_to_remember(taken: pa.Table, memory: ItemLookups, export: str) -> Iterator[dict[str, str]]:
    """In the order of the lookups' index, so that each group touches few of its pages."""
    rows = rows_for(taken, export).select(["key", "hash"]).combine_chunks()
    order = pc.sort_indices(_digests(rows["key"], memory.key_for("", export)))
    for start in range(0, len(order), AT_ONCE):
        some = rows.take(order.slice(start, AT_ONCE))
        yield dict(zip(some["key"].to_pylist(), some["hash"].to_pylist(), strict=True))


def digest_of_rows(items: pa.Table, *columns: str) -> str:
    """Whatever their order."""
    digest = hashlib.blake2b(digest_size=16)
    for batch in items.select(columns).sort_by([(name, "ascending") for name in columns]).to_batches(AT_ONCE):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        digest.update("".join("\0".join(row) + "\0" for row in rows).encode())
    return digest.hexdigest()


def _values(name: str, keys: pa.ChunkedArray, suffix: str) -> pa.Array:
    """Each key's lookup, or null. They are asked for in the order of the index."""
    digests = _digests(keys, suffix)
    order = pc.sort_indices(digests)
    values = []
    for start in range(0, len(order), AT_ONCE):
        some = digests.take(order.slice(start, AT_ONCE)).to_pylist()
        values.append(pa.array(map(lookups.by_digest(name, some).get, some), TEXT))
    return pa.chunked_array(values, TEXT).combine_chunks().take(pc.sort_indices(order))


def _digests(keys: pa.ChunkedArray, suffix: str) -> pa.Array:
    groups = (keys.slice(start, AT_ONCE).to_pylist() for start in range(0, len(keys), AT_ONCE))
    arrays = [pa.array([lookups.digest_of(key + suffix) for key in group], TEXT) for group in groups]
    return pa.chunked_array(arrays, TEXT).combine_chunks()


def _refuse_repeated_keys(keys: pa.ChunkedArray, memory: ItemLookups) -> None:
    """Two rows would share one lookup, so one of them would seem new in every run."""
    if pc.count_distinct(keys).as_py() < len(keys):
        counts = pc.value_counts(keys)
        repeated = counts.filter(pc.greater(counts.field("counts"), 1))[0].as_py()
        raise DataError(
            f"{repeated['counts']:,} rows have the key {repeated['values']!r} in {', '.join(memory.source.key)}. "
            "`key` must name columns that tell every row from the others."
        )
