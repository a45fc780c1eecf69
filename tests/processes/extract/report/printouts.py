"""Twenty made-up reports in the manner of accounting systems, each printed with its right rows.

A line is a format string. In `Total@dr,cr`, the sums of those columns stand under them. `TITLES` is the line of column
titles, and `RULES` underlines each column. A later file has other dates, longer names, larger numbers and more credits.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

SLOT = re.compile(r"\{(\w+):([<>])(\d+)\}")
FIRMS = [
    "Alder Foods",
    "Birch & Sons",
    "Cobalt Ltd",
    "Dune Media",
    "Elm Garage",
    "Fjord Marine",
    "Garnet Tools",
    "Heron Press",
]
LONG_FIRMS = [
    "Ironbridge Castings plc",
    "J K Lowell Partners",
    "Kestrel 24 Couriers",
    "Lu Co",
    "Marsh-Owen Holdings",
    "Nine Elms Dairy",
]
PEOPLE = [
    "Adams, Joy",
    "Baker, Tom",
    "Chen, Li",
    "Diaz, Ana M",
    "Evans, Rob",
    "Fox, Ida",
    "O'Neil, Pat",
    "Van der Berg, Hanna",
]
TEXTS = [
    "Office rent",
    "Freight",
    "Card payment",
    "Bank charges",
    "Fuel",
    "Repairs to van 2",
    "Stationery",
    "Consulting fee",
    "Annual software licence",
]
ITEMS = [
    "Hex bolt M8",
    "Washer",
    "Copper pipe 15mm",
    "Gate valve",
    "Paint white 5L",
    "Hinge",
    "Cable tie black",
    "Safety gloves leather",
]
NOTES = ["as agreed by phone", "second reminder", "see order 4471", "part delivery", "per contract"]
UNITS = ["Sales", "Warehouse", "Finance", "Field Service", "Transport", "Research", "Customer Care"]
ACCOUNTS = [
    "Cash at bank",
    "Trade debtors",
    "Prepayments",
    "Accruals",
    "Motor expenses",
    "Rent and rates",
    "Sundry income",
]


@dataclass
class Style:
    head: str
    row: str
    titles: str
    group: str = ""
    total: str = ""
    end: str = ""
    foot: str = ""
    wrap: str = ""
    outer: str = ""
    outer_total: str = ""
    minus: str = "-{}"
    sign_hangs: bool = True
    marks: str = ",."
    dates: str = "%d/%m/%Y"
    length: int = 34
    feed: str = "\f"
    page_per_group: bool = False
    credits_in_sample: bool = True


STYLES = {
    "general ledger": Style(
        "NORTHGATE SUPPLY CO          GENERAL LEDGER DETAIL                        PAGE {page:>4}\n"
        "RUN {today} 08:15\n\nTITLES\nRULES",
        "{date:<10}  {ref:<9}  {text:<24}  {dr:>12}  {cr:>12}  {bal:>13}",
        "DATE|JOURNAL|DESCRIPTION|DEBIT|CREDIT|BALANCE",
        "\nACCOUNT {gcode}  {gaccount}\n                       BEGINNING BALANCE@bal",
        "                       ACCOUNT TOTAL@dr,cr\n                       ENDING BALANCE@bal",
        "\n                       REPORT TOTAL@dr,cr",
        minus="{}-",
        dates="%m/%d/%Y",
    ),
    "bank statement": Style(
        "Harbour Bank plc\nStatement of account                         Statement date: {today}\n"
        "                                             Page {page}\n\nTITLES\nRULES",
        "{date:<11}  {text:<26}  {dr:>11}  {cr:>11}  {bal:>12}",
        "Date|Details|Paid out|Paid in|Balance",
        "Account: {giban}\n{first}  Balance brought forward@bal",
        "{last}  Balance carried forward@bal",
        wrap="text",
        dates="%d %b %Y",
        page_per_group=True,
    ),
    "aged debtors": Style(
        "Date: {today}              Westfield Trading Ltd                        Page: {page}\n"
        "Time: 14:02:11                Aged Debtors (Detailed)\n\nTITLES\n",
        "{ref:<10} {date:<10} {amt:>12} {age0:>12} {age1:>12} {age2:>12} {age3:>12}",
        "Invoice|Date|Balance|Current|30 days|60 days|Older",
        "A/C: {gkey:<8}  Name: {gfirm}",
        "           Totals:@amt,age0,age1,age2,age3\n",
        "Grand Totals:@amt,age0,age1,age2,age3",
    ),
    "payables ageing": Style(
        "AP410          ACCOUNTS PAYABLE OPEN ITEMS          AS OF {today}    PAGE {page:>3}\n\nTITLES\n" + "=" * 76,
        "   {ref:<10}  {date:<8}  {due:<8}  {days:>5}  {amt:>14}  {tax:>12}",
        "INVOICE|INV DATE|DUE DATE|DAYS|AMOUNT|DISCOUNT",
        "{gcode} {gfirm}",
        "           VENDOR TOTAL@amt,tax\n",
        "           COMPANY TOTAL@amt,tax\n\n*** END OF REPORT ***",
        minus="<{}>",
        dates="%m/%d/%y",
    ),
    "payroll register": Style(
        "Payroll Register                                             Page {page}\nPeriod ending {today}\n\n"
        "TITLES\nRULES",
        "{number:<7} {person:<22} {hours:>7} {gross:>11} {paye:>10} {net:>11}",
        "Emp No|Employee|Hours|Gross|Tax|Net Pay",
        "Department: {gunit}",
        "        Department total@hours,gross,paye,net\n        Employees: {count}\n",
        "        Company total@hours,gross,paye,net",
    ),
    "stock valuation": Style(
        "STK220  STOCK VALUATION BY WAREHOUSE                {today}   PAGE {page}\n\nTITLES\n" + "-" * 78,
        "{sku:<10} {item:<23} {unit:<4} {qty:>8} {price:>11} {value:>15}",
        "ITEM|DESCRIPTION|UOM|ON HAND|UNIT COST|VALUE",
        "WAREHOUSE {gcode} - {gunit}",
        "RULE@value\n** WAREHOUSE {gcode}@value\n",
        "*** ALL WAREHOUSES@value",
        wrap="item",
    ),
    "fuel cards": Style(
        "Fleet fuel report                                  Printed {today}\n\nTITLES\nRULES",
        "  {date:<10}  {firm:<24}  {number:>8}  {hours:>8}  {gross:>10}",
        "Date|Site|Odometer|Litres|Cost",
        "Vehicle: {gplate}    Driver: {gperson}",
        "  Vehicle total@hours,gross\n",
        "  Fleet total@hours,gross",
        foot="\n                              Page {page}",
    ),
    "customer statement": Style(
        "                    STATEMENT\nPinewood Timber Ltd                    Date   {today}\n"
        "                                       Page   {page}\n",
        "{date:<10}  {kind:<8}  {ref:<10}  {amt:>13}  {bal:>13}",
        "Date|Type|Reference|Amount|Balance",
        "Customer: {gfirm}\n\nTITLES\nRULES\n            Previous balance@bal",
        "\n            Amount due@bal\n\nPlease pay within 30 days.",
        minus="{}CR",
        page_per_group=True,
    ),
    "trial balance": Style(
        "                     Lakeside Hotels\n                      Trial Balance\n"
        "                   As at {today}\n\nTITLES\n" + "-" * 68,
        "{number:<8}  {text:<28}  {dr:>13}  {cr:>13}",
        "Account|Name|Debit|Credit",
        end="RULE@dr,cr\n@dr,cr\nDOUBLE@dr,cr",
        foot="\nPage {page}",
        length=28,
    ),
    "cheque register": Style(
        "{today}              CHECK REGISTER                           PAGE: {page}\n\nTITLES\nRULES",
        "{number:>8}  {date:<10}  {firm:<26}  {amt:>14}  {status:<8}",
        "CHECK NO|DATE|PAYEE|AMOUNT|STATUS",
        end="\n{count:>8}  CHECKS LISTED@amt",
        minus="{}-",
        credits_in_sample=False,
        dates="%m/%d/%Y",
        length=26,
    ),
    "kontoblatt": Style(
        "Muster Handel GmbH           Kontoblatt           {today}     Seite {page}\n\nTITLES\n" + "-" * 80,
        "{date:<10} {number:<7} {text:<24} {dr:>11} {cr:>11} {bal:>12}",
        "Datum|Beleg|Buchungstext|Soll|Haben|Saldo",
        "Konto {gcode} {gaccount}\n                   Saldovortrag@bal",
        "                   Summe@dr,cr,bal\n",
        minus="{}-",
        marks=".,",
        dates="%d.%m.%Y",
    ),
    "sales by region": Style(
        "Sales Analysis                     {today}                      Page {page}\n\nTITLES\nRULES",
        "    {ref:<10} {firm:<25} {qty:>6} {amt:>14} {tax:>11}",
        "Invoice|Customer|Units|Net|VAT",
        "  Salesperson: {gperson}",
        "  Total for {gperson}@qty,amt,tax\n",
        "Grand total@qty,amt,tax",
        outer="Division: {ounit}",
        outer_total="Total for {ounit}@qty,amt,tax\n",
        minus="({})",
    ),
    "carried cash book": Style(
        "CASH BOOK  {today}                                    Sheet {page}\n\nTITLES\nRULES\n"
        "                      Brought forward@bal",
        "{date:<9}  {ref:<9}  {text:<24} {amt:>12} {bal:>13}",
        "Date|Voucher|Narrative|Amount|Balance",
        foot="                      Carried forward@bal",
        end="                      Cash in hand@bal",
        dates="%d-%b-%y",
        length=20,
    ),
    "account quickreport": Style(
        "9:41 AM                      Rowan Design LLC\n{today}               Transaction Detail by Account\n\n"
        "TITLES\nRULES",
        "    {kind:<8}  {date:<10}  {number:<6}  {firm:<24}  {amt:>12}  {bal:>12}",
        "Type|Date|Num|Name|Amount|Balance",
        "{gaccount}",
        "RULE@amt,bal\nTotal {gaccount}@amt,bal\n",
        "TOTAL@amt",
        foot="\n" + " " * 76 + "Page {page}",
        dates="%m/%d/%Y",
    ),
    "purchase orders": Style(
        "PO300     OPEN PURCHASE ORDERS        {today}           PAGE {page:>3}\n\nTITLES\nRULES",
        "  {line:>4}  {sku:<10}  {item:<23}  {qty:>6}  {price:>9}  {value:>13}",
        "LINE|PART|DESCRIPTION|QTY|PRICE|EXTENDED",
        "ORDER: {gcode}   DATE: {gdate}   SUPPLIER: {gfirm}",
        "                    ORDER VALUE@value\n",
        "                    TOTAL COMMITTED@value",
        wrap="item",
        dates="%Y-%m-%d",
        feed="",
    ),
    "asset register": Style(
        "Fixed Asset Register at {today}                                 Page {page}\n\nTITLES\nRULES",
        "{sku:<10}  {item:<23}  {date:<10}  {gross:>12}  {paye:>12}  {net:>12}",
        "Asset|Description|Acquired|Cost|Depreciation|Book value",
        "Cost centre {gcode}: {gunit}\n",
        "RULE@gross,paye,net\n            {count} assets@gross,paye,net\n",
        "            All cost centres@gross,paye,net",
    ),
    "two-line payroll": Style(
        "PR-17   EARNINGS RECORD      PAY DATE {today}         PAGE {page}\n\nTITLES\n" + "-" * 66,
        "{number:<7}  {person:<22}  {hours:>8}  {gross:>12}\n         {sku:<10}  {date:<10}  {paye:>8}  {net:>12}\n",
        "EMP|NAME|HOURS|GROSS|POSITION|HIRED|TAX|NET",
        "LOCATION {gcode} {gunit}",
        "LOCATION TOTAL@gross\n",
        "FINAL TOTAL@gross",
        length=44,
    ),
    "card statement": Style(
        "Corporate Card Statement            Closing date {today}    Page {page}\n\nTITLES\n",
        "{date:<6}  {due:<6}  {firm:<28}  {ref:<10}  {amt:>13}",
        "Trans|Posted|Merchant|Reference|Amount",
        "Cardholder: {gperson}\n                Previous balance@open",
        "                New charges@amt\n                New balance@close\n",
        minus="{}-",
        dates="%m/%d",
        credits_in_sample=False,
    ),
    "stock movements": Style(
        "Stock Movement History            to {today}              Page {page}\n\nTITLES\nRULES",
        "  {date:<10}  {kind:<8}  {ref:<10}  {moved:>9}  {held:>9}",
        "Date|Type|Document|Quantity|On hand",
        "Item {gsku}  {gitem}\n  {first}  Opening@held",
        "  {last}  Closing@held\n",
    ),
    "rent roll": Style(
        "Rent Roll                                                Page {page}\nAs of {today}\n\nTITLES\n" + "=" * 78,
        "{line:<5} {person:<21} {date:<10} {due:<10} {gross:>12} {amt:>14}",
        "Unit|Tenant|Lease from|Lease to|Rent|Arrears",
        "Property: {gfirm}",
        "      {gfirm}@gross,amt\n",
        "      Portfolio@gross,amt",
        minus="({})",
        dates="%m/%d/%Y",
    ),
}


class Printout:
    """One file of a report: its `text`, and its `rows`, each as its own values and those of each of its headings."""

    def __init__(self, name, later=False, seed=0, style=None):
        self.style, self.later = style or STYLES[name], later
        self.random = random.Random(f"{name} {later} {seed}")
        self.day = date(2025, 11, 1) if later else date(2025, 3, 1)
        self.values = {"today": (self.day + timedelta(60)).strftime(self.style.dates), "page": 0, "bal": Decimal(500)}
        self.lines, self.rows, self.used = [], [], 0
        self.slots, self.everything = {}, Counter()
        for line in self.style.row.split("\n"):
            for slot in SLOT.finditer(line):
                start = len(SLOT.sub(lambda each: " " * int(each[3]), line[: slot.start()]))
                self.slots[slot[1]] = start, start + int(slot[3])
        self._print()
        self.text = "\n".join(self.lines) + "\n"

    def _print(self):
        style, outer_sums, outer = self.style, Counter(), []
        self._page()
        for number in range(6 if style.group else 1):
            self.values |= self._group(number)
            if number and style.page_per_group:
                self._page()
            if style.outer and number % 2 == 0:
                outer, outer_sums = [self._own(style.outer)], Counter()
                self._put(style.outer, room=4)
            headings, sums = [*outer, self._own(style.group)], Counter()
            self._put(style.group, room=2)
            for line in range(self.random.randint(2, 7) if style.group else 40):
                self._room(3 if style.wrap or "\n" in style.row else 1)
                self.values |= self._row(line)
                own = self._own(style.row)
                self.lines += (printed := self._lines(style.row))
                self.used += len(printed)
                if style.wrap and self.random.random() < 0.25:
                    note = self.random.choice(NOTES)
                    self.lines.append(" " * self.slots[style.wrap][0] + note)
                    self.used += 1
                    own[list(self.slots).index(style.wrap)] += " " + note
                self.rows.append((own, headings))
                for each in sums, outer_sums, self.everything:
                    each.update({key: value for key, value in self.values.items() if isinstance(value, Decimal | int)})
                self.values["count"] = line + 1
            self._put(style.total, sums)
            if style.outer and number % 2:
                self._put(style.outer_total, outer_sums)
        self._put(style.end, self.everything)
        if "@" not in style.foot:
            self.lines += self._lines(style.foot)

    def _group(self, number):
        pick, shift = self.random, number + 3 * self.later
        firms = LONG_FIRMS if self.later else FIRMS
        opening = self._money() * 3
        self.day += timedelta(1)
        return {
            "gcode": str(1000 + 310 * shift),
            "gaccount": ACCOUNTS[shift % 7],
            "gfirm": firms[number],
            "gunit": UNITS[shift % 7],
            "gkey": firms[number].replace(" ", "")[:3].upper() + "001",
            "gperson": PEOPLE[shift % 8],
            "gitem": ITEMS[shift % 8],
            "giban": f"GB{pick.randint(10, 99)} HARB 6016 "
            f"{pick.randint(1000, 9999)} {pick.randint(1000, 9999)} {pick.randint(10, 99)}",
            "gplate": f"{pick.choice(['AB', 'LK', 'YT'])}{pick.randint(10, 72)} {pick.choice(['CDE', 'XRP', 'MMO'])}",
            "gsku": f"HW-{pick.randint(1000, 9999)}",
            "gdate": self.day.strftime(self.style.dates),
            "ounit": UNITS[shift % 7],
            "first": self.day.strftime(self.style.dates),
            "bal": opening if self.style.group else self.values["bal"],
            "open": opening,
            "held": pick.randint(300, 900),
        }

    def _money(self):
        return (
            Decimal(self.random.randint(100, self.random.choice([9000, 90000, 4000000 if self.later else 400000])))
            / 100
        )

    def _row(self, line):
        pick, cent = self.random, Decimal("0.01")
        self.day += timedelta(pick.randint(0, 2))
        credit = pick.random() < 0.25 and (self.later or self.style.credits_in_sample)
        gross, age, qty, moved = (
            self._money(),
            pick.randrange(4),
            pick.randint(1, 1500 if self.later else 200),
            pick.randint(-60, 90),
        )
        amount, tax = -gross if credit else gross, (gross / 5).quantize(cent)
        price, day = Decimal(pick.randint(5, 9000)) / 100, self.day.strftime(self.style.dates)
        bal = self.values["bal"] + amount * (-1 if "Paid out" in self.style.titles else 1)
        return {f"age{each}": amount if each == age else Decimal(0) for each in range(4)} | {
            "date": day,
            "last": day,
            "due": (self.day + timedelta(30)).strftime(self.style.dates),
            "days": str(pick.randint(1, 120)),
            "ref": f"{'CN' if credit else 'INV'}{pick.randint(10000, 99999)}",
            "number": str(10400 + 7 * len(self.rows)),
            "text": pick.choice(TEXTS),
            "item": pick.choice(ITEMS),
            "person": pick.choice(PEOPLE[: 8 if self.later else 7]),
            "firm": pick.choice(FIRMS + LONG_FIRMS * self.later),
            "kind": "Credit" if credit else pick.choice(["Invoice", "Order"]),
            "amt": amount,
            "dr": "" if credit else gross,
            "cr": gross if credit else "",
            "bal": bal,
            "close": bal,
            "tax": -tax if credit else tax,
            "gross": gross,
            "paye": tax,
            "net": gross - tax,
            "hours": Decimal(pick.randint(40, 320)) / 4,
            "sku": f"{pick.choice(['HW', 'PL', 'EL'])}-{pick.randint(1000, 9999)}",
            "unit": pick.choice(["EA", "BOX", "M"]),
            "qty": qty,
            "price": price,
            "value": price * qty,
            "status": pick.choice(["CLEARED", "CLEARED", "OPEN", ""]),
            "line": str(line + 1),
            "moved": moved,
            "held": self.values["held"] + moved,
        }

    def _own(self, template):
        names = re.findall(r"\{(\w+)", template)
        return [self.values[name] for name in names if name not in ("first", "today", "page")]

    def _shown(self, value):
        if not isinstance(value, Decimal):
            return str(value)
        digits = f"{abs(value):,.2f}".translate(str.maketrans(",.", self.style.marks))
        after = len(self.style.minus.partition("{}")[2]) * self.style.sign_hangs
        return self.style.minus.format(digits) if value < 0 else digits + " " * after

    def _lines(self, template, sums=None):
        lines = []
        for line in template.split("\n") if template else []:
            if line in ("TITLES", "RULES"):
                words = (
                    self.style.titles.split("|")
                    if line == "TITLES"
                    else ["-" * (b - a) for a, b in self.slots.values()]
                )
                lines += self.style.row.format(**dict(zip(self.slots, words, strict=True))).rstrip().split("\n")
                continue
            label, _, columns = line.partition("@")
            rule = {"RULE": "-", "DOUBLE": "="}.get(label)
            text = "" if rule else label.format(**{key: self._shown(value) for key, value in self.values.items()})
            for name in filter(None, columns.split(",")):
                start, end = self.slots.get(name) or self.slots["amt"]
                value = self.values[name] if name in ("bal", "open", "close", "held") else sums[name] or Decimal(0)
                shown = rule * (end - start) if rule else self._shown(value)
                text = text.ljust(end - len(shown)) + shown
            lines.append(text.rstrip())
        return lines

    def _page(self):
        if self.values["page"]:
            self.lines += self._lines(self.style.foot)
        self.values["page"] += 1
        head = self._lines(self.style.head)
        if self.values["page"] > 1:
            head = [self.style.feed + head[0], *head[1:]] if self.style.feed else ["", "", *head]
        self.lines += head
        self.used = len(head)

    def _room(self, lines):
        if self.used + lines > self.style.length:
            self._page()

    def _put(self, template, sums=None, room=0):
        lines = self._lines(template, sums)
        self._room(len(lines) + room)
        self.lines += lines
        self.used += len(lines)

    def is_row(self, number, found):
        """Whether `found` has just the values of that row. The code and the name of a heading may share a column."""
        own, headings = self.rows[number]
        left = Counter(_plain(value) for value in found if value is not None)
        left.subtract(_plain(value) for value in own if value != "")
        for heading in headings:
            joined = [glue.join(heading) for glue in (" ", " - ", ": ")]
            left.subtract([each for each in joined if left[each] > 0][:1] or heading)
        return not any(left.values())


def _plain(value):
    return value if isinstance(value, Decimal) else " ".join(str(value).split())
