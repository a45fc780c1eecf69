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


def select_rows(items: pa.Table, item_lookups: ItemLookups, *, force: bool) -> RowSelection:
    """Chooses the rows that a run takes, and the exports that get each."""
    if item_lookups.remembers:
        _refuse_repeated_keys(items["key"], item_lookups)
    listed = len(items)
    items = items.filter(pc.invert(are_quarantined(items, item_lookups)))
    whole = {
        export.name
        for export in item_lookups.project.exports
        if item_lookups.remembers and item_lookups.needs_all_items(export)
    }
    whole_hash = digest_of_rows(items, "key", "hash") if whole else ""
    exports, is_taken = [], pa.repeat(False, len(items))
    for export in item_lookups.export_names:
        known = _delivered_hashes(items, item_lookups, export)
        lacks = pc.not_equal(known, items["hash"]) if item_lookups.skips and not force else pa.repeat(True, len(items))
        is_due = bool(pc.any(lacks).as_py())
        if export in whole:
            before = lookups.get(item_lookups.hash_name, item_lookups.key_for(ALL_ROWS, export))
            is_due |= before not in (None, whole_hash)
            lacks = pa.repeat(is_due, len(items))
        # With nothing to pass over, a query of no rows is delivered like any other.
        if is_due or not (listed or item_lookups.skips or item_lookups.source.items_per_run):
            exports.append(export)
        items = items.append_column(column_for(export), pc.if_else(lacks, known, None))
        is_taken = pc.or_(is_taken, lacks)
    due = items.filter(is_taken)
    taken = due.slice(0, item_lookups.source.items_per_run.size) if item_lookups.source.items_per_run else due
    if len(taken) < len(due):
        exports = [export for export in exports if len(rows_for(taken, export))]
    return RowSelection(taken, exports, whole_hash, listed - len(items), len(items) - len(due), len(due) - len(taken))


def rows_for(taken: pa.Table, export: str) -> pa.Table:
    return taken.filter(taken[column_for(export)].is_valid())


def narrowed(taken: pa.Table, item_lookups: ItemLookups, export: str) -> pa.Table:
    """Takes from an export the rows that have been quarantined since, or that another run has delivered to it."""
    name = column_for(export)
    stays = pc.invert(are_quarantined(taken, item_lookups))
    if not any(each.name == export and item_lookups.needs_all_items(each) for each in item_lookups.project.exports):
        now = _delivered_hashes(taken, item_lookups, export)
        stays = pc.and_(stays, pc.or_kleene(pc.equal(now, taken[name]), pc.equal(now, "")))
    return taken.set_column(taken.schema.get_field_index(name), name, pc.if_else(stays, taken[name], None))


def are_quarantined(items: pa.Table, item_lookups: ItemLookups) -> pa.Array:
    """Marks the quarantined rows. One with other values than its lookup's is new; an empty lookup stands for any."""
    if not (item_lookups.source.key and lookups.exist(item_lookups.quarantine_name)):
        return pa.repeat(False, len(items))
    bad = _values(item_lookups.quarantine_name, items["key"], "")
    return pc.or_(pc.equal(bad, items["hash"]), pc.equal(bad, "")).fill_null(False)


def _delivered_hashes(items: pa.Table, item_lookups: ItemLookups, export: str) -> pa.Array:
    """Gives the hash with which each row was last delivered to the export, or empty text."""
    if not (item_lookups.skips and lookups.exist(item_lookups.hash_name)):
        return pa.repeat(pa.scalar("", TEXT), len(items))
    known = (_values(item_lookups.hash_name, items["key"], ending) for ending in item_lookups.endings(export))
    return pc.coalesce(*known, pa.scalar("", TEXT))


def hashes_to_remember(taken: pa.Table, item_lookups: ItemLookups, export: str) -> Iterator[dict[str, str]]:
    """Yields the hashes of an export's rows by key, in groups that each touch few pages of the lookups' index."""
    rows = rows_for(taken, export).select(["key", "hash"]).combine_chunks()
    order = pc.sort_indices(_digests(rows["key"], item_lookups.key_for("", export)))
    for start in range(0, len(order), AT_ONCE):
        some = rows.take(order.slice(start, AT_ONCE))
        yield dict(zip(some["key"].to_pylist(), some["hash"].to_pylist(), strict=True))


def digest_of_rows(items: pa.Table, *columns: str) -> str:
    """Gives one digest of these columns of all the rows, whatever the rows' order."""
    digest = hashlib.blake2b(digest_size=16)
    for batch in items.select(columns).sort_by([(name, "ascending") for name in columns]).to_batches(AT_ONCE):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        digest.update("".join("\0".join(row) + "\0" for row in rows).encode())
    return digest.hexdigest()


def _values(name: str, keys: pa.ChunkedArray, suffix: str) -> pa.Array:
    """Gives each key's lookup, or null. They are asked for in the order of the index."""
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


def _refuse_repeated_keys(keys: pa.ChunkedArray, item_lookups: ItemLookups) -> None:
    """Raises if two rows have one key. They would share a lookup, so one of them would seem new in every run."""
    if pc.count_distinct(keys).as_py() < len(keys):
        counts = pc.value_counts(keys)
        repeated = counts.filter(pc.greater(counts.field("counts"), 1))[0].as_py()
        raise DataError(
            f"{repeated['counts']:,} rows have the key {repeated['values']!r} in {', '.join(item_lookups.source.key)}. "
            "`key` must name columns that tell every row from the others."
        )
