"""The proposal reads plain lists whose columns one space parts, where a long value leaves no gap."""

import random

import pytest

from tests.processes.extract.report.judging import proposed, rows_and_rejects
from tests.processes.extract.report.listings import FIRMS, GOODS, PEOPLE

TOWNS = ["Leeds", "York", "Bath", "Newcastle", "St Albans", "Milton Keynes", "Hull", "Kingston upon Thames", "Derby"]
COLUMNS = {
    "Name": lambda pick: pick.choice(PEOPLE),
    "Firm": lambda pick: pick.choice(FIRMS),
    "Item": lambda pick: pick.choice(GOODS),
    "Town": lambda pick: pick.choice(TOWNS),
    "Code": lambda pick: f"{pick.randrange(10_000):04}",
    "Ref": lambda pick: f"{pick.choice('ABK')}{pick.randrange(10_000, 100_000)}",
    "Date": lambda pick: f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}",
    "Qty": lambda pick: f"{pick.randint(1, 999):>3}",
    "Sum": lambda pick: f"{pick.randint(100, 999_999) / 100:>7.2f}",
}
LISTS = [
    "Name:13 Code:4 Town:13",
    "Code:4 Firm:16 Town:13",
    "Firm:16 Ref:6",
    "Firm:16 Town:9 Code:4",
    "Ref:6 Item:14 Qty:3",
    "Item:14 Qty:3 Town:9 Ref:6",
    "Name:13 Firm:16 Town:13",
    "Date:10 Name:13 Ref:6 Town:9",
    "Name:13 Date:10 Firm:16 Code:4",
    "Firm:16 Ref:6 Sum:7",
    "Name:13 Town:9 Qty:3 Sum:7",
]
TOPS = ["nothing", "names", "underlined names", "a title and names"]


def listed(columns, top, count, seed):
    """Gives the text, its rows and the names of its columns. Values are cut off at their columns' widths."""
    pick = random.Random(seed)
    widths = {name: int(width) for name, width in (each.split(":") for each in columns.split())}
    rows = [[COLUMNS[name](pick)[:width] for name, width in widths.items()] for _ in range(count)]
    above = [list(widths)] * (top != "nothing") + [["-" * each for each in widths.values()]] * ("underlined" in top)
    lines = [" ".join(map(str.ljust, cells, widths.values())).rstrip() for cells in [*above, *rows]]
    text = "\n".join(["STOCK OFFICE LIST", ""] * ("title" in top) + lines) + "\n"
    return text, [tuple(map(str.strip, row)) for row in rows], list(widths)


def read(folder, sample, later=None):
    layout = proposed(folder, sample)
    rows, rejects = rows_and_rejects(folder, later or sample, layout)
    return [tuple(map(str, row)) for row in rows], [reject.raw for reject in rejects], list(layout.fields)


@pytest.mark.parametrize("columns", LISTS)
def test_each_line_is_a_row_in_a_later_file_too(tmp_path, columns):
    for top, count in zip(TOPS, (8, 40, 15, 30), strict=True):
        sample, (later, right, names) = listed(columns, top, count, count)[0], listed(columns, top, 40, 1)
        rows, rejects, found = read(tmp_path, sample, later)
        assert (top, rows, rejects) == (top, right, [])
        assert top == "nothing" or found == names


@pytest.mark.parametrize("columns", ["Firm:11 Ref:6 Qty:3", "Firm:14 Code:4 Item:8"])
def test_so_it_is_with_a_blank_line_after_each(tmp_path, columns):
    text, right, names = listed(columns, "names", 36, 1)
    assert read(tmp_path, text.replace("\n", "\n\n")) == (right, [], names)


@pytest.mark.parametrize("columns", ["Town:19 Item:12", "Item:19 Ref:6", "Name:10 Sum:7 Firm:11"])
def test_a_title_with_its_page_is_no_row_and_commas_in_names_part_nothing(tmp_path, columns):
    text, right, names = listed(columns, "names", 36, 1)
    assert read(tmp_path, f"NORTHWIND LISTING                    Page 1\n\n{text}") == (right, [], names)


