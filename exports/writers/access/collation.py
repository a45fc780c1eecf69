"""Index keys. pyopenvba knows only the text order of Access 2000 to 2007, and would use it for any file.

Access 2010 and later order text by other weights, in the same layout:

    flag, a weight for each character, 01, accents, [01 01 01, places of hyphens and apostrophes], 00
"""

import string
import unicodedata
from collections.abc import Sequence

from pyopenvba.access._index import encode_key
from pyopenvba.access._tdef import TYPE_TEXT, ColumnDef
from pyopenvba.access_read import AccessError

GENERAL = 1033
VERSION_2010 = 256
LONGEST_KEY = 510


def _weights(group: int, characters: str, weights: str) -> dict[str, bytes]:
    return {c: bytes((group, weight)) for c, weight in zip(characters, bytes.fromhex(weights), strict=True)}


WEIGHTS = {
    **_weights(0x07, " \xa0\t\n\r", "02 04 05 06 09"),
    **_weights(0x07, '!"#$%&()*,./:;?@', "1c 1d 1f 21 23 25 27 2a 2d 2f 33 35 37 3a 3c 3e"),
    **_weights(0x07, "[\\]^_`{|}~¡¿¢£¥", "3f 41 42 43 44 48 4a 4c 4e 50 51 57 97 98 9a"),
    **_weights(0x08, "+<=>±«»×÷", "03 0e 12 14 17 18 1a 1c 1d"),
    **_weights(0x0A, "§©®°µ", "06 07 09 0a 0b"),
    **_weights(0x0D, string.digits, "17 19 1a 1b 1c 1d 1e 1f 20 21"),
    **_weights(0x0E, "abcdefghijklm", "02 09 0a 1a 21 23 25 2c 32 35 36 48 51"),
    **_weights(0x0E, "nopqrstuvwxyz", "70 7c 7e 89 8a 91 99 9f a2 a4 a6 a7 a9"),
}
# Acute, grave, circumflex, diaeresis, tilde, ring, cedilla, stroke.
ACCENTS = dict(
    zip("\u0301\u0300\u0302\u0308\u0303\u030a\u0327\u0338", b"\x0e\x0f\x12\x13\x19\x1a\x1c\x21", strict=True)
)
NO_ACCENT = 0x02
SPELT_OUT = str.maketrans({"ß": "ss", "æ": "ae", "þ": "th", "ø": "o\u0338"})
# These have no weight, and only break ties.
TIE_BREAKERS = {"'": 0x80, "-": 0x82}


def index_key(values: Sequence[object], columns: Sequence[tuple[ColumnDef, bool]]) -> bytes:
    """The bytes by which an index sorts these values. Raises AccessError for text that it cannot order."""
    key = b""
    for value, (column, ascending) in zip(values, columns, strict=True):
        order = (column.sort_order, column.sort_version)
        if column.type_code != TYPE_TEXT or not isinstance(value, str) or order == (GENERAL, 0):
            key += encode_key([value], [(column, ascending)])
        elif order == (GENERAL, VERSION_2010):
            text = _key_2010(value)
            key += b"\x7f" + text if ascending else b"\x80" + bytes(byte ^ 0xFF for byte in text)
        else:
            raise AccessError("only the sort order General is supported for indexed text. Change it in Access")
    if len(key) > LONGEST_KEY:
        raise AccessError("the value is too long for its index")
    return key


def _key_2010(text: str) -> bytes:
    weights, accents, ties = bytearray(), bytearray(), bytearray()
    for character in unicodedata.normalize("NFD", text.rstrip(" ").lower()).translate(SPELT_OUT):
        if character in WEIGHTS:
            weights += WEIGHTS[character]
            accents.append(NO_ACCENT)
        elif character in ACCENTS and accents[-1:] == bytes([NO_ACCENT]):
            accents[-1] = ACCENTS[character]
        elif character in TIE_BREAKERS:
            ties += (0x8007 + 4 * len(accents)).to_bytes(2, "big") + bytes((0x06, TIE_BREAKERS[character]))
        else:
            raise AccessError(
                f"{character!r} cannot be indexed in the sort order of Access 2010. In Access, remove the index, "
                "or choose the sort order General - Legacy and compact the database"
            )
    ending = b"\x01\x01\x01" + ties if ties else b""
    return bytes(weights + b"\x01" + accents.rstrip(bytes([NO_ACCENT])) + ending + b"\x00")
