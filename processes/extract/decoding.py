"""Reads a file's text as blocks of UTF-8. Bytes that are not in its encoding stay invalid, and cost one record."""

import codecs
import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain

from exports.common.errors import DataError
from processes.extract.archives import open_bytes
from processes.extract.contract import Limits, Source
from processes.extract.file_kinds import XML, kind_of
from processes.extract.settings import TextSettings, codec_name

BLOCK_BYTES = 1024**2
# A lone surrogate, which no valid text holds.
INVALID = "\udcff"
codecs.register_error("automator-mark", lambda error: (INVALID, error.end))
# Most bytes of UTF-16 and UTF-32 pass for UTF-8, so such a file would give rows full of NULs.
WIDE_TEXT = re.compile(
    rb"(\xff\xfe|\xfe\xff).{0,30}\0|\0?([\t-~]\0){4}|\0{0,3}([\t-~]\0{3}){4}|\0\0\xfe\xff", re.DOTALL
)
WRONG_ENCODING = "It holds bytes that are not"


def utf8_blocks(source: Source, layout: TextSettings) -> Generator[bytes, None, None]:
    """Yield a file's text in UTF-8, without a byte order mark. A block may end in the middle of a character."""
    with open_bytes(source) as file:
        first = file.read(BLOCK_BYTES)
        check_encoding_fits(first, layout)
        blocks: Iterator[bytes] = chain([first], iter(partial(file.read, BLOCK_BYTES), b""))
        if codec_name(layout.encoding) != "utf-8" or layout.replace_invalid_characters:
            blocks = _transcoded(blocks, layout)
        yield next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        yield from blocks


def check_encoding_fits(data: bytes, layout: TextSettings) -> None:
    """Refuse a file whose first bytes plainly are not in the layout's encoding, even if they would decode."""
    codec = codec_name(layout.encoding)
    if (kind := kind_of(data)) and kind is not XML:
        raise kind.refusal()
    if not codec.startswith(("utf-16", "utf-32")) and WIDE_TEXT.match(data):
        raise DataError(f"The file is not {layout.encoding} text. Set `encoding`, perhaps to utf-16 or utf-16-le.")
    if not codec.startswith("utf-8") and data.startswith(codecs.BOM_UTF8):
        raise DataError(f"The file is marked as UTF-8, but `encoding` is {layout.encoding}. Set it to utf-8.")


def shown(data: bytes) -> str:
    """Decode bytes for a message or a reject. Invalid ones are written as escapes, so it never fails."""
    return data.replace(INVALID.encode(errors="surrogatepass"), "\ufffd".encode()).decode(errors="backslashreplace")


def wrong_encoding_reason(layout: TextSettings) -> str:
    return (
        f"{WRONG_ENCODING} {layout.encoding}. "
        "Set `encoding` to the file's character set, such as windows-1252 or utf-16."
    )


def too_long_error(line: int, limits: Limits, advice: str) -> DataError:
    return DataError(f"The record on line {line:,} is longer than the limit of {limits.record_bytes:,} bytes. {advice}")


def _transcoded(blocks: Iterator[bytes], layout: TextSettings) -> Iterator[bytes]:
    errors = "replace" if layout.replace_invalid_characters else "automator-mark"
    try:
        for text in codecs.iterdecode(blocks, codec_name(layout.encoding), errors):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise DataError(f"The file cannot be read as {layout.encoding} ({error}). Check `encoding`.") from None
