"""Decodes stored text to Arrow."""

import codecs
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from processes.extract.fixed_width.numbers import Bytes, Decoded

DEFAULT_PADDING = " \0"
REPLACEMENT = "\ufffd"
ASCII = bytes(range(128))


class CodePage:
    """An encoding as tables, so that a whole column is decoded at once."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        each = [codecs.getincrementaldecoder(codec)("replace").decode(bytes([byte])) for byte in range(256)]
        self.is_single_byte = all(len(character) == 1 for character in each)
        self.is_ascii = "".join(each[:128]) == ASCII.decode()
        self.characters = "".join(each)
        self.utf8_sizes = np.array([len(character.encode()) for character in each], np.uint8)
        self.undefined = np.array([character == REPLACEMENT for character in each])
        self.to_ascii = bytes(ord(character) if "\0" <= character < "\x80" else 0xFF for character in each)

    def decode(self, field: Bytes, sizes: NDArray[np.int64] | None = None) -> Decoded:
        """Decode a field of each record. `sizes` gives the bytes that each has of it, where some have not all."""
        count, width = field.shape
        if sizes is None:
            stored, offsets = field.tobytes(), np.arange(0, (count + 1) * width, width, dtype=np.int32)
        else:
            stored, offsets = field[np.arange(width) < sizes[:, None]].tobytes(), _offsets(sizes)
        invalid = np.zeros(count, bool)
        plain = stored if self.is_ascii else stored.translate(self.to_ascii)
        if (self.is_ascii or self.is_single_byte) and plain.isascii():
            return _strings(offsets, plain), invalid
        if not self.is_single_byte:
            return self._decode_each(stored, offsets.tolist())
        text = codecs.charmap_decode(stored, "strict", self.characters)[0]
        codes = np.frombuffer(stored, np.uint8)
        # A character outside ASCII moves every later value along by its further bytes in UTF-8.
        wide = np.flatnonzero(np.frombuffer(plain, np.uint8) > 127)
        moved = _offsets(self.utf8_sizes[codes[wide]] - 1)[np.searchsorted(wide, offsets)]
        invalid[np.searchsorted(offsets, wide[self.undefined[codes[wide]]], "right") - 1] = True
        return _strings(offsets + moved, text.encode()), invalid

    def _decode_each(self, stored: bytes, offsets: list[int]) -> Decoded:
        texts, invalid = [], np.zeros(len(offsets) - 1, bool)
        for index in range(len(invalid)):
            value = stored[offsets[index] : offsets[index + 1]]
            try:
                texts.append(value.decode(self.codec).encode())
            except UnicodeError:
                texts.append(value.decode(self.codec, "replace").encode(errors="replace"))
                invalid[index] = True
        return pa.array(texts, pa.string()), invalid


code_page = functools.cache(CodePage)


def unpadded(texts: pa.Array, padding: str | None) -> pa.Array:
    """Strip the padding from both ends: spaces and NULs, unless `padding` is given."""
    characters = DEFAULT_PADDING if padding is None else padding
    return (pc.ascii_trim if characters.isascii() else pc.utf8_trim)(texts, characters)


def _offsets(sizes: NDArray[np.integer]) -> NDArray[np.int32]:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def _strings(offsets: NDArray[np.int32], utf8: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(utf8)])
