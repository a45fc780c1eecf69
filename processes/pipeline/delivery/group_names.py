"""Names the file or the sheet of each group, and refuses names that two groups would share."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from exports.common.errors import DataError
from exports.locations import clean_path
from exports.writers.excel.names import legal_name
from processes.definitions.shapes import ExportDef
from processes.loads.split_outputs import last_appends, last_moved_appends
from processes.macros.naming import GroupMacros, MacroValues, group_columns_in, sheet_name_text
from processes.macros.values import Absent
from processes.models import Output
from processes.models.recipes import OutputGroup
from processes.pipeline.delivery.splitting import Group, column_for, label_of

# What file systems allow for the name of one file or folder.
LONGEST_NAME_BYTES = 255
ADVICE = "Mend the values, or split by a formula that makes them the same or tells them apart."


@dataclass(frozen=True)
class Place:
    """A file, or one of its sheets."""

    location: str
    path: str
    table: str

    def __str__(self) -> str:
        return f"{self.path} ({self.table})" if self.table else self.path

    @property
    def file(self) -> tuple[str, str]:
        return self.location, folded(self.path)

    @property
    def sheet(self) -> tuple[str, str, str]:
        return *self.file, folded(self.table)


def folded(name: str) -> str:
    """Gives the same for names that are one name on Windows, on macOS or in Excel."""
    return unicodedata.normalize("NFKC", name).casefold()


def place_of(export: ExportDef, macros: MacroValues) -> Place:
    path = clean_path(macros.in_path(export.path))
    if not group_columns_in(export.table):
        return Place(export.location, path, macros.in_text(export.table))
    return Place(export.location, path, legal_name(macros.in_text(export.table, sheet_name_text)))


def with_group(macros: MacroValues, group: OutputGroup | None) -> MacroValues:
    return GroupMacros(**vars(macros), group=group.names) if group else macros


def as_named_in(export: ExportDef, group: OutputGroup) -> OutputGroup:
    """Gives an earlier output's group for an export whose columns may have been renamed since."""
    return OutputGroup(group.key, dict(zip(group_columns_in(export.destination), group.names.values(), strict=True)))


def names_in(text: str, group: Group) -> dict[str, str]:
    """Gives the value of each &[group.COLUMN] in a text."""
    names = {}
    for name in group_columns_in(text):
        value = group.values[column_for(f"&[group.{name}]", name, group.schema)]
        if isinstance(value, Absent):
            raise DataError(f"&[group.{name}] has no value. {value.reason}")
        names[name] = value
    return names


def named(export: ExportDef, macros: MacroValues, groups: Iterable[Group]) -> dict[OutputGroup, Place]:
    """Gives each group its place. It raises if one has none of its own."""
    places, taken = dict[OutputGroup, Place](), dict[object, tuple[Group, Place]]()
    for group in groups:
        own = OutputGroup(group.key, names_in(export.destination, group))
        place = places[own] = place_of(export, with_group(macros, own))
        other, theirs = taken.setdefault(place.sheet, (group, place))
        if other is not group:
            raise DataError(f"{other} and {group} would share {theirs}. {ADVICE}")
        if any(len(name.encode(errors="replace")) > LONGEST_NAME_BYTES for name in place.path.split("/")):
            raise DataError(f"{group} is too long for the name of a file in {export.path}.")
    return places


def refuse_strangers(
    tally: Output, export: ExportDef, places: Mapping[OutputGroup, Place], exists: Callable[[OutputGroup], bool]
) -> None:
    """Refuses to add a group's rows to those that an earlier run wrote under the same name for another.

    `tally` stands for all the groups of the export, and need not be saved.
    """
    last = {folded(each.delivery.label): each.group for each in last_appends(tally.split)}
    if any(folded(str(place)) not in last for place in places.values()):
        moved = last_moved_appends(tally.process_id, tally.destination)
        last = {folded(_label_in(export, each)): each.group for each in moved} | last
    for group, place in places.items():
        other = last.get(folded(str(place)))
        if other and other.key != group.key and exists(other):
            raise DataError(
                f"{label_of(group.key)} would share {place} with {label_of(other.key)}, whose rows are there already. "
                + ADVICE
            )


def _label_in(export: ExportDef, moved: Output) -> str:
    """Says where a group's file is now that it has been moved to this export."""
    if not (moved.recipe and moved.group):
        return moved.delivery.label
    return str(place_of(export, with_group(moved.recipe.macros, as_named_in(export, moved.group))))
