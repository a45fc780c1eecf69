"""YAML in which text stays text: `no` and `007` become something else only where a setting wants it."""

import json
from typing import Any

import yaml

from exports.common.errors import SettingError

MERGE_KEY = "<<"
MOST_VALUES = 2_000_000


class Bare(str):
    """A scalar written without quotes. The setting that receives it decides what it means."""

    __slots__ = ()

    @property
    def is_null(self) -> bool:
        return self in ("", "~", "null", "Null", "NULL")


def parse_yaml(text: str | bytes) -> Any:
    """Reads YAML or JSON into dicts, lists and text. A scalar without quotes comes as `Bare`."""
    try:
        node = yaml.compose(text, Loader=yaml.BaseLoader)
        return None if node is None else _Builder().build(node)
    except yaml.MarkedYAMLError as error:
        return _parse_json(text, error)
    except yaml.YAMLError as error:
        raise SettingError(f"This is not YAML text in UTF-8: {error}") from None
    except RecursionError:
        raise SettingError("The definition is nested too deeply, or an alias holds itself.") from None


def format_yaml(data: object) -> str:
    """Writes plain data as YAML, with its keys in their own order."""
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=120)


def _parse_json(text: str | bytes, error: yaml.MarkedYAMLError) -> object:
    # JSON indented with tabs is the one common kind that YAML refuses.
    try:
        return json.loads(text)
    except ValueError:
        line = f"Line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise SettingError(f"{line}this is not valid YAML: {error.problem}.") from None


class _Builder:
    """Turns YAML's nodes into plain data. It counts the values, because aliases can multiply them."""

    def __init__(self) -> None:
        self.values = 0

    def build(self, node: yaml.Node) -> object:
        self.values += 1
        if self.values > MOST_VALUES:
            raise SettingError(f"The definition holds more than {MOST_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return _join_surrogates(node.value) if node.style else Bare(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item) for item in node.value]
        return self._mapping(node)

    def _mapping(self, node: yaml.Node) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise SettingError(f"Line {line}: a key must be text. Put quotes around a value that holds {{ or [.")
            key, value = _join_surrogates(key_node.value), self.build(value_node)
            if key in own:
                raise SettingError(f"Line {line}: the key {key!r} is given twice.")
            sources = value if isinstance(value, list) else [value]
            mappings = [source for source in sources if isinstance(source, dict)]
            if key == MERGE_KEY and len(mappings) == len(sources):
                for mapping in mappings:
                    merged = mapping | merged
            else:
                own[key] = value
        return merged | own


def _join_surrogates(text: str) -> str:
    """Joins surrogate pairs into characters. JSON escapes an emoji as such a pair, which PyYAML leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
