"""How a shape is arranged on a page. A key that its spec does not place is still there, under "More settings"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from processes.admin.definitions.forms.control import Control

MORE = "More settings"


@dataclass(frozen=True)
class Part:
    """A titled section of a form. A line is a key, a "# Heading", an "@template", or a sentence with {keys} in it."""

    title: str
    lines: tuple[str, ...]
    # Closed until it holds something.
    is_folded: bool = False
    # Shown only where this key applies.
    goes_with: str = ""
    # The designer shows these settings, so they are out of sight while it is open.
    is_designed: bool = False


@dataclass(frozen=True)
class When:
    """Says that a key applies only while another control has one of these values."""

    # Of a control beside it or, with dots, inside one.
    key: str
    values: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True, kw_only=True)
class FormSpec:
    """The arrangement, labels and conditions of one shape's form."""

    parts: tuple[Part, ...] = ()
    # How its parts are drawn: "lines", "cards", "tabs", "steps", or "cells" of a table's row.
    style: str = "lines"
    noun: str = "entry"
    # The keys of which exactly one is given, as the choices of a control named "kind".
    kinds: Mapping[str, str] = field(default_factory=dict)
    kind_label: str = "Kind"
    kind_help: str = ""
    # The label of a checkbox named "on", for settings that are there as a whole or not at all.
    switch: str = ""
    # The control that the keys' `only` refers to, and the values that count as its being left empty.
    decider: str = "kind"
    undecided: tuple[str, ...] = ()
    when: Mapping[str, When] = field(default_factory=dict)
    # What does not apply is disabled, and not hidden.
    disables: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    helps: Mapping[str, str] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    controls: Mapping[str, Callable[..., Control]] = field(default_factory=dict)
    # What a new one starts with.
    new_values: Mapping[str, object] = field(default_factory=dict)
    # The only keys to show, if not all.
    only: tuple[str, ...] = ()
    # Changes the form's data so that it follows what was renamed on the page. It gets the controls too.
    follow_renames: Callable[[dict[str, Any], Mapping[str, Control]], None] = lambda data, controls: None


def one_part(*common: str) -> tuple[Part, ...]:
    """The parts of a form that has only one, with no title."""
    return (Part("", common),)
