"""Repeating rows: lists of shapes, and names with values."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

from django.http import QueryDict

from exports.common.errors import SettingError
from exports.common.shapes import JSON_NUMBER, Key, setting
from processes.admin.definitions.forms.control import Control, Page, own_key
from processes.admin.definitions.forms.group import Group
from processes.admin.definitions.forms.spec import FormSpec

# A stored row goes by its index, and one added on the page by n and a number.
ROW_ID = re.compile(r"n?[0-9]{1,6}")


class Rows(Control[list[str]]):
    """The control of a list of shapes, with a group for each row."""

    widget = "rows"
    is_block = True

    def __init__(
        self, key: Key, name: str, initial: object, post: QueryDict | None, page: Page, *, shape: type, spec: FormSpec
    ) -> None:
        super().__init__(key, name, initial, post, page)
        self.shape, self.spec = shape, spec
        self.stored = dict(enumerate(self.entries(initial)))

    def entries(self, value: Any) -> Sequence[object]:
        """The data of each row."""
        return list(value or ())

    def show(self, value: object) -> list[str]:
        return [str(index) for index in self.stored]

    def collect(self, post: QueryDict) -> list[str]:
        return list(dict.fromkeys(filter(ROW_ID.fullmatch, post.getlist(self.name))))

    @cached_property
    def rows(self) -> dict[str, Group]:
        return {row_id: self._row(row_id, self.post) for row_id in self.typed}

    @property
    def placeholder(self) -> str:
        """Stands for the row's number in the blank row that the page copies."""
        return f"~{self.name.count('-')}~"

    @cached_property
    def blank(self) -> Group:
        return self._row(self.placeholder, None)

    def _row(self, row_id: str, post: QueryDict | None) -> Group:
        initial = self.stored.get(int(row_id), self.spec.new_values) if row_id.isdigit() else self.spec.new_values
        key = own_key(self.key.name, self.shape, label=self.label)
        row = Group(key, f"{self.name}-{row_id}-", initial, post, self.page, shape=self.shape, spec=self.spec)
        row.is_required = True
        return row

    @cached_property
    def is_changed(self) -> bool:
        return self.typed != self.shown or any(row.is_changed for row in self.rows.values())

    @property
    def renames(self) -> dict[str, str]:
        """The new name of each stored row whose name has been changed, by its old one."""
        names = (row.children["name"] for row in self.rows.values())
        return {name.initial: name.value for name in names if name.initial and name.value and name.is_changed}

    def parse(self) -> object:
        return [row.value for row in self.rows.values()] or None

    def check(self) -> None:
        for row in self.rows.values():
            row.check()
        if self.value is None or self.value == {}:
            super().check()

    def report(self, error: SettingError) -> None:
        step, rows = next(iter(error.place), None), list(self.rows.values())
        if isinstance(step, int) and step < len(rows):
            rows[step].report(SettingError(error.reason, *error.place[1:]))
        else:
            self.errors.append(error.reason)

    def faulty(self) -> Iterator[Control]:
        yield from super().faulty()
        for row in self.rows.values():
            yield from row.faulty()


class NamedRows(Rows):
    """The control of a mapping. Each row has a `name`, and either a shape's keys or one `value`."""

    def entries(self, value: Mapping[str, object] | None) -> Sequence[object]:
        key = getattr(self.shape, "shorthand", "value")
        return [
            {"name": name, **(item if isinstance(item, dict) else {key: item})} for name, item in (value or {}).items()
        ]

    @property
    def added_names(self) -> list[str]:
        """The names in the rows that were added on the page, and still stand at its end."""
        last = takewhile(lambda row_id: not row_id.isdigit(), reversed(self.rows))
        return [self.rows[row_id].value["name"] for row_id in last]

    def item(self, row: Group) -> object:
        data = {key: value for key, value in row.value.items() if key != "name"}
        return data.get("value", "") if "value" in row.children else data

    def parse(self) -> object:
        return self._by_name() or None

    def _by_name(self) -> dict[str | None, object]:
        named: dict[str | None, object] = {}
        for row in self.rows.values():
            name = row.value.get("name", "")
            if name and name in named:
                row.children["name"].errors.append("This name is used twice.")
            named[name] = self.item(row)
        return named

    def report(self, error: SettingError) -> None:
        names = [row.value.get("name") for row in self.rows.values()]
        if error.place and error.place[0] in names:
            error = SettingError(error.reason, names.index(error.place[0]), *error.place[1:])
        super().report(error)


@dataclass(frozen=True, kw_only=True)
class PickedColumn:
    name: str = setting(label="Column", help="The column to export.")
    new_name: str = setting("", label="Rename to", help="Its name in the destination; if empty, the same.")


class PickedColumns(Rows):
    """The control of an export's columns, each with an optional new name."""

    def entries(self, value: Any) -> Sequence[object]:
        entries = [value] if isinstance(value, dict) else value or ()
        pairs = [pair for entry in entries for pair in ({entry: ""} if isinstance(entry, str) else entry).items()]
        return [{"name": old, "new_name": new} for old, new in pairs]

    def parse(self) -> object:
        pairs = [(row.value.get("name", ""), row.value.get("new_name")) for row in self.rows.values()]
        return [{old: new} if new else old for old, new in pairs] or None


@dataclass(frozen=True, kw_only=True)
class DataEntry:
    name: str = setting("", help="What the handler knows it by. One row with no name is the whole of the data.")
    holds: Literal["text", "number", "boolean", "json"] = setting(
        "text", label="Type", help="What kind of value it is; lists and nested values are written as JSON."
    )
    value: str = setting("", help="The value; for yes or no, write true or false.")


class Data(NamedRows):
    """The control of what a handler or a webhook is given."""

    def entries(self, value: object) -> Sequence[object]:
        items = value if isinstance(value, dict) else {} if value is None else {"": value}
        kinds = {str: "text", int: "number", float: "number", bool: "boolean"}
        return [
            {
                "name": name,
                "holds": kinds.get(type(item), "json"),
                "value": item if isinstance(item, str) else json.dumps(item),
            }
            for name, item in items.items()
        ]

    def item(self, row: Group) -> object:
        holds, text = row.value.get("holds", "text"), row.value.get("value") or ""
        if holds == "text":
            return text
        try:
            if (holds == "number" and not JSON_NUMBER.fullmatch(text)) or (
                holds == "boolean" and text not in ("true", "false")
            ):
                raise ValueError(text)
            return json.loads(json.dumps(json.loads(text), allow_nan=False))
        except (ValueError, RecursionError):
            wanted = {"number": "a number", "boolean": "true or false"}.get(holds, 'JSON, such as [1, "two"]')
            row.children["value"].errors.append(f"Expected {wanted}, but found {text[:80]!r}.")
            return None

    def parse(self) -> object:
        named = self._by_name()
        unnamed = [row for row in self.rows.values() if not row.value.get("name")]
        for row in unnamed if len(self.rows) > 1 else ():
            row.children["name"].errors.append("Fill this in.")
        return named.get("", named.get(None)) if unnamed else named or None

    def check(self) -> None:
        for row in self.rows.values():
            row.check()


def with_name(inner: object, name_help: str, value_help: str = "") -> type:
    """The shape of a row of a mapping whose values are `inner`."""
    fields: list[tuple[str, object, object]] = [("name", str, setting(help=name_help))]
    if not dataclasses.is_dataclass(inner):
        fields.append(("value", inner, setting(help=value_help)))
    bases = (inner,) if isinstance(inner, type) and dataclasses.is_dataclass(inner) else ()
    return dataclasses.make_dataclass("Named", fields, bases=bases, frozen=True, kw_only=True)
