"""Finds the records at a path, and the values of the elements around them.

A value may follow the records that carry it. So they all wait, on disk, until the document has been read to its end.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from exports.common.errors import DataError
from exports.common.shapes import nearest
from processes.extract.contract import Limits
from processes.extract.settings import TextSettings
from processes.extract.spool import Spool
from processes.extract.xml_records.columns import Columns
from processes.extract.xml_records.elements import SPACE, Members, add, members_of, value_of
from processes.extract.xml_records.outline import MOST_LISTED, OPTIONAL_RECORDS, SAMPLE_BYTES
from processes.extract.xml_records.parsing import Parser, local_name, too_deep_error

# The values around the records are repeated in each row. They may come to this, or to so many times the file's size.
FREE_BYTES, MOST_REPEATS = 256 * 1024**2, 100
ANCESTOR_ROOM = 256 * 1024


class Record(NamedTuple):
    line: int
    text: str
    # By column: its own values, those of the elements around it, and how many bytes the latter took.
    own: Members
    outer: Members
    outer_size: int


@dataclass
class _Ancestor:
    path: str
    members: Members
    # Where its text starts among the pieces, and how many records came before it.
    mark: int
    first: int
    # By path, the bytes of its children that are values.
    sizes: Counter[str] = field(default_factory=Counter)


class Records:
    def __init__(self, path: str, columns: Columns, limits: Limits) -> None:
        self._path, self._columns, self._limits = path, columns, limits
        self._pieces: list[str] = []
        self._parser = Parser(self._start, self._end, self._pieces.append, limits)
        self._ancestors: list[_Ancestor] = []
        # The open elements of a record, or of a value beside the records: their members, and their marks.
        self._open: list[tuple[Members, int]] = []
        # The path, the offset and the line of the outermost of those, and how deep a child is that nobody wants.
        self._outermost, self._skipped = ("", 0, 0), 0
        self._records: Spool[tuple[int, str, Members]] = Spool()
        # For each level, its elements that have records: how many records end with each, its values and their size.
        self._levels: list[Spool[tuple[int, Members, int]]] = []
        self._carried: Counter[str] = Counter()
        self._count = 0
        # The longest part of the path that is there, and what is in it.
        self._reached, self._beside = "", dict[str, None]()
        # The elements at the path's end but one that have no record.
        self.without_records = 0
        # Whether those have values, and so are rather the records than an empty list of them.
        self._are_filled = False

    def close(self) -> None:
        self._records.close()
        for spool in self._levels:
            spool.close()

    def gather(self, blocks: Iterable[bytes], text: TextSettings, enough: int = 0) -> bool:
        """Read the document, and tell whether that was all of it. A large one may be left after `enough` records."""
        done, is_whole = 0, True
        for done in self._parser.parse(blocks, text):
            if sum(map(len, self._pieces)) > self._limits.record_bytes:
                raise DataError(f"The text on line {self._parser.line:,} is longer than the limit of a record.")
            if 0 < enough < self._count and done > SAMPLE_BYTES:
                self._break_off()
                is_whole = False
                break
        if self._carried.total() > max(FREE_BYTES, MOST_REPEATS * done):
            raise _too_much_to_carry(self._carried)
        return is_whole

    def _break_off(self) -> None:
        """End the open ancestors that have records, with the values that they have so far."""
        while self._ancestors:
            del self._pieces[self._ancestors[-1].mark :]
            if self._ancestors[-1].first < self._count:
                self._end_ancestor()
            else:
                self._ancestors.pop()

    def check_found(self) -> None:
        """Refuse a path that led to no record, unless it led to a list that is plainly empty."""
        may_be_empty = not (self._beside or self._are_filled) or self._path.endswith(OPTIONAL_RECORDS)
        if not self._count and not (self.without_records and may_be_empty):
            raise self._nothing_found()

    def __iter__(self) -> Iterator[Record]:
        levels = [spool.release() for spool in self._levels]
        around: list[tuple[int, Members, int]] = [(0, {}, 0)] * len(levels)
        outer: Members = {}
        size = change = 0
        for index, (line, text, own) in enumerate(self._records.release()):
            if index == change and levels:
                around = [each if each[0] > index else next(level) for each, level in zip(around, levels, strict=True)]
                outer = {name: value for _, values, _ in around for name, value in values.items()}
                change, size = min(each[0] for each in around), sum(each[2] for each in around)
            yield Record(line, text, own, outer, size)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) + self._skipped > self._limits.json_depth:
            raise too_deep_error(self._parser.line, self._limits)
        if self._skipped:
            self._skipped += 1
        elif self._open or self._starts_value(local_name(name), attributes):
            self._open.append((members_of(attributes) if attributes else {}, len(self._pieces)))

    def _starts_value(self, name: str, attributes: dict[str, str]) -> bool:
        """Meet the root, or a child of an ancestor. True if it is a record, or a value for the records to carry."""
        parent, pieces = self._ancestors[-1] if self._ancestors else None, self._pieces
        path = f"{parent.path}.{name}" if parent else name
        if parent:
            while len(pieces) > parent.mark and not pieces[-1].strip(SPACE):
                pieces.pop()
        if self._reached == (parent.path if parent else "") and len(self._beside) < MOST_LISTED:
            self._beside[name] = None
        if self._path.startswith(f"{path}."):
            if len(path) > len(self._reached):
                self._reached, self._beside = path, {}
            self._ancestors.append(_Ancestor(path, members_of(attributes), len(pieces), self._count))
            return False
        if path != self._path and not (parent and self._columns.is_wanted(path)):
            self._skipped, self._outermost = 1, (path, len(pieces), 0)
            return False
        self._outermost = path, self._parser.offset, self._parser.line
        self._parser.keep_from = self._parser.offset if path == self._path else None
        return True

    def _end(self, name: str) -> None:
        pieces, still_open = self._pieces, self._open
        if self._skipped:
            self._skipped -= 1
            del pieces[self._outermost[1] :]
            return
        if not still_open:
            self._end_ancestor()
            return
        members, mark = still_open.pop()
        value = value_of(members, "".join(pieces[mark:]))
        del pieces[mark:]
        if ":" in name:
            name = local_name(name)
        path, start, line = self._outermost
        if still_open:
            add(still_open[-1][0], name, value)
            if path != self._path and self._parser.offset - start > self._limits.record_bytes:
                raise _too_much_to_carry(Counter([path]))
        elif path == self._path:
            text = self._parser.between(start, self._parser.element_end(start))
            self._records.add((line, text, self._columns.of_record(name, value)), len(text) + 100)
            self._parser.keep_from = None
            self._count += 1
        else:
            parent = self._ancestors[-1]
            add(parent.members, name, value)
            parent.sizes[path] += self._parser.offset - start
            if parent.sizes[path] > self._limits.record_bytes or len(parent.sizes) > self._limits.columns:
                raise _too_much_to_carry(parent.sizes)

    def _end_ancestor(self) -> None:
        ancestor = self._ancestors.pop()
        value = value_of(ancestor.members, "".join(self._pieces[ancestor.mark :]))
        del self._pieces[ancestor.mark :]
        if count := self._count - ancestor.first:
            level = len(self._ancestors)
            self._levels += [Spool(ANCESTOR_ROOM) for _ in range(len(self._levels), level + 1)]
            values, size = self._columns.of_ancestor(ancestor.path, level, value), ancestor.sizes.total()
            size += sum(len(each) for each in ancestor.members.values() if isinstance(each, str))
            self._levels[level].add((self._count, values, size), size + 100)
            self._carried.update({path: size * count for path, size in ancestor.sizes.items()})
        elif ancestor.path == self._path.rpartition(".")[0]:
            self.without_records += 1
            self._are_filled |= isinstance(value, str) or (bool(value) and self.without_records > 1)

    def _nothing_found(self) -> DataError:
        found = f"{self._reached!r} holds" if self._reached else "The document's root is"
        missing = self._path[len(self._reached) :].lstrip(".").partition(".")[0]
        hint = f" {offer}" if (offer := nearest(missing, self._beside)).endswith("?") else ""
        names = ", ".join(map(repr, self._beside)) or "no element"
        return DataError(f"The `records_path` {self._path!r} leads to no records. {found} {names}.{hint}")


def _too_much_to_carry(sizes: Counter[str]) -> DataError:
    path = sizes.most_common(1)[0][0]
    return DataError(
        f"{path!r} is beside the records, and too large to be repeated in every row. Put it in `exclude_columns`, "
        "or let `records_path` lead into it."
    )
