"""What an export needs to write a layout, and the rules that it must keep to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from exports.common.errors import DataError, SettingError
from exports.common.shapes import nearest
from processes.extract.binary.record_type import BINARY
from processes.extract.binary.settings import BinarySettings
from processes.extract.column_matching import ColumnMatcher
from processes.extract.field import Field
from processes.extract.fixed_text.record_type import FIXED_TEXT
from processes.extract.fixed_text.settings import FixedTextSettings
from processes.extract.fixed_width.column import Column
from processes.extract.headers import fold
from processes.extract.layout import Layout
from processes.extract.other_records import ControlRecord

Settings = BinarySettings | FixedTextSettings
# The name of the layout's `length_column` in a record of another type, which has its length in the same place.
LENGTH = "(length)"


@dataclass(frozen=True)
class Slot:
    """Where one of the rows' columns goes."""

    # In the rows, and in the layout's `columns`.
    name: str
    source: str
    column: Column
    field: Field | None = None

    def is_called(self, pattern: str) -> bool:
        """A star stands for any text."""
        return any(
            fnmatchcase(fold(name), "*".join(map(fold, pattern.split("*")))) for name in (self.name, self.source)
        )


@dataclass(frozen=True)
class Plan:
    """A layout, with an expression for each value of the records that are no rows."""

    layout: Layout
    header_values: Mapping[str, str]
    trailer_values: Mapping[str, str]
    group_trailer_values: Mapping[str, str]
    leave_blank: tuple[str, ...] = ()

    @cached_property
    def settings(self) -> Settings:
        return settings_of(changed(self.layout, replace_invalid_characters=False))

    @cached_property
    def whole(self) -> Layout:
        """Reads every column of a whole file, and takes no row for a total. It replaces no character."""
        return changed(
            self.layout,
            include_columns=(),
            exclude_columns=(),
            replace_invalid_characters=False,
            **self._if_text(total_rows="keep"),
        )

    @cached_property
    def body(self) -> Layout:
        """Reads a file that has only the rows and their parents."""
        lines = self._if_text(num_header_lines=None, num_trailer_lines=None)
        return changed(self.whole, header=None, trailer=None, group_trailers=(), **lines)

    def of_control(self, record: ControlRecord) -> Layout:
        """Reads records of that type as if they were the rows."""
        settings, columns, more = self.settings, dict(record.columns), dict[str, object]()
        if isinstance(settings, BinarySettings) and settings.record_format != "fixed":
            more["record_width"] = None
            if settings.length_column:
                columns, more["length_column"] = {LENGTH: settings.columns[settings.length_column]} | columns, LENGTH
        columns = columns or {"": Column(offset=0, width=1)}
        return changed(self.body, columns=columns, select={}, parents=(), fields={}, null_strings=(), **more)

    @property
    def header_lines(self) -> list[str]:
        return _line_names(self.layout.num_header_lines)

    @property
    def trailer_lines(self) -> list[str]:
        return _line_names(self.layout.num_trailer_lines)

    def keys_of(self, trailer: ControlRecord) -> dict[str, Slot]:
        """The columns of a group trailer that tell its group: those that the rows have too."""
        slots = {fold(name): slot for slot in slots_of(self.body) for name in (slot.source, slot.name)}
        own = (name for name in trailer.columns if name not in self.group_trailer_values)
        return {name: slots[fold(name)] for name in own if fold(name) in slots}

    def depth_of(self, trailer: ControlRecord) -> int:
        """Counts the types of parents that end a group trailer's group, and the rows' columns that do."""
        parents, keys = self.settings.parents, [slot.source for slot in self.keys_of(trailer).values()]
        if own := sum(key in self.settings.columns for key in keys):
            return len(parents) + own
        return max((n + 1 for n, each in enumerate(parents) if each.columns.keys() & keys), default=len(parents))

    def check(self) -> None:
        """Raises SettingError unless the layout can be written with these values."""
        if self.layout.record_type not in (BINARY.name, FIXED_TEXT.name):
            raise SettingError(f"Choose a layout of the type {FIXED_TEXT.name} or {BINARY.name}.", "layout")
        try:
            slots = slots_of(self.body)
        except DataError as error:
            raise SettingError(f"The layout's fields do not fit its columns. {error}", "layout") from None
        for name in (name for name in self.leave_blank if not any(slot.is_called(name) for slot in slots)):
            hint = nearest(name, [slot.name for slot in slots])
            raise SettingError(f"The layout has no column {name!r}. {hint}", "leave_blank")
        for key, needed, optional in self._wanted():
            given, role = getattr(self, key), key.removesuffix("_values").replace("_", " ")
            for name in (name for name in given if name not in (*needed, *optional)):
                if not (needed or optional):
                    raise SettingError(f"The layout has no {role} with values.", key)
                raise SettingError(f"The {role} has no such value. {nearest(name, [*needed, *optional])}", key, name)
            if missing := [name for name in needed if name not in given]:
                raise SettingError(f"Give an expression for the {role}'s {', '.join(missing)}. NULL is a blank.", key)

    def _wanted(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each key, with the names that it must have and those that it may."""
        header, trailer = self.settings.header, self.settings.trailer
        yield "header_values", list(header.columns if header else ()), self.header_lines
        yield "trailer_values", [*(trailer.columns if trailer else ()), *self.trailer_lines], []
        groups = self.settings.group_trailers
        yield "group_trailer_values", [n for each in groups for n in each.columns if n not in self.keys_of(each)], []

    def _if_text(self, **settings: object) -> dict[str, object]:
        return settings if isinstance(self.settings, FixedTextSettings) else {}


def settings_of(layout: Layout) -> Settings:
    if layout.record_type == BINARY.name:
        return layout.narrowed_to(BinarySettings)
    return layout.narrowed_to(FixedTextSettings)


def changed(layout: Layout, **settings: object) -> Layout:
    """The layout with other settings. mypy knows only some of a layout's keys."""
    return replace(layout, **settings)  # type: ignore[arg-type]


def slots_of(layout: Layout) -> list[Slot]:
    """Lists the columns of the rows and of their parents, by the names that the layout reads them under."""
    settings, matcher = settings_of(layout), ColumnMatcher(layout)
    columns = {name: column for each in (*settings.parents, settings) for name, column in each.columns.items()}
    matcher.add_columns(list(columns))
    matcher.check_complete()
    declared = [Slot(name, source, columns[source], layout.fields[name]) for name, source in matcher.sources.items()]
    return declared + [Slot(name, source, columns[source]) for source, name in matcher.others.items()]


def _line_names(count: int | str | None) -> list[str]:
    return [f"line_{number + 1}" for number in range(count if isinstance(count, int) else 0)]
