"""Prints ledgers, ageing lists, statements and payrolls of many designs, and knows their rows.

`printed(design)` gives a report. With `edition=1` it is a later file of the same design, with other names and dates,
longer numbers, and other page breaks.
"""

import random
import textwrap
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

FIRMS = [
    *("Acme Ltd", "Birch & Sons", "Cobalt Marine", "Dunmore Foods", "Elm Street Garage", "Fjord AS", "Gale Optics"),
    *("Harbour Print Co", "Ivy Lane Nursery", "Juno", "Kestrel Air Freight", "Lumen GmbH", "Moss Bros. Timber"),
]
LATER_FIRMS = [
    *("3D Forms", "Noor Trading Company", "O'Hara Tiles", "Pike", "Quarry Hill Quarries", "Rømer ApS", "Saltire plc"),
    *("Tern Logistics (UK)", "Umber Paints", "Vale of Avon Dairy", "Wren & Finch LLP", "Xeno Labs", "Yarrow Mills"),
]
PEOPLE = ["Ann Lee", "Bo Chen", "Carla Diaz", "Dev Patel", "Eve Novak", "Finn Berg", "Gus Adeyemi", "Hana Kowalska"]
LATER_PEOPLE = ["Ida van der Meer", "Jo Ng", "Kofi Mensah-Boateng", "Lars O'Neil", "Mia St. John", "Noé Blanc"]
PLACES = (["North", "South East", "Midlands", "Wales"], ["Highlands", "West", "Channel Islands", "London 2"])
ACCOUNTS = (
    ["Cash at bank", "Rent", "Trade debtors", "Travel", "Sales"],
    ["Fuel", "Plant and machinery", "VAT", "Fees"],
)
TEXTS = ["Office chairs", "Freight", "Annual licence", "Repairs to roof", "Toner", "Consulting, March", "Bank charge"]
LATER_TEXTS = ["Tea", "Pallets 120 x 80", "Refund of deposit", "2nd instalment", "Cleaning", "Hire of van no. 7"]
LONG_TEXTS = [
    "Replacement of the boiler and all pipes in the east wing",
    "Delivery by night with two drivers and a lift",
    "Spare parts as agreed by telephone",
]


@dataclass
class Report:
    text: str
    # Each row's values: those of its headings, then its own. Amounts are decimals, and a blank is None.
    rows: list[tuple]
    # The names of the rows' own columns, as they are printed.
    names: list[str]
    has_totals: bool
    # Each row's lines, as they are printed.
    row_texts: list[str]


@dataclass
class Column:
    name: str
    width: int
    # code, number, date, text, firm, person, count or amount.
    sort: str
    blank: float = 0.0
    is_summed: bool = False
    line: int = 0

    @property
    def is_right(self):
        return self.sort in ("amount", "count", "number")


@dataclass
class Design:
    """All that stays the same from file to file."""

    family: str
    columns: list[Column]
    levels: list[str]
    choices: dict = field(default_factory=dict)

    def __getattr__(self, name):
        return self.__dict__["choices"][name]


def _columns(family, pick):
    money = pick([12, 13, 15])
    if family == "ledger":
        sides = [Column("Debit", money, "amount", is_summed=True), Column("Credit", money, "amount", is_summed=True)]
        amounts = pick([sides, [Column("Amount", money, "amount", is_summed=True)]])
        first = [Column(pick(["Date", "Posting Date"]), 11, "date"), Column("Journal", 8, pick(["code", "number"]))]
        return [*pick([first, first[::-1]]), Column("Description", pick([24, 30]), "text"), *amounts]
    if family == "ageing":
        names = pick([["Current", "1-30", "31-60", "Over 60"], ["Not Due", "30 Days", "60 Days"]])
        buckets = [Column(name, money, "amount", pick([0, 0.5]), True) for name in names]
        lead = pick(
            [[Column("Invoice No", 10, "code"), Column("Due Date", 11, "date")], [Column("Customer", 24, "firm")]]
        )
        return [*lead, *buckets, Column(pick(["Balance", "Total"]), money, "amount", is_summed=True)]
    if family == "statement":
        reference = Column("Reference", 10, "code", pick([0, 0.3]))
        amount = Column("Amount", money, "amount", is_summed=True)
        return [
            Column("Date", 11, "date"),
            Column("Details", 26, "text"),
            reference,
            amount,
            Column("Balance", money, "amount"),
        ]
    second = pick([0, 0, 1])
    return [
        *(Column("Emp No", 7, "number"), Column("Employee Name", 22, "person"), Column("Hours", 6, "count")),
        Column("Gross Pay", money, "amount", is_summed=True),
        *(
            [Column("", 7, "none", line=1), Column("Started", 22, "date", line=1), Column("", 6, "none", line=1)]
            * second
        ),
        Column("Tax", money, "amount", is_summed=True, line=second),
        Column("Net Pay", money, "amount", is_summed=True, line=second),
    ]


