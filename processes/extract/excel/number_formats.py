"""What a cell's number format shows of its number."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

# The formats that a workbook refers to by number alone. Those of dates are of no concern here.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 45: "mm:ss", 47: "mm:ss.0"}
BUILT_IN |= dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0") | dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00")
BUILT_IN |= dict.fromkeys((18, 19, 20, 21), "h:mm")
TOKEN = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].|(?i:general|AM/PM|A/P)|.', re.DOTALL)
CONDITION = re.compile(r"\[([<>]?)(=?)(\d+)\]")
PLACEHOLDERS = ("0", "#", "?")
ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def shows_time_of_day(code: str) -> bool:
    """Whether it shows a time and no date. [h]:mm is known for a duration without our help."""
    letters = "".join(token.lower() for token in _sections(code)[0] if len(token) == 1)
    return bool(re.search("[hs]", letters)) and not re.search("[dy]", letters)


def sets_digits(code: str) -> bool:
    """Whether it says which digits are shown. General, dates, fractions and powers of ten do not."""
    plain = "".join(token for token in _sections(code)[0] if len(token) == 1)
    return bool(re.search("[0#]", plain)) and not re.search(r"(?i)[dyhs@]|e[-+]|\?/|[0#],+(?![0#,])", plain)


def pads_with_zeros(code: str) -> bool:
    """Whether it is one of codes, such as 00000 for postcodes."""
    tokens = _sections(code)[0]
    return sets_digits(code) and tokens.count("0") > 1 and not {".", ",", "%"} & set(tokens)


def shown_digits(value: float, code: str) -> str:
    """Write a number with the digits that its format shows.

    A code keeps the marks between its digits. An amount gets no grouping or currency, which go by who looks at it.
    """
    tokens = _section_for(value, code)
    whole, point, fraction = "".join(token for token in tokens if token in (*PLACEHOLDERS, ".")).partition(".")
    number = Decimal(f"{abs(value):.15g}").scaleb(2 * ("%" in tokens))
    number = number.quantize(Decimal(1).scaleb(-len(fraction.replace(".", ""))), context=ROUNDING)
    digits, _, places = f"{number:f}".partition(".")
    digits = digits.lstrip("0").rjust(len(whole.lstrip("#?")), "0")
    sign = "-" * (value < 0 and number != 0)
    if not point and not {",", "%"} & set(tokens):
        return sign + _masked(digits or "0", tokens)
    places = places.rstrip("0").ljust(len(fraction.rstrip("#?")), "0")
    return f"{sign}{digits or 0}{'.' * bool(places)}{places}{'%' * ('%' in tokens)}"


def _masked(digits: str, tokens: list[str]) -> str:
    """Put digits in the places of a format such as 000-00-0000, from the right."""
    first = next(index for index, token in enumerate(tokens) if token in PLACEHOLDERS)
    pieces = []
    for index, token in reversed(list(enumerate(tokens))):
        if token in PLACEHOLDERS:
            taken = len(digits) if index == first else 1
            pieces.append(digits[-taken:])
            digits = digits[:-taken]
        elif token[0] not in "[_*":
            pieces.append(token.strip('"') if token[0] == '"' else token[-1])
    return "".join(reversed(pieces)).strip()


def _section_for(value: float, code: str) -> list[str]:
    """Pick the section whose condition the value meets, as in [<=99999]00000;00000-0000."""
    sections = _sections(code)
    for tokens in sections:
        condition = next(filter(None, map(CONDITION.fullmatch, tokens)), None)
        side = condition and ("<" if value < int(condition[3]) else ">" if value > int(condition[3]) else "=")
        if condition is None or side in condition.group(1, 2):
            return tokens if set(tokens) & set(PLACEHOLDERS) else sections[0]
    return sections[0]


@lru_cache(1024)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections
