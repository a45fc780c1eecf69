from datetime import date

import pyarrow as pa
import pytest

from processes.extract.total_labels import labelled_rows
from tests.support.reading import read, read_headed, workbook

GROUPS = "dept,item,amount\nOps,rent,100\nOps,power,50\n{0},,150\nLab,glass,30\nLab,gas,5\n{1},,35\n{2},,185\n"
RECORDS = [("Ops", "rent", "100"), ("Ops", "power", "50"), ("Lab", "glass", "30"), ("Lab", "gas", "5")]
FIELDS = {"dept": "text", "item": "text", "amount": "integer"}


@pytest.mark.parametrize(
    "labels",
    [
        ("Ops Total", "Lab Total", "Grand Total"),
        ("Zwischensumme", "Summe Lab:", "Gesamtergebnis"),
        ("Sous-total", "Total Lab", "TOTAL GÉNÉRAL"),
        ("Subtotale", "Totaal", "** Suma **"),
        ("Razem", "Итого", "I alt"),
        ("", "", ""),
    ],
    ids=lambda labels: labels[0],
)
@pytest.mark.parametrize("fields", [{}, FIELDS])
def test_subtotals_are_rejected_anywhere_or_left_out_on_request(table, labels, fields):
    text = GROUPS.format(*labels)
    outcome = table(text, fields=fields)
    assert (outcome.rows, outcome.bad_lines) == (RECORDS, [4, 7, 8])
    assert "`total_rows`" in outcome.rejects[0].reason
    outcome = table(text, fields=fields, total_rows="skip")
    assert (outcome.rows, outcome.rejects) == (RECORDS, [])
    assert (outcome.files[0].read, outcome.files[0].skipped) == (4, 4)


def test_totals_are_kept_on_request(table):
    assert table("firm,due\nShell,40\nTotal,40\n").bad_lines == [3]
    assert table("firm,due\nShell,40\nTotal,40\n", total_rows="keep").rows == [("Shell", "40"), ("Total", "40")]


@pytest.mark.parametrize("policy", ["reject", "skip"])
@pytest.mark.parametrize(
    "text",
    [
        "dept,item,amount\nOps,rent,100\nOps,power,50\nOps Total,,170\n",
        "dept,item,amount\nOps,rent,100\nOps,power,50\nOps,Subtotal,170\n",
        "item,amount\nrent,100\npower,50\nSubtotal,999\n",
        "item,amount\nrent,100\npower,50\nTotal,150.01\n",
        "dept,item,net,tax\nOps,rent,100,19\nOps,power,50,9\nTotal,,150,40\n",
    ],
)
def test_a_total_that_does_not_add_up_is_never_left_out(table, text, policy):
    outcome = table(text, total_rows=policy)
    assert (len(outcome.rows), outcome.bad_lines) == (2, [4])
    assert "not the sum" in outcome.rejects[0].reason


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            "item,n\na,1\nb,2\nTotal A,3\nc,5\nTotal B,5\nNorth total,8\nd,1\nTotal C,1\nSouth total,1\nTotal,9",
            [2, 3, 5, 8],
        ),
        ("dept,item,n\nOps,a,1\nOps,b,5\nOps,Total,6\nLab,c,4\nLab,Total,4\n", [2, 3, 5]),
        ("item,n\nTotal,10\na,6\nb,4\n", [3, 4]),
        ("id,item,n,price\n10,a,1,2\n20,b,3,4\nTotal,,4,3.5\n", [2, 3]),
        ("year,item,n\n2026,a,1\n2026,b,5\n2026,Total,6\n2027,a,2\n", [2, 3, 5]),
        ("day,item,n\n2026-03-04,a,1\n2026-03-04,b,5\n2026-03-04,Total,6\n", [2, 3]),
        ("dept,item,n\nHR,pens,7\nOps,rent,100\nOps,power,50\nOps Total,,150\nTotal,,157\n", [2, 3, 4]),
        ("dept,item,n\nOps,a,4\nLab,b,2\nTotal:,,6\n", [2, 3]),
        ("dept,item,n\nOps,a,4\nLab,b,2\n\nTotal:,,6\n", [2, 3]),
        ("account,name,n\n4000,a,10.25\n4100,b,20\n4999,Total revenue,30.25\n", [2, 3]),
        ("item,n,share\na,1,25%\nb,3,75%\nTotal,4,100%\n", [2, 3]),
        ("item,n\na,4\nb,2\nTotal due,6\n", [2, 3]),
        ("town,n\na,100.25\nb,50\nTotal North,150.25\n", [2, 3]),
        ("dept,item,n\nOps,a,4\nLab,b,2\nAll,Total,6\n", [2, 3]),
        ("day,text,n,unit\n2026-01-01,a,5,EUR\n2026-01-02,b,6,EUR\n,Summe Januar,11,EUR\n", [2, 3]),
        ("name,day,hours\na,Mon,21:30\nb,Tue,8:45\nTotal,,30:15\n", [2, 3]),
        ("item,n,share\na,10,0.33\nb,10,0.33\nc,10,0.33\nTotal,30,1.00\n", [2, 3, 4]),
        ("dept,item,n\nOps,in,5\nOps,out,-5\nOps Total,,0\n", [2, 3]),
    ],
)
def test_totals_of_every_shape_are_left_out(table, text, lines):
    outcome = table(text, total_rows="skip")
    assert (outcome.lines, outcome.rejects) == (lines, [])


