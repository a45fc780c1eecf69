"""Finds the JSON records in one message of a topic."""

import re

import msgspec

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.json_records.columns import depth_of
from processes.extract.json_records.scanner import JsonObject, Number
from processes.extract.json_records.settings import JsonSettings
from processes.extract.settings import codec_name

DECODER = msgspec.json.Decoder(float_hook=Number)


class MessageDecoder:
    def __init__(self, layout: JsonSettings, limits: Limits) -> None:
        self._layout = layout
        self._limits = limits
        self._codec = codec_name(layout.encoding)

    def objects(self, value: bytes) -> list[JsonObject]:
        """Decode a message to its records. A fault in it is a DataError, since a message is taken whole or not."""
        layout, deepest = self._layout, self._limits.json_depth
        try:
            text = value.decode(self._codec, "replace" if layout.replace_invalid_characters else "strict")
            found = [DECODER.decode(text.removeprefix("\ufeff"))]
        except UnicodeError:
            raise DataError(f"It holds bytes that are not {layout.encoding}. Check `encoding`.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise DataError(f"It is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}.") from None
        for key in filter(None, re.sub(r"^\$|\[\*?\]", "", layout.records_path or "").split(".")):
            wrappers = _as_objects(found)
            if wrappers is None or not all(key in each for each in wrappers):
                raise DataError(f"It has nothing at the `records_path` {layout.records_path!r}.")
            found = [each[key] for each in wrappers]
        records = _as_objects(found)
        if records is None:
            raise DataError("It is not a JSON object.")
        if text.count("[") + text.count("{") > deepest and any(depth_of(each) > deepest for each in records):
            raise DataError(f"It is nested deeper than the limit of {deepest}.")
        return records


def _as_objects(values: list[object]) -> list[JsonObject] | None:
    """The values, with each array replaced by its items. None unless all are objects."""
    items = [each for value in values for each in (value if isinstance(value, list) else [value])]
    objects = [each for each in items if isinstance(each, dict)]
    return objects if len(objects) == len(items) else None
