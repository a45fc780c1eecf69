"""Declares the record type `xml`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings, TextSettings
from processes.extract.xml_records.settings import XmlSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.xml_records.reader import read

    return read(source, layout.narrowed_to(XmlSettings), limits, summary)


def _propose(source: Source, limits: Limits, text: TextSettings) -> XmlSettings:
    from processes.extract.xml_records.outline import propose_xml

    return propose_xml(source, text, limits)


XML = RecordType(
    name="xml",
    label="XML",
    settings=XmlSettings,
    extensions=(".xml",),
    read=_read,
    propose=_propose,
    is_streamed=True,
    has_keyed_records=True,
    omits_empty_values=True,
    has_nested_columns=True,
)
