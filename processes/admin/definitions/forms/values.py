"""The controls that hold one value."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Literal, get_args, get_origin

from django.contrib.auth.models import User
from django.http import QueryDict

from exports.common.durations import parse_duration
from exports.common.shapes import Key, alternatives
from processes.admin.definitions.forms.control import Control, Page, TextControl, default_of, plain_lines
from processes.admin.definitions.labels import BLANK_CHOICES, choice_label
from processes.definitions.records import SECTIONS, unknown_name
from processes.definitions.secrets.hiding import hidden
from processes.definitions.shapes.teams import ROLE_KEYS
from processes.models import Process
from processes.permissions import Permission, may_in, team_roles
from processes.timing.cron import zone_names

# Where a space at either end means something.
EXACT = {
    *("delimiter", "field_delimiter", "record_delimiter", "field_optionally_enclosed_by", "escape", "comment_prefix"),
    *("padding_character", "join_with", "pattern", "mask", "unless", "sample"),
    *("header", "trailer", "find", "replace"),
}
DELIMITERS = {"delimiter", "field_delimiter", "record_delimiter"}
PARAGRAPHS = {"description", "query", "sql", "body", "odbc", "host_key"}
CODE = {
    *EXACT,
    *("path", "file", "to", "template", "root", "odbc", "host_key", "query", "sql", "command", "cron", "filters"),
    *("expression", "where", "total", "every_row", "format", "sort_format", "from_name", "expect", "webhook"),
    "ca_file",
}
SHORT = {*DELIMITERS, "field_optionally_enclosed_by", "escape", "padding_character", "join_with", "comment_prefix"}
SHORT |= {"start_cell", "max_rejects", "range", "country", "subdivision", "exchange", "cron", "encoding", "region"}
SHORT |= {"keep_inputs", "record_suffix", "continuation_prefix", "language"}
SHORT |= {"timezone", "password_env", "env", "sort_format", "from_name", "near_usual"}
AMOUNT = re.compile(r"[0-9]{1,9}(\.[0-9]{1,3})?")


def _countries() -> Iterable[str]:
    import holidays

    return holidays.list_supported_countries(include_aliases=False)


def _exchanges() -> Iterable[str]:
    import holidays

    return holidays.list_supported_financial()


SUGGESTIONS: dict[str, Callable[[], Iterable[str]]] = {
    "timezone": zone_names,
    "encoding": lambda: ("utf-8", "utf-8-sig", "utf-16", "windows-1252", "iso-8859-1", "cp037", "cp1047"),
    "num_header_lines": lambda: ("auto", "0", "1"),
    "num_trailer_lines": lambda: ("auto", "0", "1"),
    "language": lambda: ("de", "fr", "es", "it", "nl", "pt", "sv", "da", "pl"),
    "format": lambda: ("%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d.%m.%Y", "%Y-%m-%d %H:%M:%S", "%H:%M"),
    "country": _countries,
    "exchange": _exchanges,
}


class Text(TextControl):
    def show(self, value: object) -> str:
        text = "" if value is None else str(value)
        if self.key.name in DELIMITERS:
            text = text.replace("\t", r"\t").replace("\r", r"\r").replace("\n", r"\n")
        return plain_lines(text)

    def parse(self) -> object:
        if self.key.name in EXACT:
            # An empty quote means none, where another empty setting means its default.
            return self.typed or ("" if default_of(self.key) else None)
        return self.typed.strip() or None

    @property
    def displayed(self) -> str:
        return self.typed

    @property
    def height(self) -> int:
        """In lines; 0 for an input of one line."""
        lines = self.typed.count("\n") + 1
        return min(max(lines, 3), 16) if lines > 1 or self.key.name in PARAGRAPHS else 0

    @property
    def classes(self) -> str:
        is_number = bool({int, Decimal} & set(alternatives(self.key.annotation)))
        size = "amount" if is_number else "short" if self.key.name in SHORT else "long"
        return f"{size} mono" if self.key.name in CODE else size

    @property
    def suggestions(self) -> str:
        name = self.key.name
        if name in SUGGESTIONS and name not in self.page.suggestions:
            self.page.suggestions[name] = SUGGESTIONS[name]()
        return f"suggested-{name}" if name in SUGGESTIONS else ""


class Lines(Text):
    """A list, one entry to a line."""

    def __init__(self, key: Key, name: str, initial: object, post: QueryDict | None, page: Page) -> None:
        super().__init__(key, name, initial, post, page)
        example = ", written like 2027-12-24" if self.key.name == "dates" else ""
        self.help = f"{self.help} One on each line{example}.".strip()

    def show(self, value: object) -> str:
        entries = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else ()
        return plain_lines("\n".join(entry or "" for entry in entries))

    def parse(self) -> list[str | None] | str | None:
        lines = re.split(
            r"[\n,;]" if self.key.name in ("email", "dates", *ROLE_KEYS) else r"\n", self.typed.rstrip("\n")
        )
        entries = [line if self.key.name in EXACT else line.strip() for line in lines]
        if not any(entries):
            return None
        if len(entries) == 1 and str in alternatives(self.key.annotation):
            return entries[0]
        has_gaps = self.key.annotation == tuple[str | None, ...]
        return [entry or None for entry in entries if entry or has_gaps]

    @property
    def height(self) -> int:
        return min(max(self.typed.count("\n") + 1, 2), 12)


class Private(Text):
    """Stands for a command or for data, to a user who may neither see nor change it."""

    def show(self, value: object) -> str:
        shown = hidden(self.key.name, value) or ""
        return shown if isinstance(shown, str) else " ".join(shown)


class Flag(Control[str]):
    widget = "flag"

    def show(self, value: object) -> str:
        return "on" if value else ""

    def collect(self, post: QueryDict) -> str:
        return self.show(self.name in post)

    def parse(self) -> bool:
        return bool(self.typed)


class Choice(TextControl):
    widget = "choice"
    # Shown, and not to be chosen.
    disabled_choices: Iterable[str] = ()

    def show(self, value: object) -> str:
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def parse(self) -> object:
        return {"true": True, "false": False}.get(self.typed) if self._is_boolean else self.typed or None

    def choices(self) -> list[tuple[str, str]]:
        values = ("true", "false") if self._is_boolean else literals_of(self.key.annotation)
        return [(value, choice_label(self.key.name, value)) for value in values]

    @property
    def options(self) -> list[tuple[str, str]]:
        options = self.choices()
        if default_of(self.key) is None and not self.is_required and "" not in dict(options):
            options.insert(0, ("", BLANK_CHOICES.get(self.key.name, "Not set")))
        elif not self.typed and "" not in dict(options):
            options.insert(0, ("", "Choose…"))
        return options if self.typed in dict(options) else [*options, (self.typed, self.typed)]

    @property
    def _is_boolean(self) -> bool:
        return bool in alternatives(self.key.annotation)


class Reference(Choice):
    """The name of another definition, among those that the user sees."""

    def choices(self) -> list[tuple[str, str]]:
        return [(name, name) for name in self.page.names(self._section)]

    def check(self) -> None:
        super().check()
        if self.is_changed and isinstance(self.value, str) and not self.errors:
            names = self.page.names(self._section)
            if self.value not in names:
                self.report(unknown_name(SECTIONS[self._section], self.value, names))

    @property
    def _section(self) -> str:
        return "processes" if self.key.name == "process" else f"{self.key.name}s"


class TeamChoice(Reference):
    """A definition's team. A new one starts in the user's own, unless they may make one that has none."""

    def __init__(self, key: Key, name: str, initial: object, post: QueryDict | None, page: Page) -> None:
        if page.row is None and initial is None:
            initial = first_team_of(page.user)
        super().__init__(key, name, initial, post, page)


class Ticks(Control[list[str]]):
    """A checkbox for each of a list's possible values."""

    widget = "ticks"

    def show(self, value: Sequence[str] | None) -> list[str]:
        return [choice for choice, _ in self.options if choice in (value or ())]

    def collect(self, post: QueryDict) -> list[str]:
        return self.show(post.getlist(self.name))

    def parse(self) -> list[str]:
        return self.typed

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(value, choice_label(self.key.name, value)) for value in literals_of(get_args(self.key.annotation)[0])]


