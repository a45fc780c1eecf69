"""Reads `json`: a row for each object."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.archives import inner_name
from processes.extract.batching import in_batches
from processes.extract.contract import NOT_ONE_RECORD, Cells, Chunk, Limits, Reject, Source, Summary
from processes.extract.decoding import shown, utf8_blocks
from processes.extract.json_records.columns import Columns, depth_of
from processes.extract.json_records.records import Records
from processes.extract.json_records.scanner import Scanner, too_deep_error
from processes.extract.json_records.settings import JsonSettings

CHUNK_RECORDS = 4096
CHUNK_CHARACTERS = 2 * 1024**2


def read(source: Source, layout: JsonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    columns = Columns(layout, limits)
    with closing(utf8_blocks(source, layout)) as blocks:
        found = Records(Scanner(blocks, limits), layout, limits, is_json_lines(source))
        for index, records in enumerate(in_batches(found, lambda each: len(each[1]), CHUNK_RECORDS, CHUNK_CHARACTERS)):
            lines, texts, objects, rejects = [], [], [], []
            for line, raw, value in records:
                if isinstance(value, str):
                    rejects.append(
                        Reject(source.name, line, "line", shown(raw.encode(errors="surrogateescape")), "", value)
                    )
                    continue
                could_be_deep = len(raw) > limits.json_depth and raw.count("[") + raw.count("{") > limits.json_depth
                if could_be_deep and depth_of(value) > limits.json_depth:
                    raise too_deep_error(line, limits)
                lines.append(line)
                texts.append(raw)
                objects.append(value)
            if not index and len(objects) == 1 and not layout.records_path and (path := wrapped_path(objects[0])):
                summary.notes.append(
                    f"The file is one record. If the rows are in {path!r}, set `records_path` to that."
                )
            rows, positions = columns.batch(objects), pa.array(lines, pa.int64())
            reread = partial(_reread, columns, limits, {reject.position for reject in rejects})
            yield Chunk(source.name, rows, positions, "line", rejects, texts.__getitem__, reread=reread)


def _reread(columns: Columns, limits: Limits, rejected: set[int], line: int, text: str) -> Cells:
    if columns.has_outer_values and line in rejected:
        raise DataError("The values around this record were not read with it. It must be mended in the file.")
    if not text.lstrip().startswith(("{", "[")):
        raise DataError("It is not a JSON object.")
    # In brackets, an array is one record, as it is in an array of arrays.
    whole = f"[{text}]" if text.lstrip().startswith("[") and columns.is_positional else text
    found = list(Records(Scanner(iter([whole.encode(errors="surrogatepass")]), limits), JsonSettings(), limits, True))
    if reason := next((value for _, _, value in found if isinstance(value, str)), ""):
        raise DataError(reason)
    objects = [value for _, _, value in found if isinstance(value, dict)]
    if len(objects) != 1:
        raise DataError(NOT_ONE_RECORD)
    if depth_of(objects[0]) > limits.json_depth:
        raise too_deep_error(line, limits)
    own = Cells.of(columns.batch(objects))
    return Cells({**dict.fromkeys(columns.own_names), **own.values})


def is_json_lines(source: Source) -> bool:
    return inner_name(source).lower().endswith((".jsonl", ".ndjson"))


def wrapped_path(wrapper: dict[str, object]) -> str | None:
    """Find the keys that lead to the first array of objects."""
    for key, value in wrapper.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return key
        if isinstance(value, dict) and (path := wrapped_path(value)):
            return f"{key}.{path}"
    return None
