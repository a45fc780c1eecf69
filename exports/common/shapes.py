"""Settings are frozen dataclasses. This loads them from plain data, with the place of any fault, and dumps them.

The annotations are the schema: the definition file, snapshots and the admin's forms all follow them.
A field named `for_` has the key `for`. A class with `shorthand = "type"` may be written as that one value.
Keys come in the order of the fields, after any that the class lists in `key_order`.
Rules across fields go in `__post_init__`, which raises SettingError with the key at fault.
"""

import dataclasses
import difflib
import functools
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, TypeVar

from exports.common.durations import format_duration, parse_duration
from exports.common.errors import SettingError
from exports.common.yaml_text import Bare

T = TypeVar("T")
Limit = int | float | Decimal | timedelta
# &[yyyy], ${run.id} and ${secrets.NAME}.
Filling = Literal["macros", "values", "secrets"]
MACROS: tuple[Filling, ...] = ("macros",)
VALUES: tuple[Filling, ...] = ("macros", "values")
SECRETS: tuple[Filling, ...] = ("secrets",)

WHOLE_NUMBER = re.compile(r"[-+]?[0-9][0-9_]{0,37}")
NUMBER = re.compile(r"[-+]?([0-9]{1,60}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,60})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# A dump reads as people write: the name first, the long list last, and `amount: decimal` without its key.
KEY_ORDER = {"name": -2, "record_type": -1, "columns": 1, "fields": 2}
DUMPED_SHORT = ("type", "expression", "value", "pattern")


def setting(
    default: object = dataclasses.MISSING,
    *,
    help: str = "",
    label: str = "",
    minimum: Limit | None = None,
    maximum: Limit | None = None,
    only: tuple[str, ...] = (),
    bare_unit: str = "",
    fills: tuple[Filling, ...] = (),
) -> Any:
    """A field with what a form needs. `only` names the record types or formats that it applies to.

    `fills` says what is filled in within its text. Anything else of that kind is refused on save.
    """
    metadata = {
        "help": help,
        "label": label,
        "minimum": minimum,
        "maximum": maximum,
        "only": only,
        "bare_unit": bare_unit,
        "fills": fills,
    }
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def write_only(help: str, fills: tuple[Filling, ...] = ()) -> Any:
    """A field for a password or the like, which is stored apart and encrypted. None leaves the stored one."""
    return dataclasses.field(default=None, repr=False, metadata={"help": help, "write_only": True, "fills": fills})


@dataclasses.dataclass(frozen=True)
class Key:
    """One setting of a shape."""

    name: str
    attribute: str
    annotation: Any
    default: Any
    metadata: Mapping[str, Any]

    @property
    def required(self) -> bool:
        return self.default is dataclasses.MISSING


def once_per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Caches a function of a class. The annotations of `functools.cache` do not take a class for hashable."""
    return functools.cache(function)


@once_per_class
def keys_of(shape: type) -> dict[str, Key]:
    """A shape's settings, by their keys."""
    hints = typing.get_type_hints(shape)
    keys = {}
    for field in dataclasses.fields(shape):
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        name = field.name.removesuffix("_")
        keys[name] = Key(name, field.name, hints[field.name], default, field.metadata)
    return {name: keys[name] for name in getattr(shape, "key_order", ())} | keys


def alternatives(annotation: object) -> tuple[Any, ...]:
    """The members of a union, or else the annotation alone."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest valid spelling, or else lists them."""
    by_folded = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {', '.join(list(by_folded.values())[:40])}." if by_folded else "There is none yet."


def load(shape: type[T], data: object) -> T:
    """Builds a shape from plain data. Raises SettingError with the place of the first fault."""
    if not isinstance(data, Mapping):
        shorthand = getattr(shape, "shorthand", None)
        if shorthand is None and not _is_null(data):
            raise SettingError(f"Expected keys with values, but found {_describe(data)}.")
        data = {} if _is_null(data) else {shorthand: data}
    keys = keys_of(shape)
    values = {}
    for name, value in data.items():
        if name not in keys:
            raise SettingError(f"Unknown key. {nearest(str(name), keys)}", str(name))
        key = keys[name]
        is_left_empty = value is None or (isinstance(value, Bare) and not value)
        if is_left_empty and type(None) not in alternatives(key.annotation):
            continue
        try:
            values[key.attribute] = load_key(key, value)
        except SettingError as error:
            raise error.within(name) from None
    for key in keys.values():
        if key.required and key.attribute not in values:
            raise SettingError("This key is required.", key.name)
    return shape(**values)


def dump(value: object) -> Any:
    """Turns settings into plain JSON data that loads as an equal value. Defaults are left out."""
    if dataclasses.is_dataclass(value):
        shape: type = type(value)
        keys = sorted(keys_of(shape).values(), key=lambda key: KEY_ORDER.get(key.name, 0))
        given = ((key, getattr(value, key.attribute)) for key in keys)
        data = {key.name: dump(item) for key, item in given if item != key.default}
        shorthand = getattr(value, "shorthand", "")
        return dump(getattr(value, shorthand)) if shorthand in DUMPED_SHORT and set(data) <= {shorthand} else data
    if isinstance(value, Mapping):
        return {name: dump(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [dump(item) for item in value]
    if isinstance(value, timedelta):
        return format_duration(value)
    return str(value) if isinstance(value, Decimal | date) else value


def load_key(key: Key, value: object) -> Any:
    """Loads the value of one setting, and holds it to that setting's limits."""
    if key.metadata.get("bare_unit") and WHOLE_NUMBER.fullmatch(str(value)):
        value = f"{value}{key.metadata['bare_unit']}"
    loaded = load_value(key.annotation, value)
    if isinstance(loaded, Limit):
        minimum, maximum = key.metadata.get("minimum"), key.metadata.get("maximum")
        if minimum is not None and loaded < minimum:
            raise SettingError(f"Must be at least {dump(minimum)}, not {dump(loaded)}.")
        if maximum is not None and loaded > maximum:
            raise SettingError(f"Must be at most {dump(maximum)}, not {dump(loaded)}.")
    return loaded


def load_value(annotation: Any, value: object) -> Any:
    """Loads plain data as the type that the annotation names."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return _load_json(value)
    if len(alternatives(annotation)) > 1:
        return _load_union(arguments, value)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return load(annotation, value)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_load_at(index, arguments[0], item) for index, item in enumerate(items))
    if origin in (dict, Mapping):
        if not isinstance(value, Mapping):
            raise SettingError(f"Expected names with values, but found {_describe(value)}.")
        return {str(name): _load_at(str(name), arguments[1], item) for name, item in value.items()}
    if isinstance(value, Mapping | list | tuple) or value is None:
        raise SettingError(f"Expected a single value, but found {_describe(value)}.")
    if origin is Literal:
        choices = {str(choice).lower(): choice for choice in arguments}
        if str(value).lower() not in choices:
            raise SettingError(f"{_describe(value)} is not a choice. {nearest(str(value), choices)}")
        return choices[str(value).lower()]
    return _load_scalar(annotation, value)


def _load_at(step: str | int, annotation: object, value: object) -> object:
    try:
        return load_value(annotation, value)
    except SettingError as error:
        raise error.within(step) from None


def _load_union(options: tuple[object, ...], value: object) -> object:
    """Loads a value as the first option that takes it, among those that are written like it."""
    if type(None) in options and _is_null(value):
        return None
    options = tuple(option for option in options if option is not type(None))
    alike = [option for option in options if _written_as(option) is _written_as(type(value))]
    errors = []
    for option in alike or options:
        try:
            return load_value(option, value)
        except SettingError as error:
            errors.append(error)
    raise errors[0] if len(errors) == 1 else SettingError(" ".join(error.reason for error in errors))


def _written_as(annotation: object) -> type:
    """Whether a type is written as keys with values (dict), as a list (list) or as one value (str)."""
    kind = typing.get_origin(annotation) or annotation
    if kind in (dict, Mapping) or dataclasses.is_dataclass(kind):
        return dict
    return list if kind in (list, tuple) else str


def _load_scalar(kind: type, value: object) -> object:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if kind is str:
        return text
    if kind is timedelta:
        return value if isinstance(value, timedelta) else parse_duration(text)
    if kind is bool and text.lower() in BOOLEANS:
        return BOOLEANS[text.lower()]
    if kind is int and WHOLE_NUMBER.fullmatch(text):
        return int(text.replace("_", ""))
    if kind in (Decimal, float) and NUMBER.fullmatch(text):
        return kind(text)
    if kind is date:
        try:
            return date.fromisoformat(text)
        except ValueError:
            pass
    wanted = {bool: "true or false", int: "a whole number", date: "a date like 2027-01-31"}.get(kind, "a number")
    raise SettingError(f"Expected {wanted}, but found {_describe(value)}.")


def _load_json(value: object) -> object:
    """Loads data that has no declared type. Unquoted scalars become what JSON would make of them."""
    if isinstance(value, Mapping):
        return {str(name): _load_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_load_json(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if number := JSON_NUMBER.fullmatch(value):
        return float(value) if number[2] or number[3] else int(value)
    return None if value.is_null else {"true": True, "false": False}.get(value.lower(), str(value))


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, Bare) and value.is_null)


def _describe(value: object) -> str:
    if isinstance(value, Mapping):
        return "keys with values"
    if isinstance(value, list | tuple):
        return "a list"
    return "nothing" if value is None else repr(str(value)[:80])
