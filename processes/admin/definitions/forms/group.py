"""The controls of one shape."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.http import QueryDict

from exports.common.errors import SettingError
from exports.common.shapes import Key, keys_of, load
from processes.admin.definitions.forms.control import TEMPLATES, Condition, Control, Page, default_of, own_key
from processes.admin.definitions.forms.spec import MORE, FormSpec, Part
from processes.admin.definitions.forms.values import Choice, Flag, Private
from processes.admin.definitions.labels import place_label
from processes.definitions.privileges import PRIVILEGED_KEYS
from processes.definitions.secrets.hiding import PRIVATE_KEYS

SLOT = re.compile(r"\{(\w+)(?::(\w+))?\}")


class Kind(Choice):
    """The choice among keys of which exactly one is given."""

    kinds: Mapping[str, str] = {}

    def choices(self) -> list[tuple[str, str]]:
        return list(self.kinds.items())


@dataclass(frozen=True)
class Piece:
    """Words, a control, or one of a control's choices as a radio button."""

    words: str = ""
    control: Control | None = None
    choice: str = ""


@dataclass(frozen=True)
class Line:
    """One line of a form: a control, a heading, a template or a sentence."""

    control: Control | None = None
    heading: str = ""
    template: str = ""
    pieces: tuple[Piece, ...] = ()

    @property
    def controls(self) -> list[Control]:
        return (
            [self.control]
            if self.control
            else [each.control for each in self.pieces if each.control and not each.choice]
        )

    @property
    def leader(self) -> Control:
        """A sentence's first control. The sentence applies where that does."""
        return next(each.control for each in self.pieces if each.control)


@dataclass(frozen=True)
class DrawnPart:
    """A part of a spec, with its controls filled in."""

    title: str
    lines: list[Line]
    is_folded: bool
    leader: Control | None
    is_designed: bool

    @property
    def controls(self) -> list[Control]:
        return [control for line in self.lines for control in line.controls]

    @property
    def has_errors(self) -> bool:
        return any(any(control.faulty()) for control in self.controls)

    @property
    def is_open(self) -> bool:
        # A name is made up for whatever has none, so it is no sign of a rare setting.
        return self.has_errors or any(each.applies and each.is_set for each in self.controls if each.key.name != "name")