def grouped(columns, label):
    text, right, _ = listed(columns, "names", 36, 1)
    names, *lines = text.splitlines()
    regions = ["South", "Central", "North", "East", "Wales", "Islands"]
    groups = [f"\n{label}{region}\n" + "\n".join(lines[6 * at : 6 * at + 6]) for at, region in enumerate(regions)]
    return "\n".join([names, *groups, ""]), [(regions[at // 6], *row) for at, row in enumerate(right)]


def test_a_whole_group_of_full_rows_is_no_heading(tmp_path):
    text, right = grouped("Firm:9 Qty:3 Item:11", "Region: ")
    assert read(tmp_path, text)[:2] == (right, [])


def test_a_heading_that_no_rule_tells_from_the_rows_is_a_reject(tmp_path):
    text, right = grouped("Town:18 Firm:14 Code:4 Ref:6 Name:15", "")
    rows, rejects, _ = read(tmp_path, text)
    assert (rows, rejects) in ((right, []), ([row[1:] for row in right], [row[0] for row in right[::6]]))


def test_a_first_row_of_words_that_may_name_columns_stays_a_row_if_others_have_them_too(tmp_path):
    right = [("Manager", "Office"), ("Clerk", "Depot"), ("Driver", "Depot"), ("Manager", "Depot"), ("Clerk", "Office")]
    assert read(tmp_path, "".join(f"{role:<12}{place}\n" for role, place in right))[:2] == (right, [])


@pytest.mark.parametrize(
    "right",
    [
        [("Sales", "Page 1"), ("Stock", "Page 4"), ("Payroll", "Page 7"), ("Tax", "Page 9")],
        [("Acme Ltd", "Supplier", "Office"), ("Fox Tools", "Carrier", "Depot"), ("Hill Farm", "Grower", "Depot")],
    ],
    ids=["pages", "some words for columns"],
)
def test_a_first_row_is_taken_for_neither_a_title_nor_names(tmp_path, right):
    text = "".join("".join(value.ljust(12) for value in row).rstrip() + "\n" for row in right)
    assert read(tmp_path, text)[:2] == (right, [])


def test_a_heading_that_happens_to_fit_the_columns_is_no_row(tmp_path):
    text, right = grouped("Name:13 Item:16 Ref:6", "Region: ")
    longer = [("South East" if region == "North" else region, *row) for region, *row in right]
    assert read(tmp_path, text.replace("North", "South East"))[:2] == (longer, [])


@pytest.mark.parametrize("columns", ["Name:13 Firm:16 Town:13", "Town:13 Firm:16 Ref:6", "Town:13 Item:16 Name:13"])
def test_a_footer_right_below_the_rows_is_no_row_and_no_part_of_one(tmp_path, columns):
    text, right, _ = listed(columns, "underlined names", 15, 1)
    assert read(tmp_path, f"{text}*** End of report ***\n")[:2] == (right, [])


def test_a_row_with_one_value_does_not_make_a_heading_of_the_names(tmp_path):
    text, right, names = listed("Name:13 Firm:16 Code:4", "underlined names", 15, 1)
    top, rule, *lines = text.splitlines()
    rows, rejects, found = read(tmp_path, "\n\n".join([f"{top}\n{rule}", *lines[:7], "Ida Berg", *lines[7:]]))
    assert (found, [row for row in rows if row[0] != "Ida Berg"], len(rows) + len(rejects)) == (names, right, 16)


def test_a_last_row_with_no_amount_is_not_joined_to_the_one_above(tmp_path):
    text, right, _ = listed("Item:16 Name:13 Sum:7 Ref:6", "names", 15, 1)
    last = f"{'Copper pipe 15mm Chen, Li':<39}A14784"
    rows, rejects, _ = read(tmp_path, f"{text}{last}\n")
    assert (rows, [raw.splitlines()[-1] for raw in rejects]) == (right, [last])
