"""Tables that Chromium prints as PDF are read back."""

from tests.processes.extract.pdf.tables import as_html, made_up
from tests.support.reading import read

STYLES = [
    "table {border-collapse: collapse} td, th {border: 1px solid; padding: 3px}",
    "body {font: 10pt sans-serif} td, th {padding: 5px} tr:nth-child(even) {background: #eee}",
    "body {font: 9pt monospace} td, th {padding: 0 8px; vertical-align: top} thead {display: table-row-group}",
]


def test_tables_that_a_browser_prints_come_back_as_they_were_made(browser):
    names, rows, _ = made_up(11, 90)
    with browser.new_page() as page:
        for style in STYLES:
            page.set_content(
                as_html(names, rows, f"table {{width: 100%}} td:first-child {{white-space: nowrap}} {style}")
            )
            margin = dict.fromkeys(["top", "bottom", "left", "right"], "1.5cm")
            content = page.pdf(print_background=True, display_header_footer=True, margin=margin)
            found = read(content, "in.pdf", empty_as_null=False)
            assert (style, found.columns, found.rows, found.faults) == (style, names, rows, [])
