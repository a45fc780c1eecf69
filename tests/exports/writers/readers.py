"""Readers that share no code with the writers, and a target file that is delivered to as the server does it."""

import csv
import io
import json
import shutil
import subprocess
from decimal import Decimal

import dbfread
import duckdb
import openpyxl
import pyarrow as pa
from pyopenvba.access import AccessDatabase
from python_calamine import CalamineWorkbook

from exports.common.rows import Rows
from exports.common.taking_back import TakeBack
from exports.writers import FormatOptions, WriteRequest, format_for
from tests.support.requirements import require

NULL = "<null>"


def delivery(rows, if_exists="append", keys=(), displaced=()):
    """`displaced` is the batches that a keyed mode handed over."""
    before = Rows.of(pa.Table.from_batches(displaced)) if displaced else None
    return TakeBack(Rows.of(pa.table(rows)), if_exists, keys, before)


class Target:
    def __init__(self, path, bulk=False):
        self.path = path
        self.format = format_for(path)
        self.bulk = bulk

    def request(self, rows, if_exists="overwrite", options=None, table="Data", **more):
        """`rows` is a Rows, an Arrow table, or lists by column name."""
        return WriteRequest(
            rows if isinstance(rows, Rows) else Rows.of(pa.table(rows)),
            FormatOptions(**options or {}),
            table,
            if_exists,
            existing=self.path if self.path.exists() else None,
            bulk=self.bulk,
            **more,
        )

    def undo(self, taken, **more):
        return self.write(taken.rows.schema.empty_table(), "append", take_back=[taken], **more)

    def write(self, *arguments, **more):
        before = self.path.read_bytes() if self.path.exists() else None
        temporary = self.path.with_name(".next.tmp")
        request = self.request(*arguments, **more)
        try:
            written = self.format.write(temporary, request)
        finally:
            assert (self.path.read_bytes() if self.path.exists() else None) == before
        is_added = self.format.grows and request.if_exists == "append" and not request.take_back
        kept = before if before and is_added else b""
        self.path.write_bytes(kept + temporary.read_bytes())
        return written

    def read(self, table="Data"):
        """The header and then the rows, with the types that the format's reader gives."""
        name = self.format.name
        if name in ("csv", "tsv"):
            return delimited(self.path.read_bytes().decode(), "," if name == "csv" else "\t")
        if name == "jsonl":
            lines = self.path.read_bytes().splitlines()
            objects = [json.loads(line, parse_float=Decimal) for line in lines]
            return [list(objects[0]), *(list(each.values()) for each in objects)] if objects else []
        if name == "parquet":
            result = duckdb.connect().read_parquet(str(self.path)).to_arrow_table()
            return [result.column_names, *(list(row.values()) for row in result.to_pylist())]
        if name == "dbf":
            return dbase(self.path)
        return access(self.path, table) if name in ("mdb", "accdb") else sheet(self.path, table)

    def texts(self, table="Data"):
        """The rows as text with "" for null, which is alike in every format for text and whole numbers."""
        return [["" if value is None else str(value) for value in row] for row in self.read(table)[1:]]


def delimited(text, delimiter=","):
    csv.field_size_limit(1 << 30)
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def sheet(path, name):
    return [list(row) for row in openpyxl.load_workbook(path)[name].values]


def calamine(path, name="Data"):
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file).get_sheet_by_name(name, load_merged_cells=False).to_python()


class ExactNumbers(dbfread.FieldParser):
    def parseN(self, field, data):
        return Decimal(data.decode()) if data.strip() else None


def dbase(path, **options):
    table = dbfread.DBF(path, parserclass=ExactNumbers, recfactory=list, **options)
    return [table.field_names, *([value for _, value in record] for record in table)]


def mdbtools(program, *arguments):
    require(shutil.which(program), "mdbtools")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout.decode()


def stored(path, column, type_code):
    """An Access column's bytes read as another type, for values that mdb-export cannot print as their own."""
    database, copy = AccessDatabase(path), path.with_name(f"copy{path.suffix}")
    definition = database.table("Data").definition
    place = definition.columns.index(definition.column(column))
    database.patch_column_header(definition, place, bytes([type_code]) + definition.columns[place].raw[1:])
    database.save(copy)
    return [row[place] for row in access(copy, "Data")[1:]]


def access(path, table):
    moments = "%Y-%m-%d %H:%M:%S"
    text = mdbtools("mdb-export", "-D", moments, "-T", moments, "-b", "hex", "-0", NULL, path, table)
    return [[None if value == NULL else value for value in row] for row in delimited(text)]


def save_again(paths, kind, folder):
    """Has one LibreOffice open all the files, and save them into the folder as that kind."""
    require(shutil.which("soffice"), "libreoffice-calc")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True)
