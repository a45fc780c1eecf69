"""Works out how an elementary item is stored, from its PIC and USAGE."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import TypedDict

from processes.extract.binary.copybook.parser import Item
from processes.extract.fixed_width.column import INTEGER_WIDTHS, MAX_DIGITS
from processes.extract.fixed_width.edited import EDITED_NUMBER, Picture

SYMBOL = re.compile(r"(CR|DB|[AXNG9SVPZB0/,.+*$£€E-])(?:\(0*([1-9][0-9]{0,8})\))?")
PLAIN_NUMBER = re.compile(r"S?(V?P+9+|9+P+V?|9*V?9*)")
BINARY = ("COMP", "COMP-0", "COMP-4", "COMP-5", "BINARY")
PACKED = ("COMP-3", "PACKED-DECIMAL")
FLOAT_WIDTHS = {"COMP-1": 4, "COMP-2": 8}
# No number has a longer picture.
LONGEST_RUN = 100


class ColumnKeys(TypedDict, total=False):
    """A `Column` as plain data, with the keys that have their defaults left out."""

    offset: int
    width: int
    data_type: str
    decimals: int
    sign_format: str
    signed: bool
    picture: str
    depends_on: str
    occurrence: int
    moved_by: dict[str, int]
    when: dict[str, list[str]]
    null_if_invalid: bool


@dataclass(frozen=True)
class Storage:
    """The bytes that an item takes, and how a column reads them."""

    width: int
    # A column's keys, other than offset and width. None if no data type reads it.
    keys: ColumnKeys | None = field(default_factory=ColumnKeys)
    note: str = ""
    # The boundary that SYNCHRONIZED moves it to.
    boundary: int = 1


def storage(item: Item) -> Storage:
    """Work out an item's storage. An unknown width is a DataError, since every later offset depends on it."""
    usage = item.usage or "DISPLAY"
    if usage in FLOAT_WIDTHS:
        return Storage(FLOAT_WIDTHS[usage], {"data_type": "float"}, boundary=FLOAT_WIDTHS[usage])
    if usage in ("INDEX", "POINTER"):
        return Storage(4, None, f"{usage} is an address, of 4 bytes on a mainframe", 4)
    if not item.picture:
        raise item.fault("It has no PIC and no items under it, so its width cannot be told.")
    if SYMBOL.sub("", item.picture):
        raise item.fault(f"PIC {item.picture[:40]} is not understood, so its width cannot be told.")
    runs = [(symbol, int(times or 1)) for symbol, times in SYMBOL.findall(item.picture)]
    symbols = "".join(symbol * min(times, LONGEST_RUN) for symbol, times in runs)
    width = sum(len(symbol) * times for symbol, times in runs if symbol not in "SVP")
    if not width:
        raise item.fault(f"PIC {item.picture} takes no bytes.")
    if usage in ("NATIONAL", "DISPLAY-1") or {"N", "G"} & set(symbols):
        return Storage(2 * (width + item.is_sign_separate), None, "its characters take two bytes each")
    if width <= LONGEST_RUN and PLAIN_NUMBER.fullmatch(symbols):
        return _number(item, usage, symbols)
    if usage in ("COMP-X", "COMP-5") and set(symbols) == {"X"}:
        return _integer(width, {"data_type": "unsigned_integer"})
    if usage != "DISPLAY":
        raise item.fault(f"The width of PIC {item.picture[:40]} {usage} cannot be told.")
    width += item.is_sign_separate
    if width <= MAX_DIGITS and (edited := EDITED_NUMBER.fullmatch(symbols)):
        keys = _with_decimals("printed_decimal", len(edited[2] or ""))
        if Picture.of(item.picture) and not (item.is_sign_separate or item.sign == "leading"):
            keys["picture"] = item.picture
        return Storage(width, keys)
    return Storage(width)


def _number(item: Item, usage: str, symbols: str) -> Storage:
    digits, places = symbols.count("9"), symbols.removeprefix("S")
    if places.removeprefix("V").startswith("P"):
        decimals = digits + places.count("P")
    else:
        decimals = len(places.partition("V")[2]) - places.count("P")
    is_signed = symbols.startswith("S")
    integer = _with_decimals("integer" if is_signed else "unsigned_integer", decimals)
    least_bytes = next(width for width in count(1) if 256**width >= 10**digits * (1 + is_signed))
    if usage in BINARY and digits <= 18:
        width = 2 if digits <= 4 else 4 if digits <= 9 else 8
        found = Storage(width, integer, boundary=min(width, 4))
    elif usage in BINARY:
        width = next(width for width in count(9) if 256**width >= 2 * 10**digits)
        found = Storage(width, integer, f"compilers differ on a binary of over 18 digits; {width} bytes are taken")
    elif usage == "COMP-X":
        found = _integer(least_bytes, integer)
    elif usage in PACKED:
        found = Storage(digits // 2 + 1, _with_decimals("packed_decimal", decimals) | {"signed": is_signed})
    elif usage == "COMP-6" and not is_signed:
        found = Storage((digits + 1) // 2, None, "COMP-6 is a packed decimal with no sign")
    elif usage == "DISPLAY":
        keys = _with_decimals("zoned_decimal", decimals) | {"signed": is_signed or item.is_sign_separate}
        if item.sign == "leading" or item.is_sign_separate:
            keys["sign_format"] = (item.sign or "trailing") + "_separate" * item.is_sign_separate
        found = Storage(digits + item.is_sign_separate, keys)
    else:
        raise item.fault(f"The width of {usage} cannot be told.")
    if digits + places.count("P") <= MAX_DIGITS:
        return found
    return Storage(found.width, {} if usage == "DISPLAY" else None, f"it has over {MAX_DIGITS} digits")


def _integer(width: int, keys: ColumnKeys) -> Storage:
    return Storage(width, keys) if width in INTEGER_WIDTHS else Storage(width, None, f"it is a {width}-byte integer")


def _with_decimals(data_type: str, decimals: int) -> ColumnKeys:
    return {"data_type": data_type, "decimals": decimals} if decimals else {"data_type": data_type}
