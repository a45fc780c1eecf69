"""Twenty made-up reports in the manner of different systems. Each knows its right rows."""

import random
import textwrap
from datetime import date, timedelta
from decimal import Decimal

FIRMS = [
    "Alder Joinery", "Bexley Tools Ltd", "Crane & Webb", "Dunmore Dairy", "Eastgate Print", "Fenn Haulage",
    "Garrick Optical Supply", "Holt Bros", "Ivel Valley Nurseries", "Juno Marine", "Kestrel Air Systems",
    "Lowe's Bakery",
]  # fmt: skip
PEOPLE = [
    "Abbott, Jane", "Baig, Omar", "Chen, Li", "Diaz, Rosa M", "Evans, Tom", "Fofanah, Isatu", "Grant, Neil",
    "Horvath, Katalin", "Ito, Ken", "O'Neill, Siobhan", "Van der Berg, Piet",
]  # fmt: skip
GOODS = [
    "Hex bolt M8", "Copper pipe 15mm", "Wall plug", "Gate hinge", "Masking tape", "Sealant clear", "Cable tie 200mm",
    "Safety gloves large", "Drill bit set", "Oak dowel", "Primer grey 5L",
]  # fmt: skip
MEMOS = [
    "Office rent",
    "Freight in",
    "Card settlement",
    "Bank charges",
    "Repairs to van",
    "Stationery",
    "Insurance premium",
]
STORIES = [
    "Site visit", "Review of lease and letter to the landlord about the break clause", "Call with client",
    "Drafting of the supply agreement and its schedules", "Filing",
    "Meeting on site with surveyor and both contractors",
]  # fmt: skip
LISTINGS = {}


def us(n):
    return f"{n:,.2f}"


def plain(n):
    return f"{n:.2f}"


def trailing(n):
    return us(abs(n)) + ("-" if n < 0 else " ")


def brackets(n):
    return f"({us(-n)})" if n < 0 else us(n) + " "


def credit(n):
    return us(abs(n)) + ("CR" if n < 0 else "  ")


def german(n):
    return trailing(n).translate(str.maketrans(",.", ".,"))


def french(n):
    return us(n).replace(",", " ").replace(".", ",")


def dollars(n):
    return ("-$" if n < 0 else "$") + us(abs(n))


class Printer:
    """Prints one file. A later file has more groups and larger amounts."""

    def __init__(self, name, later):
        self.random, self.later = random.Random(f"{name}{later}"), later
        self.lines, self.rows, self.group, self.money = [], [], "", us
        self.day, self.number, self.page = date(2025, 5 if later else 3, 1), 8800 if later else 4100, 0

    def start(self, form, head, money=us, length=30, foot="", feed="\f"):
        self.form, self.head, self.money, self.length, self.foot, self.feed = form, head, money, length, foot, feed
        self.printed = self.day + timedelta(days=60)
        self.turn()

    def turn(self):
        if self.page and self.foot:
            self.lines += self.foot.format(p=self.page).split("\n")
        self.page += 1
        self.top = len(self.lines)
        self.lines += ((self.feed if self.page > 1 else "") + self.head.format(p=self.page, d=self.printed)).split("\n")

    def say(self, text):
        if len(self.lines) - self.top >= self.length:
            self.turn()
        self.lines += [line.rstrip() for line in text.split("\n")]

    def cells(self, *values):
        return self.form.format(*(self.money(v) if isinstance(v, Decimal) else v for v in values))

    def line(self, *values):
        self.say(self.cells(*values))

    def total(self, label, *values):
        self.say(label + self.cells(*[""] * (self.form.count("{") - len(values)), *values)[len(label) :])

    def row(self, *values, more="", right=None):
        self.say(self.cells(*values) + more)
        self.rows.append((self.group, [v if isinstance(v, Decimal) else str(v) for v in right or values if v != ""]))

    def heading(self, form, *values):
        self.say(form.format(*values))
        self.group = " ".join(map(str, values))

    def amount(self, negative=0.0, top=4000):
        cents = self.random.randint(500, top * (400 if self.later else 100))
        return Decimal(-cents if self.random.random() < negative else cents).scaleb(-2)

    def date(self, form):
        self.day += timedelta(days=self.random.randint(0, 2))
        return self.day.strftime(form)

    def next(self):
        self.number += self.random.randint(1, 17)
        return self.number

    def pick(self, names):
        return self.random.choice(names)

    def groups(self, names):
        return sorted(self.random.sample(names, min(len(names), 7 if self.later else 5)))

    def some(self, least=2, most=7):
        self.count = self.random.randint(least, most)
        return range(self.count)

    def sums(self, count, *places):
        return [sum(values[place] for _, values in self.rows[-count:]) for place in places]


