"""Opening, creating and saving an Access file. It is held in memory meanwhile."""

import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msaccessdb
from pyopenvba.access import AccessDatabase, Table
from pyopenvba.access._tdef import INDEX_IGNORE_NULLS, ColumnDef, RealIndex
from pyopenvba.access_read import AccessError
from pyopenvba.exceptions import PyOpenVBAError

from exports.common.errors import DataError
from exports.writers.access.collation import index_key

LARGEST_FILE = 2 << 30


class CollatedTable(Table):
    """Keeps the catalogue's own indexes in the file's sort order."""

    def _key(
        self, real: RealIndex, columns: list[tuple[ColumnDef, bool]], values: Mapping[str, object]
    ) -> bytes | None:
        parts = [values.get(column.name) for column, _ in columns]
        if real.flags & INDEX_IGNORE_NULLS and all(part is None for part in parts):
            return None
        return index_key(parts, columns)


class Database(AccessDatabase):
    """An Access file in memory."""

    def table(self, name: str) -> Table:
        found = super().table(name)
        return CollatedTable(self, found.definition, found.name)

    def find(self, name: str) -> str | None:
        """A table's name as the file spells it, or None."""
        return next((table for table in self.table_names() if table.lower() == name.lower()), None)

    def write_to(self, path: Path) -> None:
        # `save` would hold two more copies of the file.
        path.write_bytes(self.store._data)


def blank(kind: str) -> Database:
    """A new, empty mdb or accdb file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"blank.{kind}")
        msaccessdb.create(str(path))
        return Database(path.read_bytes())


@contextmanager
def opened(path: Path | None, kind: str) -> Iterator[Database]:
    """Opens the file, or a blank one if there is no path. The library's errors become DataErrors."""
    name = path.name if path else f"The new {kind} file"
    if path and path.stat().st_size > LARGEST_FILE:
        raise too_large()
    try:
        database = Database(path) if path else blank(kind)
        if database.header.encoding_key:
            raise AccessError("it is encrypted; remove its password in Access")
        database.catalog()
    except (AccessError, PyOpenVBAError, struct.error, ValueError) as error:
        raise DataError(f"{name} cannot be read as a database of Access 2000 or later: {error}.") from None
    try:
        yield database
    except (AccessError, struct.error) as error:
        raise DataError(f"{name} cannot be written: {error}. Try Compact and Repair in Access.") from None


def too_large() -> DataError:
    return DataError("An Access file holds 2 GB at most. Compact it, export fewer rows, or use a database server.")
