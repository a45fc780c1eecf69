"""Compares a total with its control figure and its bounds."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from exports.common.errors import DataError
from exports.common.shapes import NUMBER, nearest
from processes.staging import StagedFile
from processes.transform.columns import find_column, show
from processes.transform.control_figures import find_figures, readings
from processes.transform.settings import Check, Expected


@dataclass(frozen=True)
class Figure:
    """What a total must equal, and where that was said."""

    value: object
    # Leads up to the value in a sentence: "the trailer says".
    source: str


def fixed_figure(text: str) -> Figure:
    return Figure(Decimal(text) if NUMBER.fullmatch(text) else text, "it must be")


def figure_of(expected: Expected, file: StagedFile, control_text: str | None) -> Figure:
    """Find a file's control figure in its trailer, header or control file.

    Raises DataError unless there is just one.
    """
    if expected.value:
        return fixed_figure(expected.value)
    if expected.header:
        if not file.header_lines:
            raise DataError("the file has no lines above its rows. The layout may lack num_header_lines.")
        return _search(expected.header, "\n".join(file.header_lines), "the header")
    if expected.trailer:
        if not file.trailer_lines:
            raise DataError("the file has no trailer. It may be cut short, or the layout lacks num_trailer_lines.")
        return _search(expected.trailer, "\n".join(file.trailer_lines), "the trailer")
    if expected.file:
        if control_text is None:
            raise DataError(f"its control file, {expected.file}, is missing.")
        return _search(expected.pattern or "", control_text, "the control file")
    record, values = ("trailer", file.trailer_values) if expected.trailer_column else ("header", file.header_values)
    name = expected.trailer_column or expected.header_column or ""
    if not values:
        raise DataError(f"the file has no {record} record. It may be cut short, or the layout lacks `{record}`.")
    column = find_column(name, list(values))
    if column is None:
        raise DataError(f"the {record} has no column {name!r}. {nearest(name, values)}")
    if values[column] is None:
        raise DataError(f"the {record}'s column {column!r} is empty.")
    return Figure(values[column], f"the {record}'s {column} says")


def compare_total(check: Check, total: object, figure: Figure | None) -> tuple[bool, str]:
    """Tell whether the total passes, and give the rest of a sentence that starts with the total."""
    total = _exact(total)
    number = total if isinstance(total, int | Decimal) else None
    verdicts = []
    if figure:
        value = _exact(figure.value)
        verdicts.append((_equals(total, value), f"{figure.source} {value if isinstance(value, str) else show(value)}"))
    if check.at_least is not None:
        verdicts.append(
            (number is not None and number >= check.at_least, f"it must be at least {show(check.at_least)}")
        )
    if check.at_most is not None:
        verdicts.append((number is not None and number <= check.at_most, f"it must be at most {show(check.at_most)}"))
    if failures := [text for passed, text in verdicts if not passed]:
        return False, f"but {' and '.join(failures)}.{_hint(total, figure)}"
    return True, f"and {' and '.join(text for _, text in verdicts)}."


def is_same(value: object, text: object) -> bool:
    """Whether a typed value is the one that a footer writes."""
    return _equals(_exact(value), text)


def show_total(total: object) -> str:
    return show(_exact(total))


def _search(pattern: str, text: str, where: str) -> Figure:
    found = find_figures(pattern, text)
    if not found:
        raise DataError(f"the pattern {pattern} finds nothing in {where}, {show(text)}.")
    if len(found) > 1:
        raise DataError(f"the pattern {pattern} finds both {show(found[0])} and {show(found[1])} in {where}.")
    return Figure(found[0][:200], f"{where} says")


def _exact(value: object) -> object:
    """Turn a float into a decimal of the 15 digits that mean something. Other values stay as they are."""
    return Decimal(f"{value:.15g}") if isinstance(value, float) else value


def _equals(total: object, value: object) -> bool:
    """Whether a total equals a figure. A figure in text is read as a value of the total's type."""
    if total is None:
        return False
    if isinstance(total, bool):
        return str(total).lower() == str(value).lower()
    if isinstance(total, date) and not isinstance(total, datetime):
        return str(value).strip() in (total.isoformat(), total.isoformat().replace("-", ""))
    if not isinstance(total, int | Decimal):
        return str(total) == str(value)
    if not isinstance(value, str):
        return bool(total == value)
    # Accountants print nought as a dash.
    numbers = readings("0" if value == "-" else value)
    # Of a count, 1,000 means a thousand: a file cut to one row must not pass.
    if isinstance(total, int) and numbers:
        return total == max(numbers, key=abs)
    return total in numbers


def _hint(total: object, figure: Figure | None) -> str:
    """Give a likely cause of a difference, as a further sentence, or an empty text."""
    if figure is None or not isinstance(total, int | Decimal) or _equals(total, _exact(figure.value)):
        return ""
    if isinstance(figure.value, str) and figure.value != "-" and not readings(figure.value):
        return " That is not a number."
    if isinstance(total, Decimal) and _equals(total * 100, figure.value):
        return " If that figure has two implied decimal places, multiply the total by 100."
    return ""