def listing(function):
    LISTINGS[function.__name__] = function
    return function


def printed(listing, later):
    """Give a file's text, and for each row the words of its headings and its own values."""
    printer = Printer(listing.__name__, later)
    listing(printer)
    return "\n".join(printer.lines) + "\n", printer.rows


@listing
def vendor_open_items(p):
    p.start(
        "     {:<10} {:<8} {:<8} {:>13} {:>11} {:>13}",
        "APR410   {d:%m/%d/%y}        MIDLAND FASTENER CO              PAGE {p:>4}\n"
        "                      OPEN PAYABLES BY VENDOR\n\n"
        "     INVOICE    INV DATE DUE DATE        GROSS    DISCOUNT           NET\n",
        trailing,
    )
    for firm in p.groups(FIRMS):
        p.heading("VENDOR {}  {}", f"{p.next():06}", firm.upper())
        for _ in p.some():
            gross = p.amount(0.15)
            off = round(gross / 50, 2)
            p.row(f"A{p.next()}", p.date("%m/%d/%y"), f"{p.day + timedelta(30):%m/%d/%y}", gross, off, gross - off)
        p.say(p.cells("", "VENDOR", "TOTAL", *p.sums(p.count, 3, 4, 5)) + " *\n")
    p.say(p.cells("", "FINAL", "TOTAL", *p.sums(0, 3, 4, 5)) + " **")


@listing
def nominal_activity(p):
    p.start(
        "{:<7}{:<5}{:<12}{:<24}{:>12}{:>12}",
        "Date: {d:%d/%m/%Y}            Harbour Cafe Limited              Page: {p}\n"
        "Time: 09:14:52                Nominal Activity\n\n"
        "No     Type Date        Details                        Debit      Credit",
        plain,
    )
    for name in p.groups(
        ["Rent", "Motor Expenses", "Sundries", "Heat and Light", "Travel", "Postage", "Repairs and Renewals"]
    ):
        p.heading("\nN/C: {}      Name: {}\n", p.next(), name)
        amounts = [p.amount(0.3) for _ in p.some()]
        for a in amounts:
            sides = (a, "") if a > 0 else ("", -a)
            p.row(p.next(), "PI" if a > 0 else "JC", p.date("%d/%m/%Y"), p.pick(MEMOS), *sides)
        p.line("", "", "", "Totals:", *(sum((abs(a) for a in amounts if a * s > 0), Decimal(0)) for s in (1, -1)))
        p.line("", "", "", "History Balance:", *((sum(amounts), "") if sum(amounts) > 0 else ("", -sum(amounts))))


@listing
def aged_summary(p):
    form = "{:<9}{:<25}{:>12}{:>12}{:>12}{:>12}{:>13}"
    titles = form.format("Account", "Customer", "Current ", "31-60 ", "61-90 ", "Over 90 ", "Balance ")
    p.start(
        form,
        "Northway Wholesale\nAged Receivables Summary as of {d:%B %d, %Y}\n\n" + titles + "\n" + "-" * 95,
        brackets,
        20,
        "\n" + " " * 42 + "- {p} -",
    )
    for _ in p.some(24, 34):
        ages = [p.amount(0.1) if p.random.random() < 0.6 else Decimal("0.00") for _ in range(4)]
        p.row(f"C-{p.next()}", p.pick(FIRMS), *ages, sum(ages))
    sums = p.sums(0, 2, 3, 4, 5, 6)
    p.say("-" * 95)
    p.total("Report Totals", *sums)
    p.total("Percent of balance", *(f"{100 * s / sums[-1]:.1f}% " for s in sums))


