import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec
from django.db import models

T = TypeVar("T")


class DataField(models.JSONField):
    """JSON stored as text. PostgreSQL's jsonb would reorder keys, such as a layout's columns, and refuses NUL."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: object, connection: object, prepared: bool = False) -> str:
        return json.dumps(value, allow_nan=False)


class StructField(models.Field, Generic[T]):
    """A typed value, stored as JSON text. What does not fit its `shape` is refused when the row is loaded.

    Migrations see plain text, so an old one never reads rows through today's shape.
    """

    def __init__(self, shape: object, empty: Callable[[], T], null: bool = False) -> None:
        super().__init__(null=null)
        self.shape = shape
        self.empty = empty

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: object) -> T: ...  # type: ignore[override]

        def __set__(self, instance: object, value: T) -> None: ...

    def get_internal_type(self) -> str:
        return "TextField"

    def get_default(self) -> T:
        return self.empty()

    def deconstruct(self) -> tuple[str, str, list[object], dict[str, object]]:
        return self.name, "django.db.models.TextField", [], {"null": True} if self.null else {}

    def clone(self) -> models.Field:
        return models.TextField(null=self.null)

    def from_db_value(self, text: str | None, *_: object) -> T | None:
        return None if text is None else msgspec.convert(json.loads(text), self.shape, str_keys=True)

    def get_prep_value(self, value: T | None) -> str | None:
        return None if value is None else encode(value)

    def value_to_string(self, obj: models.Model) -> str:
        return encode(self.value_from_object(obj))

    def to_python(self, value: str | T | None) -> T | None:
        return self.from_db_value(value) if isinstance(value, str) else value


def encode(value: object) -> str:
    """Gives a struct as JSON. Unlike msgspec's own encoder, `json` takes any text that a file's name may hold."""
    return json.dumps(msgspec.to_builtins(value), allow_nan=False)
