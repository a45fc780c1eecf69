"""Turns definitions into rows, and rows into the plain data of the definition file."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypeVar

from django.db import models
from django.db.models import ForeignKey, ForeignObjectRel

from exports.common.errors import SettingError
from exports.common.shapes import Key, alternatives, dump, keys_of, load, nearest, once_per_class
from exports.models import Connection, Location, Secret, Team
from exports.models import Key as KeyRow
from processes import models as rows
from processes.definitions import shapes
from processes.definitions.members import members_of, save_members
from processes.definitions.renames import Traits, pair_up
from processes.definitions.shapes.project import MOMENTS, NO_LAYOUT
from processes.definitions.shapes.rules import at
from processes.definitions.shapes.teams import ROLE_KEYS
from processes.extract.field import Field
from processes.extract.layout import Layout
from processes.macros.secrets import is_reference
from processes.permissions import AnyUser, Permission, visible
from processes.transform.settings import Check

M = TypeVar("M", bound=models.Model)
# A row that has a name and a section of the definition file.
DefinitionRow = Team | Secret | KeyRow | Location | Connection | rows.Queue | rows.Calendar | rows.Layout | rows.Process
SECTIONS: dict[str, type[Any]] = {
    "teams": Team,
    "secrets": Secret,
    "keys": KeyRow,
    "locations": Location,
    "connections": Connection,
    "queues": rows.Queue,
    "calendars": rows.Calendar,
    "layouts": rows.Layout,
    "processes": rows.Process,
}
SHAPES: dict[type[models.Model], type] = {
    Team: shapes.TeamDef,
    Secret: shapes.SecretDef,
    KeyRow: shapes.KeyDef,
    Location: shapes.LocationDef,
    Connection: shapes.ConnectionDef,
    rows.Queue: shapes.QueueDef,
    rows.OperatingHours: shapes.OperatingHoursDef,
    rows.Calendar: shapes.CalendarDef,
    rows.Layout: shapes.NamedLayout,
    rows.Field: Field,
    rows.Process: shapes.ProcessDef,
    rows.Schedule: shapes.ScheduleDef,
    rows.Alert: shapes.AlertDef,
    rows.Project: shapes.ProjectDef,
    rows.Export: shapes.ExportDef,
    rows.Prerequisite: shapes.PrerequisiteDef,
    rows.Check: Check,
    rows.Action: shapes.ActionDef,
}
RENAMED_COLUMNS = {"delete": "delete_files"}


def section_of(model: type[models.Model]) -> str:
    return next(section for section, candidate in SECTIONS.items() if candidate is model)


@once_per_class
def columns_of(model: type[models.Model]) -> dict[str, tuple[Key, ...]]:
    """Each column that holds a setting, with the keys that lead to it."""
    names = {field.name for field in model._meta.concrete_fields}

    def walk(shape: type, outer: tuple[Key, ...]) -> Iterable[tuple[str, tuple[Key, ...]]]:
        for key in keys_of(shape).values():
            path = (*outer, key)
            column = "_".join(step.name for step in path)
            column = RENAMED_COLUMNS.get(column, column)
            inner = alternatives(key.annotation)[0]
            if column in names:
                yield column, path
            elif isinstance(inner, type) and dataclasses.is_dataclass(inner):
                yield from walk(inner, path)

    return dict(walk(SHAPES[model], ()))


@once_per_class
def children_of(model: type[models.Model]) -> dict[str, ForeignObjectRel]:
    """The relation behind each key that holds a list of rows."""
    related = {relation.related_name: relation for relation in model._meta.related_objects}
    keys = {key: related.get("actions" if key in MOMENTS else key) for key in keys_of(SHAPES[model])}
    return {key: relation for key, relation in keys.items() if relation is not None}


@once_per_class
def option_keys(model: type[models.Model]) -> dict[str, Key]:
    """The keys that have no column, and are kept together in `options`."""
    placed = {path[0].name for path in columns_of(model).values()} | set(children_of(model)) | set(ROLE_KEYS)
    keys = keys_of(SHAPES[model]).items()
    return {name: key for name, key in keys if name not in placed and not key.metadata.get("write_only")}


def preload(found: Iterable[M]) -> list[M]:
    """Loads all that `data_of` and `save` read of rows of one model, in the same few queries however many they are."""
    by_pk = {row.pk: row for row in found}
    model = next((type(row) for row in by_pk.values()), None)
    if model is None:
        return []
    for field in map(model._meta.get_field, columns_of(model)):
        if isinstance(field, ForeignKey):
            wanted = {getattr(row, field.attname) for row in by_pk.values()} - {None}
            targets = field.remote_field.model._default_manager.in_bulk(wanted)
            # A layout written in place is part of its project's data.
            preload(target for target in targets.values() if isinstance(target, rows.Layout) and not target.name)
            for row in by_pk.values():
                field.set_cached_value(row, targets.get(getattr(row, field.attname)))
    for row in by_pk.values():
        vars(row).update(_children=defaultdict(list), _stored=_stored_values(row))
    for relation in set(children_of(model).values()):
        for child in preload(relation.field.model._default_manager.filter(**{f"{relation.field.name}__in": by_pk})):
            parent = by_pk[getattr(child, relation.field.attname)]
            vars(parent)["_children"][relation.related_name].append(child)
    return list(by_pk.values())


def _stored_values(row: models.Model) -> dict[str, str]:
    # As text, so that the order of a mapping counts.
    values = vars(row)
    return {field.name: repr(values[field.attname]) for field in row._meta.concrete_fields}


def children(row: models.Model, key: str) -> list[Any]:
    """The rows under one key of a row, such as a project's exports."""
    name = str(children_of(type(row))[key].related_name)
    found = row._children[name] if hasattr(row, "_children") else getattr(row, name).all()
    return [child for child in found if key not in MOMENTS or child.moment == key]


