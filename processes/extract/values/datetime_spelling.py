"""Parses one date or time as people write it. The machine's locale plays no part."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache

from processes.extract.field import Field, expand_format
from processes.extract.values.languages import in_english
from processes.extract.values.text import InvalidValue

SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = date(1970, 1, 1).toordinal()
# With no `first_year`, 69 is 1969 and 39 is 2039. The years between could be births or due dates.
USUAL_FIRST_YEAR = 1969
OPEN_YEARS = range(40, 69)
LONGEST = 100
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 9)} | {
    "sept": 9
}
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?"
MONTH = r"(?P<b>[a-z]{3,9})\.?"
ZONE = r"(?P<z>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
CLOCK = r"(?P<H>\d\d?)(?::(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?|(?= ?[ap]))(?: ?(?P<p>[ap])\.?m\.?)?"
# `first` and `second` are a day and a month in an unknown order.
CALENDARS = (
    r"(?P<Y>\d{4})(?P<gap>[-/.])(?P<m>\d\d?)(?P=gap)(?P<d>\d\d?)",
    r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<Y>\d{4})",
    r"(?P<first>\d\d?)(?P<gap>[-/])(?P<second>\d\d?)(?P=gap)(?P<Y>\d{4})",
    rf"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?{MONTH}[-/, ]*(?P<Y>\d{{4}})",
    rf"{MONTH}[-/ ]?(?P<d>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<Y>\d{{4}})",
    rf"(?P<Y>\d{{4}})\.?[-/ ]{MONTH}[-/ ](?P<d>\d\d?)\.?",
    r"(?P<Y>\d{4})(?:[年년]|\. ) ?(?P<m>\d\d?)[月월.] ?(?P<d>\d\d?)[日일.]",
    r"(?P<Y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
)
COMPACT = rf"{CALENDARS[-1]}T?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d){ZONE}?"
DB2 = rf"{CALENDARS[0]}[- ](?P<H>\d\d)\.(?P<M>\d\d)\.(?P<S>\d\d)(?:\.(?P<f>\d{{1,12}}))?"
# Days since 1900 or 1904, for the years from 1927 on.
DAY_NUMBER = re.compile(r"\d{5}([.,]\d+)?")
SHORT_YEAR = re.compile(r"\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(?!\d)")
FOREIGN_MONTH = re.compile(r"\d\W+[a-zA-Z]*[^\W\da-zA-Z_][^\W\d]+\W+\d\d")
FLAGS = re.ASCII | re.IGNORECASE


@cache
def spellings(field_type: str, given: str | None) -> list[re.Pattern[str]]:
    """Compile the patterns of a format, or else of all known spellings. Groups are named as strptime's directives."""
    if given:
        return [re.compile(_pattern_of(given), FLAGS)]
    if field_type == "time":
        return [re.compile(CLOCK, FLAGS)]
    patterns = [rf"(?:{WEEKDAY},? )?{calendar}(?:(?:T|,? +){CLOCK} ?{ZONE}?)?" for calendar in CALENDARS]
    return [re.compile(pattern, FLAGS) for pattern in [*patterns, COMPACT, DB2]]


def match_datetime(text: str, field: Field) -> re.Match[str] | None:
    if len(text) > LONGEST:
        return None
    return next(filter(None, (pattern.fullmatch(text) for pattern in spellings(field.type, field.format))), None)


def parse_datetime(text: str, field: Field) -> tuple[int, int | None]:
    """Parse a value to microseconds on the clock since 1970 (a time: since midnight), and any offset from UTC."""
    spaced = " ".join(text.split())
    if field.language and len(spaced) <= LONGEST:
        spaced = in_english(spaced, field.language, keeps_fillers=field.format is not None)
    found = match_datetime(spaced, field)
    month = found and (found.groupdict().get("b") or found.groupdict().get("B"))
    if month.lower() not in MONTHS if month else (found is None and FOREIGN_MONTH.search(spaced)):
        raise InvalidValue(f"has no month's name in {field.language or 'English'}. Set `language`, such as de or fr.")
    if found is None:
        if field.type != "time" and DAY_NUMBER.fullmatch(text):
            raise InvalidValue(
                "is a number, not a date. If it is a spreadsheet's day number, format its cell as a date and save "
                "the file again; if its digits spell a date, set `format`."
            )
        if field.format:
            raise InvalidValue(f"does not fit the `format` {field.format!r}.")
        if field.type != "time" and SHORT_YEAR.match(text):
            raise InvalidValue("has a year of two digits, and so several readings. Set `format`, such as '%d/%m/%y'.")
        raise InvalidValue(f"is not a {field.type} in a known spelling. If it is one, set `format`.")
    parts = {name: value for name, value in found.groupdict().items() if value is not None}
    try:
        clock = _clock(parts, field.round)
        days = 0 if field.type == "time" else _day(parts, field.first_year).toordinal() - EPOCH
        offset = _offset(parts["z"]) if "z" in parts else None
    except (ValueError, KeyError, OverflowError):
        raise InvalidValue(f"is not a {field.type} that exists.") from None
    if field.type == "date" and clock:
        raise InvalidValue("has a time of day, which a date would lose. Use a datetime.")
    if field.type == "time" and offset is not None:
        raise InvalidValue("has a time zone, which a time would lose.")
    if field.type == "time" or days == date.max.toordinal() - EPOCH:
        # Rounding up stops at the last moment that there is.
        clock = min(clock, DAY - 1)
    return days * DAY + clock, offset


