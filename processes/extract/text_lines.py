"""The numbered lines of a text file, or of a PDF as it is printed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain, islice

from exports.common.errors import DataError
from processes.extract.contract import Limits, Source
from processes.extract.decoding import INVALID, check_encoding_fits
from processes.extract.fixed_width.strings import REPLACEMENT, code_page
from processes.extract.pdf.settings import PrintedSettings
from processes.extract.pdf.signature import is_pdf
from processes.extract.settings import TextSettings, codec_name

Line = tuple[int, str]

BLOCK_CHARACTERS = 256 * 1024
MARGIN_LINES = 200
END_OF_FILE, EBCDIC_NEW_LINE, BYTE_ORDER_MARK, FORM_FEED = "\x1a", "\x85", "\ufeff", "\f"


@dataclass(frozen=True)
class KeptLines(Source):
    """A file whose lines are in memory, for the designer, which reads it again after each click."""

    lines: Sequence[Line]


def numbered_lines(source: Source, layout: TextSettings, limits: Limits) -> Iterator[Line]:
    """Yield a file's lines, numbered from 1. Bytes that are not in its encoding stand as INVALID.

    A PDF is laid out by the layout's `pages`, `password` and `characters_per_inch`, if it has such keys.
    """
    if isinstance(source, KeptLines):
        return iter(source.lines)
    if not is_pdf(source):
        return _text_lines(source, layout, limits)
    from processes.extract.pdf.grid import printed_lines

    keys = {field.name: getattr(layout, field.name, field.default) for field in fields(PrintedSettings)}
    return printed_lines(source, PrintedSettings(**keys))  # type: ignore[arg-type]


def without_form_feeds(lines: Iterable[Line], may_have_margin: bool = True) -> Iterator[Line]:
    """Take the form feeds off the start of lines.

    Where the first lines all leave position 0 blank, one that stands right before the text is in that position.
    """
    rest = iter(lines)
    first = list(islice(rest, MARGIN_LINES))
    has_margin = may_have_margin and {text[0] for _, text in first if text} - {FORM_FEED} == {" "}
    for number, text in chain(first, rest):
        if text[:1] == FORM_FEED:
            text = text.lstrip(FORM_FEED)
            text = f" {text}" if has_margin and text[:1].strip() else text
        yield number, text


def _text_lines(source: Source, layout: TextSettings, limits: Limits) -> Iterator[Line]:
    codec = codec_name(layout.encoding)
    is_ebcdic = code_page(codec).characters[0x40:0x41] == " "
    errors = "replace" if layout.replace_invalid_characters else "automator-mark"
    number, rest = 1, ""
    with source.path.open("rb") as raw:
        check_encoding_fits(raw.read(64), layout)
    with source.path.open(encoding=codec, errors=errors) as file:
        try:
            block = file.read(BLOCK_CHARACTERS).removeprefix(BYTE_ORDER_MARK)
            if not block:
                raise DataError("The file is empty.")
            while block:
                text = rest + (block.replace(EBCDIC_NEW_LINE, "\n") if is_ebcdic else block)
                # Files that were joined each bring their mark, which would move the columns of its line.
                lines = text.replace(f"\n{BYTE_ORDER_MARK}", "\n").removeprefix(BYTE_ORDER_MARK).split("\n")
                if max(map(len, lines)) > limits.record_bytes:
                    number += next(index for index, line in enumerate(lines) if len(line) > limits.record_bytes)
                    raise DataError(f"Line {number:,} is longer than the limit of {limits.record_bytes:,}.")
                rest = lines.pop()
                yield from enumerate(lines, number)
                number += len(lines)
                block = file.read(max(BLOCK_CHARACTERS, len(rest)))
        except UnicodeError as error:
            raise DataError(f"This is not {layout.encoding} text ({error}). Check `encoding`.") from None
    if rest := rest.rstrip(END_OF_FILE):
        yield number, rest


def shown(text: str) -> str:
    """Replace the mark of invalid bytes with U+FFFD, so that the text can be stored and shown."""
    return text.replace(INVALID, REPLACEMENT)
