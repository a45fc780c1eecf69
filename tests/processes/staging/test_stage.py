import json
import zlib
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.layout import Field, Layout
from processes.staging import (
    FileError,
    Stage,
    StagedFile,
    StageWriter,
    Stream,
    read_rejects,
    stage_files,
    stage_streams,
)
from tests.support.reading import read_files, rows_of

LAYOUT = Layout(num_header_lines=1, fields={"n": Field(type="integer")})


@pytest.fixture
def stage(tmp_path):
    def run(contents, progress=lambda _: None):
        def sources():
            # One path for all, as when each remote file is fetched over the last.
            for name, content in contents.items():
                (tmp_path / "fetched").write_text(content, encoding="utf-8")
                yield Source(tmp_path / "fetched", name)

        return stage_files(sources(), LAYOUT, Limits(), tmp_path / "stage", progress)

    return run


def stage_chunks(chunks, layout, folder):
    return stage_streams([Stream("query", chunks, Summary())], layout or Layout(), folder, lambda _: None)


def chunks_of(*columns):
    return [
        Chunk("query", pa.record_batch({"v": values}), pa.array(range(len(values)), pa.int64()), "row")
        for values in columns
    ]


def test_each_file_is_accounted_for_and_each_row_knows_its_origin(stage):
    counts = []
    staged = stage({"a.csv": "n\n1\nx\n", "b.csv": "t,n\n\ny,2\nz,q\n"}, counts.append)
    assert rows_of(staged) == rows_of(staged) == [(1, None), (2, "y")]
    assert staged.files == (
        StagedFile("a.csv", "line", read=2, rejected=1, staged=1, skipped=1, columns=("n",), header_lines=("n",)),
        StagedFile("b.csv", "line", read=2, rejected=1, staged=1, skipped=2, columns=("n", "t"), header_lines=("t,n",)),
    )
    assert [staged.origin(row) for row in (1, 2)] == ["a.csv, line 2", "b.csv, line 3"]
    assert [(reject.file, reject.position) for reject in read_rejects(staged.rejects_path)] == [
        ("a.csv", 3),
        ("b.csv", 4),
    ]
    assert counts == [2, 4]


def test_each_file_tells_its_columns_by_their_final_names_and_whether_they_may_vary():
    contents = {"a.csv": "No,Amount,x\n1,2,3\n", "b.csv": "amt,no,amount\n", "c.json": '{"no":1}\n{"late":2}'}
    files = read_files(contents, num_header_lines=1, exclude_columns=["x"], fields={"id": {"source": "no"}}).files
    assert [(file.columns, file.columns_may_vary) for file in files] == [
        (("id", "Amount"), False),
        (("id", "amt", "Amount"), False),
        (("id", "late"), True),
    ]


def test_a_stage_that_does_not_tell_its_files_columns_reopens(stage):
    folder = stage({"a.csv": "n\n1\n"}).folder
    content = json.loads((folder / "stage.json").read_text())["stage"]
    for key in ("columns", "columns_may_vary", "header_lines", "footers"):
        del content["files"][0][key]
    text = json.dumps(content).encode()
    (folder / "stage.json").write_bytes(b'{"checksum": %d, "stage": %b}' % (zlib.crc32(text), text))
    again = Stage.open(folder)
    assert (rows_of(again), again.files) == ([(1,)], (StagedFile("a.csv", "line", read=1, staged=1, skipped=1),))


def test_a_finished_stage_reopens(stage):
    staged = stage({"a.csv": "n\n1\nx\n"})
    again = Stage.open(staged.folder)
    assert (rows_of(again), again.files, again.rejected, again.digest) == ([(1,)], staged.files, 1, staged.digest)


@pytest.mark.parametrize("name", ["rows.bin", "rejects.jsonl", "stage.json"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + b"\7" + data[-8:], None])
def test_a_damaged_stage_does_not_reopen(stage, name, damage):
    path = stage({"a.csv": "n\n1\nx\n"}).folder / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    assert Stage.open(path.parent) is None


def test_a_failed_staging_names_the_file_and_leaves_no_stage(stage):
    folder = stage({"a.csv": "n\n1\n"}).folder
    with pytest.raises(FileError, match=r"^b\.csv: The column 'n' is missing") as raised:
        stage({"a.csv": "n\n1\n", "b.csv": "m\n1\n"})
    assert (raised.value.file, Stage.open(folder)) == ("b.csv", None)


def test_the_digest_follows_the_values_and_not_the_batches(tmp_path):
    def digest(*columns):
        return stage_chunks(chunks_of(*columns), None, tmp_path).digest

    assert digest(["ab", None, "c"]) == digest(["ab"], [None, "c"])
    others = [["ab", None, "c"], ["a", None, "bc"], ["ab", "", "c"], ["ab", "c", None], [1, None, 2], [2, None, 1]]
    assert len(set(map(digest, others))) == len(others)


@pytest.mark.parametrize(
    ("first", "second", "widened"),
    [
        (1, Decimal("2.50"), [Decimal("1.00"), Decimal("2.50")]),
        (1, Decimal("0." + "1" * 30), [Decimal(1), Decimal("0." + "1" * 30)]),
        (10**18, Decimal("0." + "1" * 30), [str(10**18), "0." + "1" * 30]),
        (1, 2.5, [1.0, 2.5]),
        (2**53 + 1, 2.5, ["9007199254740993", "2.5"]),
        (date(2026, 3, 4), datetime(2026, 3, 4, 5), [datetime(2026, 3, 4), datetime(2026, 3, 4, 5)]),
        (True, 1, ["true", "1"]),
        (None, 1, [None, 1]),
    ],
)
def test_types_widen_without_loss_or_else_to_text(tmp_path, first, second, widened):
    values = [value for (value,) in rows_of(stage_chunks(chunks_of([first], [second]), None, tmp_path))]
    assert (values, list(map(type, values))) == (widened, list(map(type, widened)))


def test_database_rows_keep_empty_text_and_go_through_fields(tmp_path):
    assert rows_of(stage_chunks(chunks_of(["", None]), None, tmp_path)) == [("",), (None,)]
    staged = stage_chunks(chunks_of([1.0, 1.5]), Layout(fields={"v": Field(type="integer")}), tmp_path)
    assert rows_of(staged) == [(1,)]
    assert [reject.raw for reject in read_rejects(staged.rejects_path)] == ['{"v": "1.5"}']


def test_a_users_column_cannot_take_an_internal_name(stage):
    staged = stage({"a.csv": "n,__position\n1,x\n"})
    assert (rows_of(staged), staged.origin(1)) == ([(1, "x")], "a.csv, line 2")


def test_a_writer_takes_rows_with_no_origin_and_keeps_typed_trailer_values(tmp_path):
    file = StagedFile("a.bin", "offset", trailer_values={"sum": Decimal("1.10"), "day": date(2026, 3, 4), "n": 2})
    with StageWriter(tmp_path) as writer:
        writer.write(pa.record_batch({"total": [5]}))
        writer.finish([file])
    staged = Stage.open(tmp_path)
    assert (rows_of(staged), staged.origin(1), staged.files) == ([(5,)], "row 1", (file,))
