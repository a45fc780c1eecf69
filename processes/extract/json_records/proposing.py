"""Proposes where the records are in a sample of JSON."""

import codecs
from collections.abc import Iterator
from contextlib import suppress

import ijson

from processes.extract.archives import inner_name, open_bytes
from processes.extract.contract import Source
from processes.extract.json_records.settings import JsonSettings

SAMPLE_BYTES = 1024**2
LONGEST_PATH = 1000


def propose_json(source: Source) -> JsonSettings:
    is_lines = inner_name(source).lower().endswith((".jsonl", ".ndjson"))
    return JsonSettings(records_path=None if is_lines else _records_path(source))


def _records_path(source: Source) -> str | None:
    """Find the keys that lead to the longest array of objects. None unless the file is one object."""
    with open_bytes(source) as file:
        sample = file.read(SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8)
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
