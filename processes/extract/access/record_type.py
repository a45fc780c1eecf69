"""Declares the record type `access`."""

from collections.abc import Iterator

from processes.extract.access.settings import AccessSettings
from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings, TextSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.access.reader import read

    return read(source, layout.narrowed_to(AccessSettings), limits)


def _propose(source: Source, limits: Limits, text: TextSettings) -> AccessSettings:
    """Name the only table, so that the layout goes on working when the database gains another."""
    from processes.extract.access.database import opened

    with opened(source) as database:
        names = database.table_names()
    return AccessSettings(table=names[0] if len(names) == 1 else None)


ACCESS = RecordType(
    name="access",
    label="Access",
    settings=AccessSettings,
    extensions=(".mdb", ".accdb"),
    read=_read,
    propose=_propose,
    has_stated_types=True,
    is_binary=True,
)
