"""Finds the records in JSON text, however it is laid out."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import msgspec

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.decoding import too_long_error, wrong_encoding_reason
from processes.extract.json_records.columns import depth_of
from processes.extract.json_records.parents import PARENTS, ROOT, DeclaredNames, Record, carry
from processes.extract.json_records.scanner import (
    ADVICE,
    LONG_RECORD,
    JsonObject,
    Malformed,
    Number,
    Scanner,
    too_deep_error,
)
from processes.extract.json_records.settings import JsonSettings
from processes.extract.spool import Spool

LINE_DECODER = msgspec.json.Decoder(dict, float_hook=Number)
LINES_AT_ONCE = 32 * 1024
SURROGATE = re.compile("[\ud800-\udfff]")
AFTER_RECORD = re.compile(r"[ \t\x00\x1a]*,?[ \t]*(?=[\n{]|\Z)")
SAMPLE = 64 * 1024
# One object ends and the next starts, with no comma between. So the file has several, and none is a lone wrapper.
NEXT_LINE = re.compile(r"\}[ \t]*\n\s*\{")


class Records:
    """Iterates over a file's records.

    A bad one in JSON Lines is a reject, and broken syntax in an array a DataError.
    """

    def __init__(self, scanner: Scanner, layout: JsonSettings, limits: Limits, is_lines: bool) -> None:
        """`is_lines` says that the file is JSON Lines, even if it has but one."""
        self._scanner = scanner
        self._layout = layout
        self._limits = limits
        self._has_found_path = False
        self._keys_passed: dict[str, None] = {}
        self._is_lines = is_lines
        self._declared = DeclaredNames(layout)
        # The keys that records have shown, the declared names that those are, and the names that are still to come.
        self._record_keys: set[str] = set()
        self._in_records: set[str] = set()
        self._awaited: set[str] = set()

    def __iter__(self) -> Iterator[Record]:
        scanner = self._scanner
        if not scanner.peek():
            raise DataError("The file is empty.")
        self._check_is_json()
        path = re.sub(r"^\$\.?|^\.|\[\*?\]", "", self._layout.records_path or "")
        try:
            if path:
                yield from self._wrapped(path)
            elif scanner.peek() == "[" and not self._is_bad_first_line():
                while scanner.peek():
                    yield from self._array()
            else:
                yield from self._sequence()
        except Malformed as error:
            raise DataError(f"Line {error.line:,} is not valid JSON: {error.reason}.") from None

    def _check_is_json(self) -> None:
        sample = self._scanner.ahead(SAMPLE)
        if "\0" in sample[:4] or SURROGATE.match(sample):
            raise DataError(f"The file does not start as JSON does. {wrong_encoding_reason(self._layout)}")
        if not re.search(r"^[ \t]*[{\[]", sample, re.MULTILINE):
            start = sample[:40].encode(errors="replace").decode()
            raise DataError(f"The file holds no JSON objects: it starts with {start!r}. Check `record_type`.")

    def _is_bad_first_line(self) -> bool:
        """Whether a line in brackets, such as a log's heading, stands above JSON Lines."""
        return bool(re.match(r"\[[^{\n]*\][^\n]*\n\{", self._scanner.ahead(SAMPLE)))

    def _sequence(self) -> Iterator[Record]:
        """Yield the records of JSON Lines, or of objects one after another."""
        scanner = self._scanner
        while scanner.peek():
            for text in scanner.whole_lines(LINES_AT_ONCE):
                try:
                    record = LINE_DECODER.decode(text)
                except (msgspec.MsgspecError, ValueError, RecursionError):
                    if text:
                        break
                else:
                    yield scanner.line, text, record
                scanner.advance(len(text) + 1)
            # A few at a time, so that a file with no plain lines is not split into lines again for each record.
            for _ in range(8):
                if scanner.peek():
                    yield self._record_by_scanner()

    def _record_by_scanner(self) -> Record:
        """Take one record that is not a sound object on a line of its own."""
        scanner = self._scanner
        line = scanner.line
        reason = "It is not a JSON object."
        if scanner.peek() == "{":
            try:
                value, raw = scanner.value()
                if gap := AFTER_RECORD.match(scanner.ahead(64)):
                    scanner.advance(gap.end())
                    return self._checked(line, raw, value)
                return line, raw + self._skip_bad_record(), "It is not valid JSON: text follows its closing brace."
            except Malformed as error:
                reason = f"It is not valid JSON: {error.reason if error.line == line else 'it is not closed'}."
                if scanner.rest_of_line().strip() == "{":
                    reason = f"It is not valid JSON: {error.reason}, on line {error.line:,}."
        return line, self._skip_bad_record(), reason

    def _skip_bad_record(self) -> str:
        """Pass over a bad record, and give its text: one line, or all the indented lines of an object."""
        scanner = self._scanner
        first, lines, size = scanner.line, [], 0
        while True:
            lines.append(scanner.rest_of_line())
            size += len(lines[-1]) + 1
            if size > self._limits.record_bytes + 1:
                raise too_long_error(first, self._limits, ADVICE)
            scanner.advance(len(lines[-1]) + len(scanner.ahead(len(lines[-1]) + 1)[len(lines[-1]) :]))
            following = scanner.ahead(2)
            is_spread = lines[0].rstrip().endswith(("{", "[", ",")) and lines[-1].rstrip() != "}"
            if not is_spread or not following or following[0] == "{":
                return "\n".join(lines)

    def _array(self) -> Iterator[Record]:
        """Yield an array's items.

        If the first is no object, they are values or rows, with the names $0, $1 and so on.
        """
        is_positional = None
        for _ in self._items():
            line = self._scanner.line
            value, raw = self._scanner.value()
            if is_positional is None:
                is_positional = not isinstance(value, dict)
            if is_positional and not isinstance(value, dict):
                value = {f"${index}": item for index, item in enumerate(value if isinstance(value, list) else [value])}
            yield self._checked(line, raw, value)

    def _items(self, brackets: str = "[]") -> Iterator[None]:
        """Stop at the start of each item of an array or an object, for the caller to take it."""
        scanner = self._scanner
        scanner.expect(brackets[0])
        if scanner.peek() == brackets[1]:
            scanner.advance(1)
            return
        while True:
            scanner.peek()
            yield
            if scanner.expect("," + brackets[1]) != ",":
                return

    def _wrapped(self, path: str) -> Iterator[Record]:
        """Yield the records at `path` in each value of the file. It is a DataError if none has that path."""
        are_lines = self._is_lines or bool(NEXT_LINE.search(self._scanner.ahead(LONG_RECORD)))
        while self._scanner.peek():
            self._awaited = self._declared.all - self._in_records
            yield from self._descend(path, "", 1, are_lines)
        if not self._has_found_path:
            keys = ", ".join(map(ascii, self._keys_passed)) or "none"
            raise DataError(f"The `records_path` {path!r} leads to no records. Keys on the way: {keys}.")

    def _descend(self, path: str, passed: str, depth: int, is_element: bool) -> Iterator[Record]:
        """Take one value, and give the records at `path` in it. `passed` are the keys that led to it."""
        start = self._scanner.peek()
        if depth > self._limits.json_depth:
            raise too_deep_error(self._scanner.line, self._limits)
        if path == "":
            return self._records_here(start)
        if start == "[":
            return chain.from_iterable(self._descend(path, passed, depth + 1, True) for _ in self._items())
        if start == "{":
            return self._records_within(path, passed, depth, is_element)
        self._scanner.value()
        return iter(())

    def _records_within(self, path: str, passed: str, depth: int, is_element: bool) -> Iterator[Record]:
        """Take one object, and yield the records at `path` in it, with its other values."""
        values: JsonObject = {}
        fault = ""
        carries = not self._layout.as_stored
        with closing(Spool[Record]()) as held:
            for key in self._keys():
                if len(self._keys_passed) < 30:
                    self._keys_passed[key[:60]] = None
                if f"{path}.".startswith(f"{key}."):
                    records = self._descend(path[len(key) + 1 :], f"{passed}{key}.", depth + 1, is_element)
                    for record in records if carries else ():
                        held.add(record, len(record[1]))
                        if not is_element and not self._is_awaiting(record):
                            yield from _with_values(held.release(), values, is_element, fault)
                            break
                    yield from _with_values(records, values, is_element, fault)
                elif carries and (is_element or self._is_declared(passed + key)):
                    values[passed + key], own_fault = self._outer_value(key)
                    fault = fault or own_fault
                else:
                    self._pass_over(depth + 1)
            yield from _with_values(held.release(), values, is_element, fault)

    def _is_awaiting(self, record: Record) -> bool:
        """Whether a declared column has been neither in the records nor in the wrapper, which may yet bring it."""
        if self._awaited and isinstance(found := record[2], dict):
            parents = found.get(PARENTS)
            for key in {*found, *(parents if isinstance(parents, dict) else ())} - self._record_keys:
                self._record_keys.add(key)
                self._in_records |= self._declared.reached_by(key)
            self._awaited -= self._in_records
        return bool(self._awaited)

    def _is_declared(self, path: str) -> bool:
        names = self._declared.reached_by(path) | self._declared.reached_by(ROOT + path)
        self._awaited -= names
        return bool(names)

    def _outer_value(self, key: str) -> tuple[object, str]:
        """Take a value beside the records, and give it with the reason, if any, why they cannot have it."""
        line = self._scanner.line
        value, raw = self._scanner.value()
        if isinstance(value, dict) and depth_of(value) > self._limits.json_depth:
            raise too_deep_error(line, self._limits)
        checked = self._checked(line, raw if key.isascii() else key + raw, {key: value})[2]
        return value, f"The value {key!a} on line {line:,} belongs to it. {checked}" if isinstance(checked, str) else ""

    def _keys(self) -> Iterator[str]:
        """Yield an object's keys, and stop at each one's value for the caller to take it."""
        scanner = self._scanner
        for _ in self._items("{}"):
            if scanner.peek() != '"':
                scanner.expect('"')
            key = str(scanner.value()[0])
            scanner.expect(":")
            scanner.peek()
            yield key

    def _pass_over(self, depth: int) -> None:
        """Take a value that is not needed, a part at a time, since it may be larger than any record."""
        start = self._scanner.peek()
        if depth > self._limits.json_depth:
            raise too_deep_error(self._scanner.line, self._limits)
        if start == "{":
            for _ in self._keys():
                self._pass_over(depth + 1)
        else:
            for _ in self._items() if start == "[" else [None]:
                self._scanner.value()

    def _records_here(self, start: str) -> Iterator[Record]:
        self._has_found_path = True
        if start == "[":
            yield from self._array()
            return
        line = self._scanner.line
        value, raw = self._scanner.value()
        if value is not None:
            yield self._checked(line, raw, value)

    def _checked(self, line: int, raw: str, value: object) -> Record:
        """Make a record of a value, or a reject if it is no object or holds what JSON does not allow."""
        if not isinstance(value, dict):
            return line, raw, "It is not a JSON object."
        if self._scanner.constants:
            return line, raw, f"It holds {self._scanner.constants[0]}, which is no JSON value."
        if not raw.isascii() and SURROGATE.search(raw):
            return line, raw, wrong_encoding_reason(self._layout)
        if "\\ud" in raw or "\\uD" in raw:
            try:
                msgspec.json.encode(value, enc_hook=str.encode)
            except UnicodeEncodeError:
                return line, raw, "It holds a \\u escape that is only half of a character."
            except RecursionError:
                raise too_deep_error(line, self._limits) from None
        return line, raw, value


def _with_values(records: Iterator[Record], values: JsonObject, is_element: bool, fault: str) -> Iterator[Record]:
    if fault:
        return ((line, raw, fault) for line, raw, _ in records)
    return (_carrying(record, values, is_element) for record in records) if values else records


def _carrying(record: Record, values: JsonObject, is_element: bool) -> Record:
    if isinstance(record[2], dict):
        carry(record[2], values, is_element)
    return record
