"""Runs an XML parser over a file, within limits. Nothing that a document names is ever opened or fetched."""

import codecs
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import NoReturn
from xml.parsers import expat

from exports.common.errors import DataError, SettingError
from processes.extract.archives import open_bytes
from processes.extract.contract import Limits, Source
from processes.extract.decoding import utf8_blocks, wrong_encoding_reason
from processes.extract.settings import TextSettings, codec_name

Start = Callable[[str, dict[str, str]], None]
DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)""")
STARTS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
REFERENCE = re.compile(r"&([^#;&\s]+);")
PREDEFINED = dict.fromkeys(("lt", "gt", "amp", "quot", "apos"), 1)
# The characters that one entity may stand for, and how far all may swell a document past its first megabyte.
LONGEST_ENTITY, MOST_GROWTH, FREE_CHARACTERS = 64 * 1024, 10, 1024**2
DEEPEST_ENTITY = 20
# What some systems pad a file with.
PADDING = b"\0\x1a"


def xml_blocks(source: Source, layout: TextSettings) -> tuple[Generator[bytes, None, None], TextSettings]:
    """Give a document in UTF-8, and the encoding that it had: its mark's, the layout's if set, or the declared one."""
    with open_bytes(source) as file:
        start = file.read(1024)
    encoding = next((name for mark, name in STARTS.items() if start.startswith(mark)), layout.encoding)
    declared = DECLARED_ENCODING.match(start) if layout.encoding == TextSettings.encoding else None
    # A declaration that can be read as ASCII is not in UTF-16, whatever .NET programs write in it.
    if declared and not re.match(rb"(?i)utf-?(16|32)|unicode", declared[1]):
        try:
            encoding = codec_name(declared[1].decode())
        except SettingError:
            raise DataError(f"The file's encoding {declared[1].decode()!r} is not known. Set `encoding`.") from None
    text = replace(layout, encoding=encoding)
    return utf8_blocks(source, text), text


def local_name(name: str) -> str:
    return name.rpartition(":")[2]


class Parser:
    """Calls `start`, `end` and `text` for what is in a document. A fault in it is a DataError with the line."""

    def __init__(self, start: Start, end: Callable[[str], None], text: Callable[[str], None], limits: Limits) -> None:
        self._limits, self._start, self._text = limits, start, text
        # The bytes from this offset on stay at hand for `between`.
        self.keep_from: int | None = None
        self._buffer, self._buffer_start = b"", 0
        self._lines_above = self._characters = 0
        self._entities: dict[str, str] = {}
        self._lengths = dict(PREDEFINED)
        self._expat = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
        parser.EntityDeclHandler = self._declare
        parser.EndDoctypeDeclHandler = self._guard
        parser.ExternalEntityRefHandler = lambda context, base, address, public: self._refuse_outside(address)
        parser.SkippedEntityHandler = lambda name, is_parameter: self._length_of(name)

    @property
    def line(self) -> int:
        return self._expat.CurrentLineNumber + self._lines_above

    @property
    def offset(self) -> int:
        return self._expat.CurrentByteIndex

    def tag_end(self, offset: int) -> int:
        """Give the offset just past the tag that starts at one."""
        found = TAG.match(self._buffer, offset - self._buffer_start)
        return found.end() + self._buffer_start if found else offset

    def element_end(self, start: int) -> int:
        """While an element ends, give the offset just past it. For one such as <a/>, the parser is there already."""
        opened = self.tag_end(start)
        return opened if self._buffer[opened - self._buffer_start - 2] == ord("/") else self.tag_end(self.offset)

    def between(self, start: int, end: int) -> str:
        return self._buffer[start - self._buffer_start : end - self._buffer_start].decode()

    def parse(self, blocks: Iterable[bytes], text: TextSettings) -> Iterator[int]:
        """Parse a document, and yield the bytes that are done after each block."""
        for block in self._trimmed(blocks):
            keep = max(self.offset if self.keep_from is None else self.keep_from, self._buffer_start)
            self._buffer, self._buffer_start = self._buffer[keep - self._buffer_start :], keep
            if len(self._buffer) > self._limits.record_bytes:
                raise DataError(
                    f"The element around line {self.line:,} is longer than the limit of "
                    f"{self._limits.record_bytes:,} bytes. Check that `records_path` leads to single records."
                )
            self._buffer += block
            try:
                self._expat.Parse(block, False)
            except expat.ExpatError as error:
                raise self._explained(error, text) from None
            yield self.offset
        if not self._buffer_start + len(self._buffer):
            raise DataError("The file is empty.")
        try:
            self._expat.Parse(b"", True)
        except expat.ExpatError:
            raise DataError(f"The XML is cut short: it ends on line {self.line:,}, and is not closed.") from None

    def _trimmed(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Leave out blank lines above the declaration, and padding at the end."""
        is_first, padding = True, b""
        for block in blocks:
            if is_first:
                self._lines_above += block[: len(block) - len(block.lstrip())].count(b"\n")
                block = block.lstrip()
                is_first = not block
                if block and not block.startswith(b"<"):
                    start = block[:40].decode(errors="replace")
                    raise DataError(f"This is no XML: it starts with {start!r}. Check `record_type`.")
            if body := block.rstrip(PADDING):
                yield padding + body
            padding = block[len(body) :][:1]

    def _explained(self, error: expat.ExpatError, text: TextSettings) -> DataError:
        place = f"Line {error.lineno + self._lines_above:,}"
        reason, at = expat.ErrorString(error.code), max(self._expat.ErrorByteIndex - self._buffer_start, 0)
        try:
            codecs.getincrementaldecoder("utf-8")().decode(self._buffer[at : at + 4])
        except UnicodeError:
            return DataError(f"{place} cannot be read. {wrong_encoding_reason(text)}")
        if "amplification" in reason:
            return _swelling()
        if "junk after" in reason:
            return DataError(f"{place} comes after the end of the document. Were several files joined into one?")
        near = self._buffer[max(at - 20, 0) : at + 20].decode(errors="ignore").strip()
        return DataError(f"{place} is not valid XML: {reason}, near {near!r}.")

    def _declare(self, name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is not None and not is_parameter:
            self._entities.setdefault(name, value)

    def _refuse_outside(self, address: str | None) -> NoReturn:
        raise DataError(
            f"Line {self.line:,} uses an entity that stands for the file or address {(address or '')[:100]!r}. "
            "Those are never opened. Ask for a file that has all its text in it."
        )

    def _length_of(self, name: str, depth: int = 0) -> int:
        """Measure an entity without expanding it."""
        if name not in self._lengths:
            if name not in self._entities:
                raise DataError(f"The entity &{name[:60]}; on line {self.line:,} has no text in this file.")
            if depth > DEEPEST_ENTITY:
                raise _swelling()
            value = self._entities[name]
            inner = (each for each in REFERENCE.findall(value) if each in self._entities)
            self._lengths[name] = len(value) + sum(self._length_of(each, depth + 1) for each in inner)
            if self._lengths[name] > LONGEST_ENTITY:
                raise _swelling()
        return self._lengths[name]

    def _guard(self) -> None:
        """Once there is a DTD, count what entities and default attributes make of the document."""
        for name in self._entities:
            self._length_of(name)

        def count(characters: int) -> None:
            self._characters += characters
            if self._characters > FREE_CHARACTERS + MOST_GROWTH * (self._buffer_start + len(self._buffer)):
                raise _swelling()

        def start(name: str, attributes: dict[str, str]) -> None:
            count(len(name) + 2 + sum(map(len, (*attributes, *attributes.values()))))
            # In an attribute, the parser would quietly drop an entity that only a DTD elsewhere declares.
            for entity in REFERENCE.findall(self.between(self.offset, self.tag_end(self.offset))):
                self._length_of(entity)
            self._start(name, attributes)

        def text(characters: str) -> None:
            count(len(characters))
            self._text(characters)

        self._expat.StartElementHandler, self._expat.CharacterDataHandler = start, text


def _swelling() -> DataError:
    return DataError(
        f"The file's entities expand past the limit, which is {LONGEST_ENTITY:,} characters for one, "
        f"and {MOST_GROWTH} times the file's size for all."
    )


def too_deep_error(line: int, limits: Limits) -> DataError:
    return DataError(f"The elements on line {line:,} are nested deeper than the limit of {limits.json_depth}.")
