"""Proposes how a sample of delimited text is read."""

import re
from contextlib import closing
from dataclasses import replace

from processes.extract.contract import Limits, Source, Summary
from processes.extract.decoding import utf8_blocks
from processes.extract.delimited.reader import open_text
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.settings import TextSettings

SAMPLE_BYTES = 1024**2


def propose_delimited(source: Source, limits: Limits, text: TextSettings) -> DelimitedSettings:
    """Find the delimiter, and whether values need trimming."""
    layout = DelimitedSettings(num_header_lines="auto")
    with closing(utf8_blocks(source, text)) as blocks:
        buffer, dialect = open_text(blocks, layout, limits, Summary())
        buffer.fill(0)
    lines = dialect.line_end.split(buffer.data[:SAMPLE_BYTES], maxsplit=20)[:20]
    # Spaces after each delimiter, in the header too, are the writer's habit and not part of the values.
    parted = [line for line in lines if dialect.delimiter in line]
    is_spaced = bool(parted) and all(re.search(re.escape(dialect.delimiter) + b" ", line) for line in parted)
    # A bar at the start of each line is a frame, and no empty column.
    is_framed = bool(parted) and dialect.delimiter == b"|" and all(line.startswith(b"|") for line in parted)
    return replace(
        layout,
        field_delimiter=dialect.delimiter.decode(errors="replace"),
        trim_whitespace=is_spaced or is_framed,
        exclude_columns=("$0",) * is_framed,
    )
