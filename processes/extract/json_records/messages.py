"""Finds the JSON records in one message of a topic."""

import re

import msgspec

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.json_records.columns import depth_of
from processes.extract.json_records.parents import carry
from processes.extract.json_records.scanner import JsonObject, Number
from processes.extract.json_records.settings import JsonSettings
from processes.extract.settings import codec_name

DECODER = msgspec.json.Decoder(float_hook=Number)
TEXT_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN')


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
            found = _decoded(text.removeprefix("\ufeff"))
        except UnicodeError:
            raise DataError(f"It holds bytes that are not {layout.encoding}. Check `encoding`.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise DataError(f"It is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}.") from None
        keys = [key for key in re.sub(r"^\$|\[\*?\]", "", layout.records_path or "").split(".") if key]
        records = self._records(found, keys, "", is_element=False)
        if text.count("[") + text.count("{") > deepest and any(depth_of(each) > deepest for each in records):
            raise DataError(f"It is nested deeper than the limit of {deepest}.")
        return records

    def _records(self, value: object, keys: list[str], passed: str, is_element: bool) -> list[JsonObject]:
        """Give the records that these keys lead to, with the values of the objects around them."""
        items, is_element = (value, True) if isinstance(value, list) else ([value], is_element)
        records: list[JsonObject] = []
        for item in items:
            if not isinstance(item, dict) or (keys and keys[0] not in item):
                path = self._layout.records_path
                raise DataError(
                    f"It has nothing at the `records_path` {path!r}." if keys else "It is not a JSON object."
                )
            inner = self._records(item[keys[0]], keys[1:], f"{passed}{keys[0]}.", is_element) if keys else [item]
            if keys and len(item) > 1 and not self._layout.as_stored:
                values = {passed + key: other for key, other in item.items() if key != keys[0]}
                for record in inner:
                    carry(record, values, is_element)
            records += inner
        return records


def _decoded(text: str) -> object:
    try:
        return DECODER.decode(text)
    except msgspec.DecodeError:
        if "NaN" not in text:
            raise
    return DECODER.decode(TEXT_OR_NAN.sub(lambda found: found[1] or "null", text))
