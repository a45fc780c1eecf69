"""Shows a sample in the common encodings, so that a person can state the right one. Nothing here picks it."""

import codecs
import re
from contextlib import closing, suppress

from processes.extract.archives import members, open_bytes
from processes.extract.contract import Limits, Source
from processes.extract.decoding import BLOCK_BYTES, WIDE_TEXT
from processes.extract.file_kinds import kind_of

COMMON = ("utf-8", "windows-1252", "iso-8859-15", "windows-1250", "windows-1251", "cp850", "mac-roman")
WIDE = ("utf-16", "utf-16-le", "utf-16-be")
LINE_LENGTH = 60
EBCDIC_SPACE_AND_DIGITS = bytes([0x40, *range(0xF0, 0xFA)])
ASCII_MARKS_AND_DIGITS = b" \r\n\t,;0123456789"


def lines_by_encoding(source: Source, limits: Limits) -> dict[str, str]:
    """Give a telling line of the sample in each common encoding that can read it. Empty where none is to choose."""
    data = _start(source, limits)
    if kind_of(data):
        return {}
    is_wide = bool(WIDE_TEXT.match(data))
    lines = {}
    for encoding in WIDE if is_wide else () if data.isascii() else COMMON:
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(data).removeprefix("\ufeff")
            at = found.start() if (found := re.search(r"[^\0-\x7f]", text)) else 0
            before = re.split("[\r\n]", text[max(at - LINE_LENGTH // 2, 0) : at])[-1]
            lines[encoding] = before + re.split("[\r\n]", text[at : at + LINE_LENGTH // 2])[0]
    return lines


def looks_like_mainframe_data(source: Source, limits: Limits) -> bool:
    """Whether a file is EBCDIC or full of binary numbers, which no choice of encoding turns into lines of text."""
    data = _start(source, limits)[:8192]
    if kind_of(data) or WIDE_TEXT.match(data) or "\ufffd" not in data.decode(errors="replace")[:-1]:
        return False
    ebcdic, plain = (sum(map(data.count, marks)) for marks in (EBCDIC_SPACE_AND_DIGITS, ASCII_MARKS_AND_DIGITS))
    return ebcdic > 3 * plain or data.count(0) > max(len(data) // 50, 1)


def _start(source: Source, limits: Limits) -> bytes:
    with closing(members(source, limits)) as files, open_bytes(next(files)) as file:
        data = file.read(BLOCK_BYTES)
    # A PDF states the encodings of its text.
    return b"" if b"%PDF-" in data[:1024] else data