class Duration(Control[dict[str, str]]):
    """A duration, as hours, minutes and seconds."""

    widget = "duration"
    UNITS = ("hours", "minutes", "seconds")

    def show(self, value: str | None) -> dict[str, str]:
        if value is None:
            return dict.fromkeys(self.UNITS, "")
        minutes, milliseconds = divmod(parse_duration(value) // timedelta(milliseconds=1), 60_000)
        amounts = (*divmod(minutes, 60), Decimal(milliseconds) / 1000)
        return {unit: str(amount) for unit, amount in zip(self.UNITS, amounts, strict=True)}

    def collect(self, post: QueryDict) -> dict[str, str]:
        return {unit: str(post.get(f"{self.name}_{unit}", self.shown[unit])).strip() for unit in self.UNITS}

    def parse(self) -> str | None:
        given = {unit: amount.replace(",", ".") for unit, amount in self.typed.items() if amount}
        for unit, amount in given.items():
            if not AMOUNT.fullmatch(amount):
                self.errors.append(f"Expected a number of {unit}, but found {amount[:80]!r}.")
        return "".join(amount + unit[0] for unit, amount in given.items()) or None


def first_team_of(user: User) -> str | None:
    """The team in which the user's new definitions start. None if they may have none."""
    names = (None, *(team.name for team in team_roles(user)))
    return next((name for name in names if may_in(user, name, Permission.ADD, Process)), None)


def literals_of(annotation: object) -> tuple[str, ...]:
    """The values that an annotation's `Literal`s allow."""
    return tuple(value for each in alternatives(annotation) if get_origin(each) is Literal for value in get_args(each))