def design_of(seed):
    rng = random.Random(seed)
    pick = rng.choice
    family = ["ledger", "ageing", "statement", "payroll"][seed % 4]
    inner = {"ledger": "Account", "ageing": "Customer", "statement": "Account", "payroll": "Department"}[family]
    columns = _columns(family, pick)
    levels = pick([[inner], [inner], [pick(["Region", "Branch"]), inner], []])
    if columns[0].sort == "firm":
        levels = levels[:1] and ["Region"]
    choices = {
        "paging": pick(["form feed", "form feed", "blank lines", "carriage control"]),
        "page_length": pick([24, 30, 45]),
        "indent": pick([0, 0, 1, 2, 4]),
        "gap": pick([1, 2, 2, 3]),
        "negative": pick(["-{}", "{}-", "({})", "{} CR", "{}CR"]),
        "marks": pick([",.", ",.", ".", ".,", " ,"]),
        "dates": pick(["%d/%m/%Y", "%Y-%m-%d", "%m/%d/%y", "%d-%b-%Y", "%d.%m.%Y", "%d %b %Y"]),
        "rule": pick(["full", "each", "none"]),
        "has_two_line_names": rng.random() < 0.3,
        "heading": pick(
            ["{label}: {code}  {name}", "{label} {code} - {name}", "{code}  {name}", "{label}: {name}", "{name}"]
        ),
        "is_on_first_row": rng.random() < 0.2 and len(levels) == 1 and not columns[-1].line,
        "repeats_heading": pick(["", "", " (continued)", " (cont'd)"]),
        "has_names_per_group": rng.random() < 0.2,
        "subtotal": pick(
            ["Total for {name}", "{label} total", "{name} Total", "Subtotal", "", "** Total {name}", None]
        ),
        "grand_total": pick(["Grand Total", "REPORT TOTAL", "Total", None]),
        "has_total_rule": rng.random() < 0.6,
        "wraps": rng.random() < 0.4,
        "brings_forward": rng.random() < 0.3 and family in ("ledger", "statement"),
        "title": pick(["spread", "centred", "labelled"]),
        "foot": pick(["", "", "Continued on next page", "Page {page}"]),
        "end": pick(["", "*** End of report ***", "{count} records printed"]),
        "is_upper": rng.random() < 0.3,
    }
    return Design(family, columns, levels, choices)


def for_typesetting(seed, edition=0):
    """As `printed`, with no carriage control, and with a unit separator for each blank that parts two cells."""
    design = design_of(seed)
    design.choices["paging"] = design.paging.replace("carriage control", "form feed")
    return _Printer(design, random.Random(f"{seed} {edition}"), edition, "\x1f").report(7 + 4 * edition)


def printed(seed, edition=0, groups=None):
    """Print the report of this design. `groups` sets its length, at some five rows each."""
    return _Printer(design_of(seed), random.Random(f"{seed} {edition}"), edition).report(groups or 7 + 4 * edition)