@listing
def current_account(p):
    p.start(
        "{:<11}{:<28}{:>12}{:>12}{:>14}",
        "WESTERN MUTUAL BANK                                        Sheet {p}\nBusiness Current Account\n"
        "Sort code 40-11-62   Account 71230984\n\n"
        "Date       Particulars                     Paid out     Paid in       Balance",
        length=24,
    )
    balance = p.amount() + 60000
    p.line(p.date("%d %b %y"), "BALANCE FROM LAST STATEMENT", "", "", balance)
    for _ in p.some(26, 34):
        a = p.amount(0.55)
        balance += a
        p.row(
            p.date("%d %b %y"),
            p.pick(["DD ", "BGC ", "SO "]) + p.pick(FIRMS).upper(),
            *(("", a) if a > 0 else (-a, "")),
            balance,
        )
    p.line(p.date("%d %b %y"), "BALANCE AT CLOSE", "", "", balance)
    p.say("\nPlease check this statement and tell us of any errors within 60 days.")


@listing
def pay_register(p):
    p.start(
        "{:<7}{:<21}{:>7}{:>12}{:>11}{:>10}{:>12}",
        "PAYROLL REGISTER                 Check Date {d:%m/%d/%Y}                 Page {p}\n\n"
        "Emp    Employee                           Gross    Federal    Social         Net\n"
        "No.    Name                   Hours         Pay        Tax  Security         Pay\n" + "=" * 80,
    )
    for name in p.groups(["Assembly", "Front Office", "Sales", "Shipping", "Quality Control", "Yard", "Field Service"]):
        p.heading("Department: {} - {}", p.next() // 10, name)
        for _ in p.some():
            gross = p.amount() + 400
            tax, social = round(gross / 8, 2), round(gross / 16, 2)
            p.row(
                p.next(),
                p.pick(PEOPLE),
                Decimal(p.pick(["80.00", "72.50", "40.00"])),
                gross,
                tax,
                social,
                gross - tax - social,
            )
        p.total(f"  Dept total ({p.count} employees)", *p.sums(p.count, 2, 3, 4, 5, 6))
        p.say("")
    p.total("  Company total", *p.sums(0, 2, 3, 4, 5, 6))


@listing
def stock_valuation(p):
    p.start(
        "  {:<11}{:<23}{:<5}{:>8}{:>11}{:>14}",
        "INV230  Stock Valuation by Warehouse          {d:%Y-%m-%d} 06:00   Page {p}\n\n"
        "  Item       Description            UOM   On hand  Unit cost         Value\n"
        "  ---------- ---------------------- ---- -------- ---------- -------------",
    )
    for number, name in enumerate(
        p.groups(["Leeds", "Cardiff Bay", "Derby", "Hull Docks", "Perth", "York", "Milton Keynes"])
    ):
        p.heading("Warehouse {} {}", f"W{number + 1:02}", name)
        for _ in p.some():
            count, cost = p.random.randint(1, 900), p.amount(top=40)
            p.row(
                f"{p.pick(['HW', 'PL', 'EL'])}-{p.next()}",
                p.pick(GOODS),
                p.pick(["EA", "BOX", "M"]),
                count,
                cost,
                count * cost,
            )
        p.total("", "-" * 13)
        p.total(f"  Total for {name}", *p.sums(p.count, 5))
        p.say("")
    p.total("  Total stock value", *p.sums(0, 5))
    p.say("\n*** End of report ***")


@listing
def unbilled_time(p):
    p.start(
        "{:<12}{:<5}{:<34}{:>7}{:>12}",
        "Marsh Dacre LLP          Unbilled Time by Matter          Page {p}\n\n"
        "Date        Atty Narrative                           Hours      Amount\n" + "_" * 70,
    )
    for firm in p.groups(FIRMS):
        p.heading("\nMatter: {}  {}", f"{p.next()}.001", firm)
        for _ in p.some():
            story, hours = p.pick(STORIES), Decimal(p.random.randint(1, 30) * 25).scaleb(-2)
            first, *rest = textwrap.wrap(story, 32)
            start, end = (p.date("%m/%d/%Y"), p.pick(["JMD", "RK", "ALP"])), (hours, hours * 240)
            p.row(
                *start, first, *end, more="".join("\n" + " " * 17 + line for line in rest), right=(*start, story, *end)
            )
        p.line("", "", "Matter total", *p.sums(p.count, 3, 4))


@listing
def offene_posten(p):
    p.start(
        "{:<12}{:<12}{:<5}{:<22}{:>14} {:<3}",
        "Brandt Maschinenbau GmbH      Offene Posten Debitoren      Seite {p:>3}\nStichtag {d:%d.%m.%Y}\n\n"
        "Belegnr.    Belegdatum  Art  Text                         Betrag  Whg\n" + "-" * 70,
        german,
    )
    for name in p.groups(
        ["Müller KG", "Auer & Söhne", "Kranich AG", "Voß Bau GmbH", "Lenz OHG", "Zeller Technik", "Ott e.K."]
    ):
        p.heading("Debitor {}  {}", 100000 + p.next(), name)
        for _ in p.some():
            a = p.amount(0.2)
            p.row(
                1800000000 + p.next(),
                p.date("%d.%m.%Y"),
                *(("RE", "Rechnung") if a > 0 else ("GS", "Gutschrift Retoure")),
                a,
                "EUR",
            )
        p.total("* Summe Debitor", *p.sums(p.count, 4), "EUR")
        p.say("")
    p.total("** Gesamtsumme", *p.sums(0, 4), "EUR")


@listing
def owner_ledger(p):
    p.start(
        "  {:<12}{:<10}{:<28}{:>13}",
        "Parkside Lettings                Owner Ledger                Page {p}\n\n"
        "  Date        Ref       Description                        Amount\n",
    )
    for name in p.groups(PEOPLE):
        p.heading("Owner: {}", name)
        opening = p.amount()
        p.line(p.printed.replace(month=2, day=28).strftime("%d/%m/%Y"), "", "Funds held at start", opening)
        for _ in p.some():
            p.row(p.date("%d/%m/%Y"), f"T{p.next()}", p.pick(MEMOS), p.amount(0.4))
        p.line("", "", "Funds held at end", opening + p.sums(p.count, 3)[0])
        p.say("")


@listing
def cheque_register(p):
    p.start(
        "{:>8}  {:<12}{:<26}{:<9}{:>13}",
        "Run: {d:%m/%d/%Y} 4:31 PM      Town of Ashby          Page: {p}\n                          Check Register\n\n"
        " Check #  Date        Payee                     Status          Amount\n" + "-" * 70,
        dollars, 24, feed="\n\n",
    )  # fmt: skip
    for _ in p.some(28, 40):
        p.row(p.next(), p.date("%m/%d/%Y"), p.pick(FIRMS), p.pick(["Cleared", "Cleared", "Open", ""]), p.amount())
    p.say("")
    p.total(f"      {p.count} checks listed", *p.sums(0, -1))


@listing
def sales_by_territory(p):
    p.start(
        "      {:<9}{:<24}{:>13}{:>13}{:>13}",
        "SA-120          SALES ANALYSIS BY REGION AND SALESPERSON          PAGE {p}\n\n"
        "      CUST NO  CUSTOMER NAME                   SALES         COST       MARGIN\n",
        length=40,
    )
    for region in ["EAST", "NORTH WEST", "SOUTH"]:
        p.say(f"REGION: {region}")
        start = len(p.rows)
        for person in p.groups(PEOPLE)[:2]:
            p.heading("   SALESPERSON: {}", person.upper())
            p.group += " " + region
            for _ in p.some():
                sales = p.amount()
                cost = round(sales * p.random.randint(55, 80) / 100, 2)
                p.row(f"{p.next():06}", p.pick(FIRMS).upper(), sales, cost, sales - cost)
            p.total("   SALESPERSON TOTALS", *p.sums(p.count, 2, 3, 4))
            p.say("")
        p.total("REGION TOTALS", *p.sums(len(p.rows) - start, 2, 3, 4))
        p.say("")
    p.total("GRAND TOTALS", *p.sums(0, 2, 3, 4))


@listing
def query_spool(p):
    form = "{:<12} {:>8} {:<22} {:<9} {:>12}"
    titles = form.format("BRANCH", "ORDER_NO", "CUSTOMER", "ORDERED", "NET_VALUE")
    p.start(form, "\n" + titles + "\n" + form.format(*("-" * n for n in (12, 8, 22, 9, 12))), plain, 22, feed="")
    for branch in p.groups(["BATH", "CREWE", "DOVER", "ELY", "LUTON", "ST ALBANS", "TRURO"]):
        for n in p.some():
            values = p.next(), p.pick(FIRMS), p.date("%d-%b-%y").upper(), p.amount()
            p.row("" if n else branch, *values, right=(branch, *values))
        p.line("*" * 12, "", "", "", "-" * 12)
        p.line("sum", "", "", "", *p.sums(p.count, 4))
        p.say("")
    p.say(f"{len(p.rows)} rows selected.")


@listing
def card_statement(p):
    p.start(
        "{:<7}{:<7}{:<14}{:<30}{:>13}",
        "COMMERCIAL CARD STATEMENT        Closing date {d:%m/%d/%y}        Page {p} of 2\n\n"
        "Trans  Post   Reference     Merchant                           Amount",
        credit, 34,
    )  # fmt: skip
    for person in p.groups(PEOPLE):
        p.heading("\n{}   Card ending {}", person.upper(), p.next())
        for _ in p.some():
            merchant = p.pick(FIRMS).upper() + p.pick([" TX", " NY", " CA"])
            p.row(p.date("%m/%d"), p.date("%m/%d"), f"2469216{p.next()}K", merchant, p.amount(0.15, 900))
        p.line("", "", "", "Total activity", *p.sums(p.count, 4))


@listing
def trial_balance(p):
    p.start(
        "{:<13}{:<22}{:>14}{:>13}{:>13}{:>14}",
        "System: {d:%m/%d/%Y}          TRIAL BALANCE SUMMARY                      Page: {p}\n"
        "User ID: kwong            Lakeside Outfitters\n\n"
        "Account      Description                Beginning       Debit       Credit        Ending\n" + "-" * 89,
        brackets, 22,
    )  # fmt: skip
    for _ in p.some(24, 34):
        start, debit, out = p.amount(0.4, 20000), p.amount(), p.amount()
        p.row(f"000-{p.next()}-00", p.pick(MEMOS), start, debit, out, start + debit - out)
    p.say("")
    p.total("             Grand Totals:", *p.sums(0, 2, 3, 4, 5))
    p.say(f"Accounts: {p.count}")


@listing
def grand_livre(p):
    p.start(
        "{:<11}{:<5}{:<8}{:<22}{:>12}{:>12}",
        "SARL Dumont            Grand livre des comptes            Page {p}\nÉdité le {d:%d/%m/%Y}\n\n"
        "Date       Jnl  Pièce   Libellé                      Débit      Crédit",
        french,
    )
    for name in p.groups(
        ["Achats", "Loyers", "Honoraires", "Frais postaux", "Entretien", "Assurances", "Transports sur ventes"]
    ):
        p.heading("\nCompte {} {}", 600000 + p.next(), name)
        amounts = [p.amount(0.3) for _ in p.some()]
        for a in amounts:
            text = p.pick(["Facture Morel", "Avoir", "Régularisation", "Note de frais"])
            p.row(p.date("%d/%m/%Y"), p.pick(["AC", "OD"]), f"P{p.next()}", text, *((a, "") if a > 0 else ("", -a)))
        p.line(
            "", "", "", "Total du compte", *(sum((abs(a) for a in amounts if a * s > 0), Decimal(0)) for s in (1, -1))
        )


@listing
def aged_detail(p):
    form = "   {:<10}{:<11}{:>12}{:>12}{:>12}{:>12}"
    titles = form.format("Invoice", "Date", "Amount", "Current", "30 Days", "60+ Days")
    p.start(
        form,
        "Accounts Receivable Aged Invoice Report                      Page: {p}\nAging date: {d:%m/%d/%Y}\n\n"
        + titles
        + "\n"
        + "-" * 72,
    )
    for firm in p.groups(FIRMS):
        p.heading("{:<10}{:<28}Phone: {}", firm[:3].upper() + "001", firm, f"(555) 201-{p.next()}")
        sums = [Decimal(0)] * 4
        for _ in p.some():
            a, age = p.amount(0.1), p.random.randint(1, 3)
            ages = [a if i in (0, age) else "" for i in range(4)]
            sums = [s + (each or 0) for s, each in zip(sums, ages, strict=True)]
            p.row(f"{p.next():07}-IN"[1:], p.date("%m/%d/%Y"), *ages)
        p.total("", *["-" * 10] * 4)
        p.total("   Customer Totals:", *sums)
        p.say("")


@listing
def fixed_assets(p):
    form = "| {:<8} | {:<20} | {:<10} | {:>11} | {:>11} | {:>11} |"
    rule = "-" * 90
    titles = form.format("Asset", "Description", "Cap. date", "Cost", "Deprec.", "Book value")
    p.start(
        form,
        "{d:%d.%m.%Y}                         Asset Balances" + " " * 38 + "{p}\n" + f"{rule}\n{titles}\n{rule}",
        trailing,
        24,
        rule,
    )
    for _ in p.groups(FIRMS):
        for _ in p.some():
            cost = p.amount()
            gone = -round(cost / p.random.randint(2, 9), 2)
            p.row(
                30000 + p.next(),
                p.pick(["Forklift", "Laptop 14 inch", "Pallet racking", "Lathe"]),
                p.date("%d.%m.%Y"),
                cost,
                gone,
                cost + gone,
            )
        p.line("*", f"Class {p.next()}", "", *p.sums(p.count, 3, 4, 5))
    p.line("**", "Company 1000", "", *p.sums(0, 3, 4, 5))
    p.say(rule)


@listing
def purchase_orders(p):
    p.start(
        "   {:>3}  {:<9}{:<22}{:>6}{:>10}{:>13}",
        "Outstanding Purchase Orders        Printed {d:%d-%b-%Y}        Page {p}\n\n"
        "  Line  Part     Description              Qty     Price    Extension\n" + "=" * 68,
    )
    for firm in p.groups(FIRMS):
        p.heading("Order: {}   Date: {}   Supplier: {}", f"PO{p.next()}", p.date("%d-%b-%Y"), firm)
        for n in p.some(1, 8):
            count, price = p.random.randint(1, 250), p.amount(top=60)
            p.row(n + 1, f"{p.next()}-B", p.pick(GOODS), count, price, count * price)
        p.line("", "", "Order value", "", "", *p.sums(p.count, 5))
        p.say("")
    p.total("Value of all orders", *p.sums(0, 5))


@listing
def cash_book(p):
    p.start(
        "{:<12}{:<9}{:<26}{:>13}",
        "St Anne's School Fund       Receipts Book       Folio {p}\n\n"
        "Date        Receipt  Received from                    Amount\n" + "-" * 60,
        length=99,
    )
    carried = Decimal(0)
    for page in range(4 if p.later else 3):
        if page:
            p.line("", "", "Carried forward", carried)
            p.turn()
            p.line("", "", "Brought forward", carried)
        for _ in p.some(10, 12):
            p.row(p.date("%d/%m/%Y"), f"R{p.next()}", p.pick(PEOPLE), p.amount(top=300))
        carried = p.sums(0, 3)[0]
    p.line("", "", "Total receipts", carried)


@listing
def claims_paid(p):
    p.start(
        "{:<12}{:<22}{:<11}{:>12}{:>12}",
        "CL0450R      PROVIDER REMITTANCE LISTING      {d:%m/%d/%Y}      PAGE {p}\n\n"
        "CLAIM NO    PATIENT               SERVICE         BILLED        PAID\n"
        "            MEMBER ID             PLAN\n" + "-" * 69,
        length=36,
    )
    for name in p.groups(
        ["ELM CLINIC", "BAY IMAGING", "RIDGE DENTAL", "CITY LABS", "OAK THERAPY", "VALE EYE CARE", "PARK SURGERY"]
    ):
        p.heading("PROVIDER: {}  {}", 1400000000 + p.next(), name)
        for _ in p.some(2, 5):
            billed = p.amount()
            first = f"25{p.next()}E01", p.pick(PEOPLE).upper(), p.date("%m/%d/%Y"), billed, round(billed * 7 / 10, 2)
            second = f"XM{p.next()}772", p.pick(["PPO", "HMO"])
            p.row(*first, more="\n" + p.cells("", *second, "", ""), right=first + second)
        p.total("  PROVIDER TOTAL", *p.sums(p.count, 3, 4))
        p.say("")
