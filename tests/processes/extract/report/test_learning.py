import re

import pytest

from processes.extract.report.learning import learn_rule, propose_columns
from processes.extract.report.templates import RuleMatcher

LEDGER_TEXT = """\
ACME CORP              SALES LEDGER               PAGE 1

Date        Ref     Details                       Amount
Customer: Birch & Sons
04/03/2026  IN1001  Office chairs               1,205.00
                    for the east wing
15/03/2026  IN1002  Toner                          75.50-
16/03/2026  CN1003  Postage                         5.00
  Total for Birch & Sons                        1,134.50
Customer: Juno
17/03/2026  IN1004  Freight                       310.00
18/03/2026  IN1005  Postage                         2.00
  Total for Juno                                  312.00
\fACME CORP              SALES LEDGER               PAGE 2

Date        Ref     Details                       Amount
  Grand total                                   1,446.50
"""
LEDGER = LEDGER_TEXT.split("\n")
LATER_TEXT = """\
ACME CORP              SALES LEDGER              PAGE 10
Customer: 3D Forms and Mouldings (UK) Limited
01/11/2026  J99     Total for the year      1,200,205.00
                    2nd half
  Total for 3D Forms                        1,200,205.00
  Grand total                               1,200,205.00
"""
LATER = LATER_TEXT.split("\n")


def taken(rule, lines=LEDGER):
    return [number for number, line in enumerate(lines) if RuleMatcher(rule).search(line.lstrip("\f"))]


@pytest.mark.parametrize(
    ("alike", "later"),
    [([0, 13], 0), ([3, 9], 1), ([4, 6, 7, 10, 11], 2), ([5], 3), ([8, 12], 4), ([16], 5)],
    ids=["title", "heading", "row", "wrapped", "subtotal", "grand total"],
)
def test_any_one_line_gives_a_rule_for_its_kind_that_holds_in_a_later_file(alike, later):
    for clicked in alike:
        rule = learn_rule(LEDGER, [clicked])
        assert (taken(rule), taken(rule, LATER), rule.pattern) == (alike, [later], None)


def test_marking_more_lines_refines_the_rule():
    assert taken(learn_rule(LEDGER, [8, 16])) == [8, 12, 16]
    assert taken(learn_rule(LEDGER, [4], [7])) == [4, 6, 10]
    assert taken(learn_rule(LEDGER, [0, 2])) == [0, 2, 13, 15]


def test_whatever_is_marked_the_rule_takes_the_like_lines_and_not_the_unlike():
    printed = [number for number, line in enumerate(LEDGER[:13]) if line]
    for one in printed:
        for other in set(printed) - {one}:
            assert {one, other} <= set(taken(learn_rule(LEDGER, [one, other])))
            assert set(taken(learn_rule(LEDGER, [one], [other]))) & {one, other} == {one}


def test_columns_have_names_types_and_room():
    columns = propose_columns(LEDGER, [4, 6, 7, 10, 11])
    assert [(each.name, each.field.type) for each in columns] == [
        *(("Date", "date"), ("Ref", "text"), ("Details", "text"), ("Amount", "decimal"))
    ]
    assert [LATER[2][each.place.offset :][: each.place.width].strip() for each in columns] == re.split("  +", LATER[2])
    assert [(each.name, each.place.offset) for each in propose_columns(LEDGER, [3, 9])] == [("Customer", 9)]
    assert [each.name for each in propose_columns(LEDGER, [8, 12])] == ["Total Amount"]