class _Printer:
    def __init__(self, design, rng, edition, blank=" "):
        self.design, self.rng, self.edition, self.blank = design, rng, edition, blank
        self.columns = [Column(name, 22, "group") for name in design.levels if design.is_on_first_row] + design.columns
        self.height = 1 + self.columns[-1].line
        self.day = date(2026, 3, 31) if not edition else date(2026, 11, 5)
        self.width = max(len(self._line({}, line, fill=True)) for line in range(self.height))
        self.lines, self.rows, self.row_texts, self.open_headings = [], [], [], []
        self.page, self.used, self.serial = 0, 0, 1000 + 8950 * edition

    def report(self, groups):
        design, everything = self.design, []
        self._new_page()
        for outer in range(3 if len(design.levels) == 2 else 1):
            if len(design.levels) == 2:
                place = PLACES[self.edition][outer]
                self._emit(self._cased(f"{design.levels[0]}: {place}"), keep=5)
                self.open_headings = [self._cased(f"{design.levels[0]}: {place}")]
            own = []
            for index in range(groups // 2 if len(design.levels) == 2 else groups):
                own += self._group(outer * groups + index, (self._cased(place),) if len(design.levels) == 2 else ())
            if len(design.levels) == 2 and design.subtotal is not None:
                self._total(f"{design.levels[0]} total", own)
            self.open_headings = []
            everything += own
        if design.grand_total:
            self._total(design.grand_total, everything)
        if design.end:
            self._emit("", design.end.format(count=len(everything)))
        has_totals = bool(design.grand_total or (design.levels and design.subtotal is not None))
        return Report(
            "\n".join(self.lines) + "\n",
            self.rows,
            [self._cased(each.name) for each in self.columns if each.name],
            has_totals,
            self.row_texts,
        )

    def _group(self, index, above):
        design, rng = self.design, self.rng
        label = design.levels[-1] if design.levels else ""
        names = {"Account": ACCOUNTS, "Customer": (FIRMS, LATER_FIRMS)}.get(label, PLACES)[self.edition]
        code, name = str(4010 + 7 * index + 3000 * self.edition), self._cased(names[index % len(names)])
        depth = len(self.open_headings)
        if label and not design.is_on_first_row:
            heading = "  " * depth + design.heading.format(label=self._cased(label), code=code, name=name)
            self._emit(heading, keep=4 + self.height)
            self.open_headings.append(heading)
            above += (code, name) if "{code}" in design.heading else (name,)
            if design.has_names_per_group:
                self._write(self._names())
        own = []
        for count in range(rng.randint(1 if index else 3, 8)):
            values = self._values()
            own.append(values)
            if design.brings_forward and not count and label and not design.is_on_first_row:
                self._emit(self._forward("Balance brought forward"))
            self._row(values, name, not count)
            self.rows.append(
                (
                    *above,
                    *(
                        name if each.sort == "group" else values[place]
                        for place, each in enumerate(self.columns)
                        if each.name
                    ),
                )
            )
        if label and design.subtotal is not None:
            self._total(design.subtotal.format(label=label, name=name), own)
        del self.open_headings[depth:]
        if label:
            self._emit("", keep=0)
        return own

    def _values(self):
        rng, later = self.rng, self.edition
        self.serial += rng.randint(1, 9)
        makers = {
            "code": lambda: f"{rng.choice(['IN', 'CN', 'JV'])}{self.serial}",
            "number": lambda: str(self.serial),
            "date": lambda: (self.day - timedelta(rng.randint(0, 90))).strftime(self.design.dates),
            "text": lambda: rng.choice((LATER_TEXTS if later else TEXTS) + LONG_TEXTS * self.design.wraps),
            "firm": lambda: rng.choice(LATER_FIRMS if later else FIRMS),
            "person": lambda: rng.choice(LATER_PEOPLE if later else PEOPLE),
            "count": lambda: str(rng.randint(4, 99 + 90 * later)),
            "amount": lambda: (
                Decimal(rng.randint(1, 10 ** rng.randint(3, 6 + later))).scaleb(-2) * rng.choice([1] * 6 + [-1])
            ),
        }
        values = {
            place: None if rng.random() < each.blank or each.sort not in makers else makers[each.sort]()
            for place, each in enumerate(self.columns)
        }
        sides = [place for place, each in enumerate(self.columns) if each.name in ("Debit", "Credit")]
        if sides:
            values[rng.choice(sides)] = None
        return {place: self._cased(value) if isinstance(value, str) else value for place, value in values.items()}

    def _row(self, values, group, is_first):
        place = next((place for place, each in enumerate(self.columns) if each.sort == "text"), None)
        first, *rest = textwrap.wrap(values[place], self.columns[place].width) if place is not None else [None]
        shown = (
            values
            | ({place: first} if first else {})
            | ({0: group} if self.design.is_on_first_row and is_first else {})
        )
        self._emit(*(self._line(shown, line) for line in range(self.height)))
        self.row_texts.append("".join(f"{line}\n" for line in self.lines[-self.height :]))
        for text in rest:
            self._emit(self._line({place: text}))

    def _total(self, label, rows):
        sums = {
            place: sum((row[place] or 0 for row in rows), Decimal(0))
            for place, each in enumerate(self.columns)
            if each.is_summed
        }
        lines = [self._line(sums, line) for line in range(self.height)]
        lines[0] = (
            start := " " * self.design.indent + self._cased(label)[: len(lines[0]) - len(lines[0].lstrip()) - 6]
        ) + lines[0][len(start) :]
        rule = self._line({place: "-" * self.columns[place].width for place in sums})
        self._emit(*[rule] * (self.design.has_total_rule or not label), *lines)

    def _forward(self, label):
        place = next(place for place, each in enumerate(self.columns) if each.sort == "text")
        return self._line(
            {place: self._cased(label), len(self.columns) - 1: Decimal(self.rng.randint(1, 10**6)).scaleb(-2)}
        )

    def _line(self, values, line=0, fill=False):
        cells = []
        for place, each in enumerate(self.columns):
            value = values.get(place)
            room = len(self.design.negative.partition("}")[2]) if each.sort == "amount" else 0
            text = self._amount(value, room) if isinstance(value, Decimal) else (value or "") + " " * room
            if each.line == line:
                cells.append(text.rjust(each.width + room) if each.is_right else text.ljust(each.width))
        text = " " * self.design.indent + (self.blank * self.design.gap).join(cells)
        return text if fill else text.rstrip()

    def _amount(self, value, room):
        *thousands, point = self.design.marks
        digits = f"{abs(value):,.2f}".translate({ord(","): "".join(thousands), ord("."): point})
        return self.design.negative.format(digits) if value < 0 else digits + " " * room

    def _names(self):
        names = {place: self._cased(each.name) for place, each in enumerate(self.columns)}
        is_long = any(len(each.name) > each.width for each in self.columns)
        if (self.design.has_two_line_names or is_long) and self.height == 1:
            halves = [{place: name.rpartition(" ")[half] for place, name in names.items()} for half in (0, 2)]
            lines = list(filter(None, map(self._line, halves)))
        else:
            lines = [self._line(names, line) for line in range(self.height)]
        each = self._line({place: "-" * each.width for place, each in enumerate(self.columns)})
        return lines + {"full": ["=" * self.width], "each": [each], "none": []}[self.design.rule]

    def _titles(self):
        name = {"ledger": "General Ledger Detail", "ageing": "Aged Debtors", "statement": "Statement of Account"}.get(
            self.design.family, "Payroll Register"
        )
        day, width = self.day.strftime(self.design.dates), self.width
        page = "" if "{page}" in self.design.foot else f"Page {self.page}"
        if self.design.title == "spread":
            return [f"{day}{'Northwind Holdings'.center(width - len(day) - 9)}{page:>9}", name.center(width), ""]
        if self.design.title == "centred":
            return [
                "Northwind Holdings".center(width),
                f"{name} as at {self.day:%d %B %Y}".center(width),
                page.rjust(width),
                "",
            ]
        clock = f"{9 + self.edition * 5}:{10 + self.page % 50}"
        return [
            f"Report: GL410   {name}".ljust(width - 9) + page,
            f"Run date: {day} {clock}   User: {['JLEE', 'BATCH01'][self.edition]}",
            "",
        ]

    def _new_page(self):
        design = self.design
        if self.page and design.foot:
            self._write(["", design.foot.format(page=self.page).center(self.width)])
        self.page += 1
        top = [self._cased(line) for line in self._titles()]
        if design.paging == "carriage control":
            self.lines.append("1" + top.pop(0).rstrip())
        elif self.page > 1:
            top[0] = ("\f" if design.paging == "form feed" else "\n\n") + top[0]
        self.used = 0
        is_per_group = design.has_names_per_group and design.levels and not design.is_on_first_row
        self._write(top + self._names() * (not is_per_group))
        if design.repeats_heading:
            self._write([heading + design.repeats_heading for heading in self.open_headings])
        if is_per_group and len(self.open_headings) == len(design.levels):
            self._write(self._names())

    def _emit(self, *lines, keep=None):
        if keep != 0 and self.used + (keep or len(lines)) > self.design.page_length:
            self._new_page()
        self._write(lines)

    def _write(self, lines):
        for line in lines:
            self.used += 1
            if self.design.paging != "carriage control":
                self.lines.append(line.rstrip())
            elif self.lines[-1] == " " and line.strip():
                self.lines[-1] = "0" + line.rstrip()
            else:
                self.lines.append(" " + line.rstrip())

    def _cased(self, text):
        return text.upper() if self.design.is_upper else text