@pytest.mark.parametrize("policy", ["reject", "skip"])
@pytest.mark.parametrize(
    "text",
    [
        "id,shop,tills\n1,Corner Shop,4\n2,Market Hall,2\n3,Total Wine,1\n",
        "id,shop,tills\n1,Corner Shop,4\n2,Market Hall,2\n3,Total Wine,6\n",
        "shop,city,tills\nCorner Shop,Leeds,4\nMarket Hall,York,2\nTotal Wine,Hull,6\n",
        "day,firm,due\n2026-03-01,Shell,10\n2026-03-02,Eni,30\n2026-03-03,Total,40\n",
        "firm,fuel,due\nShell,diesel,10\nEni,diesel,35\nTotal,diesel,40\n",
        "id,name,city\n1,a,x\n2,b,y\n3,,\n",
        "team,points\nA,1\n,2\n,3\n",
        "name,n\nAnn,1\nBo,2\nSummers,3\n",
        "shop,tills\nCorner,4\nMarket,2\nTotal Wine,6\n",
        "shop,tills\nTotal Wine,6\nCorner,4\nMarket,2\n",
        "dish,n\nRice,1\nSoup,2\nDim Sum,3\n",
        "school,n\nA,4\nB,2\nGesamtschule,6\n",
        "test,result\nGlucose,90\nTotal Cholesterol,180\nBilirubin Total,1\n",
        "order,refund,due\nA1,partial,30\nA2,partial,22\nA3,total,52\n",
        "id,name,city,age\n11,Ann,Hull,30\n27,Bo,York,22\n45,Suma,,41\n",
        "year,eclipse,seconds\n2017,Total,160\n2019,Annular,220\n2020,Total,130\n",
    ],
)
def test_a_chance_sum_or_a_name_is_no_total(table, text, policy):
    assert table(text, total_rows=policy).lines == [2, 3, 4]


def test_a_record_that_is_named_like_a_total_counts_towards_the_real_one(table):
    for tills, total in ((6, 15), (7, 16)):
        outcome = table(
            f"shop,tills\nCorner,4\nMarket,2\nTotal Wine,{tills}\nZed,3\nTotal,{total}\n", total_rows="skip"
        )
        assert (outcome.lines, outcome.rejects) == ([2, 3, 4, 5], [])


