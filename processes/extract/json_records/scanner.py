"""A cursor in a stream of JSON text, which holds little more than one record at a time."""

import codecs
import io
import json
import re
from collections.abc import Iterator

import msgspec

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.decoding import too_long_error

SPACE = re.compile(r"[ \t\n\x00\x1a\ufeff]*")
ADVICE = "If the records are inside a wrapper, set `records_path`."
# The longest token that can be cut short and look wrong, or look whole: a pair of \u escapes.
MARGIN = 16
FIRST_SLICE = 1024
LONG_RECORD = 1024**2
# Python refuses to convert integers of thousands of digits.
LONGEST_INTEGER = 40

JsonObject = dict[str, object]


class Number(str):
    """A number as it is written, so that it keeps every digit."""

    __slots__ = ()


class Malformed(Exception):
    """The text is not valid JSON. The caller decides whether that costs a record or the file."""

    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line


def too_deep_error(line: int, limits: Limits) -> DataError:
    return DataError(f"The record on line {line:,} is nested deeper than the limit of {limits.json_depth} levels.")


def _is_cut_short(text: str) -> bool:
    """Whether the text ends within its value. It builds no values, which take many times the memory of their text."""
    try:
        # Half a number would be a fault of another kind.
        msgspec.json.decode(text.rstrip("0123456789.eE+-").encode(errors="replace"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return "truncated" in str(error)
    return False


def _integer(text: str) -> int | Number:
    return int(text) if len(text) <= LONGEST_INTEGER else Number(text)


class Scanner:
    def __init__(self, blocks: Iterator[bytes], limits: Limits) -> None:
        self.line = 1
        self._limits = limits
        self._blocks = blocks
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("surrogateescape"), True)
        self._text = ""
        self._position = 0
        self._is_final = False
        self._slice_size = FIRST_SLICE
        # Each Infinity in the last value. It is no JSON, but need cost only its record.
        self.constants: list[str] = []
        self._quick = json.JSONDecoder(parse_float=Number, parse_constant=self._constant)
        self._careful = json.JSONDecoder(parse_float=Number, parse_int=_integer, parse_constant=self._constant)

    def peek(self) -> str:
        """Move past whitespace, and give the next character; nothing at the file's end."""
        passed = 0
        while True:
            character = self._text[self._position : self._position + 1]
            if " " < character < "\ufeff":
                return character
            space = SPACE.match(self._text, self._position)
            assert space is not None
            passed += space.end() - self._position
            if passed > self._limits.record_bytes:
                raise too_long_error(self.line, self._limits, "It is all whitespace.")
            self.advance(space.end() - self._position)
            if self._position < len(self._text) or self._is_final:
                return self._text[self._position : self._position + 1]
            self._fill(1)

    def advance(self, count: int) -> None:
        self.line += self._text.count("\n", self._position, self._position + count)
        self._position += count

    def expect(self, choices: str) -> str:
        """Take the next character, which must be one of `choices`."""
        found = self.peek()
        if not found or found not in choices:
            wanted = " or ".join(map(repr, choices))
            raise Malformed(f"expected {wanted}, found {repr(found) if found else 'the end of the file'}", self.line)
        self._position += 1
        return found

    def ahead(self, size: int) -> str:
        """Give the next `size` characters, without moving."""
        if len(self._text) - self._position < size:
            self._fill(size)
        return self._text[self._position : self._position + size]

    def rest_of_line(self) -> str:
        """Give the text up to the line's end, without moving."""
        while (end := self._text.find("\n", self._position)) < 0 and not self._is_final:
            held = len(self._text) - self._position
            if held > self._limits.record_bytes:
                raise too_long_error(self.line, self._limits, ADVICE)
            self._fill(2 * held + 1)
        return self._text[self._position : end if end >= 0 else None]

    def whole_lines(self, size: int) -> list[str]:
        """Give the lines that end within `size` characters, without moving."""
        return self.ahead(min(size, self._limits.record_bytes // 4)).split("\n")[:-1]

    def value(self) -> tuple[object, str]:
        """Take the value that starts here, and give it with its text. If it is malformed, the cursor stays."""
        size, decoder = self._slice_size, self._quick
        self.constants.clear()
        while True:
            # A slice, since the cost of an error grows with the text before it.
            text = self.ahead(size)
            is_all = len(text) < size
            try:
                if is_all or size < LONG_RECORD or not _is_cut_short(text):
                    value, end = decoder.raw_decode(text)
                    if is_all or end < size - MARGIN:
                        break
            except json.JSONDecodeError as error:
                if is_all or (error.pos < size - MARGIN and not error.msg.startswith("Unterminated")):
                    reason = "it ends too soon" if error.pos >= len(text) else error.msg.removesuffix(" at")
                    raise Malformed(reason[0].lower() + reason[1:], self.line + error.lineno - 1) from None
            except RecursionError:
                raise too_deep_error(self.line, self._limits) from None
            except MemoryError:
                raise DataError(f"The record on line {self.line:,} needs more memory than there is. {ADVICE}") from None
            except ValueError:
                decoder = self._careful
                continue
            if size > self._limits.record_bytes + MARGIN:
                raise too_long_error(self.line, self._limits, ADVICE)
            size = min(size * 4, self._limits.record_bytes + 2 * MARGIN)
        raw = text[:end]
        if end * 4 > self._limits.record_bytes and len(raw.encode(errors="replace")) > self._limits.record_bytes:
            raise too_long_error(self.line, self._limits, ADVICE)
        self._slice_size = 2 * end + FIRST_SLICE
        self.advance(end)
        return value, raw

    def _constant(self, name: str) -> None:
        """Python's programs write NaN where they have no value, so that is null."""
        if name != "NaN":
            self.constants.append(name)

    def _fill(self, size: int) -> None:
        if self._is_final:
            return
        parts = [self._text[self._position :]]
        length = len(parts[0])
        while length < size and not self._is_final:
            block = next(self._blocks, None)
            self._is_final = block is None
            parts.append(self._decoder.decode(block or b"", final=self._is_final))
            length += len(parts[-1])
        self._text, self._position = "".join(parts), 0
