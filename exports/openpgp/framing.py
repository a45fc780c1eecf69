"""Looks at the packets of a message without opening it (RFC 9580, sections 4.2 and 6.2).

Sequoia also takes a message that was never encrypted, and passes over all that follows the first. This refuses both.
"""

import binascii
import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from exports.common.errors import DataError

BEGIN, END = b"-----BEGIN PGP MESSAGE-----", b"-----END PGP MESSAGE-----"
START_BYTES = LONGEST_LINE = 64 * 1024
RECIPIENT, PASSWORD, UNPROTECTED, MARKER, PROTECTED, OCB, PADDING = 1, 3, 9, 10, 18, 20, 21
NEW_FORMAT = 0x40
MOST_RECIPIENTS = 1000
HIDDEN_RECIPIENT = "0" * 16
DAMAGED = "It is damaged or cut short. Ask for it again."
NOT_ENCRYPTED = "It is not encrypted with OpenPGP, and the input has `decrypt`."
SEVERAL = "More follows its encrypted message, as when two files are joined. Ask for one message in each file."
CHANGED = "It has been changed or damaged since it was encrypted, or is compressed with bzip2. Ask for it again."
NO_CHECK = "It has no integrity check (MDC), so a change would go unseen. Have the sender turn that on."
# More than the session key takes, when it is encrypted for the largest of keys.
RECIPIENT_BYTES = 4096


@dataclass(frozen=True)
class Message:
    """A binary file that is one whole, protected message."""

    path: Path
    # The body of each packet that holds the session key for somebody.
    sessions: tuple[bytes, ...]
    # Where the encrypted packet starts.
    start: int
    is_ocb: bool

    @property
    def recipients(self) -> list[str]:
        """The IDs of the keys that it is for."""
        return list(map(_key_id, self.sessions))

    def sessions_for(self, key_id: str) -> list[bytes]:
        return [each for each in self.sessions if _key_id(each) in (key_id, HIDDEN_RECIPIENT)]

    def body(self) -> Iterator[bytes]:
        """Streams the encrypted packet, without its tag and lengths."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            for length in _parts(file, _number(file, 1)):
                yield from (file.read(min(START_BYTES, length - done)) for done in range(0, length, START_BYTES))


def as_binary(message: Path, spare: Path) -> Path:
    """Gives the message itself or, if it is armoured, `spare` with its bytes."""
    with message.open("rb") as file:
        start = file.read(START_BYTES).removeprefix(codecs.BOM_UTF8)
        # A packet's first byte has its top bit set.
        if start[:1] >= b"\x80" or BEGIN not in start:
            return message
        file.seek(file.tell() - len(start) + start.index(BEGIN) + len(BEGIN))
        with spare.open("wb") as binary:
            binary.writelines(_decoded(iter(lambda: file.readline(LONGEST_LINE), b"")))
    return spare


def message_in(path: Path) -> Message:
    sessions: list[bytes] = []
    with path.open("rb") as file:
        for number in range(MOST_RECIPIENTS):
            place = file.tell()
            tag, start = _packet(file, (RECIPIENT, PASSWORD, MARKER, UNPROTECTED, PROTECTED, OCB))
            if tag == UNPROTECTED and number:
                raise DataError(NO_CHECK)
            if tag in (PROTECTED, OCB) and number:
                _refuse_more(file)
                return Message(path, tuple(sessions), place, tag == OCB)
            if tag not in (RECIPIENT, PASSWORD, MARKER):
                raise DataError(DAMAGED if number else NOT_ENCRYPTED)
            sessions += [start] if tag == RECIPIENT else []
    raise DataError(DAMAGED)


def _decoded(lines: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for line in map(bytes.strip, lines):
        if line.startswith(END):
            if BEGIN in line or any(BEGIN in each for each in lines):
                raise DataError(SEVERAL)
            return
        # A header has a colon, and the checksum is = with four characters.
        if b":" not in line and not (line.startswith(b"=") and len(line) == 5):
            rest += line
            whole = len(rest) - len(rest) % 4
            try:
                yield binascii.a2b_base64(rest[:whole])
            except binascii.Error:
                break
            rest = rest[whole:]
    raise DataError(DAMAGED)


def _packet(file: BinaryIO, wanted: tuple[int, ...]) -> tuple[int | None, bytes]:
    """Moves past one packet, and gives its tag and first bytes. The tag is None if no wanted packet starts here."""
    first = int.from_bytes(file.read(1))
    tag = first & 0x3F if first & NEW_FORMAT else first >> 2 & 0x0F
    if not first & 0x80 or tag not in wanted:
        return None, b""
    start = b""
    for length in _parts(file, first):
        start = start or file.read(min(length, RECIPIENT_BYTES))
    return tag, start


def _parts(file: BinaryIO, first: int) -> Iterator[int]:
    """Stops at each part of the packet whose first byte has been read, and yields the part's length."""
    size, has_more = os.fstat(file.fileno()).st_size, True
    while has_more:
        if first & NEW_FORMAT:
            length, has_more = _length(file)
        else:
            length = size - file.tell() if first & 3 == 3 else _number(file, 1 << (first & 3))
            has_more = False
        end = file.tell() + length
        if end > size:
            raise DataError(DAMAGED)
        yield length
        file.seek(end)


def _length(file: BinaryIO) -> tuple[int, bool]:
    """Reads a length of the new format, and tells whether another part of the packet follows this one."""
    first = _number(file, 1)
    if first < 192:
        return first, False
    if first < 224:
        return (first - 192 << 8) + _number(file, 1) + 192, False
    return (_number(file, 4), False) if first == 255 else (1 << (first & 0x1F), True)


def _number(file: BinaryIO, size: int) -> int:
    if len(data := file.read(size)) < size:
        raise DataError(DAMAGED)
    return int.from_bytes(data)


def _key_id(packet: bytes) -> str:
    """Version 3 has the ID. Version 6 has a length, the key's version, and a fingerprint with the ID at one end."""
    if packet[:1] == b"\x03":
        return packet[1:9].hex().upper()
    return {b"\x15\x04": packet[15:23], b"\x21\x06": packet[3:11]}.get(packet[1:3], bytes(8)).hex().upper()


def _refuse_more(file: BinaryIO) -> None:
    """Transfers add line ends, and mainframes fill the last block."""
    end = file.tell()
    if _packet(file, (PADDING,))[0] is None:
        file.seek(end)
    if any(block.strip(b"\0\x1a\r\n @") for block in iter(lambda: file.read(START_BYTES), b"")):
        raise DataError(SEVERAL)
