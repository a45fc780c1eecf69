"""Writes PDF files for tests. Places are in points from a page's top left corner, and y is the text's baseline."""

import ctypes
import hashlib
import re
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

FONTS = ("Courier", "Courier-Bold", "Helvetica", "Helvetica-Bold", "Times-Roman", "Times-Italic")
# A font whose signs have no characters.
UNMAPPED = "Unmapped"
PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")


@dataclass
class Sheet:
    """One page. With `turn`, it is stored on its side or upside down, and is turned back for the reader."""

    width: float = 792
    height: float = 612
    turn: int = 0
    operators: list[bytes] = field(default_factory=list)

    def text(self, x, y, text, font="Helvetica", size=9, align="left", slant=0, is_visible=True):
        x -= width_of(text, font, size) * {"left": 0, "centre": 0.5, "right": 1}[align] if align != "left" else 0
        data = text.encode("utf-16-be" if font == UNMAPPED else "cp1252").hex()
        matrix = ".7 .7 -.7 .7" if slant else "1 0 0 1"
        state = f"/{font} {size} Tf {0 if is_visible else 3} Tr"
        self.operators.append(f"BT {state} {matrix} {x:.3f} {self.height - y:.3f} Tm <{data}> Tj ET".encode())
        return self

    def rule(self, x0, y0, x1, y1):
        self.operators.append(f".5 w {x0} {self.height - y0} m {x1} {self.height - y1} l S".encode())
        return self

    def shade(self, x0, y0, x1, y1):
        self.operators.append(f"q .9 g {x0} {self.height - y1} {x1 - x0} {y1 - y0} re f Q".encode())
        return self

    def picture(self, x0=0, y0=0, x1=None, y1=None):
        """Draw a picture, over the whole page unless told otherwise, as a scanner does."""
        x1, y1 = x1 or self.width, y1 or self.height
        image = "BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID f0e0e0f0> EI"
        self.operators.append(f"q {x1 - x0} 0 0 {y1 - y0} {x0} {self.height - y1} cm {image} Q".encode())
        return self


def printed(text, font="Courier", size=9, margin=36):
    """Give the sheets of a text report, as a printer of lines makes them. A form feed starts a page."""
    pages = [page.split("\n") for page in text.split("\f")]
    width = max(792, 2 * margin + 0.6 * size * max(len(line) for page in pages for line in page))
    sheets = [Sheet(width, max(612, 2 * margin + 1.2 * size * len(page))) for page in pages]
    for sheet, lines in zip(sheets, pages, strict=True):
        for index, line in enumerate(lines):
            if line.strip():
                sheet.text(margin, margin + 1.2 * size * (index + 1), line, font, size)
    return sheets


def typeset(text, font="Helvetica", size=9, margin=36):
    """Give the sheets of a text report in a proportional font, as a report writer makes them.

    Two spaces part its values. Amounts, and the headings that end where one does, are aligned to the right.
    """
    amount, value = re.compile(r"[-($]*\d+(?:[,. ]\d{3})*[.,]\d\d[-)]?(?: ?CR)?"), re.compile(r"\S+(?: \S+)*")
    ends = {
        found.end() for line in re.split("[\n\f]", text) for found in value.finditer(line) if amount.fullmatch(found[0])
    }
    sheets = [Sheet(sheet.width, sheet.height) for sheet in printed(text, size=size, margin=margin)]
    for sheet, page in zip(sheets, text.split("\f"), strict=True):
        for index, line in enumerate(page.split("\n")):
            for found in value.finditer(line):
                is_right = found.end() in ends and len(found[0]) < 20
                x = margin + 0.6 * size * (found.end() if is_right else found.start())
                sheet.text(x, margin + 1.2 * size * (index + 1), found[0], font, size, "right" if is_right else "left")
    return sheets


def write_pdf(path, sheets, password=None):
    """Write the sheets to `path`, and give it back."""
    Path(path).write_bytes(pdf_of(sheets, password))
    return Path(path)


