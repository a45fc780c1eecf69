"""Makes tables with known rows, and typesets them in the ways that report writers do."""

import random
from dataclasses import dataclass
from html import escape

from tests.support.pdfs import Sheet, width_of

WORDS = ["steel", "bolts", "office", "chair", "freight", "repair", "of", "the", "north", "wing", "paper", "toner"]
WORDS += ["annual", "licence", "for", "fittings", "oil"]
NAMES = ["Acme Ltd", "Hill & Little", "Müller GmbH", "Oslo Marine", "Bay Bread", "Iyer", "W. M. Wood Corp"]


def _amount(chance):
    return f"{chance.choice([1, 1, 1, -1]) * chance.randrange(10 ** chance.randint(2, 7)) / 100:,.2f}"


# By name: the width in ems, the alignment, and what makes a value.
COLUMNS = {
    "Date": (7, "left", lambda chance: f"2027-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"),
    "Invoice": (7, "left", lambda chance: f"INV-{chance.randint(1, 99999)}"),
    "Customer": (11, "left", lambda chance: chance.choice(NAMES)),
    "Description": (13, "left", lambda chance: " ".join(chance.choices(WORDS, k=chance.choice([1, 2, 2, 3, 6, 9])))),
    "Qty": (4, "right", lambda chance: str(chance.randrange(10 ** chance.randint(1, 4)))),
    "Discount": (8, "right", lambda chance: _amount(chance) if chance.random() < 0.2 else ""),
    "Net amount in euros": (8, "right", _amount),
}
STOPS = [(40, "left"), (110, "left"), (350, "right"), (430, "right")]


@dataclass
class Style:
    rules: str = "grid"  # grid, across, down, header, stripes or none
    font: str = "Helvetica"
    size: float = 9
    # Between the rows, in ems.
    padding: float = 0.5
    # Where a short cell stands in a tall row: 0 at the top, 1 at the bottom.
    drop: float = 0
    header_align: str | None = None
    repeats_header: bool = True
    has_furniture: bool = True
    turn: int = 0


def made_up(seed, count=None):
    """Give names, rows and a style."""
    chance = random.Random(seed)
    names = [name for name in COLUMNS if name in ("Description", "Net amount in euros") or chance.random() < 0.7]
    rows = [tuple(COLUMNS[name][2](chance) for name in names) for _ in range(count or chance.choice([3, 25, 70]))]
    style = Style(
        rules=chance.choice(["grid", "grid", "across", "down", "header", "stripes", "none", "none"]),
        font=chance.choice(["Helvetica", "Times-Roman", "Courier"]),
        size=chance.choice([7, 9, 10]),
        padding=chance.choice([0.2, 0.5, 1]),
        drop=chance.choice([0, 0, 0.5, 1]),
        header_align=chance.choice([None, None, "left", "centre"]),
        repeats_header=chance.random() < 0.7,
        has_furniture=chance.random() < 0.7,
        turn=chance.choice([0, 0, 0, 90, 180, 270]),
    )
    return names, rows, style


def typeset_table(names, rows, style=None):
    """Give the sheets of a table. Names that are not in COLUMNS get a column of text."""
    style = style or Style()
    size, shapes = style.size, [COLUMNS.get(name, (11, "left")) for name in names]
    edges = [40]
    for shape in shapes:
        edges.append(edges[-1] + shape[0] * size * (1.15 if style.font == "Courier" else 1))
    sheets, y = [], 10_000

    def wrapped(text, width):
        lines = []
        for word in text.split():
            if lines and width_of(f"{lines[-1]} {word}", style.font, size) <= width - size:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines

    def draw(cells, number=None):
        nonlocal y
        sheet, texts = sheets[-1], [wrapped(cell, edges[at + 1] - edges[at]) for at, cell in enumerate(cells)]
        tallest = max(map(len, texts))
        bottom = y + size * (1.2 * tallest + style.padding)
        if style.rules == "stripes" and (number is None or number % 2):
            sheet.shade(edges[0], y, edges[-1], bottom)
        for at, lines in enumerate(texts):
            align = (number is None and style.header_align) or shapes[at][1]
            left, right = edges[at] + size / 2, edges[at + 1] - size / 2
            x = {"left": left, "right": right, "centre": (left + right) / 2}[align]
            for index, line in enumerate(lines):
                down = 1.2 * (index + style.drop * (tallest - len(lines))) + style.padding / 2 + 0.95
                sheet.text(x, y + size * down, line, style.font, size, align)
        if style.rules in ("grid", "across") or (number is None and style.rules in ("header", "down")):
            sheet.rule(edges[0], y, edges[-1], y).rule(edges[0], bottom, edges[-1], bottom)
        for x in edges if style.rules in ("grid", "down") else ():
            sheet.rule(x, y, x, bottom)
        y = bottom

    for number, row in enumerate(rows):
        if y > 510:
            sheets.append(sheet := Sheet(turn=style.turn))
            y = 80
            if style.has_furniture:
                sheet.text(40, 40, "Sales ledger", "Helvetica-Bold", 14).text(750, 40, "2027-02-01", align="right")
                sheet.text(40, 595, "Printed 2027-02-01 by the accounts office")
                sheet.text(750, 595, f"Page {len(sheets)}", align="right")
            if style.repeats_header or not number:
                draw(names)
        draw(row, number)
    return sheets


def sheet_of(text, font="Helvetica", step=12):
    """Give a page with a line for each of the text's. Bars part the cells, and the last two stand to the right."""
    sheet = Sheet()
    for number, line in enumerate(text.split("\n")):
        for (x, align), cell in zip(STOPS, line.split("|"), strict=False):
            if cell.strip():
                sheet.text(x, 60 + step * number, cell.strip(), font, align=align)
    return sheet


def as_html(names, rows, css=""):
    def cells(row, tag):
        sides = [COLUMNS.get(name, (0, "left"))[1] for name in names]
        return "".join(f"<{tag} align={side}>{escape(cell)}</{tag}>" for cell, side in zip(row, sides, strict=True))

    body = "".join(f"<tr>{cells(row, 'td')}</tr>" for row in rows)
    table = f"<table><thead><tr>{cells(names, 'th')}</tr></thead><tbody>{body}</tbody></table>"
    return f"<meta charset=utf-8><title>Sales</title><style>{css}</style><h1>Sales ledger</h1>{table}"
