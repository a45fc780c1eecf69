"""The values that a process asks for when it is run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from exports.common.errors import SettingError
from exports.common.shapes import nearest, setting
from processes.definitions.shapes.rules import at
from processes.macros.parameters import Parameter, ParameterType

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,59}")


@dataclass(frozen=True, kw_only=True)
class ParameterDef:
    shorthand = "type"

    type: ParameterType = setting("text", help="What kind of value it is.")
    default: str | None = setting(None, help="The value of a run that is given none; if empty, one must be given.")
    choices: tuple[str, ...] = setting((), help="The only values that it may have.")
    description: str = setting("", help="What Run now says about it.")

    def __post_init__(self) -> None:
        for index, choice in enumerate(self.choices):
            with at("choices", index):
                Parameter.of(self.type, choice)
        if self.default is not None:
            with at("default"):
                self.read(self.default)

    @property
    def allowed(self) -> list[str]:
        return [Parameter.of(self.type, choice).text for choice in self.choices]

    def read(self, given: object) -> str:
        """Gives a value as it is stored, or raises SettingError."""
        if given == "" and self.default != "":
            raise SettingError("Give a value.")
        text = Parameter.of(self.type, given).text
        if self.choices and text not in self.allowed:
            raise SettingError(f"{text!r} is not a choice. Choose from: {', '.join(self.allowed[:40])}.")
        return text


def check_names(parameters: Mapping[str, ParameterDef]) -> None:
    seen = set()
    for name in parameters:
        if not NAME.fullmatch(name):
            raise SettingError("A name starts with a letter, and has letters, digits and underscores.", name)
        if name.lower() in seen:
            raise SettingError("This name is used twice. Letter case does not tell names apart.", name)
        seen.add(name.lower())


def defaults_of(parameters: Mapping[str, ParameterDef]) -> dict[str, str]:
    return {name: each.read(each.default) for name, each in parameters.items() if each.default is not None}


def read_values(parameters: Mapping[str, ParameterDef], given: Mapping[str, object]) -> dict[str, str]:
    """Gives the value of every parameter, from those that a person or a program has given and the defaults."""
    names, values = {name.lower(): name for name in parameters}, defaults_of(parameters)
    for written, value in given.items():
        if (name := names.get(written.lower())) is None:
            raise SettingError(f"There is no parameter {written[:80]!r}. {nearest(written, parameters)}")
        with at("parameters", name):
            values[name] = parameters[name].read(value)
    for name in parameters:
        if name not in values:
            raise SettingError("This has no default, so give it a value.", "parameters", name)
    return {name: values[name] for name in parameters}


def typed(parameters: Mapping[str, ParameterDef], stored: Mapping[str, str]) -> dict[str, Parameter]:
    """Gives a run's values as macros take them. A parameter that was added after it started has its default."""
    values = {name.lower(): text for name, text in (*defaults_of(parameters).items(), *stored.items())}
    found = ((name.lower(), each.type) for name, each in parameters.items() if name.lower() in values)
    return {name: Parameter(kind, values[name]) for name, kind in found}
