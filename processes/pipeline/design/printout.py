"""A sample's lines, read once and kept while somebody designs a layout on them."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from processes.extract.archives import members, on_disk
from processes.extract.contract import Limits, Source
from processes.extract.layout import Layout
from processes.extract.report.scanner import split_at_pages
from processes.extract.report.settings import LONGEST_MASK
from processes.extract.text_lines import FORM_FEED, KeptLines, Line, numbered_lines, shown, without_form_feeds

MOST_LINES, MOST_CHARACTERS = 200_000, 24 * 1024**2
SAMPLES_KEPT = 3
# The settings on which a file's lines depend.
LINE_KEYS = ("record_type", "encoding", "replace_invalid_characters", "pages", "password", "characters_per_inch")

# By digest and password, so that only who can open a file gets its lines.
_kept: dict[tuple[str, str | None], "Printout"] = {}


@dataclass(frozen=True)
class Printout:
    """The designer tells lines by their index here, since a form feed can put two under one number."""

    digest: str
    # Stands for the file, to a reader.
    source: KeptLines
    numbers: list[int]
    texts: list[str]
    # The same, with a form feed before each page.
    printed: list[str]
    # The index of each page's first line.
    pages: list[int]
    is_whole: bool

    @property
    def indexed(self) -> KeptLines:
        """Stands for the file too, but each line's number is its index plus one."""
        return replace(self.source, lines=list(enumerate(self.printed, 1)))

    @property
    def as_data(self) -> dict[str, object]:
        lines = [shown(text[:LONGEST_MASK]) for text in self.texts]
        return {
            "digest": self.digest,
            "file": self.source.name,
            "lines": lines,
            "numbers": self.numbers,
            "pages": self.pages,
            "width": max(map(len, lines), default=0),
            "is_whole": self.is_whole,
        }


def printout_of(source: Source, layout: Layout, limits: Limits) -> Printout:
    """Give the lines that the layout's reader would get. Of an archive, they are those of its first file."""
    with source.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr([source.name, *(getattr(layout, key) for key in LINE_KEYS)]).encode())
    key = digest.hexdigest(), source.password
    _kept[key] = _kept.pop(key) if key in _kept else _read(key[0], source, layout, limits)
    for oldest in list(_kept)[:-SAMPLES_KEPT]:
        del _kept[oldest]
    # A file from a server is fetched to another place each time.
    return replace(_kept[key], source=replace(_kept[key].source, path=source.path))


def _read(digest: str, source: Source, layout: Layout, limits: Limits) -> Printout:
    with closing(members(source, limits)) as files, on_disk(file := next(files)) as readable:
        lines, is_whole = _first_lines(numbered_lines(readable, layout, limits))
    parted = list((split_at_pages if layout.record_type == "report" else without_form_feeds)(iter(lines)))
    is_top = [text[:1] == FORM_FEED for _, text in parted]
    texts = [text[is_first:] for (_, text), is_first in zip(parted, is_top, strict=True)]
    # A form feed at the very end starts no page.
    last = next((index for index in reversed(range(len(texts))) if texts[index].strip()), 0)
    pages = [index for index in range(last + 1) if not index or is_top[index]]
    kept = KeptLines(source.path, file.name, lines)
    return Printout(
        digest, kept, [number for number, _ in parted], texts, [text for _, text in parted], pages, is_whole
    )


def _first_lines(lines: Iterator[Line]) -> tuple[list[Line], bool]:
    """Take as many lines as a page can hold, and tell whether that is all of them."""
    first: list[Line] = []
    size = 0
    for line in lines:
        if len(first) == MOST_LINES or size > MOST_CHARACTERS:
            return first, False
        first.append(line)
        size += len(line[1])
    return first, True
