"""Finds control figures in text, and reads them as people write them."""

import re
from decimal import Decimal

from exports.common.user_patterns import UserPattern

CURRENCY = r"(?:[$€£¥]|[A-Z]{3})?"
FIGURE = re.compile(
    rf"(?P<before>[-+(]?){CURRENCY}(?P<inner>[-+(]?)(?P<digits>[0-9.,]{{1,80}}){CURRENCY}(?P<after>[-+)]|CR|DR|DB)?"
)
# A mainframe writes the sign over the last digit.
OVERPUNCHED = re.compile(r"([0-9.]{1,80})([{}A-R])")
OVERPUNCHES = "{ABCDEFGHI}JKLMNOPQR"


def find_figures(pattern: str, text: str) -> list[str]:
    """List the different texts that the pattern's first group, or else the whole pattern, finds."""
    compiled = UserPattern(pattern, re.MULTILINE)
    lines = "\n".join(text.removeprefix("\ufeff").splitlines())
    found = (match[1 if compiled.groups else 0] for match in compiled.find_all(lines))
    return list(dict.fromkeys(figure.strip() for figure in found if figure and figure.strip()))


def readings(text: str) -> set[Decimal]:
    """Give each number that the text could mean: none, one, or for the like of 1,234 two."""
    text = re.sub(r"""[\s'’"]""", "", text).replace("−", "-").replace("–", "-")
    if punched := OVERPUNCHED.fullmatch(text):
        is_negative, digit = divmod(OVERPUNCHES.index(punched[2]), 10)
        text = f"{'-' if is_negative else ''}{punched[1]}{digit}"
    figure = FIGURE.fullmatch(text)
    if figure is None:
        return set()
    signs = figure["before"] + figure["inner"] + (figure["after"] or "")
    if signs not in ("", "+", "DR", "DB", "-", "()", "CR"):
        return set()
    numbers = {number for marks in (".,", ",.") if (number := _read(figure["digits"], *marks)) is not None}
    return {number.copy_negate() for number in numbers} if signs in ("-", "()", "CR") else numbers


def _read(digits: str, point: str, separator: str) -> Decimal | None:
    # Groups of two before the last are the Indian way. 0,123 is never a hundred and twenty-three.
    grouped = rf"(?!0[{separator}][0-9]{{3}}$)[0-9]{{1,3}}(?:[{separator}][0-9]{{2,3}})*[{separator}][0-9]{{3}}"
    if not re.fullmatch(rf"(?:{grouped}|[0-9]+)(?:[{point}][0-9]*)?|[{point}][0-9]+", digits):
        return None
    return Decimal(digits.replace(separator, "").replace(point, "."))
