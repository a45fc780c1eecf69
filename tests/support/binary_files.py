"""The bytes of small binary files, made without the product's writers."""

import io
import struct
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq


def dbase(fields, *records, version=3, code_page=0, count=None):
    """A field is its name, type, width and decimals, and perhaps its flags. A record starts with its mark."""
    described = b"".join(
        struct.pack("<11sc4xBBB13x", name.encode(), kind.encode(), width, decimals, sum(flags))
        for name, kind, width, decimals, *flags in fields
    )
    count = len(records) if count is None else count
    sizes = count, 33 + len(described), 1 + sum(field[2] for field in fields)
    return (
        struct.pack("<4BIHH17xB2x", version, 126, 1, 1, *sizes, code_page)
        + described
        + b"\r"
        + b"".join(records)
        + b"\x1a"
    )


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()