def _year(digits: int, first_year: int | None) -> int:
    if first_year is None and digits in OPEN_YEARS:
        raise InvalidValue(f"may be in 19{digits} or 20{digits}. Set `first_year` to the earliest year that occurs.")
    first = first_year or USUAL_FIRST_YEAR
    return first + (digits - first) % 100


def _day(parts: Mapping[str, str], first_year: int | None) -> date:
    """Make a date of matched parts. A day and a month that could be swapped are refused."""
    year = int(parts["Y"]) if "Y" in parts else _year(int(parts["y"]), first_year)
    if "j" in parts:
        day = date(year, 1, 1) + timedelta(int(parts["j"]) - 1)
        if day.year != year:
            raise ValueError
        return day
    if "first" in parts:
        low, high = sorted((int(parts["first"]), int(parts["second"])))
        if 0 < low < high <= 12:
            gap = parts["gap"]
            raise InvalidValue(f"has two readings. Set `format` to '%d{gap}%m{gap}%Y' or '%m{gap}%d{gap}%Y'.")
        return date(year, low, high)
    month = int(parts["m"]) if "m" in parts else MONTHS[(parts.get("b") or parts["B"]).lower()]
    return date(year, month, int(parts.get("d", 1)))


def _clock(parts: Mapping[str, str], rounds: bool) -> int:
    hour, minute, second = int(parts.get("H") or parts.get("I", "0")), int(parts.get("M", 0)), int(parts.get("S", 0))
    if "p" in parts:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (parts["p"] in "pP")
    if hour > 23 or minute > 59 or second > 59:
        raise ValueError
    fraction = parts.get("f", "")
    if fraction[6:].strip("0") and not rounds:
        raise InvalidValue("is finer than a microsecond. Set `round`, or keep it as text.")
    return (hour * 3600 + minute * 60 + second) * SECOND + int(fraction[:6].ljust(6, "0")) + (fraction[6:7] >= "5")


def _offset(zone: str) -> int:
    if zone[0] not in "+-":
        return 0
    hours, minutes = int(zone[1:3]), int(zone[3:].lstrip(":") or 0)
    if hours > 23 or minutes > 59:
        raise ValueError
    return int(f"{zone[0]}1") * (hours * 60 + minutes) * 60 * SECOND


def _pattern_of(given: str) -> str:
    """Turn a `format` into a regular expression."""
    pieces = re.findall(r"%.|\s+|.", expand_format(given).strip())
    is_number = [len(piece) == 2 and piece[0] == "%" and piece[1] in "YymdjHIMSf" for piece in pieces]
    fixed = {
        "%Y": r"(?P<Y>\d{4})",
        "%y": r"(?P<y>\d\d)",
        "%j": r"(?P<j>\d{3})",
        "%f": r"(?P<f>\d{1,9})",
        "%p": r"(?P<p>[ap])\.?m\.?",
        "%b": MONTH,
        "%B": MONTH.replace("<b>", "<B>"),
        "%a": WEEKDAY,
        "%A": WEEKDAY,
        "%z": ZONE,
        "%%": "%",
    }
    pattern = ""
    for index, piece in enumerate(pieces):
        if piece in fixed:
            pattern += fixed[piece]
        elif is_number[index]:
            # With nothing between two numbers, 2026111 could be cut in two ways.
            touches = sum(is_number[max(index - 1, 0) : index + 2]) > 1
            pattern += rf"(?P<{piece[1]}>\d\d{'' if touches else '?'})"
        else:
            pattern += " " if piece.isspace() else re.escape(piece)
    return pattern
