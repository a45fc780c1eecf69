import codecs
import gzip
import json
import socket
import tracemalloc
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports.common.errors import DataError
from exports.common.shapes import dump
from processes.extract import decoding, spool
from processes.extract.contract import Limits, Source, Summary
from processes.extract.layout import Layout
from processes.extract.reading import read_raw
from processes.extract.suggest import suggest
from processes.extract.xml_records import reader, records
from processes.pipeline.preview import preview
from tests.support.corpus import corpus
from tests.support.reading import read, seeded

ORDERS = """<?xml version="1.0"?>
<s:Orders xmlns:s="urn:shop" xmlns="urn:other" s:day="Mon">
  <Order id="1">
    <Line><Amt Ccy="EUR">1.50</Amt><Item><Name>Nut &amp; bolt</Name></Item></Line>
    <Line><Amt Ccy="USD">2</Amt></Line>
    <Customer>Ann</Customer>
  </Order>
  <Order id="2">
    <Customer>Bob</Customer>
    <s:Line><Amt>x</Amt><Late><![CDATA[<b>]]></Late></s:Line>
  </Order>
  <Count>3</Count>
</s:Orders>
"""


def rows(content, path="a.r", name="in.xml", **layout):
    outcome = read(content, name, records_path=path, **layout)
    return [{key: each for key, each in zip(outcome.columns, row, strict=True) if each} for row in outcome.rows]


@pytest.mark.parametrize("is_tiny", [False, True])
def test_a_row_carries_the_values_of_its_ancestors_from_before_and_after_it(monkeypatch, is_tiny):
    for module, name in ((decoding, "BLOCK_BYTES"), (spool, "HELD_CHARACTERS"), (reader, "CHUNK_RECORDS")) * is_tiny:
        monkeypatch.setattr(module, name, 1)
    outcome = read(ORDERS, "in.xml", records_path="Orders.Order.Line")
    assert outcome.columns == [
        *("Amt", "Amt.@Ccy", "Item.Name", "Late"),
        *("Orders.@day", "Orders.Count", "Orders.Order.@id", "Orders.Order.Customer"),
    ]
    assert outcome.rows == [
        ("1.50", "EUR", "Nut & bolt", None, "Mon", "3", "1", "Ann"),
        ("2", "USD", None, None, "Mon", "3", "1", "Ann"),
        ("x", None, None, "<b>", "Mon", "3", "2", "Bob"),
    ]
    assert outcome.lines == [4, 5, 10]


def test_a_reject_has_its_line_and_its_element_as_written():
    [reject] = read("\n" + ORDERS, "in.xml", records_path="/s:Orders/Order/Line", fields={"Amt": "decimal"}).rejects
    assert (reject.position, reject.raw) == (11, "<s:Line><Amt>x</Amt><Late><![CDATA[<b>]]></Late></s:Line>")
    found = read('<a><r n="x>"/><r n="y"></r></a>', "in.xml", records_path="a.r", fields={"@n": "integer"})
    assert [reject.raw for reject in found.rejects] == ['<r n="x>"/>', '<r n="y"></r>']


def test_a_bank_statement_is_proposed_and_read():
    path = corpus("documents/camt053.v2.multi.statement.xml")
    assert suggest(Source(path, path.name), Limits()).records_path == "Document.BkToCstmrStmt.Stmt.Ntry"
    kept = ["Amt", "CdtDbtInd", "Document.BkToCstmrStmt.Stmt.Acct.Id.IBAN"]
    assert read(path.read_bytes(), "a.xml", include_columns=kept, fields={"Amt": "decimal"}).rows == [
        (Decimal("8.85"), "EUR", "CRDT", "NL26VAYB8060476890"),
        (Decimal("7.00"), "EUR", "DBIT", "NL26VAYB8060476890"),
    ]


