"""The rules for headers and titles hold in every reader of tables."""

import pytest

from exports.common.errors import DataError
from tests.support.reading import read, workbook


@pytest.fixture(params=["csv", "xlsx"])
def table(request):
    def read_table(text, **layout):
        rows = [[cell or None for cell in line.split(",")] for line in text.splitlines()]
        return read(text if request.param == "csv" else workbook(rows), f"in.{request.param}", **layout)

    return read_table


@pytest.mark.parametrize("count", [0, 1, "auto"])
@pytest.mark.parametrize("names", [["id", "amount", "fee"], ["key", "Amount", "FEE"], ["id", "amount", None]])
def test_names_by_position_fail_over_a_header_that_has_them_in_another_order(table, names, count):
    with pytest.raises(DataError, match="`headers` in another order: id, fee, amount"):
        table("id,fee,amount\n2,2,200\n", num_header_lines=count, headers=names)


@pytest.mark.parametrize("names", [["id", "fee", "amount"], ["key", "charge", "sum"], ["key", "amount", "gross"]])
def test_names_by_position_may_rename_columns(table, names):
    outcome = table("id,fee,amount\n1,2,200\n", num_header_lines=1, headers=names)
    assert (outcome.columns, outcome.rows) == (names, [("1", "2", "200")])


@pytest.mark.parametrize("count", [0, 1, "auto"])
def test_fixed_columns_fail_under_a_header_that_has_them_in_another_order(count):
    columns = {"amount": {"offset": 0, "width": 7}, "fee": {"offset": 7, "width": 7}}
    layout = {"record_type": "fixed_width_text", "columns": columns}
    assert read("amount fee\n200    2\n", num_header_lines=count or 1, **layout).rows == [("200", "2")]
    with pytest.raises(DataError, match="`columns` in another order: fee, amount"):
        read("fee    amount\n2      200\n", num_header_lines=count, **layout)