@pytest.mark.parametrize("policy", ["reject", "skip"])
@pytest.mark.parametrize(
    "text",
    [
        "shop,due\nCorner,400\nMarket,200\nTotal Wine,600\n",
        "firm,city,due\nShell,Hull,10\nEni,Rome,30\nTotal,Paris,40\n",
        "note,ref,n\nx,a,1\ny,b,1\n,,2\n",
        "id,name,city\nA,Ann,Hull\nB,Bo,York\nTotal (2 records),,\n",
    ],
)
def test_a_row_that_may_be_a_total_or_a_record_is_neither_delivered_nor_left_out(table, text, policy):
    outcome = table(text, total_rows=policy)
    assert (outcome.lines, outcome.bad_lines) == ([2, 3], [4])
    assert "`total_rows` to keep" in outcome.rejects[0].reason


def test_a_wrong_subtotal_is_known_by_the_right_one_below_it(table):
    outcome = table("town,n\na,1\nb,2\nTotal North,4\nc,5\nd,1\nTotal South,6\n", total_rows="skip")
    assert (outcome.lines, outcome.bad_lines) == ([2, 3, 5, 6], [4])


@pytest.mark.parametrize(
    "label",
    [
        *("Monatssumme", "Totalsumme", "Gesamtbetrag", "Végösszeg", "Totais", "ΣΥΝΟΛΟ", "Разом", "T O T A L", "Tot."),
        *("Report total (EUR)", "Ops Total Amount"),
    ],
)
def test_totals_are_known_by_the_labels_that_reports_print(label):
    outcome = read_headed(f"dept,item,n\nOps,a,1\nOps,b,2\n{label},,3\n", total_rows="skip")
    assert (outcome.lines, outcome.rejects) == ([2, 3], [])


def test_amounts_as_people_write_them_are_summed():
    outcome = read_headed("Art;Betrag\na;1.200,50 €\nb;-0,25 €\nSumme;1.200,25 €\n", total_rows="skip")
    assert (outcome.lines, outcome.rejects) == ([2, 3], [])


@pytest.mark.parametrize("fields", [{}, {"amount": "decimal"}])
def test_a_group_may_be_longer_than_a_chunk(fields):
    group = "a rather long description,0.07\n" * 80_000 + "Total,5600.00\n"
    text = f"item,amount\n{group}{group}Grand total,11200.00\n"
    assert read_headed(text, fields=fields).bad_lines == [80_002, 160_003, 160_004]
    outcome = read_headed(text, fields=fields, total_rows="skip")
    assert (len(outcome.rows), outcome.rejects) == (160_000, [])


def test_a_sheets_columns_keep_their_types_without_the_labels():
    rows = [["id", "day", "n"], [7, date(2026, 3, 4), 1.5], [9, date(2026, 3, 5), 2], ["Total", "Summe", 3.5]]
    assert read(workbook(rows), "in.xlsx", total_rows="skip").rows == [tuple(row) for row in rows[1:3]]


@pytest.mark.parametrize(
    "layout",
    [
        {
            "record_type": "fixed_width_text",
            "columns": {"item": {"offset": 0, "width": 6}, "n": {"offset": 6, "width": 3}},
        },
        {"record_type": "report", "detail": r"(?P<item>\w+) +(?P<n>\d+)"},
    ],
)
def test_totals_are_found_in_fixed_width_text_and_reports(layout):
    text = "a       5\nb       7\nTotal  12\nc       1\n"
    assert read(text, **layout).bad_lines == [3]
    assert read(text, total_rows="skip", **layout).rows == [("a", "5"), ("b", "7"), ("c", "1")]


