"""The values that a run is given by name."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import load_value

ParameterType = Literal["text", "integer", "decimal", "boolean", "date"]
TYPES: dict[str, type] = {"text": str, "integer": int, "decimal": Decimal, "boolean": bool, "date": date}
LONGEST_TEXT = 1000
MOST_DIGITS = 18


@dataclass(frozen=True)
class Parameter:
    """A value as it is stored and goes into names, with the type that it has in queries and expressions."""

    type: ParameterType
    text: str

    @classmethod
    def of(cls, kind: ParameterType, given: object) -> "Parameter":
        """Reads a value. Equal values get the same text, so 1.50 and 1.5 are not taken for two."""
        value = load_value(TYPES[kind], given)
        text = str(value).lower() if kind == "boolean" else format(value, "f") if kind == "decimal" else str(value)
        if kind == "decimal" and "." in text:
            text = text.rstrip("0").rstrip(".")
        if kind in ("integer", "decimal") and sum(map(str.isdigit, text)) > MOST_DIGITS:
            raise SettingError(f"A number has {MOST_DIGITS} digits at most.")
        if len(text) > LONGEST_TEXT or not text.isprintable():
            raise SettingError(f"A text is one line of at most {LONGEST_TEXT:,} printable characters.")
        return cls(kind, text)

    @property
    def value(self) -> object:
        return load_value(TYPES[self.type], self.text)