class Group(Control):
    """The control of a whole shape, with a child for each key."""

    widget = "group"
    is_block = True

    def __init__(
        self, key: Key, name: str, initial: object, post: QueryDict | None, page: Page, *, shape: type, spec: FormSpec
    ) -> None:
        super().__init__(key, name, initial, post, page)
        self.shape, self.spec = shape, spec
        data = spec.new_values if initial is None else initial
        self.data: Mapping[str, object] = data if isinstance(data, Mapping) else {getattr(shape, "shorthand", ""): data}
        privileged = {} if page.may_set_privileged_keys else PRIVILEGED_KEYS.get(shape, {})
        locked = {
            *privileged,
            *(other for name, others in privileged.items() if self.data.get(name) for other in others),
        }
        self.children: dict[str, Control] = {}
        if spec.switch:
            switch = own_key("on", bool, False, label=spec.switch.format(label=self.label), help=self.help)
            self.children["on"] = Flag(switch, self._name_of("on"), initial is not None, post, page)
        if spec.kinds:
            self.children["kind"] = self._kind(disabled_choices=set(privileged))
        for each in keys_of(shape).values():
            # A kind such as `indefinitely` is all said by choosing it.
            if (each.name in spec.kinds and each.annotation is bool) or each.name not in (spec.only or [each.name]):
                continue
            given, is_locked = self.data.get(each.name, default_of(each)), each.name in locked
            is_hidden = is_locked and each.name in PRIVATE_KEYS and not page.may_see_private_keys
            build = Private if is_hidden else spec.controls.get(each.name, page.build)
            child = self.children[each.name] = build(
                each, self._name_of(each.name), given, None if is_locked else post, page
            )
            child.label, child.help = spec.labels.get(each.name, child.label), spec.helps.get(each.name, child.help)
            if isinstance(child, Group) and child.spec.switch:
                child.children["on"].help = child.help
            child.is_required |= each.name in spec.kinds or each.name in spec.required
            child.is_locked = is_locked
        if spec.decider in spec.controls and spec.decider not in self.children:
            self.children[spec.decider] = spec.controls[spec.decider](self, self._name_of(spec.decider))
        for child in self.children.values():
            child.conditions = list(self._conditions_of(child.key))

    def group(self, key: str) -> "Group":
        """The child that holds the shape under that key."""
        child = self.children[key]
        assert isinstance(child, Group)
        return child

    def _name_of(self, key: str) -> str:
        return self.name_within(self.name, key)

    @staticmethod
    def name_within(group: str, key: str) -> str:
        return f"{group}{'' if group[-1:] in ('', '-') else '_'}{key}"

    def _kind(self, disabled_choices: set[str]) -> Control:
        spec = self.spec
        given = next((kind for kind in spec.kinds if self.data.get(kind) is not None), next(iter(spec.kinds)))
        key = own_key("kind", str, given, label=spec.kind_label, help=spec.kind_help)
        control = Kind(key, self._name_of("kind"), given, self.post, self.page)
        control.kinds, control.disabled_choices = spec.kinds, disabled_choices - {given}
        return control

    def _conditions_of(self, key: Key) -> Iterator[Condition]:
        spec = self.spec
        if spec.switch and key.name != "on":
            yield Condition(self.children["on"], ("on",))
        if key.name in spec.kinds:
            yield Condition(self.children["kind"], (key.name,))
        if (only := key.metadata.get("only")) and spec.decider in self.children:
            yield Condition(self.children[spec.decider], (*only, *[""] * bool(set(only) & set(spec.undecided))))
        if when := spec.when.get(key.name):
            *path, name = when.key.split(".")
            yield Condition(functools.reduce(Group.group, path, self).children[name], when.values, when.negated)

    @cached_property
    def is_changed(self) -> bool:
        return any(child.is_changed for child in self.children.values() if child.applies)

    @cached_property
    def value(self) -> Any:
        return self.parse() if self.is_changed or (self.initial is None and self.is_required) else self.initial

    def parse(self) -> dict[str, object] | None:
        """The children's values as a mapping, without defaults and without what has just stopped applying."""
        if self.spec.switch and not self.children["on"].typed:
            return None
        data = {name: value for name, value in self.data.items() if name not in (*self.children, *self.spec.kinds)}
        for name, key in keys_of(self.shape).items():
            if name in self.children:
                child = self.children[name]
                is_newly_off = any(not each.holds and each.decider.is_changed for each in child.conditions)
                value = child.value if child.applies else child.initial if name in self.data else None
                if not is_newly_off and value != default_of(key) and (child.applies or value is not None):
                    data[name] = value
            elif name in self.spec.kinds and self.children["kind"].typed == name:
                data[name] = True
        self.spec.follow_renames(data, self.children)
        return data if data or self.spec.switch or self.is_required else None

    def check(self) -> None:
        if self.value is None and not self.is_required:
            return
        for name, child in self.children.items():
            if child.applies and name in keys_of(self.shape):
                child.check()
        if not any(self.faulty()) and not self.spec.only:
            try:
                load(self.shape, self.data if self.value is None else self.value)
            except SettingError as error:
                self.report(error)

    def report(self, error: SettingError) -> None:
        # A fault of a formula as a whole is its expression's.
        child = self.children.get(str(error.place[0]) if error.place else getattr(self.shape, "shorthand", ""))
        if child and child.applies:
            child.report(SettingError(error.reason, *error.place[1:]))
        else:
            where = place_label(self.shape, error.place, self.value)
            self.errors.append(f"{where}: {error.reason}" if where else error.reason)

    def faulty(self) -> Iterator[Control]:
        yield from super().faulty()
        for child in self.children.values():
            if child.applies:
                yield from child.faulty()

    @cached_property
    def parts(self) -> list[DrawnPart]:
        """The spec's parts, and a last one for the keys that it does not place."""
        parts = list(self.spec.parts) or [Part("", tuple(self.children))]
        text = " ".join(line for part in parts for line in part.lines if line[0] not in "#@")
        placed = {*(line for part in parts for line in part.lines), *(slot[0] for slot in SLOT.findall(text))}
        first = tuple(name for name in ("on", "kind") if name in self.children and name not in placed)
        parts[0] = replace(parts[0], lines=first + parts[0].lines)
        if rest := tuple(name for name in keys_of(self.shape) if name in self.children and name not in placed):
            parts.append(Part(MORE, rest, is_folded=True, goes_with="" if not self.spec.switch else rest[0]))
        return [
            DrawnPart(
                part.title, list(self._lines(part)), part.is_folded, self.children.get(part.goes_with), part.is_designed
            )
            for part in parts
        ]

    @property
    def first_part_to_show(self) -> DrawnPart:
        return next((part for part in self.parts if part.has_errors), self.parts[0])

    @property
    def parts_template(self) -> str:
        return f"{TEMPLATES}/parts_as_{self.spec.style}.html"

    def _lines(self, part: Part) -> Iterator[Line]:
        for text in part.lines:
            if text.startswith("#"):
                yield Line(heading=text[2:])
            elif text.startswith("@"):
                yield Line(template=f"admin/definitions/extras/{text[1:]}.html")
            elif "{" in text:
                yield Line(pieces=tuple(self._pieces(text)))
            elif text in self.children:
                yield Line(control=self.children[text])

    def _pieces(self, sentence: str) -> Iterator[Piece]:
        for text in filter(None, re.split(r"\s*(\{.*?\})\s*", sentence)):
            slot = SLOT.fullmatch(text)
            if slot is None:
                yield Piece(text)
            else:
                yield Piece(self.spec.kinds[slot[2]] if slot[2] else "", self.children[slot[1]], slot[2] or "")
