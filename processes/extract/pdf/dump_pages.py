"""A program that writes a PDF's pages to its output, each as its length in four bytes and a MessagePack.

It reads its request as JSON from its input, so that no list of processes shows the password.
"""

import ctypes
import json
import mmap
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
import pypdfium2_raw as raw

from processes.extract.pdf.characters import Characters, extent, read_characters
from processes.extract.pdf.drawings import Drawings, read_drawings
from processes.extract.pdf.page import UNKNOWN, End, Page
from processes.extract.pdf.pdfium import function, numbers
from processes.extract.pdf.phrases import lines_of, pitch_of, tidied

# PDFium keeps what it has parsed until the file is closed.
PAGES_PER_OPENING = 200
MOST_CHARACTERS = 1_000_000
COPY_IN_MEMORY = 16 * 1024**2
# Pictures that cover this much of a page are large. On a page with no text, a smaller share is too much for a logo.
LARGE, LARGER_THAN_LOGO = 0.25, 0.04
# A scan may be stamped with so many characters, and a shape may have so many points without being lettering.
STAMP, ORNAMENT = 300, 1500
PACKED_STREAM = re.compile(rb"/Filter\s*\[?\s*/FlateDecode((?:(?!endobj).){0,400}?)>>\s*stream\r?\n", re.DOTALL)
# Data that holds no text of a page. A locked file may leave it unencrypted, and PDFium then garbles it in a copy.
NO_TEXT = re.compile(rb"/(?:Image|XRef|Metadata|EmbeddedFile)")
LEAVE_OUT = "If it holds nothing to read, leave it out with `pages`."
DAMAGED = "The PDF is damaged{}. Ask for it again."


class Refusal(Exception):
    """Why the file cannot be read."""