def test_repeated_children_are_json_and_leave_no_column_within_them_empty():
    text = "<a><r><t>x</t><d><n>1</n></d></r><r><t>y</t><t>z</t><d><n>2</n></d><d/><d><n>3</n></d></r></a>"
    assert rows(text) == [
        {"t": "x", "d.n": "1"},
        {"t": '["y","z"]', "d": '[{"n":"2"},null,{"n":"3"}]', "d.n": '["2",null,"3"]'},
    ]
    assert [each.column for each in read(text, "a.xml", records_path="a.r", fields={"d.n": "integer"}).rejects] == [
        "d.n"
    ]
    assert rows("<a><r><d><n>1</n></d></r></a>", fields={"d": "text"}) == [{"d": '[{"n":"1"}]'}]


@pytest.mark.parametrize(
    ("record", "row"),
    [
        ('<r id="1">own</r>', {"r": "own", "@id": "1"}),
        ("<r>own<r>child</r></r>", {"#text": "own", "r": "child"}),
        ("<r><b.c>1</b.c><b><c>2</c></b></r>", {"b.c": '["1","2"]'}),
        ("<r><b>\n   text\n  </b><c> 1 </c><!-- no --><?pi no?></r>", {"b": "text", "c": " 1 "}),
        ('<r><b xsi:nil="true"/><c>1</c></r>', {"c": "1"}),
        ("<x>outer</x><r><a><x>own</x></a></r>", {"a.x": "own", "$.a.x": "outer"}),
    ],
)
def test_odd_elements_lose_nothing(record, row):
    assert rows(f"<a>{record}</a>") == [row]


TEXTS = st.text("aé<&\"' €😀", min_size=1, max_size=3).filter(str.strip)
ELEMENTS = st.recursive(
    TEXTS, lambda inner: st.lists(st.tuples(st.sampled_from("bcd"), inner), max_size=3), max_leaves=8
)


@seeded(40)
@given(st.lists(ELEMENTS, min_size=1, max_size=3), ELEMENTS)
def test_every_text_that_another_writer_wrote_is_in_its_row(contents, after):
    def add(parent, name, content):
        element = ElementTree.SubElement(parent, name)
        element.text = content if isinstance(content, str) else None
        for each in () if element.text else content:
            add(element, *each)
        return element

    root = ElementTree.Element("a")
    made = [add(add(root, "g", []), "r", content) for content in contents]
    last = add(root, "z", after)
    root.set("id", "1")
    for row, element in zip(rows(ElementTree.tostring(root), "a.g.r"), made, strict=True):
        for text in [*element.itertext(), *last.itertext()]:
            assert any(text == each or json.dumps(text, ensure_ascii=False) in each for each in row.values())


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ('<?xml version="1.0" encoding="windows-1252"?><a><r>é€</r></a>'.encode("cp1252"), {}),
        ('<?xml version="1.0" encoding="GB18030"?><a><r>é€</r></a>'.encode("gb18030"), {}),
        ('<?xml version="1.0" encoding="UTF-16"?><a><r>é€</r></a>'.encode("utf-16"), {}),
        ('<?xml version="1.0" encoding="utf-16"?><a><r>é€</r></a>\r\n\0\0'.encode(), {}),
        (codecs.BOM_UTF8 + '<?xml version="1.0" encoding="latin1"?><a><r>é€</r></a>'.encode(), {}),
        ("<a><r>é€</r></a>".encode("cp1252"), {"encoding": "cp1252"}),
        ('<!DOCTYPE a [<!ENTITY e "é&f;"><!ENTITY f "€">]><a><r>&e;</r></a>', {}),
        (gzip.compress("<a><r>é€</r></a>".encode()), {"name": "in.XML.gz"}),
    ],
)
def test_a_document_reads_the_same_however_it_is_saved(content, layout):
    assert rows(content, **layout) == [{"r": "é€"}]


def test_a_document_that_is_cut_short_anywhere_fails():
    for end in range(1, len(ORDERS) - 1, 7):
        with pytest.raises(DataError, match="cut short"):
            read(ORDERS[:end], "in.xml", records_path="Orders.Order.Line")