@pytest.mark.parametrize(
    "labels",
    [
        ("Übertrag", "Übertrag von Seite 1"),
        ("Carried forward", "Balance brought forward"),
        ("Total c/f", "B/F"),
        ("À reporter", "Report"),
        ("A riportare", "Riporto"),
        ("Suma y sigue", "Suma anterior"),
        ("Transport", "Transport:"),
    ],
    ids=lambda labels: labels[0],
)
def test_sums_that_are_carried_forward_are_totals(table, labels):
    text = "item,ref,n\na,x,100\nb,y,50\n{0},,150\n{1},,150\nc,z,7\n{0},,157\n{1},,157\nd,x,1\nTotal,,158\n"
    assert table(text.format(*labels)).bad_lines == [4, 5, 7, 8, 10]
    outcome = table(text.format(*labels), total_rows="skip")
    assert (outcome.lines, outcome.rejects) == ([2, 3, 6, 9], [])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("item,n\na,100\nb,50\nReport,150\nc,1\n", [4]),
        ("item,n\na,1\nÜbertrag,1\nc,1\n", [3]),
        ("day,text,n\n2026-03-01,a,1\n2026-03-02,b,2\n2026-03-31,Carried forward,3\n", [4]),
        ("text,n,balance\na,10,110\nb,5,115\nCarried forward,,115\nBrought forward,,115\nc,1,116\n", [4, 5]),
        ("item,ref,n\na,x,1\nb,y,2\nCarried forward,,3\nBrought forward,,8\n", [4, 5]),
        ("item,ref,n\nBrought forward,,3\na,x,1\nb,y,2\n", []),
        ("item,ref,n\na,x,1\nb,y,2\nCarried forward,,9\nc,z,1\n", [4]),
        ("item,n\nRent,100\nTransport,100\nReport,30\n", []),
        ("item,n\nRent,1\nFood,2\nTransport,3\n", []),
        ("day,text,n\n2026-03-01,Miete,50\n2026-03-02,Übertrag,50\n2026-03-03,Übertrag auf Sparbuch,70\n", []),
    ],
)
def test_a_line_is_carried_forward_only_if_it_has_the_running_sum(table, text, lines):
    assert table(text).bad_lines == lines


def test_a_subtotal_reaches_back_over_a_sum_that_is_carried_forward(table):
    text = "item,ref,n\na,x,1\nb,x,2\nSubtotal,,3\nc,y,4\nÜbertrag,,7\nd,z,5\nSubtotal,,9\n"
    outcome = table(text, total_rows="skip")
    assert (outcome.lines, outcome.rejects) == ([2, 3, 5, 7], [])


@pytest.mark.parametrize("label", ["Subtotal North", "Summe Nord", "Total North"])
@pytest.mark.parametrize(
    "text",
    [
        "shop,town,n\nz,Hull,9\na,York,4\nb,Leeds,2\n{},,6\nc,Bath,1\n",
        "shop,note,n\nz,,1\na,new,3\nb,,2\n{},,6\nc,,1\n",
        "shop,n,due\nz,9,9\na,1,4\nb,2,2\n{},3,6\nc,1,1\n",
    ],
)
def test_a_files_only_subtotal_is_rejected(table, text, label):
    assert table(text.format(label)).bad_lines == [5]


@pytest.mark.parametrize("others", ["", "x" * 3000, "The quick brown fox jumps over a lazy dog. " * 80], ids=len)
@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_no_label_is_lost_in_the_sifting_of_its_column(others, spell):
    words = "total|tot.|t o t a l|sum|i alt|összesen|ogółem|σύνολο|итого|всего|разом|общо|b/f|übertrag|átvitel|перенос"
    for word in words.split("|"):
        assert list(labelled_rows({"text": pa.array(["total", others, spell(word)])[1:]})) == [1], word


@pytest.mark.parametrize("mark", ["CR", " DR"])
def test_totals_are_found_whichever_mark_makes_an_amount_negative(table, mark):
    outcome = table(f"name,kind,amount\nAnn,a,100.50\nBob,b,20.25{mark}\nCy,c,3.00\n,,83.25\n", total_rows="skip")
    assert (len(outcome.rows), outcome.faults) == (3, [])


def test_below_a_total_with_no_label_a_row_of_numbers_alone_is_no_record(table):
    text = (
        "name,kind,amount\nAnn,a,100.50\nBob,b,20.25\nCy,c,3\n,,123.75\nDi,d,7.10\n,,7.10\nEd,e,5\nFay,f,6\n,,19.50\n"
    )
    outcome = table(text, total_rows="skip")
    assert ([row[0] for row in outcome.rows], outcome.bad_lines) == (["Ann", "Bob", "Cy", "Di", "Ed", "Fay"], [10])
