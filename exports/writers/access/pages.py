"""Taking and filling the 4 KB pages of an Access file, in time that does not grow with the file."""

import struct
from collections import deque
from itertools import islice

from pyopenvba.access._alloc import allocate_page, remove_from_map, set_usage_bit
from pyopenvba.access._pages import (
    GLOBAL_USAGE_MAP_PAGE,
    GLOBAL_USAGE_MAP_ROW,
    LVAL_OWNER_TAG,
    PAGE_SIZE,
    USAGE_MAP_INLINE,
    PageStore,
    UsageMap,
    encode_row_pointer,
    read_usage_map,
    read_usage_map_ref,
)

from exports.writers.access.database import LARGEST_FILE, too_large

# A data page: 01 01, free bytes (2), owner (4), stamp (4), row count (2), then each row's offset (2).
# The rows themselves are laid from the end of the page downwards.
HEADER = struct.Struct("<2sHIIH")
ROOM = PAGE_SIZE - HEADER.size
# A row is addressed by one byte.
MOST_ROWS = 255
LONGEST_ROW = 4060
MOST_RESERVED = 512
# Memo and OLE values: in the row, on a shared page, or in a chain of pages.
INLINE, ON_ONE_PAGE, CHAINED = 0x80, 0x40, 0x00
LONGEST_INLINE = 64
LONGEST_ON_ONE_PAGE = 3816
CHAIN_LINK = 4072


def data_page(owner: int, offsets: bytes, rows: bytes | memoryview, stamp: int = 0) -> bytes:
    """Builds a page from its rows and their offsets. `rows` has the last row first."""
    free = ROOM - len(offsets) - len(rows)
    return b"".join((HEADER.pack(b"\x01\x01", free, owner, stamp, len(offsets) // 2), offsets, bytes(free), rows))


class Pages:
    """Hands out free pages. It reserves many at a time, since pyopenvba lists them all for each one that it takes."""

    def __init__(self, store: PageStore) -> None:
        self.store = store
        self._reserved: deque[int] = deque()
        self._taken = 0

    def take(self, owned_map: int) -> int:
        """Takes a free page, and enters it in its owner's usage map."""
        if not self._reserved:
            self._reserve(min(self._taken // 4, MOST_RESERVED))
        self._taken += 1
        page = self._reserved.popleft()
        self.enter(owned_map, page)
        return page

    def enter(self, reference: int, page: int) -> None:
        """Adds the page to a usage map. A page that was used before may lie below the map's first."""
        pages = read_usage_map_ref(self.store, reference)
        if pages.kind == USAGE_MAP_INLINE and page < pages.start_page and any(pages.bitmap):
            missing = -(-(pages.start_page - page) // 32) * 4
            missing = min(missing, pages.start_page // 8)
            pages.bitmap[:0] = bytes(missing)
            pages.start_page -= missing * 8
        set_usage_bit(self.store, pages, page, True)

    def clear(self, reference: int) -> None:
        for page in read_usage_map_ref(self.store, reference).pages():
            remove_from_map(self.store, reference, page)

    def close(self) -> None:
        """Gives back what was reserved and not taken."""
        free = self._free()
        while self._reserved:
            set_usage_bit(self.store, free, self._reserved.pop(), True)

    def _free(self) -> UsageMap:
        return read_usage_map(self.store, GLOBAL_USAGE_MAP_PAGE, GLOBAL_USAGE_MAP_ROW)

    def _reserve(self, more: int) -> None:
        # Nobody else has this copy open, so pages given back can be used again at once.
        self.store.reopen()
        # The first goes through the library, which grows the map of free pages where it has run out.
        self._reserved.append(allocate_page(self.store))
        free = self._free()
        for page in islice(free.pages(), more):
            set_usage_bit(self.store, free, page, False)
            self._reserved.append(page)
        if (self._reserved[-1] + 1) * PAGE_SIZE > LARGEST_FILE:
            raise too_large()
        while self.store.page_count <= self._reserved[-1]:
            self.store.append()


class LongValues:
    """Stores one Memo or OLE column's values, each page after the one before."""

    def __init__(self, pages: Pages, owned_map: int, stamp: int) -> None:
        self.pages = pages
        self.owned_map = owned_map
        self.stamp = stamp
        self._page = 0
        self._offsets = self._rows = b""

    def store(self, data: bytes) -> bytes:
        """Stores a value, and gives what its row holds.

        That is the length (3), kind, row, page (3), stamp (4), and a short value itself.
        """
        length = len(data).to_bytes(3, "little")
        if len(data) <= LONGEST_INLINE:
            return length + bytes([INLINE]) + bytes(8) + data
        if len(data) <= LONGEST_ON_ONE_PAGE:
            return length + bytes([ON_ONE_PAGE]) + self._on_shared_page(data) + bytes(4)
        return length + bytes([CHAINED]) + self._chained(data) + struct.pack("<I", self.stamp)

    def _on_shared_page(self, data: bytes) -> bytes:
        if not self._page or len(self._offsets) + len(self._rows) + len(data) + 2 > ROOM:
            self._page, self._offsets, self._rows = self.pages.take(self.owned_map), b"", b""
        self._rows = data + self._rows
        self._offsets += struct.pack("<H", PAGE_SIZE - len(self._rows))
        self.pages.store.write(self._page, data_page(LVAL_OWNER_TAG, self._offsets, self._rows))
        return encode_row_pointer(self._page, len(self._offsets) // 2 - 1)

    def _chained(self, data: bytes) -> bytes:
        starts = range(0, len(data), CHAIN_LINK)
        numbers = [self.pages.take(self.owned_map) for _ in starts]
        for start, page, following in zip(starts, numbers, [*numbers[1:], 0], strict=True):
            row = encode_row_pointer(following, 0) + data[start : start + CHAIN_LINK]
            offset = struct.pack("<H", PAGE_SIZE - len(row))
            self.pages.store.write(page, data_page(LVAL_OWNER_TAG, offset, row, 0 if start else self.stamp))
        return encode_row_pointer(numbers[0], 0)
