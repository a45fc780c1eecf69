"""Picks each key's control from its annotation."""

import dataclasses
import functools
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, get_args, get_origin

from django.contrib.auth.models import User
from django.db.models import Model
from django.http import QueryDict

from exports.common.shapes import Key, alternatives
from processes.admin.definitions.forms import rows, values
from processes.admin.definitions.forms.control import Control, Page, own_key
from processes.admin.definitions.forms.group import Group
from processes.admin.definitions.forms.spec import FormSpec
from processes.admin.definitions.forms.specs import PAIRS, SPECS

REFERENCES = ("location", "connection", "queue", "calendar", "process", "layout")
# Durations that are typed as in a file, since nobody counts years in hours.
IN_DAYS = ("keep_runs",)


def form_for(
    shape: type,
    initial: object,
    post: QueryDict | None,
    user: User,
    *,
    row: Model | None = None,
    spec: FormSpec | None = None,
    name: str = "",
) -> Group:
    """Builds the form of a shape.

    `initial` is None for a new one. After `check`, the form has either `faulty` controls or a `value` that loads.
    """
    spec = spec or spec_of(shape)
    page = Page(user, control_for, row)
    form = Group(
        own_key("", shape), name, spec.new_values if initial is None else initial, post, page, shape=shape, spec=spec
    )
    form.is_required = True
    return form


def spec_of(shape: type) -> FormSpec:
    return next((SPECS[each] for each in shape.__mro__ if each in SPECS), FormSpec())


def control_for(key: Key, name: str, initial: object, post: QueryDict | None, page: Page) -> Control:
    """The control that suits a key's annotation."""
    arguments = name, initial, post, page
    options = [option for option in alternatives(key.annotation) if option is not type(None)]
    first = options[0]
    origin, inner = get_origin(first), get_args(first)
    if first is Any:
        return rows.Data(key, *arguments, shape=rows.DataEntry, spec=FormSpec(style="cells", noun="value"))
    if isinstance(first, type) and dataclasses.is_dataclass(first):
        return Group(key, *arguments, shape=first, spec=spec_of(first))
    if origin in (dict, Mapping):
        shape, spec = _named(key.name, inner[1])
        return rows.NamedRows(key, *arguments, shape=shape, spec=spec)
    if origin is tuple and isinstance(row_shape := inner[0], type) and dataclasses.is_dataclass(row_shape):
        return rows.Rows(key, *arguments, shape=row_shape, spec=spec_of(row_shape))
    return _plain_control(key, first)(key, *arguments)


def _plain_control(key: Key, first: object) -> type[Control]:
    if get_origin(first) is tuple:
        return values.Ticks if values.literals_of(get_args(first)[0]) else values.Lines
    if key.annotation is bool:
        return values.Flag
    if first is bool or values.literals_of(first):
        return values.Choice
    if first is timedelta and key.name not in IN_DAYS:
        return values.Duration
    if key.name == "team":
        return values.TeamChoice
    return values.Reference if key.name in REFERENCES else values.Text


@functools.cache
def _named(name: str, inner: object) -> tuple[type, FormSpec]:
    """The shape and the spec of one row of a mapping."""
    if isinstance(inner, type) and dataclasses.is_dataclass(inner):
        return rows.with_name(inner, "The column's name in the rows."), spec_of(inner)
    spec = PAIRS[name]
    return rows.with_name(alternatives(inner)[-1], spec.helps["name"], spec.helps["value"]), spec
