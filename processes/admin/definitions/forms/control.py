"""One setting on a page: what it was, what has been typed, and what is wrong with it."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.contrib.auth.models import User
from django.http import QueryDict

from exports.common.errors import SettingError
from exports.common.shapes import Key, dump, load_key
from processes.admin.definitions.labels import label_of
from processes.definitions.records import SECTIONS
from processes.permissions import Permission, may, visible

# What a browser sends for a control: text, or a list or mapping of texts.
Typed = TypeVar("Typed")
TEMPLATES = "admin/definitions/controls"


@dataclass
class Page:
    """What the controls of one form share."""

    user: User
    # Makes the control for a key. It is handed in, since controls nest in both directions.
    build: Callable[..., "Control"]
    # The form's stored row, for controls that link to other pages.
    row: Any = None
    suggestions: dict[str, Iterable[str]] = field(default_factory=dict)
    _names: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def may_set_privileged_keys(self) -> bool:
        return may(self.user, Permission.SET_PRIVILEGED_KEYS, self.row)

    @cached_property
    def may_see_private_keys(self) -> bool:
        return may(self.user, Permission.SEE_PRIVATE_KEYS, self.row)

    def names(self, section: str) -> list[str]:
        """The names of the section's definitions that the user sees."""
        if section not in self._names:
            rows = visible(self.user, SECTIONS[section].objects.exclude(name=None))
            self._names[section] = list(rows.values_list("name", flat=True))
        return self._names[section]


@dataclass(frozen=True)
class Condition:
    """Says that a control applies only while another has one of these values or, if negated, none of them."""

    decider: "Control"
    values: tuple[str, ...]
    negated: bool = False

    @property
    def holds(self) -> bool:
        return (self.decider.typed in self.values) != self.negated


class Control(Generic[Typed]):
    """The base of all controls.

    One that was left alone gives back its initial value itself, so what a form cannot spell survives it.
    """

    widget = "text"
    # Takes the whole width, with no label beside it.
    is_block = False

    def __init__(self, key: Key, name: str, initial: Any, post: QueryDict | None, page: Page) -> None:
        self.key, self.name, self.initial, self.post, self.page = key, name, initial, post, page
        self.label = label_of(key)
        self.help: str = key.metadata.get("help", "")
        self.is_required = key.required
        self.is_locked = False
        self.conditions: list[Condition] = []
        self.errors: list[str] = []

    def show(self, value: Any) -> Typed:
        """The value as a browser would send it back."""
        raise NotImplementedError

    def collect(self, post: QueryDict) -> Typed:
        """What the browser has sent for it."""
        raise NotImplementedError

    def parse(self) -> object:
        """What was typed, as data of the definition file. None where nothing is given."""
        raise NotImplementedError

    @cached_property
    def shown(self) -> Typed:
        return self.show(self.initial)

    @cached_property
    def typed(self) -> Typed:
        return self.shown if self.post is None else self.collect(self.post)

    @property
    def is_changed(self) -> bool:
        return self.typed != self.shown

    @cached_property
    def value(self) -> Any:
        return self.parse() if self.is_changed else self.initial

    @property
    def is_set(self) -> bool:
        return self.value not in (None, default_of(self.key))

    def check(self) -> None:
        """Notes in `errors` what is wrong with the value."""
        if self.value is None or (self.is_required and self.value in ("", [])):
            if self.is_required and not self.errors:
                self.errors.append("Only an Administrator can set this." if self.is_locked else "Fill this in.")
        elif not self.errors:
            try:
                load_key(self.key, self.value)
            except SettingError as error:
                self.report(error)

    def report(self, error: SettingError) -> None:
        """Shows an error on the control that it is about. Its place starts inside this one."""
        self.errors.append(error.reason)

    def faulty(self) -> Iterator["Control"]:
        """The controls with errors, of this one and those inside it."""
        if self.errors:
            yield self

    @property
    def applies(self) -> bool:
        return all(condition.holds for condition in self.conditions)

    @property
    def rules(self) -> str:
        """The conditions, for the page's script."""
        rules = [[each.decider.name, each.values, each.negated] for each in self.conditions]
        return json.dumps(rules) if rules else ""

    @property
    def template(self) -> str:
        return f"{TEMPLATES}/{self.widget}.html"


class TextControl(Control[str]):
    """A control that a browser sends as one text."""

    def collect(self, post: QueryDict) -> str:
        # A disabled field is not sent.
        return plain_lines(str(post[self.name])) if self.name in post else self.shown


def default_of(key: Key) -> object:
    return None if key.default is dataclasses.MISSING else dump(key.default)


def own_key(name: str, annotation: object, default: object = None, **metadata: object) -> Key:
    """Makes a key for a control that stands for no key of the file."""
    return Key(name, name, annotation, default, metadata)


def plain_lines(text: str) -> str:
    """Text as it comes back from a browser, which changes line ends and cannot hold a NUL."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
