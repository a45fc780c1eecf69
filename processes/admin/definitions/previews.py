"""A sample as the layout on the page reads it, saved or not."""

from collections.abc import Iterable
from contextlib import closing

from django.conf import settings

from exports.common.errors import AutomatorError
from exports.common.shortening import shortened
from processes.admin.definitions import try_settings
from processes.admin.definitions.forms import Group
from processes.admin.definitions.pages import number_in
from processes.extract.binary.record_type import BINARY
from processes.extract.contract import Source
from processes.extract.field import NUMBERS
from processes.extract.layout import Layout
from processes.extract.record_types import RECORD_TYPES
from processes.extract.settings import codec_name
from processes.support.isolated_calls import isolated

ROWS_SHOWN = 30
CELL_LENGTH = 200
LINE_LENGTH = 400
BYTES_SHOWN = 64 * 1024
# Until a width is given.
RECORD_WIDTH = 80
NEEDS_COPYBOOK = "This looks like a mainframe file, which does not tell its columns. It needs its copybook."
ENCODING_LABELS = {
    "utf-8": "Unicode",
    "windows-1252": "Windows and Excel, Western",
    "iso-8859-15": "Unix, Western",
    "windows-1250": "Windows and Excel, Central European",
    "windows-1251": "Windows and Excel, Cyrillic",
    "cp850": "DOS",
    "mac-roman": "Older Mac",
}


def preview_of(form: Group, source: Source, *, is_by_hand: bool = False) -> dict[str, object]:
    """The sample's first rows. After an error, it gives that with whatever was read before it.

    A binary file's records are shown only `is_by_hand`, where no copybook has told the offsets.
    """
    shown: dict[str, object] = {"file": source.name}
    try:
        encoding = form.children["encoding"].value or "utf-8"
        if encoding == "utf-8" and not form.children["columns"].value and needs_copybook(source):
            raise AutomatorError(NEEDS_COPYBOOK)
        # First, since a file's lines help most while its layout is still wrong.
        record_type = RECORD_TYPES.get(form.children["record_type"].typed)
        if not (record_type and record_type.is_binary):
            shown |= _encodings(source, encoding)
        elif is_by_hand and record_type is BINARY:
            shown |= _records(source, encoding, number_in(form.children["record_width"].value) or RECORD_WIDTH)
        shown |= _rows(source, try_settings.checked_definition(form))
    except AutomatorError as error:
        shown["error"] = str(error)
    return shown


def encodings_of(form: Group, source: Source) -> dict[str, object]:
    """All that is left of a preview above the designer: the choice of an encoding, where one is needed."""
    return _encodings(source, form.children["encoding"].value or "utf-8")


def needs_copybook(source: Source) -> bool:
    from processes.extract.encodings import looks_like_mainframe_data

    return looks_like_mainframe_data(source, settings.LIMITS)


def asks_for_encoding(source: Source) -> bool:
    """Whether the sample cannot be read until somebody says which encoding it has."""
    from processes.extract.encodings import lines_by_encoding

    lines = lines_by_encoding(source, settings.LIMITS)
    return bool(lines) and "utf-8" not in lines


def _encodings(source: Source, chosen: str) -> dict[str, object]:
    """A line of the sample in each common encoding, to choose from. Nothing where the default is chosen and fits."""
    from processes.extract.encodings import lines_by_encoding

    lines = lines_by_encoding(source, settings.LIMITS)
    if not lines or (chosen == "utf-8" and chosen in lines) or needs_copybook(source):
        return {}
    choices = [(name, ENCODING_LABELS.get(name, "Unicode"), _cut(line, LINE_LENGTH)) for name, line in lines.items()]
    return {"encodings": choices, "encoding": chosen}


def _records(source: Source, encoding: str, width: int) -> dict[str, object]:
    """A binary file's first bytes as characters, cut into records of this width. They line up once it is right."""
    from processes.extract.archives import members, open_bytes

    codec = codec_name(encoding)
    with closing(members(source, settings.LIMITS)) as files, open_bytes(next(files)) as file:
        data = file.read(min(width * ROWS_SHOWN, BYTES_SHOWN))
    letters = [bytes([byte]).decode(codec, "replace") for byte in range(256)]
    text = "".join(letters[byte] if letters[byte].isprintable() else "·" for byte in data)
    return _under_ruler(enumerate((text[start : start + width] for start in range(0, len(text), width)), 1))


def _under_ruler(numbered: Iterable[tuple[int, str]]) -> dict[str, object]:
    lines = {number: _cut(text, LINE_LENGTH) for number, text in numbered}
    width = max(map(len, lines.values()), default=0)
    return {
        "lines": [{"number": number, "text": text} for number, text in lines.items()],
        "ruler": "".join(f"{offset:<10}" for offset in range(0, width + 1, 10)),
    }


def _rows(source: Source, layout: Layout) -> dict[str, object]:
    """The first rows as text, under their columns' names and types."""
    from processes.extract.values.text import as_text
    from processes.pipeline.preview import preview

    result = isolated(preview, source, layout, settings.LIMITS, ROWS_SHOWN)
    headings, columns = [], []
    for name, column in zip(result.rows.column_names, result.rows.columns, strict=True):
        kind = layout.fields[name].type if name in layout.fields else "as read"
        headings.append((name, kind, kind in NUMBERS))
        values = as_text(column.combine_chunks()).to_pylist()
        columns.append([(value and _cut(value, CELL_LENGTH), kind in NUMBERS) for value in values])
    rows = zip(result.positions, zip(*columns, strict=True), strict=False)
    return {"result": result, "columns": headings, "rows": list(rows)}


def _cut(text: str, length: int) -> str:
    from processes.extract.text_lines import shown

    return shown(shortened(text, length))