@pytest.mark.parametrize(
    ("content", "path", "message"),
    [
        (ORDERS, "Orders.Order.Lines", r"'Orders.Order' holds 'Line', 'Customer'\. Did you mean 'Line'\?"),
        (ORDERS, "Order.Line", "The document's root is 'Orders'"),
        ('<a><g r="1"/><g r="2"/></a>', "a.g.r", "'a.g' holds no element"),
        ("<a><g/><g><q/></g></a>", "a.g.r", "'a.g' holds 'q'"),
        ("<a>\n<r>AT&T x</r></a>", "a.r", "Line 2 is not valid XML.*AT&T"),
        (b"<a>\n<r>K\xf6ln</r></a>", "a.r", "Line 2 cannot be read.*`encoding`"),
        ("<a><r/></a>\n<a><r/></a>", "a.r", "Line 2 .* several files joined"),
        ("id,name\n1,a\n", "a.r", "This is no XML"),
        (" \n", "a.r", "The file is empty"),
        ("<a><r>" + "<b>" * 200, "a.r", "nested deeper"),
        ("<a>" + "<b>" * 200, None, "nested deeper"),
        ("<a><r>" + "".join(f"<c{n}>1</c{n}>" for n in range(1100)) + "</r></a>", "a.r", "1,024"),
        ("<Workbook><Worksheet/></Workbook>", None, "set `record_type` to excel"),
    ],
    ids=range(13),
)
def test_a_fault_is_named(content, path, message):
    with pytest.raises(DataError, match=message):
        read(content, "in.xml", records_path=path)


def test_an_empty_list_has_no_rows_and_an_ancestor_with_no_records_is_noted():
    assert rows("<a>\n</a>") == rows('<a day="1"/>', None) == []
    [file] = read("<a><g><r>1</r></g><g><n>2</n></g></a>", "in.xml", records_path="a.g.r").files
    assert file.notes == ("Of the elements 'a.g', 1 had no 'r', and so no row.",)


def test_a_statement_with_no_entries_has_no_rows():
    text = f"<Document><BkToCstmrStmt><Stmt>{'<Bal><Amt>1</Amt></Bal>' * 2}</Stmt></BkToCstmrStmt></Document>"
    assert rows(text, None) == rows(text, "Document.BkToCstmrStmt.Stmt.Ntry", fields={"Amt": "decimal"}) == []


def test_with_no_path_the_outermost_list_is_read_and_several_are_listed():
    assert [row["@id"] for row in rows(ORDERS, None)] == ["1", "2"]
    with pytest.raises(DataError, match=r"several lists\. Set `records_path` to one of 'a\.y', 'a\.x'\."):
        rows('<a><x n="1"/><x n="2"/><y n="1" m="1"/><y n="2"/></a>', None)


def test_entities_reach_no_file_or_address(tmp_path):
    (secret := tmp_path / "secret.dtd").write_text('<!ENTITY e "secret">')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for address in (secret.as_uri(), f"http://127.0.0.1:{listener.getsockname()[1]}/"):
            for text, message in (
                (f'<!DOCTYPE a [<!ENTITY e SYSTEM "{address}">]><a><r>&e;</r></a>', "never opened"),
                (f'<!DOCTYPE a SYSTEM "{address}"><a><r>&e;</r></a>', "has no text in this file"),
                (f'<!DOCTYPE a SYSTEM "{address}"><a><r n="&e;"/></a>', "has no text in this file"),
                (f'<!DOCTYPE a [<!ENTITY % p SYSTEM "{address}">%p;]><a><r>&e;</r></a>', "has no text in this file"),
            ):
                with pytest.raises(DataError, match=message):
                    rows(text)
            assert rows(f'<!DOCTYPE a SYSTEM "{address}"><a><r>1</r></a>') == [{"r": "1"}]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("declared", "body"),
    [
        ('<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)), "<r>&e9;</r>"),
        (f'<!ENTITY e "{"x" * 50_000}">', "<r>&e;</r>" * 100),
        (f'<!ENTITY e "{"<r/>" * 10_000}">', "<x>" + "&e;" * 100 + "</x>"),
        (f'<!ATTLIST r n CDATA "{"x" * 50_000}">', "<r/>" * 100),
        ('<!ENTITY e "&e;">', "<r>&e;</r>"),
    ],
    ids=range(5),
)
def test_expansion_has_a_limit(declared, body):
    with pytest.raises(DataError, match="expand past the limit"):
        rows(f"<!DOCTYPE a [{declared}]><a>{body}</a>")


