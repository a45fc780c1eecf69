"""Making what is attached to cells follow a move: links, comments, and the drawings beneath the rows."""

import re

from exports.writers.excel.editing.move import Move
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.package import Element, remove

# The boxes of comments are in VML, which Excel does not always write as well-formed XML.
SHAPE = re.compile(rb"<(\w+):shape\b.*?</\1:shape>", re.DOTALL)
CELL = re.compile(rb"(:Row>)\s*([0-9]+)(\s*</\w+:Row>\s*<\w+:Column>\s*([0-9]+))")
ANCHOR = re.compile(rb"(?<=:Anchor>)[\s0-9,]+(?=</)")
# Where the first and the last row are among an anchor's eight numbers.
ANCHOR_ROWS = (2, 6)


def follow(move: Move) -> None:
    sheet = move.extent.region.sheet
    notes = (*sheet.parts("comments"), *sheet.parts("threadedComment"), sheet.root)
    for each in [e for root in notes for e in root.iter("{*}comment", "{*}threadedComment", "{*}hyperlink")]:
        area = Area.of(each.get("ref"))
        if (place := move.place(area.top, area.left)) is None:
            _remove(move, each)
        elif place != area.top:
            each.set("ref", str(area.down(place - area.top)))
    for part in sheet.package.related(sheet.part, "vmlDrawing"):
        old = b"".join(sheet.package.chunks(part))
        if (new := SHAPE.sub(lambda shape: _moved_box(move, shape[0]), old)) != old:
            sheet.package.put(part, [new])
    for drawing in sheet.parts("drawing") if move.footer else ():
        for corner in drawing.iter("{*}from"):
            _move_drawing(move, corner.getparent())


def _remove(move: Move, attachment: Element) -> None:
    sheet = move.extent.region.sheet
    remove(attachment, lists=("hyperlinks",))
    links = {value for key, value in attachment.attrib.items() if key.endswith("}id")}
    for link in links - {value for each in sheet.root.iter("{*}hyperlink") for value in each.attrib.values()}:
        sheet.package.unlink(sheet.part, link)


def _moved_box(move: Move, shape: bytes) -> bytes:
    if not (cell := CELL.search(shape)):
        return shape
    row = int(cell[2]) + 1
    if (place := move.place(row, int(cell[4]) + 1)) is None:
        return b""
    if place == row:
        return shape

    def anchor(found: re.Match[bytes]) -> bytes:
        numbers = enumerate(map(int, found[0].split(b",")))
        return b", ".join(b"%d" % max(0, n + (place - row) * (index in ANCHOR_ROWS)) for index, n in numbers)

    return ANCHOR.sub(anchor, CELL.sub(rb"\g<1>%d\g<3>" % (place - 1), shape))


def _move_drawing(move: Move, anchor: Element) -> None:
    """Moves a chart, picture or text box that starts in the footer, unless it is set not to move with cells."""
    row, column = (int(anchor.findtext(f"{{*}}from/{{*}}{name}", "0")) + 1 for name in ("row", "col"))
    if move.footer and move.footer.has(row, column) and anchor.get("editAs") != "absolute":
        for each in anchor.iterfind("{*}*/{*}row"):
            each.text = str(int(each.text) + move.shift)
