"""Which table of a web page is read, and which of its text."""

import pytest

from exports.common.errors import DataError
from tests.support.reading import read

ROWS = [("A1", "5"), ("A2", "7")]


def table(*lines, head="td"):
    tags = [head, *["td"] * (len(lines) - 1)]
    rows = (
        "".join(f"<{tag}>{cell}</{tag}>" for cell in line.split("|")) for tag, line in zip(tags, lines, strict=True)
    )
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


DATA = table("ref|n", "A1|5", "A2|7")


@pytest.mark.parametrize(
    "banner",
    [
        table("Acme|Stock list|2026-03-04|Page 1"),
        table("Acme|Stock list|Internal"),
        table("Acme|Stock list|2026-03-04", head="th"),
        table("Acme|Stock list|Internal", "Leeds|All depots|Draft"),
        table(*["Account:|Main|Owner:|Ann"] * 4),
        "<table><tr><td colspan=6>Stock list</td></tr></table>",
    ],
)
def test_a_banner_that_is_wider_than_the_table_is_passed_over(banner):
    assert read(banner + DATA, "in.xls").rows == ROWS


def test_a_box_that_is_longer_than_the_table_is_passed_over():
    box = table("Account|Main", "Owner|Ann", "Balance|12.00", "Currency|EUR")
    assert read(box + table("ref|n|by", "A1|5|Bo"), "in.xls").rows == [("A1", "5", "Bo")]
    assert read(box + table("ref|n|by", head="th"), "in.xls").columns == ["ref", "n", "by"]


def test_of_a_wider_and_a_longer_table_the_layout_must_choose():
    page = table("Account|Day|Pages", "1017|2026-03-04|1") + DATA
    with pytest.raises(DataError, match=r"'Table1' \(Account, Day, Pages\).*'Table2' \(ref, n\).*Set `sheet`"):
        read(page, "in.xls")
    assert read(page, "in.xls", sheet="Table2").rows == ROWS
    assert read(page, "in.xls", fields={"ref": "text"}).rows == ROWS


@pytest.mark.parametrize(
    "hidden",
    [
        '<span style="color:red; DISPLAY : none">0<b>0</b><br>1</span>',
        "<span style='mso-hide:all'>9</span>",
        "<div hidden>9</div>",
        '<i style="visibility:hidden">9</i>',
        '<span class="a key">9</span>',
        "<input hidden value=9>",
        "<table hidden><tr><td>9</table>",
    ],
)
def test_hidden_text_is_no_part_of_its_cell(hidden):
    style = "<style><!-- b {color:red} .x, span.key {display:none} @media print {.wide {display:none}} --></style>"
    page = style + table("ref|n", f"A1|{hidden}5", f'<span class="wide">A</span>{hidden}2|7')
    assert read(page, "in.xls").rows == ROWS


def test_the_end_of_a_text_that_excel_had_no_room_to_show_is_read():
    page = '<meta name=Generator content="Microsoft Excel 15">'
    page += table("ref|n", "A<span style='display:none'>1</span>|5", "A2|7")
    assert read(page, "in.xls").rows == ROWS


def test_hidden_rows_and_columns_are_read_and_a_stray_hidden_cell_moves_no_value():
    page = "<table><tr><th hidden>ref<th>n<tr><td hidden>A1<td>5<tr hidden><td>A2<td>7</table>"
    assert read(page, "in.xls").rows == ROWS
    page = "<table><tr><th>ref<th>n<tr><td hidden>9<td>A1<td>5<tr><td>A2<td>7</table>"
    assert read(page, "in.xls").rows == ROWS


def test_a_section_label_across_the_table_is_rejected():
    page = "<table><tr><th>ref<th>n<tr><td colspan=2>North<tr><td>A1<td>5<tr><td>A2<td>7</table>"
    outcome = read(page, "in.xls")
    assert (outcome.rows, outcome.bad_lines) == (ROWS, [2])
