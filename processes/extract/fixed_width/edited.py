"""COBOL's pictures of edited numbers, such as $$,$$9.99CR, and how a number is printed in one."""

import re
from dataclasses import dataclass

# An edited number with nothing but signs, a currency, commas between thousands and one point.
EDITED_NUMBER = re.compile(r"B*[S+$£€-]{0,2}[9Z*+$£€-]*(,[9Z*+$£€-]{3})*(?:[.V]([9Z*]+|\++|-+|\$+))?B*([+-]|CR|DB)?")
REPEATED = re.compile(r"(.)\(0*([1-9][0-9]?)\)")
# What the EBCDIC signed digits, +0 to +9 and -0 to -9, look like as text.
PUNCHES = "{ABCDEFGHI}JKLMNOPQR"


@dataclass(frozen=True)
class Picture:
    """A sign or a currency that is repeated floats: it stands next to the first digit, and its others are digits."""

    symbols: tuple[str, ...]
    decimals: int
    floating: str
    # The indexes of the symbols that take a digit.
    places: tuple[int, ...]

    @classmethod
    def of(cls, text: str) -> "Picture | None":
        """None unless it is that of an edited number."""
        spelt = REPEATED.sub(lambda run: run[1] * int(run[2]), text.upper()) if len(text) < 100 else ""
        if not (found := EDITED_NUMBER.fullmatch(spelt)):
            return None
        symbols = tuple(re.findall("CR|DB|.", spelt))
        floating = next((each for each in "+-$£€" if symbols.count(each) > 1), "")
        first = symbols.index(floating) if floating else None
        places = tuple(n for n, each in enumerate(symbols) if each in ("9", "Z", "*", floating) and n != first)
        return cls(symbols, len(found[2] or ""), floating, places) if places else None

    @property
    def width(self) -> int:
        return sum(len(symbol) for symbol in self.symbols if symbol not in ("S", "V"))

    def printed(self, whole: int) -> str | None:
        """Prints a number that is given in units of the last place. None if it has no room for a digit or the sign.

        A zero keeps its last digit, since a blank would be read as no value.
        """
        digits, is_negative = str(abs(whole)).zfill(len(self.places)), whole < 0
        if len(digits) > len(self.places) or (is_negative and {"S", "+", "-", "CR", "DB"}.isdisjoint(self.symbols)):
            return None
        shown = {"+": "+-"[is_negative], "-": " -"[is_negative], "B": " ", "S": "", "V": ""}
        shown |= {mark: mark if is_negative else "  " for mark in ("CR", "DB")}
        digit_at = dict(zip(self.places, digits, strict=True))
        cells = [digit_at.get(n, shown.get(symbol, symbol)) for n, symbol in enumerate(self.symbols)]
        start = next(
            n
            for n, symbol in enumerate(self.symbols)
            if symbol in ("9", ".", "V") or digit_at.get(n, "0") != "0" or n == self.places[-1]
        )
        for n, symbol in enumerate(self.symbols[:start]):
            if symbol in ("Z", "*", ",", self.floating):
                cells[n] = "*" if "*" in self.symbols else " "
        if self.floating and start:
            cells[start - 1] = shown.get(self.floating, self.floating)
        if "S" in self.symbols:
            cells[self.places[-1]] = PUNCHES[int(digits[-1]) + 10 * is_negative]
        return "".join(cells)
