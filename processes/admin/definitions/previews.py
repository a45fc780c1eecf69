"""A sample as the layout on the page reads it, saved or not."""

from itertools import islice

from django.conf import settings

from exports.common.errors import AutomatorError
from processes.admin.definitions import try_settings
from processes.admin.definitions.forms import Group
from processes.extract.contract import Source
from processes.extract.field import NUMBERS
from processes.extract.layout import Layout
from processes.extract.record_types import RECORD_TYPES
from processes.support.isolated_calls import isolated

ROWS_SHOWN = 30
LINES_SHOWN = 120
CELL_LENGTH = 200
LINE_LENGTH = 400
# The style sheet has one colour for detail lines, and these many for headings and footers.
COLOURS = 4


def preview_of(form: Group, source: Source) -> dict[str, object]:
    """The sample's lines and first rows. After an error, it gives that with whatever was read before it."""
    shown: dict[str, object] = {"file": source.name}
    try:
        # First, since a file's lines help most while its layout is still wrong.
        record_type = RECORD_TYPES.get(form.children["record_type"].typed)
        if record_type and record_type.has_ruler:
            shown |= _lines(source, form.children["encoding"].value or "utf-8")
        layout = try_settings.checked_definition(form)
        if layout.record_type == "report":
            shown["lines"] = _coloured_lines(source, layout)
        shown |= _rows(source, layout)
    except AutomatorError as error:
        shown["error"] = str(error)
    return shown


def _lines(source: Source, encoding: str) -> dict[str, object]:
    """The file's first lines, under a ruler of offsets."""
    from processes.extract.report.lines import numbered_lines

    numbered = islice(numbered_lines(source, Layout(encoding=encoding), settings.LIMITS), LINES_SHOWN)
    lines = {number: _cut(text, LINE_LENGTH) for number, text in numbered}
    width = max(map(len, lines.values()), default=0)
    return {
        "lines": [{"number": number, "text": text} for number, text in lines.items()],
        "ruler": "".join(f"{offset:<10}" for offset in range(0, width + 1, 10)),
    }


def _coloured_lines(source: Source, layout: Layout) -> list[dict[str, object]]:
    """A report's first lines, each with the name and colour of the template that it matches."""
    from processes.extract.report.reader import label_lines

    labelled = isolated(label_lines, source, layout, settings.LIMITS, LINES_SHOWN)
    others = dict.fromkeys((line.kind, line.template) for line in labelled if line.kind in ("carry", "footer"))
    colours = {template: 1 + index % COLOURS for index, template in enumerate(others)}
    return [
        {
            "number": line.number,
            "text": _cut(line.text, LINE_LENGTH),
            "label": line.template or ("" if line.kind == "blank" else line.kind),
            "colour": 0 if line.kind == "detail" else colours.get((line.kind, line.template), "none"),
        }
        for line in labelled
    ]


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
    from processes.extract.report.lines import shown

    return shown(text if len(text) <= length else f"{text[:length]}…")
