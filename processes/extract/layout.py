"""A layout says how bytes become typed rows. It has the settings of every record type, side by side."""

import copy
import dataclasses
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, Literal, Optional, TypeVar

from exports.common.errors import SettingError
from exports.common.shapes import keys_of, setting
from processes.extract.field import Field
from processes.extract.record_types import PICKED_BY_EXTENSION, RECORD_TYPES
from processes.extract.settings import TableSettings, TextSettings

__all__ = ["Field", "Layout", "NoLayout", "found_layout"]

T = TypeVar("T")


def _with_every_record_type(shape: type[T]) -> type[T]:
    """Give a class the names of the record types as choices, and their settings, each with the types that it is for."""
    choices = {"record_type": Optional[Literal[tuple(RECORD_TYPES)]]}  # noqa: UP045  (a value, where mypy refuses `|`)
    annotations = shape.__annotations__ | choices
    owners: dict[dataclasses.Field[object], list[str]] = {}
    for name, record_type in sorted(RECORD_TYPES.items()):
        for field in dataclasses.fields(record_type.settings):
            owners.setdefault(field, []).append(name)
    for field, names in owners.items():
        if field.name in annotations:
            raise TypeError(f"Two record types declare {field.name!r}. Let both inherit it from one class.")
        annotations[field.name] = field.type
        own = copy.copy(field)
        own.metadata = MappingProxyType(
            {**field.metadata, "only": tuple(names) if names != sorted(RECORD_TYPES) else ()}
        )
        setattr(shape, field.name, own)
    shape.__annotations__ = annotations
    return shape


@dataclass(frozen=True, kw_only=True)
@_with_every_record_type
class Layout(TableSettings, TextSettings):
    """The settings of all record types. Code that needs those of one type takes them with `narrowed_to`."""

    # The order of the keys in forms and dumps. A key that is not listed comes after these.
    key_order: ClassVar[tuple[str, ...]] = (
        *("record_width", "record_format", "length_includes_prefix", "length_endianness"),
        *("length_column", "length_times", "length_plus", "endianness"),
        *("padding_character", "columns", "select", "parents", "header", "trailer", "group_trailers"),
        *("sheet", "range", "table"),
        *("detail", "carry", "footers", "section_start", "section_end"),
        *("record_type", "encoding", "replace_invalid_characters", "trim_whitespace", "null_strings", "empty_as_null"),
        *("include_columns", "exclude_columns", "fields"),
        *("field_delimiter", "record_delimiter", "field_optionally_enclosed_by", "escape"),
        *("num_header_lines", "headers", "num_trailer_lines", "skip_blank_lines", "comment_prefix", "records_path"),
    )

    record_type: str | None = setting(None, help="The kind of file; if empty, its extension decides.")

    def __post_init__(self) -> None:
        for record_type in [RECORD_TYPES[self.record_type]] if self.record_type else PICKED_BY_EXTENSION.values():
            self.narrowed_to(record_type.settings)
        super().__post_init__()
        if self.record_type:
            self._refuse_keys_of_other_types()

    def _refuse_keys_of_other_types(self) -> None:
        for key in keys_of(Layout).values():
            only = key.metadata["only"]
            if only and self.record_type not in only and getattr(self, key.attribute) != key.default:
                raise SettingError(f"This is for {' or '.join(only)} layouts, not for {self.record_type}.", key.name)


class NoLayout(Layout):
    """Stands for `layout: none`: the files are not read."""


def found_layout() -> Layout:
    """The layout of a file that comes with none: the columns are found, and text stays text."""
    return Layout(num_header_lines="auto")
