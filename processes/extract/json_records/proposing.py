"""Proposes where the records are in a sample of JSON."""

from collections.abc import Iterator
from contextlib import closing, suppress

import ijson

from processes.extract.contract import Source
from processes.extract.decoding import utf8_blocks
from processes.extract.json_records.reader import is_json_lines
from processes.extract.json_records.settings import JsonSettings
from processes.extract.settings import TextSettings

LONGEST_PATH = 1000


def propose_json(source: Source, text: TextSettings) -> JsonSettings:
    return JsonSettings(records_path=None if is_json_lines(source) else _records_path(source, text))


def _records_path(source: Source, text: TextSettings) -> str | None:
    """Find the keys that lead to the longest array of objects. None unless the file is one object."""
    with closing(utf8_blocks(source, text)) as blocks:
        # The parser here knows no NaN. Within text, the change does no harm.
        sample = next(blocks).replace(b"NaN", b"null")
    if not sample.lstrip().startswith(b"{"):
        return None
    counts: dict[str, int] = {}
    arrays: list[str] = []
    wrappers = 0
    for prefix, event in _events(sample):
        if event == "start_array":
            arrays.append(prefix)
        elif event == "end_array":
            arrays.pop()
        elif event == "start_map":
            wrappers += not prefix and not arrays
            if len(arrays) == 1 and prefix == f"{arrays[0]}.item":
                counts[arrays[0]] = counts.get(arrays[0], 0) + 1
    return max(counts, key=counts.__getitem__) if counts and wrappers == 1 else None


def _events(sample: bytes) -> Iterator[tuple[str, str]]:
    # The sample may end anywhere, and the reader will report whatever else is wrong.
    with suppress(ijson.JSONError, ValueError, ArithmeticError):
        for prefix, event, _ in ijson.parse(sample, multiple_values=True, buf_size=256):
            if len(prefix) > LONGEST_PATH:
                return
            yield prefix, event
