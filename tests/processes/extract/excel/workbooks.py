"""Writes one small sheet in each kind of workbook. A cell is a value, or a number with its format."""

import io
import struct
import zipfile
from dataclasses import dataclass

from openpyxl.utils import range_boundaries

from tests.support.reading import workbook

LINKS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="rId1" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>'
)


@dataclass
class Formula:
    """In an xls: the 8 bytes of its result, and its flags."""

    result: bytes
    flags: int = 0


def zipped(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def edited(data, change):
    """An xlsx whose parts have gone through `change(name, text)`."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return zipped({name: change(name, archive.read(name).decode()) for name in archive.namelist()})


def cells_of(rows):
    """Gives each filled cell as its row and column from 0, its value and its style, and the styles' formats."""
    formats = ["General", *sorted({cell[1] for row in rows for cell in row if isinstance(cell, tuple)})]
    cells = [
        (number, index, *((cell[0], formats.index(cell[1])) if isinstance(cell, tuple) else (cell, 0)))
        for number, row in enumerate(rows)
        for index, cell in enumerate(row)
        if cell is not None
    ]
    return cells, formats


def corners(merges):
    return [(top - 1, bottom - 1, left - 1, right - 1) for left, top, right, bottom in map(range_boundaries, merges)]


def xlsx(rows, merges=()):
    listed = "".join(f'<mergeCell ref="{merge}"/>' for merge in merges)
    ending = f"</sheetData><mergeCells>{listed}</mergeCells>" if merges else "</sheetData>"
    return edited(workbook(rows), lambda name, text: text.replace("</sheetData>", ending))


def xls(rows, merges=(), is_from_excel=False):
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def text(value):
        return struct.pack("<HB", len(value), 1) + value.encode("utf-16-le")

    cells, formats = cells_of(rows)
    sheet = record(0x809, struct.pack("<HH12x", 0x600, 0x10))
    for number, index, value, style in cells:
        place = struct.pack("<3H", number, index, style)
        if isinstance(value, Formula):
            sheet += record(6, place + value.result + struct.pack("<H4xHBH", value.flags, 3, 0x1E, 1))
        elif isinstance(value, str):
            sheet += record(0x204, place + text(value))
        elif isinstance(value, int) and abs(value) < 2**29:
            sheet += record(0x27E, place + struct.pack("<i", value << 2 | 2))
        else:
            sheet += record(0x203, place + struct.pack("<d", value))
    sheet += record(
        0xE5, struct.pack("<H", len(merges)) + b"".join(struct.pack("<4H", *each) for each in corners(merges))
    )
    top = record(0x809, struct.pack("<HH12x", 0x600, 5)) + record(0x1C1, bytes(8)) * is_from_excel
    for style, code in enumerate(formats):
        top += record(0x41E, struct.pack("<H", 164 + style) + text(code)) + record(
            0xE0, struct.pack("<HH16x", 0, 164 + style)
        )
    top += record(0x85, struct.pack("<IHBB", len(top) + 20, 0, 4, 0) + b"Data") + record(0x0A)
    return compound_file(top + sheet + record(0x0A))


def compound_file(stream):
    """One stream, Workbook, in 8 sectors of 512 bytes, behind the header, the table of sectors and the directory."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, child, start, size):
        return struct.pack(
            "<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, free, child, start, size
        )

    header = bytes.fromhex("D0CF11E0A1B11AE1") + struct.pack(
        "<16x5H10x9I", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    sectors = struct.pack("<10I", 0xFFFFFFFD, end, *range(3, 10), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry("Workbook", 2, free, 2, 4096)
    return (
        header.ljust(512, b"\xff")
        + sectors.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )


def xlsb(rows, merges=()):
    def record(kind, body=b""):
        """The kind and the length, seven bits a byte, then the body."""
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def listed(start, records):
        return record(start, struct.pack("<I", len(records))) + b"".join(records) + record(start + 1)

    cells, formats = cells_of(rows)
    sheet = record(0x81) + record(0x94, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)) + record(0x91)
    for number, index, value, style in cells:
        kind, stored = (6, wide(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
        sheet += record(0, struct.pack("<I13x", number)) + record(kind, struct.pack("<II", index, style) + stored)
    sheet += record(0x92) + listed(0xB1, [record(0xB0, struct.pack("<4I", *each)) for each in corners(merges)])
    styles = listed(0x267, [record(0x2C, struct.pack("<H", 164 + at) + wide(code)) for at, code in enumerate(formats)])
    styles += listed(0x269, [record(0x2F, struct.pack("<HH12x", 0, 164 + at)) for at in range(len(formats))])
    named = record(0x9C, struct.pack("<II", 0, 1) + wide("rId1") + wide("Data"))
    return zipped(
        {
            "_rels/.rels": LINKS.format("officeDocument", "xl/workbook.bin"),
            "xl/workbook.bin": record(0x83) + record(0x8F) + named + record(0x90) + record(0x84),
            "xl/_rels/workbook.bin.rels": LINKS.format("worksheet", "worksheets/sheet1.bin"),
            "xl/styles.bin": styles,
            "xl/worksheets/sheet1.bin": sheet + record(0x82),
        }
    )


def spreadsheet_ml(rows, merges=()):
    cells, formats = cells_of(rows)
    spans = {
        (top, left): f'ss:MergeDown="{bottom - top}" ss:MergeAcross="{right - left}"'
        for top, bottom, left, right in corners(merges)
    }
    lines = [""] * len(rows)
    for number, index, value, style in cells:
        data = f'<Data ss:Type="{"String" if isinstance(value, str) else "Number"}">{value}</Data>'
        lines[number] += (
            f'<Cell ss:Index="{index + 1}" ss:StyleID="s{style}" {spans.get((number, index), "")}>{data}</Cell>'
        )
    styles = "".join(
        f'<Style ss:ID="s{at}"><NumberFormat ss:Format="{code}"/></Style>' for at, code in enumerate(formats)
    )
    return xml_workbook(f"<Styles>{styles}</Styles>" + xml_sheet("Data", lines))


def xml_sheet(name, lines):
    return f'<Worksheet ss:Name="{name}"><Table>{"".join(f"<Row>{line}</Row>" for line in lines)}</Table></Worksheet>'


def xml_workbook(content):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return f'<?xml version="1.0"?>\n<Workbook xmlns="{space}" xmlns:ss="{space}">{content}</Workbook>'.encode()


def ods(lines, styles=""):
    """Each line is the XML of a row's cells."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    rows = "".join(
        line if line.startswith("<table:table-row") else f"<table:table-row>{line}</table:table-row>" for line in lines
    )
    sheet = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    content = f"<office:document-content {spaces}>{styles}<office:body>{sheet}</office:body></office:document-content>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": content,
        }
    )


def repeating(text, rows, columns=1):
    """An xlsx in which each cell below the header is the same shared string."""
    main, kind = "http://schemas.openxmlformats.org/spreadsheetml/2006/main", "sharedStrings"
    header = [f"note{number}" for number in range(columns)]
    body = ("<row>" + '<c t="s"><v>0</v></c>' * columns + "</row>") * rows
    content_type = f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"
    additions = {
        "</sheetData>": body,
        "</Types>": f'<Override PartName="/xl/{kind}.xml" ContentType="{content_type}"/>',
    }

    def change(name, part):
        for end, addition in additions.items():
            part = part.replace(end, addition + end)
        return part

    data = io.BytesIO(edited(workbook([header]), change))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr(f"xl/{kind}.xml", f'<sst xmlns="{main}"><si><t>{text}</t></si></sst>')
    return data.getvalue()