def pages(path: str, password: str | None, ranges: list[tuple[int, int]], skip: int) -> Iterator[Page]:
    """Yield the pages within the ranges, but for the first `skip`. A negative end counts from the last page."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # PDFium would read what there is, and the missing pages as blank.
        if b"%%EOF" not in data[-65536:].rstrip(b"\0 \r\n")[-1024:]:
            raise Refusal("The PDF is cut short. Ask for it again.")
    document = _open(path, password)
    count = function("FPDF_GetPageCount", "ip")(document)
    ranges = [(first + (count + 1) * (first < 0), last + (count + 1) * (last < 0)) for first, last in ranges]
    wanted = [number for number in range(1, count + 1) if any(first <= number <= last for first, last in ranges)]
    if not wanted:
        raise Refusal(f"`pages` names none of the PDF's pages, of which it has {count:,}.")
    stationery: set[int] = set()
    for done, number in enumerate(wanted[skip:], 1):
        yield _page(document, number, stationery)
        if done % PAGES_PER_OPENING == 0:
            function("FPDF_CloseDocument", "ip")(document)
            document = _open(path, password)
    is_locked = function("FPDF_GetSecurityHandlerRevision", "ip")(document) >= 0
    with _decrypted(document) if is_locked else Path(path).open("rb") as plain:
        _check_streams(plain, is_locked)


def _open(path: str, password: str | None) -> int:
    document = raw.FPDF_LoadDocument(path.encode(errors="surrogateescape"), password.encode() if password else None)
    if not document and password and raw.FPDF_GetLastError() == raw.FPDF_ERR_PASSWORD:
        document = raw.FPDF_LoadDocument(path.encode(errors="surrogateescape"), None)
    if document:
        return ctypes.cast(document, ctypes.c_void_p).value or 0
    error = raw.FPDF_GetLastError()
    if error == raw.FPDF_ERR_PASSWORD:
        raise Refusal(
            "The layout's `password` does not open the PDF."
            if password
            else "The PDF has a password. Give it as the layout's `password`."
        )
    if error == raw.FPDF_ERR_SECURITY:
        raise Refusal("The PDF is locked with a certificate or a rights service. Ask for one with a password, or none.")
    raise Refusal(DAMAGED.format(""))


def _page(document: int, number: int, stationery: set[int]) -> Page:
    page = function("FPDF_LoadPage", "ppi")(document, number - 1)
    text_page = page and function("FPDFText_LoadPage", "pp")(page)
    if not text_page:
        raise Refusal(DAMAGED.format(f" at page {number:,}"))
    if function("FPDFText_CountChars", "ip")(text_page) > MOST_CHARACTERS:
        raise Refusal(f"Page {number:,} has more than the limit of {MOST_CHARACTERS:,} characters.")
    box = numbers("FPDF_GetPageBoundingBox", page, 4)
    characters, askew, turn = read_characters(text_page, box)
    drawings = read_drawings(page, turn)
    function("FPDFText_ClosePage", "ip")(text_page)
    function("FPDF_ClosePage", "ip")(page)
    width, height = extent(turn, box)
    pictured = _pictured(drawings, characters, stationery) / max(width * height, 1)
    _check_legible(number, characters, pictured, drawings.curves)
    words = "".join(" " * gap + each for each, gap in zip(askew.text, askew.follows_gap.tolist(), strict=True))
    pitch, is_monospaced = pitch_of(characters) if len(characters) else (0, False)
    return Page(
        number,
        height,
        lines_of(characters),
        [tidied(words.strip())] if words else [],
        pitch,
        is_monospaced,
        drawings.across,
        drawings.down,
        drawings.shades,
        pictured >= LARGE,
    )


def _pictured(drawings: Drawings, characters: Characters, stationery: set[int]) -> float:
    """Add up the area of the pictures, other than stationery: those with lines of text across their middle."""
    area = 0.0
    for (left, top, right, bottom), length in drawings.pictures:
        margin = (bottom - top) / 8
        is_on_it = (characters.y > top + margin) & (characters.y < bottom - margin)
        is_on_it &= (characters.left > left) & (characters.left < right)
        if len(set(characters.y[is_on_it].round().tolist())) >= 3:
            stationery.add(length)
        elif length not in stationery:
            area += (right - left) * (bottom - top)
    return area


def _check_legible(number: int, characters: Characters, pictured: float, curves: int) -> None:
    """Refuse a page on which a person may see text that cannot be read."""
    count = len(characters)
    if count < STAMP and pictured >= (LARGE if count else LARGER_THAN_LOGO):
        raise Refusal(
            f"Page {number:,} is scanned: it is a picture, and not text. Ask for the PDF as the program made it. "
            + LEAVE_OUT
        )
    if count < STAMP and curves > (10 * ORNAMENT if count else ORNAMENT // 10):
        raise Refusal(
            f"Page {number:,} has its letters drawn as shapes, so like a scanned page it has no text. "
            f"Ask for the PDF as the program saves it, not as it prints it. {LEAVE_OUT}"
        )
    if (characters.code == ord(UNKNOWN)).sum() * 4 > count:
        raise Refusal(
            f"The text on page {number:,} cannot be read, since its font has no character map. "
            f"Ask for a PDF from which text can be copied. {LEAVE_OUT}"
        )


@contextmanager
def _decrypted(document: int) -> Iterator[IO[bytes]]:
    """Give a copy of a locked file, in which the packed data can be checked. It has no name on disk."""
    with tempfile.SpooledTemporaryFile(COPY_IN_MEMORY) as copy:
        writer = raw.FPDF_FILEWRITE(version=1)
        writer.WriteBlock = type(writer.WriteBlock)(lambda _, data, size: copy.write(ctypes.string_at(data, size)) + 1)
        if not raw.FPDF_SaveAsCopy(ctypes.cast(document, raw.FPDF_DOCUMENT), writer, raw.FPDF_REMOVE_SECURITY):
            raise Refusal(DAMAGED.format(""))
        yield copy


def _check_streams(file: IO[bytes], is_copy: bool) -> None:
    """Refuse a file with packed data that does not unpack. PDFium reads such a page up to the fault, in silence."""
    block, overlap = 1024**2, 1024
    at = 0
    while data := (file.seek(at), file.read(block + overlap))[1]:
        for found in PACKED_STREAM.finditer(data):
            about = data[max(found.start() - 400, 0) : found.end()].rpartition(b" obj")[2]
            if found.start() >= block or NO_TEXT.search(about):
                continue
            file.seek(at + found.end())
            unpacker = zlib.decompressobj()
            try:
                while not unpacker.eof and (packed := file.read(8192)):
                    packed, end, _ = packed.partition(b"endstream")
                    unpacker.decompress(packed.rstrip(b"\r\n") if end else packed)
                    if end:
                        break
            except zlib.error:
                raise Refusal(DAMAGED.format("" if is_copy else f" near byte {at + found.end():,}")) from None
        at += block


def main() -> None:
    def send(message: Page | End) -> None:
        data = msgspec.msgpack.encode(message)
        sys.stdout.buffer.write(len(data).to_bytes(4) + data)
        sys.stdout.buffer.flush()

    raw.FPDF_InitLibrary()
    try:
        for page in pages(**json.load(sys.stdin)):
            send(page)
        send(End())
    except Refusal as refusal:
        send(End(str(refusal)))


if __name__ == "__main__":
    main()
