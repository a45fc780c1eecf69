import csv
import io
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports.common.errors import DataError
from processes.extract import decoding
from processes.extract.contract import Limits, Source, Summary
from processes.extract.delimited import reader
from processes.extract.layout import Layout
from processes.staging import stage_files
from tests.support.reading import read, seeded

PIECES = [*b'a b , , , " " "" \\ # 1 ~'.split(), b" ", b"\n", b"\n", b"\r", b"\r\n", b"\0", b"\xff", "é".encode()]
CELLS = st.sampled_from(
    [b"", b"a", b'"a"', b'""', b'"a,b"', b'"a\nb"', b'"a""b"', b'"a', b'a"', b' " a"', b"* note", b" ", b"\xff"]
)
LINES = st.lists(CELLS, min_size=1, max_size=3).map(lambda cells: b",".join(cells) + b"\n")
TEXTS = st.lists(st.sampled_from(PIECES) | LINES, max_size=40).map(b"".join)
SETTINGS = st.fixed_dictionaries(
    {"field_delimiter": st.sampled_from([",", ",", ",,", "é"]), "headers": st.sampled_from([("a",), ("a", "b"), ()])},
    optional={
        "escape": st.just("\\"),
        "trim_whitespace": st.booleans(),
        "skip_blank_lines": st.booleans(),
        "short_rows": st.just("pad"),
        "comment_prefix": st.just("#"),
        "record_delimiter": st.sampled_from(["\n", "\r\n", "~~"]),
        "field_optionally_enclosed_by": st.none(),
        "num_trailer_lines": st.sampled_from([0, 1, 2, "auto"]),
    },
)


def parse(data, layout, window_bytes, block_bytes=decoding.BLOCK_BYTES):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        path, summary = Path(folder, "in"), Summary()
        path.write_bytes(data)
        try:
            chunks = list(reader.read(Source(path, "in.csv"), layout, Limits(), summary, window_bytes))
        except DataError as error:
            return str(error)
    rows = [
        (line, list(row.values()), chunk.raw(index))
        for chunk in chunks
        for index, (line, row) in enumerate(zip(chunk.positions.to_pylist(), chunk.rows.to_pylist(), strict=True))
    ]
    return rows, [reject for chunk in chunks for reject in chunk.rejects], summary


@pytest.mark.parametrize("trailers", [None, "auto", 2])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_end_of_a_long_file_is_found_wherever_its_last_block_starts(trailers, end):
    rows = b"".join(b"%d,some text of a row%b" % (number, end) for number in range(3000))
    data = (
        b"a,b" + end + rows + end + b"This list is confidential and only for its recipient." + end + b"Bye." + end * 3
    )
    layout = Layout(record_type="delimited", num_header_lines=1, num_trailer_lines=trailers)
    whole = parse(data, layout, None)
    assert (len(whole[0]), len(whole[1]) + len(whole[2].trailer_lines)) == (3000, 2)
    for block_bytes in (20_000, len(data) // 2 + 1, len(data) - 4, len(data) - 30):
        assert parse(data, layout, 25_000, block_bytes) == whole


@seeded(600)
@given(TEXTS, SETTINGS, st.integers(1, 200), st.integers(1, 50))
def test_the_fast_and_the_exact_parser_agree_at_any_block_size(data, settings, window_bytes, block_bytes):
    layout = Layout(**settings)
    assert parse(data, layout, window_bytes, block_bytes) == parse(data, layout, 0)


@seeded(200)
@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(st.text('ab ,"\r\né', max_size=5), min_size=width, max_size=width), min_size=1)
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(0, 200),
)
def test_what_csv_writes_is_read_back(table, quoting, window_bytes):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([["x"] * len(table[0]), *table])
    layout = Layout(field_delimiter=",", skip_blank_lines=False, num_header_lines=1, trust_quotes=True)
    rows, rejects, _ = parse(text.getvalue().encode(), layout, window_bytes)
    assert ([cells for _, cells, _ in rows], rejects) == (table, [])


@seeded(200)
@given(st.lists(st.sampled_from([b"1,a", b"x,a", b"1", b"1,2,3", b'1,"a', b"", b",", b"# note", b"\xff,1"])))
def test_every_line_is_staged_rejected_or_skipped(lines):
    outcome = read(b"\n".join([b"n,t", *lines, b""]), num_header_lines=1, fields={"n": "integer"})
    file = outcome.files[0]
    assert file.read == file.staged + file.rejected + file.filtered == len(outcome.rows) + len(outcome.rejects)
    assert file.read + file.skipped == len(lines) + 1
    assert len(outcome.rows) == lines.count(b"1,a")


@seeded(400)
@given(TEXTS | st.binary(), st.sampled_from([0, 1, 2, "auto"]), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_any_bytes_are_read_or_refused_with_a_message(data, header, encoding):
    with suppress(DataError):
        outcome = read(data, num_header_lines=header, encoding=encoding)
        assert outcome.files[0].read == len(outcome.rows) + len(outcome.rejects)


def test_an_unclosed_quote_in_a_million_rows_rejects_one_line(tmp_path):
    path = tmp_path / "in.csv"
    path.write_bytes(b"1,plain,value\n" * 10 + b'11,"open,value\n' + b"12,plain,a longer value\n" * 999_989)
    stage = stage_files([Source(path, path.name)], Layout(), Limits(), tmp_path / "stage")
    assert (stage.count, stage.rejected) == (999_999, 1)
    assert [stage.origin(row) for row in (11, 999_999)] == ["in.csv, line 12", "in.csv, line 1000000"]
