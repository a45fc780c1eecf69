"""The demo's files. Every firm, product and figure in them is made up."""

import itertools
import random
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal

PRODUCTS = {
    "Sample bolt M6": Decimal("0.35"),
    "Sample hinge": Decimal("4.20"),
    "Sample bracket": Decimal("2.75"),
    "Sample castor": Decimal("8.90"),
    "Sample shelf 80 cm": Decimal("24.50"),
    "Sample work lamp": Decimal("39.00"),
}
STORES = {"001": "North", "002": "North", "003": "East", "004": "South", "005": "South", "006": "West"}
RECORD_WIDTH = 32


def sample_files(today: date) -> dict[str, bytes]:
    chance = random.Random(1)
    stock = [(f"{number:05}", name, chance.randint(0, 900)) for number, name in enumerate(PRODUCTS, 101)]
    prices: list[tuple[object, ...]] = [(item, name, PRODUCTS[name]) for item, name, _ in stock]
    prices[3] = (*prices[3][:2], "on request")
    prices[4] = (*prices[4][:2], "24.5O")
    payments = [
        (f"{chance.randrange(10**10):010}", chance.choice(list(STORES)), chance.randint(-2_000, 90_000))
        for _ in range(1_500)
    ]
    stores = [(store, f"Example Store {int(store)}", region) for store, region in STORES.items()]
    return {
        "drop/stock.csv": _csv("item,product,on_hand", stock),
        "sales/stores.csv": _csv("store,store_name,region", stores),
        "sales/orders.csv": _csv("order_id,ordered_on,store,product,quantity,price", _orders(today, chance)),
        "prices/inbox/example-supplies.csv": _csv("item,product,price", prices),
        f"mainframe/inbox/settlement_{today:%Y%m%d}.dat": b"".join(settlement_records(today, payments)),
    }


def statement_files(days: Iterable[date]) -> dict[str, bytes]:
    """A printed statement for each day and ledger, with a total under each branch."""
    chance, files = random.Random(2), {}
    for day, ledger in itertools.product(days, ("retail", "business")):
        lines = [f"EXAMPLE BANK   DEBITS OF {day:%Y%m%d}"]
        for branch in STORES:
            debits = [Decimal(chance.randint(100, 90_000)).scaleb(-2) for _ in range(chance.randint(15, 25))]
            lines += ["", f"BRANCH {branch}", *(f"  {chance.randrange(10**10):010} {debit:>14}" for debit in debits)]
            lines.append(f"  BRANCH TOTAL {sum(debits):>12}")
        files[f"bank/{ledger}/TXN_{day:%Y%m%d}.txt"] = "".join(f"{line}\n" for line in lines).encode()
    return files


def settlement_records(day: date, payments: list[tuple[str, str, int]]) -> list[bytes]:
    """A header, a record for each payment (account, branch, cents), and a trailer with their count and total."""
    records = [f"H{day:%Y%m%d}".encode("cp037")]
    records += [f"D{account}{branch}".encode("cp037") + _packed(cents, 6) for account, branch, cents in payments]
    records += [f"T{len(payments):07}".encode("cp037") + _packed(sum(cents for *_, cents in payments), 8)]
    return [record.ljust(RECORD_WIDTH, " ".encode("cp037")) for record in records]


def _packed(number: int, width: int) -> bytes:
    return bytes.fromhex(f"{abs(number):0{width * 2 - 1}}{'d' if number < 0 else 'c'}")


def _orders(today: date, chance: random.Random) -> Iterable[tuple[object, ...]]:
    for number in range(1, 2_401):
        product = chance.choice(list(PRODUCTS))
        day = today - timedelta(days=30 - (number - 1) // 80)
        yield f"SO-{number:06}", day, chance.choice(list(STORES)), product, chance.randint(1, 40), PRODUCTS[product]


def _csv(header: str, rows: Iterable[Iterable[object]]) -> bytes:
    return "".join(f"{line}\r\n" for line in [header, *(",".join(map(str, row)) for row in rows)]).encode()
