"""Hashes of a file's starts, which show that one file begins with another."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

BLOCK_BYTES = 1024**2


def hashes_at(path: Path, lengths: Iterable[int]) -> dict[int, str]:
    """Gives the SHA-256 of the file's first bytes, for each of these lengths, in one pass."""
    hashes, running, position = {}, hashlib.sha256(), 0
    with path.open("rb") as file:
        for length in sorted(set(lengths)):
            while position < length and (block := file.read(min(BLOCK_BYTES, length - position))):
                running.update(block)
                position += len(block)
            hashes[length] = running.hexdigest()
    return hashes


def head_lengths(size: int) -> list[int]:
    """Gives the lengths of a file's heads, the starts that are hashed: eight from each power of two to the next.

    A file that begins with another shares that one's last head. A last head is most of its file, so small files with
    a long header row rarely have the same one.
    """
    lengths = {(2**power * eighths) // 8 for power in range(size.bit_length()) for eighths in range(8, 16)}
    return sorted(length for length in lengths if length <= size)
