"""Proposes how a sample of delimited text is read."""

import re
from contextlib import closing
from dataclasses import replace

from exports.common.errors import DataError
from processes.extract.contract import Limits, Source, Summary
from processes.extract.decoding import utf8_blocks
from processes.extract.delimited.reader import open_text
from processes.extract.delimited.settings import DelimitedSettings

SAMPLE_BYTES = 1024**2


def propose_delimited(source: Source, limits: Limits) -> DelimitedSettings:
    """Find the delimiter, and whether values need trimming. Raises DataError if the sample is not UTF-8 text."""
    layout = DelimitedSettings(num_header_lines="auto")
    with closing(utf8_blocks(source, layout)) as blocks:
        buffer, dialect = open_text(blocks, layout, limits, Summary())
        buffer.fill(0)
    lines = dialect.line_end.split(buffer.data[:SAMPLE_BYTES], maxsplit=20)[:20]
    if b"\0" in buffer.data[:1024] and "\ufffd" in buffer.data[:1024].decode(errors="replace")[:-1]:
        raise DataError("It is not text in UTF-8. Set `encoding`, or for a mainframe file give its copybook.")
    # Spaces after each delimiter, in the header too, are the writer's habit and not part of the values.
    parted = [line for line in lines if dialect.delimiter in line]
    is_spaced = bool(parted) and all(re.search(re.escape(dialect.delimiter) + b" ", line) for line in parted)
    return replace(layout, field_delimiter=dialect.delimiter.decode(errors="replace"), trim_whitespace=is_spaced)