def own_data(row: Any) -> dict[str, Any]:
    """A row's settings without its children. The row need not be saved, or valid."""
    data: dict[str, Any] = dict(row.options or {}) if option_keys(type(row)) else {}
    for column, path in columns_of(type(row)).items():
        value = getattr(row, column)
        if isinstance(value, models.Model):
            value = value.name or data_of(value)  # type: ignore[attr-defined]
        if value is None or (value in ("", []) and path[-1].annotation is not Any):
            continue
        # `retry: {limit: 0}` holds only defaults, and yet overrides the policy above it.
        marks_presence = len(path) > 1 and path[0].default is None and row._meta.get_field(column).null
        if marks_presence or (value != path[-1].default and dump(value) != dump(path[-1].default)):
            holder = functools.reduce(lambda inner, key: inner.setdefault(key.name, {}), path[:-1], data)
            holder[path[-1].name] = dump(value)
    if isinstance(row, rows.Project) and row.passes_files:
        data["layout"] = NO_LAYOUT
    return data | members_of(row) if isinstance(row, Team) else data


def data_of(row: models.Model) -> dict[str, Any]:
    """A row and its children as data of the definition file."""
    data = own_data(row)
    for key in children_of(type(row)):
        if found := children(row, key):
            data[key] = _by_name(found) if key == "fields" else [data_of(child) for child in found]
    return data


def _by_name(fields: list[rows.Field]) -> dict[str, object]:
    named: dict[str, object] = {}
    for field in fields:
        if field.name in named:
            raise SettingError("Two fields have this name.", "fields", field.name)
        named[field.name] = data_of(field)
    return named


def save(row: Any, definition: object, renames: Mapping[str, str | None] | None = None) -> None:
    """Writes a definition into a row and its children.

    A child whose name is the same keeps its row, and so its history. So does a project that is renamed: it is
    recognised, unless `renames` has the earlier name of each project that is renamed, and None for each new one.
    """
    model = type(row)
    if isinstance(definition, shapes.ProjectDef):
        row.passes_files = definition.passes_files
    for column, path in columns_of(model).items():
        value = functools.reduce(lambda holder, key: getattr(holder, key.attribute, None), path, definition)
        if path[-1].metadata.get("write_only"):
            value = str(value).strip() if is_reference(str(value)) else None
        with at(*(key.name for key in path)):
            setattr(row, column, _column_value(row, model._meta.get_field(column), value))
    if option_keys(model):
        given = dump(definition)
        # A field with nothing but its type is dumped as that one word.
        row.options = {name: given[name] for name in option_keys(model) if isinstance(given, dict) and name in given}
    is_new = row.pk is None
    if stored := vars(row).pop("_stored", None):
        row.save(update_fields=[name for name, value in _stored_values(row).items() if value != stored[name]])
    else:
        row.save()
    if isinstance(definition, shapes.TeamDef):
        save_members(row, definition)
    for key, relation in children_of(model).items():
        _save_children(row, key, relation, getattr(definition, key), [] if is_new else children(row, key), renames)
    vars(row).pop("_children", None)


