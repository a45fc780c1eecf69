"""Knows the signs and codes of currencies, and keeps two currencies out of one column."""

import re
from functools import cache

from processes.extract.values.text import InvalidValue

# The currencies that each sign may stand for.
SIGNS = {
    "$": "USD CAD AUD NZD HKD SGD TWD MXN ARS CLP COP UYU",
    "¥": "JPY CNY",
    "￥": "JPY CNY",
    "kr": "SEK NOK DKK ISK",
    "kr.": "SEK NOK DKK ISK",
    "£": "GBP",
    "€": "EUR",
    "Euro": "EUR",
    "₹": "INR",
    "₽": "RUB",
    "₺": "TRY",
    "₩": "KRW",
    "₪": "ILS",
    "₴": "UAH",
    "₱": "PHP",
    "₫": "VND",
    "₦": "NGN",
    "฿": "THB",
    "US$": "USD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "MX$": "MXN",
    "R$": "BRL",
    "Fr.": "CHF",
    "zł": "PLN",
    "Kč": "CZK",
    "Ft": "HUF",
    "lei": "RON",
    "лв.": "BGN",
    "руб.": "RUB",
    "Rs": "INR PKR LKR NPR",
    "Rs.": "INR PKR LKR NPR",
}
# A sign, or what may be a code.
CURRENCY = f"(?:{'|'.join(map(re.escape, sorted(SIGNS, key=len, reverse=True)))}|[A-Z]{{3}})"


@cache
def currencies_of(written: str) -> frozenset[str]:
    """Give the ISO codes that a sign or a code may stand for. There are none for letters such as PCS."""
    if written in SIGNS:
        return frozenset(SIGNS[written].split())
    from babel.numbers import is_currency

    return frozenset([written] if is_currency(written) else [])


class ColumnCurrency:
    """The currency of a column's first amount that names one. Amounts in another could not be added to it."""

    def __init__(self) -> None:
        self.written = ""
        self._codes: frozenset[str] = frozenset()

    def meet(self, written: str) -> None:
        """Note an amount's currency. Raises InvalidValue if it is not the column's."""
        codes = currencies_of(written)
        if self.written and not codes & self._codes:
            raise InvalidValue(
                f"is in {written}, and others in its column are in {self.written}. "
                "Read the column as text, and part the amount from its currency with formulas."
            )
        self._codes = codes & self._codes or codes
        self.written = self.written or written
