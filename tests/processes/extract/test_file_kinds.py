import bz2
import io
import lzma
import sqlite3
import sys
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from exports.common.errors import DataError
from processes.extract.contract import Limits, Source
from processes.extract.encodings import lines_by_encoding, looks_like_mainframe_data
from processes.extract.suggest import suggest
from tests.support.binary_files import dbase, parquet, zipped
from tests.support.reading import read, workbook


def image(kind):
    Image.new("RGB", (4, 4)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def sqlite():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (a)")
    return connection.serialize()


REFUSED = {
    **{f"a {kind} image": image(kind) for kind in ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WebP")},
    "a SQLite database": sqlite(),
    "a Word document": zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": "<document/>"}),
    "a 7z archive": b"7z\xbc\xaf\x27\x1c\0\x04" + bytes(24),
    "a bzip2 archive": bz2.compress(b"a,b"),
    "an xz archive": lzma.compress(b"a,b"),
    "a tar archive": tarfile.TarInfo("a.csv").tobuf(),
    "a program": Path(sys.executable).read_bytes()[:4096],
}
READ = {
    "parquet": parquet({"a": [1]}),
    "dbase": dbase([("a", "N", 1, 0)], b" 1"),
    "excel": workbook([["a"], [1]]),
    "xml": b'<?xml version="1.0"?><rows><row><a>1</a></row></rows>',
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_binary_file_is_refused_by_its_kind_whatever_its_name(kind, tmp_path):
    for name in ("a.csv", "a.xlsx", "a.xml", "a.dbf", "a.zip", "a"):
        with pytest.raises(DataError, match=f"This is {kind}") as raised:
            read(REFUSED[kind], name)
        assert "encoding" not in str(raised.value)
    with pytest.raises(DataError, match=f"a.zip/b.txt: This is {kind}"):
        read(zipped({"b.txt": REFUSED[kind]}), "a.zip")
    (path := tmp_path / "a.txt").write_bytes(REFUSED[kind])
    source = Source(path, path.name)
    assert not lines_by_encoding(source, Limits()) and not looks_like_mainframe_data(source, Limits())
    with pytest.raises(DataError, match=f"This is {kind}"):
        suggest(source, Limits())


@pytest.mark.parametrize("record_type", READ)
def test_a_file_that_another_record_type_reads_says_which(record_type, tmp_path):
    for name, layout in (("a.csv", {}), ("a.dat", {}), ("a.mdb", {}), ("a.xml", {"record_type": "json"})):
        with pytest.raises(DataError, match=f"set `record_type` to {record_type}"):
            read(READ[record_type], name, **layout)
    (path := tmp_path / "a.dat").write_bytes(READ[record_type])
    layout = suggest(Source(path, path.name), Limits())
    assert (layout.record_type, list(layout.fields)) == (record_type, ["a"])


@pytest.mark.parametrize(
    "start", ["MZ", "BM", "PAR1", "PARENT", "ID3", "RIFF", "GIF89a", "ORC", "PK", "Obj", "0", "7z"]
)
def test_text_that_starts_as_a_binary_file_does_is_read(start):
    assert len(read(f"{start},b\n" + "1,2\n" * 99, num_header_lines=1).rows) == 99


def test_a_zip_of_workbooks_is_no_workbook():
    assert read(zipped({"a.xlsx": READ["excel"]}), "a.zip", num_header_lines=1).rows == [(1,)]
