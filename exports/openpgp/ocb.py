"""Decrypts the OCB packet that GnuPG 2.3 and later write. It is in LibrePGP (5.16), and not in RFC 9580."""

from collections.abc import Iterable, Iterator
from itertools import count

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESOCB3

from exports.common.errors import DataError
from exports.openpgp.framing import CHANGED, OCB

HEAD_BYTES, TAG_BYTES = 19, 16
AES_CIPHERS, OCB_MODE = (7, 8, 9), 2
# Chunks of 128 MiB, which the first versions wrote.
LARGEST_CHUNK = 21
UNKNOWN = "It is encrypted in a mode that is not supported, such as EAX. Have the sender use AES, with OCB or MDC."


def decrypted(body: Iterable[bytes], key: bytes) -> Iterator[bytes]:
    """Streams the packets within. They are whole only if it ends without raising.

    The body has: the version, the cipher, the mode, the chunks' size and 15 bytes of nonce; the chunks, each with its
    tag; and a last tag, which vouches for their number and length.
    """
    pieces, waiting = iter(body), bytearray()

    def take(size: int, spare: int) -> bytes:
        while len(waiting) < size + spare and (piece := next(pieces, None)) is not None:
            waiting.extend(piece)
        taken = bytes(waiting[: max(0, min(size, len(waiting) - spare))])
        del waiting[: len(taken)]
        return taken

    head, total = take(HEAD_BYTES, 0), 0
    if len(head) < HEAD_BYTES or head[0] != 1 or head[3] > LARGEST_CHUNK:
        raise DataError(CHANGED)
    if head[1] not in AES_CIPHERS or head[2] != OCB_MODE:
        raise DataError(UNKNOWN)
    try:
        cipher = AESOCB3(key)
        for number in count():
            nonce = (int.from_bytes(head[4:]) ^ number).to_bytes(HEAD_BYTES - 4)
            vouched = bytes([0xC0 | OCB]) + head[:4] + number.to_bytes(8)
            if not (chunk := take((64 << head[3]) + TAG_BYTES, TAG_BYTES)):
                cipher.decrypt(nonce, bytes(waiting), vouched + total.to_bytes(8))
                return
            total += len(chunk) - TAG_BYTES
            yield cipher.decrypt(nonce, chunk, vouched)
    except (InvalidTag, ValueError):
        raise DataError(CHANGED) from None
