"""Proposes a layout for one file, and judges what it reads from another."""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from processes.extract.contract import Limits, Source
from processes.extract.field import Field
from processes.extract.sample import read_sample
from processes.extract.suggest import suggest

STYLES = Path(__file__).with_name("styles.txt")


def source_of(folder, text, name="report.txt"):
    (folder / name).write_text(text, "utf-8")
    return Source(folder / name, name)


def proposed(folder, text):
    return suggest(source_of(folder, text), Limits())


def rows_and_rejects(folder, text, layout):
    return read_exactly(source_of(folder, text), layout)


def read_exactly(source, layout):
    """Decimals stay decimals, and any other value is the text that was printed. Blanks are None."""
    rejects = read_sample(source, layout, Limits()).rejects
    fields = {
        name: field if field.type == "decimal" else Field(source=field.source) for name, field in layout.fields.items()
    }
    table = read_sample(source, replace(layout, fields=fields), Limits()).table()
    names = [name for name in table.column_names if not name.startswith("_")]
    return [
        tuple(value if isinstance(value, Decimal) else value or None for value in row.values())
        for row in table.select(names).to_pylist()
    ], rejects


def styles(path=STYLES):
    """Give for each made-up report its number of columns, and its two files with the words of their rows."""
    found = {}
    for part in path.read_text("utf-8").split("\n== ")[1:]:
        title, _, body = part.partition("\n")
        name, columns = title.split()
        found[name] = int(columns), [_marked(file) for file in body.split("\n--\n")]
    return found


def _marked(file):
    lines, rows, headings = [], [], {}
    for marked in file.strip("\n").split("\n"):
        line, _, words = marked[1:].replace("^L", "\f").partition("»")
        lines.append(line)
        own = line[lines[0].startswith("1") :].replace("|", " ").split()
        own = [word for word in own if not word.endswith(":")]
        if marked[0].isdigit():
            headings = {level: each for level, each in headings.items() if level < marked[0]} | {marked[0]: words}
        elif marked[0] == "R":
            rows.append([*" ".join(headings.values()).split(), *words.split(), *own])
        elif marked[0] == "+":
            rows[-1] += own
    return "\n".join(lines) + "\n", [sorted(word for word in row if word != "-") for row in rows]


def words_and_rejects(folder, text, layout):
    source = source_of(folder, text)
    table = read_sample(source, replace(layout, fields={}), Limits()).table()
    rows = table.select([name for name in table.column_names if not name.startswith("_")]).to_pylist()
    words = [sorted(word for word in " ".join(filter(None, row.values())).split() if word != "-") for row in rows]
    return words, read_sample(source, layout, Limits()).rejects
