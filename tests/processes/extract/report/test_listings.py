"""The proposal reads the listings of different systems, and makes a reject of a line that may be no row."""

from collections import Counter

import pytest

from tests.processes.extract.report.judging import proposed, rows_and_rejects
from tests.processes.extract.report.listings import LISTINGS, MEMOS, PEOPLE, printed


def read(folder, listing):
    """Give the rejects of both files, once their rows are seen to be right."""
    files = [printed(listing, later) for later in (False, True)]
    layout, rejected = proposed(folder, files[0][0]), []
    for text, right in files:
        rows, rejects = rows_and_rejects(folder, text, layout)
        for row, (headings, own) in zip(rows, right, strict=True):
            values = Counter(value for value in row if value is not None)
            assert not Counter(own) - values
            assert sorted(" ".join(map(str, (values - Counter(own)).elements())).split()) == sorted(headings.split())
        rejected += [reject.raw for reject in rejects]
    return rejected


@pytest.mark.parametrize("name", [name for name in LISTINGS if name != "owner_ledger"])
def test_each_listing_is_read_exactly_from_a_later_file_too(tmp_path, name):
    assert read(tmp_path, LISTINGS[name]) == []


def ledger(first, last, counts_first=True, ref="", one_day=False, owners=7, is_row=False):
    """A ledger with no running balance, whose groups start with a dated line in the words `first`."""

    def ledger(p):
        titles = "  Date        Ref       Description                        Amount"
        p.start("  {:<12}{:<10}{:<28}{:>13}", "Parkside Lettings          Page {p}\n\n" + titles + "\n")
        for name in p.groups(PEOPLE)[:owners]:
            p.heading("Owner: {}", name)
            opening = p.amount()
            day = "28/02/2025" if one_day else p.date("%d/%m/%Y")
            (p.row if is_row else p.line)(day, ref and f"{ref}{p.next()}", first, opening)
            for _ in p.some(3, 7) if owners > 1 else p.some(12, 15):
                p.row(p.date("%d/%m/%Y"), f"T{p.next()}", p.pick(MEMOS), p.amount(0.4))
            if last:
                p.line("", "", last, opening * counts_first + p.sums(p.count, 3)[0])
            p.say("")

    return ledger


@pytest.mark.parametrize("owners", [1, 7])
@pytest.mark.parametrize(
    ("first", "last", "how"),
    [
        ("Position", "Total", {}),
        ("Position", "", {}),
        ("", "Total", {}),
        ("Funds held at start", "Funds held at end", {"ref": "T"}),
        ("Saldo de partida", "Total", {"ref": "T"}),
        ("Position", "Total", {"ref": "T", "counts_first": False}),
    ],
)
def test_a_dated_opening_balance_in_unknown_words_is_a_reject(tmp_path, first, last, how, owners):
    rejected = read(tmp_path, ledger(first, last, owners=owners, **how))
    assert [first in line for line in rejected] == [True] * (12 if owners > 1 else 2)


def test_lines_that_open_each_group_on_a_day_of_their_own_are_rejects(tmp_path):
    assert len(read(tmp_path, ledger("Position", "Total", ref="T", one_day=True))) == 12


def test_the_owner_ledger_has_its_openings_as_rejects(tmp_path):
    assert ["at start" in line for line in read(tmp_path, LISTINGS["owner_ledger"])] == [True] * 12


@pytest.mark.parametrize("owners", [1, 7])
def test_a_row_that_starts_each_group_in_the_same_words_stays_a_row(tmp_path, owners):
    assert read(tmp_path, ledger("Monthly fee", "Total", ref="T", owners=owners, is_row=True)) == []


def test_what_stands_under_a_date_in_some_rows_is_not_joined_to_it(tmp_path):
    def visits(p):
        titles = "Claim     Patient                 Service          Billed"
        p.start("{:<10}{:<24}{:<12}{:>11}", "Claims          Page {p}\n\n" + titles + "\n")
        for n in p.some(30, 36):
            own, second = (p.next(), p.pick(PEOPLE), p.date("%m/%d/%Y"), p.amount()), (f"XM{p.next()}", "PPO")
            if n % 3:
                p.row(*own)
            else:
                p.row(*own, more="\n" + p.cells("", *second, ""), right=own + second)

    assert read(tmp_path, visits) == []