def pdf_of(sheets, password=None, is_aes=False):
    fonts = "".join(f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>" for name in FONTS)
    fonts += (
        f"/{UNMAPPED}<</Type/Font/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts[<</Type/Font/DW 550"
        "/Subtype/CIDFontType2/BaseFont/X/CIDSystemInfo<</Registry<>/Ordering<>/Supplement 0>>>>]>>"
    )
    key, encryption = (_aes_lock if is_aes else _lock)(password) if password else (None, "")
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"", f"<</Font<<{fonts}>>>>".encode()]
    for sheet in sheets:
        w, h, number = sheet.width, sheet.height, len(objects) + 1
        matrix = {0: "1 0 0 1 0 0", 90: f"0 1 -1 0 {h} 0", 180: f"-1 0 0 -1 {w} {h}", 270: f"0 -1 1 0 0 {w}"}[
            sheet.turn
        ]
        data = zlib.compress(b"\n".join([f"{matrix} cm".encode(), *sheet.operators]))
        if is_aes:
            padding = 16 - len(data) % 16
            data = bytes(16) + _aes(key, data + bytes([padding]) * padding)
        elif key:
            data = _rc4(hashlib.md5(key + number.to_bytes(5, "little")).digest()[:10], data)
        objects.append(b"<</Length %d/Filter/FlateDecode>>\nstream\n%s\nendstream" % (len(data), data))
        box = f"{h} {w}" if sheet.turn % 180 else f"{w} {h}"
        page = f"/MediaBox[0 0 {box}]/Rotate {sheet.turn}/Resources 3 0 R/Contents {number} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R{page}>>".encode())
    kids = range(5, len(objects) + 1, 2)
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(f'{kid} 0 R' for kid in kids)}]>>".encode()
    body, table = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), ["0000000000 65535 f \n"]
    for number, each in enumerate(objects, 1):
        table.append(f"{len(body):010} 00000 n \n")
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    if is_aes:
        # Newer files pack their table of places, and never encrypt it.
        places = b"".join(b"\1" + int(line[:10]).to_bytes(4) for line in [*table[1:], str(len(body))])
        data, size = zlib.compress(bytes(5) + places, 0), len(table) + 1
        head = f"/Type/XRef/W[1 4 0]/Size {size}/Root 1 0 R{encryption}/Filter/FlateDecode/Length {len(data)}"
        end = f"\nendstream\nendobj\nstartxref\n{len(body)}\n%%EOF\n"
        return bytes(body) + f"{size - 1} 0 obj\n<<{head}>>\nstream\n".encode() + data + end.encode()
    trailer = f"trailer\n<</Size {len(table)}/Root 1 0 R{encryption}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return bytes(body) + f"xref\n0 {len(table)}\n{''.join(table)}{trailer}".encode()


def width_of(text, font, size):
    return sum(_width(character, font) for character in text) * size


@cache
def _width(character, font):
    import pypdfium2

    width = ctypes.c_float()
    with closing(pypdfium2.PdfDocument.new()) as document:
        loaded = pypdfium2.raw.FPDFText_LoadStandardFont(document, font.encode())
        pypdfium2.raw.FPDFFont_GetGlyphWidth(loaded, ord(character), 1000, width)
        pypdfium2.raw.FPDFFont_Close(loaded)
    return width.value / 1000


def _lock(password):
    """Give the key of PDF's oldest encryption, and what the trailer says of it."""
    padded, name = (password.encode("latin-1") + PADDING)[:32], b"0123456789abcdef"
    owner = _rc4(hashlib.md5(padded).digest()[:5], padded)
    key = hashlib.md5(padded + owner + (-4).to_bytes(4, "little", signed=True) + name).digest()[:5]
    entries = f"/Filter/Standard/V 1/R 2/P -4/O<{owner.hex()}>/U<{_rc4(key, PADDING).hex()}>"
    return key, f"/Encrypt<<{entries}>>/ID[<{name.hex()}><{name.hex()}>]"


def _rc4(key, data):
    from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
    from cryptography.hazmat.primitives.ciphers import Cipher

    return Cipher(ARC4(key), None).encryptor().update(data)


def _aes_lock(password):
    """Give the key of the AES-256 encryption of PDF 2.0, and what the trailer says of it."""
    key, word, salts = bytes(range(32)), password.encode(), (b"to check", b"to lock ")
    user, locked = _hardened(word, salts[0]) + b"".join(salts), _aes(_hardened(word, salts[1]), key)
    rights = _aes(key, (-4).to_bytes(8, "little", signed=True) + b"Tadb0000")
    entries = "/Filter/Standard/V 5/R 6/Length 256/P -4/CF<</StdCF<</CFM/AESV3/Length 32>>>>/StmF/StdCF/StrF/StdCF"
    entries += f"/O<{'00' * 48}>/OE<{'00' * 32}>/U<{user.hex()}>/UE<{locked.hex()}>/Perms<{rights.hex()}>"
    return key, f"/Encrypt<<{entries}>>/ID[<00><00>]"


def _hardened(word, salt):
    digest, rounds, mixed = hashlib.sha256(word + salt).digest(), 0, b""
    while rounds < 64 or mixed[-1] > rounds - 32:
        mixed = _aes(digest[:16], (word + digest) * 64, digest[16:32])
        digest = hashlib.new(("sha256", "sha384", "sha512")[sum(mixed[:16]) % 3], mixed).digest()
        rounds += 1
    return digest[:32]


def _aes(key, data, start=bytes(16)):
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher(algorithms.AES(key), modes.CBC(start)).encryptor().update(data)
