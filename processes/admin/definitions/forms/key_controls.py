"""The controls that are particular to one key."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from django.http import QueryDict

from exports.common.errors import SettingError
from exports.common.shapes import dump
from exports.locations.roots import USER_BEFORE_PASSWORD
from exports.writers.wrapped import format_within
from processes.admin.definitions.forms.control import Control, own_key
from processes.admin.definitions.forms.group import Group
from processes.admin.definitions.forms.values import Choice, Reference, Text
from processes.admin.definitions.labels import place_label
from processes.definitions.connection_strings import written_password
from processes.definitions.records import children
from processes.definitions.secrets.recognising import marks_secret
from processes.definitions.shapes import ProjectDef
from processes.definitions.shapes.exports import DATABASE
from processes.definitions.shapes.project import NO_LAYOUT
from processes.extract.layout import Layout, found_layout
from processes.macros.secrets import is_reference, secrets_in
from processes.models import Project

# No name holds a slash.
OWN_LAYOUT = "/own"
PASSWORD_IN_ADDRESS = re.compile(rf"(:/+{USER_BEFORE_PASSWORD}):.*(?=@)", re.DOTALL)


class Derived(Control[str]):
    """What other controls imply, such as a file's format. The page's script works it out in the same way."""

    def __init__(self, group: Group, name: str) -> None:
        super().__init__(own_key("derived", str), name, None, None, group.page)
        self.shown = self.derive({key: child.shown for key, child in group.children.items() if not child.is_block})
        self.typed = self.derive({key: child.typed for key, child in group.children.items() if not child.is_block})

    def derive(self, typed: dict[str, str]) -> str:
        raise NotImplementedError

    def parse(self) -> None:
        return None


class ExportFormat(Derived):
    def derive(self, typed: dict[str, str]) -> str:
        if typed["kind"] == "connection":
            return DATABASE
        try:
            return format_within(typed["path"].strip(), typed["format"]).name
        except SettingError:
            return ""


class Scheme(Derived):
    def derive(self, typed: dict[str, str]) -> str:
        return typed["root"].strip().lower().partition("://")[0] if "://" in typed["root"] else ""


class Password(Control[str | None]):
    """The control of a stored password, which is never shown.

    None leaves the stored one as it is, and "" removes it.
    """

    widget = "password"

    def show(self, value: object) -> None:
        return None

    def collect(self, post: QueryDict) -> str | None:
        return str(post.get(self.name, "")) or ("" if f"{self.name}_remove" in post else None)

    def parse(self) -> str | None:
        return self.typed

    @property
    def is_stored(self) -> bool:
        return bool(self.page.row and (self.page.row.encrypted_password or self.page.row.password))


class SecretValue(Password):
    """The control of a secret's value. It can be replaced, and not removed."""

    def collect(self, post: QueryDict) -> str | None:
        return str(post.get(self.name, "")) or None

    @property
    def is_stored(self) -> bool:
        return bool(self.page.row and self.page.row.encrypted_value)


class Address(Text):
    """The control of an address.

    People write passwords into them, so one that comes back with an error comes back without it.
    """

    @property
    def displayed(self) -> str:
        return PASSWORD_IN_ADDRESS.sub(r"\1", written_password(self.typed)[0].lstrip(";"))

    def report(self, error: SettingError) -> None:
        self.errors.append(PASSWORD_IN_ADDRESS.sub(r"\1", error.reason))

    @property
    def note(self) -> str:
        is_cut = self.displayed != self.typed.lstrip(";")
        return "The password was taken out of this. Type it under Password." if is_cut else ""


class OptionValue(Text):
    """The value of a Kafka option or a header. A secret that was typed is not sent back with an error."""

    @property
    def displayed(self) -> str:
        option = self.post.get(f"{self.name.removesuffix('value')}name", "") if self.post else ""
        return (
            ""
            if marks_secret(str(option), self.typed) and self.is_changed and not secrets_in(self.typed)
            else self.typed
        )


class SecretText(Text):
    """A reference to a secret, or text that moves into one. Such text is not sent back with an error."""

    @property
    def displayed(self) -> str:
        return self.typed if is_reference(self.typed) else ""

    @property
    def note(self) -> str:
        return "" if self.displayed == self.typed else "Give this again: it is never sent back."


class KeyText(SecretText):
    height = 6


class KeyFile(Text):
    """The path of a key's file. A key that was pasted in its place is not sent back."""

    @property
    def displayed(self) -> str:
        return "" if "-----BEGIN" in self.typed else self.typed


class KeyChoice(Reference):
    _section = "keys"


class LayoutChoice(Reference):
    """A named layout, or one written in place. A project's own has a page to itself, for the sake of the preview."""

    widget = "layout"

    def show(self, value: object) -> str:
        return OWN_LAYOUT if isinstance(value, dict) else str(value or "")

    def choices(self) -> list[tuple[str, str]]:
        return [(OWN_LAYOUT, "Its own layout"), *super().choices()]

    @property
    def has_own(self) -> bool:
        return self.shown == OWN_LAYOUT

    def parse(self) -> object:
        return dump(found_layout()) if self.typed == OWN_LAYOUT else self.typed or None


class ProjectLayout(LayoutChoice):
    """A project's layout, or none."""

    def choices(self) -> list[tuple[str, str]]:
        own, *named = super().choices()
        return [own, (NO_LAYOUT, "None: pass the files on unread"), *named]

    def check(self) -> None:
        if self.typed != NO_LAYOUT:
            super().check()


class JoinLayout(LayoutChoice):
    """A join's layout: a named one, or one that is edited in place."""

    widget = "join_layout"

    @cached_property
    def own(self) -> Control:
        initial = self.initial if isinstance(self.initial, dict) else dump(found_layout())
        control = self.page.build(own_key("layout", Layout), f"{self.name}_own", initial, self.post, self.page)
        control.is_required = True
        return control

    @property
    def is_changed(self) -> bool:
        return super().is_changed or (self.typed == OWN_LAYOUT and self.own.is_changed)

    def parse(self) -> object:
        return self.own.value if self.typed == OWN_LAYOUT else self.typed or None

    def check(self) -> None:
        if self.typed == OWN_LAYOUT:
            self.own.check()
        else:
            super().check()

    def report(self, error: SettingError) -> None:
        (self.own.report if self.typed == OWN_LAYOUT else super().report)(error)

    def faulty(self) -> Iterator[Control]:
        yield from super().faulty()
        yield from self.own.faulty() if self.typed == OWN_LAYOUT else ()


class FieldType(Choice):
    def show(self, value: object) -> str:
        return str(value or "text")


class Projects(Control[list[str]]):
    """Orders and removes the projects on a process's page. Each has its own page for the rest."""

    widget = "projects"
    is_block = True

    def show(self, value: Sequence[object] | None) -> list[str]:
        return [str(index) for index in range(len(value or ()))]

    def collect(self, post: QueryDict) -> list[str]:
        return list(dict.fromkeys(index for index in post.getlist(self.name) if index in self.shown))

    def parse(self) -> list[object]:
        return [self.initial[int(index)] for index in self.typed]

    def check(self) -> None:
        pass

    def report(self, error: SettingError) -> None:
        project = self.value[error.place[0]] if error.place else None
        where = [project["name"], place_label(ProjectDef, error.place[1:], project)] if project else []
        self.errors.append(": ".join(filter(None, [" › ".join(filter(None, where)), error.reason])))

    @property
    def listed(self) -> dict[str, Project]:
        rows = children(self.page.row, "projects") if self.page.row else []
        return {index: rows[int(index)] for index in self.typed}