def test_a_table_beside_the_records_is_not_repeated_in_each_row(monkeypatch, tmp_path):
    monkeypatch.setattr(records, "FREE_BYTES", 0)
    (path := tmp_path / "in.xml").write_text(f"<a>{'<r><n>1</n><m>2</m></r>' * 1100}{'<x><n>1</n></x>' * 1100}</a>")
    with pytest.raises(DataError, match=r"'a\.x' is beside the records.*`exclude_columns`"):
        rows(path.read_text())
    assert suggest(Source(path, path.name), Limits()).exclude_columns == ("a.x",)
    assert rows(path.read_text(), exclude_columns=["a.x"]) == [{"n": "1", "m": "2"}] * 1100


LINE = "<L><n>1</n><m>2</m></L>"


@pytest.mark.parametrize(
    ("content", "path"),
    [
        (ORDERS, "Orders.Order.Line"),
        (f"<a><o><id>1</id>{LINE * 3}</o><o><id>2</id></o></a>", "a.o"),
        ("<a><b><n>1</n><t>x</t><t>y</t></b><b><n>2</n><t>z</t></b></a>", "a.b"),
        ('<a><h><n>1</n></h><rows><row n="1"/></rows></a>', "a.rows.row"),
        ("<a><b><n>1</n><m>2</m></b></a>", "a.b"),
        ("<a><id>1</id><id>2</id></a>", "a.id"),
    ],
    ids=range(6),
)
def test_the_path_is_proposed(tmp_path, content, path):
    (file := tmp_path / "in.xml").write_text(content)
    assert suggest(Source(file, file.name), Limits()).records_path == path


def test_memory_does_not_grow_with_the_records_or_their_parents(monkeypatch, tmp_path):
    for module, name in ((decoding, "BLOCK_BYTES"), (spool, "HELD_CHARACTERS"), (records, "ANCESTOR_ROOM")):
        monkeypatch.setattr(module, name, 10_000)
    monkeypatch.setattr(reader, "CHUNK_RECORDS", 100)

    def peak(count):
        (path := tmp_path / "in.xml").write_text("<a>" + f"\n<o>{LINE}<id>1</id></o>" * count + "<z>1</z></a>")
        tracemalloc.start()
        try:
            chunks = read_raw(Source(path, path.name), Layout(records_path="a.o.L"), Limits(), Summary())
            assert sum(len(chunk.positions) for chunk in chunks) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) * 1.3 > peak(5000)


def test_a_proposal_reads_a_later_file_that_lacks_an_optional_element_but_no_other(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text("<Rows><Row><N>1</N><Off>1.50</Off></Row><Row><N>2</N></Row></Rows>")
    layout = dump(suggest(Source(path, path.name), Limits()))

    later = read("<Rows><Row><N>3</N></Row></Rows>", "b.xml", **layout)

    assert (later.columns, later.rows) == (["N", "Off"], [(3, None)])
    with pytest.raises(DataError, match=r"'N' is missing.*set `optional`"):
        read("<Rows><Row><No>3</No></Row></Rows>", "b.xml", **layout)


@pytest.mark.parametrize("path", [None, "Rows.Row"])
def test_a_preview_reads_only_the_start_of_a_large_file_and_a_job_all_of_it(tmp_path, path):
    file = tmp_path / "a.xml"
    file.write_text("<Rows><Day>Mon</Day>" + f"<Row><Text>{'x' * 400}</Text></Row>" * 20_000 + "</Wrong>")

    shown = preview(Source(file, file.name), Layout(record_type="xml", records_path=path), Limits(), 1)

    assert (shown.rows.to_pylist(), shown.is_complete) == ([{"Text": "x" * 400, "Rows.Day": "Mon"}], False)
    assert reader.ONLY_START in shown.notes
    with pytest.raises(DataError, match="Line 1"):
        read(file.read_bytes(), "a.xml", records_path=path)