def _column_value(row: Any, field: Any, value: object) -> object:
    """A setting's value as its column stores it. A name becomes the row that it refers to."""
    if value is None:
        return None if field.null else field.get_default()
    if isinstance(value, Layout):
        own = row.layout if row.layout and not row.layout.name else rows.Layout()
        save(own, value)
        return own
    if field.name == "layout" and value == NO_LAYOUT:
        return None
    if isinstance(field, ForeignKey):
        current = getattr(row, field.name)
        return current if current and current.name == value else named_row(field.remote_field.model, str(value))
    stored = str(value) if isinstance(value, Decimal) else value if isinstance(value, timedelta) else dump(value)
    if isinstance(stored, str) and not isinstance(field, models.JSONField):
        if "\0" in stored:
            raise SettingError("This cannot hold a NUL character.")
        if len(stored) > (field.max_length or len(stored)):
            raise SettingError(f"This can be {field.max_length} characters long at most.")
    return stored


def named_row(model: type[M], name: str, user: AnyUser | None = None, permission: Permission = Permission.VIEW) -> M:
    """The definition with that name, among those for which any given user has the permission. Raises SettingError."""
    rows = model._default_manager.all() if user is None else visible(user, model._default_manager.all(), permission)
    found = rows.filter(name=name).first()
    if found is None:
        raise unknown_name(model, name, rows.exclude(name=None).values_list("name", flat=True))
    return found


def unknown_name(model: type[models.Model], name: str, names: Iterable[str]) -> SettingError:
    """The error for a name that is not among the names, with the nearest of them."""
    return SettingError(f"There is no {model._meta.verbose_name} named {name!r}. {nearest(name, names)}")


def kept_projects(
    process: rows.Process,
    existing: Sequence[rows.Project],
    wanted: Sequence[shapes.ProjectDef],
    renames: Mapping[str, str | None] | None = None,
) -> dict[str, rows.Project]:
    """The rows of the projects that stay, each by the name that it is to have."""
    if renames is not None:
        earlier = {renames.get(project.name, project.name): project.name for project in wanted}
        return {earlier[row.name]: row for row in existing if row.name in earlier}
    stored = [Traits.of_row(row, children(row, "exports")) for row in existing]
    pairs = pair_up(process.name, stored, [Traits.of_definition(project) for project in wanted])
    return {wanted[new].name: existing[old] for new, old in pairs.items()}


def _save_children(
    parent: Any,
    key: str,
    relation: ForeignObjectRel,
    definitions: Any,
    existing: list[Any],
    renames: Mapping[str, str | None] | None,
) -> None:
    spare: dict[Any, Any] = {getattr(child, "name", "") or position: child for position, child in enumerate(existing)}
    if key == "projects":
        kept = kept_projects(parent, existing, definitions, renames)
        spare = kept | {row.pk: row for row in existing if row not in kept.values()}
    labelled = definitions.items() if isinstance(definitions, Mapping) else enumerate(definitions)
    for position, (label, definition) in enumerate(labelled):
        child: Any = spare.pop(getattr(definition, "name", label), None) or relation.field.model()
        setattr(child, relation.field.name, parent)
        child.position = position
        if key in MOMENTS:
            child.moment = key
        if isinstance(label, str):
            child.name = label
        with at(key, label):
            save(child, definition)
    for child in spare.values():
        child.delete()


def load_row(row: models.Model) -> Any:
    """A row as its shape, validated."""
    return load(SHAPES[type(row)], data_of(row))


def stored_data(row: models.Model) -> dict[str, Any]:
    """A definition as `dump` prints it."""
    return dump(load_row(row))
