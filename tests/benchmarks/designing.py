"""The designer's answers on a long report, against one reading of it: python -m tests.benchmarks.designing [PAGES]"""

import random
import sys
import tempfile
import time
from pathlib import Path

from processes.extract.contract import Limits
from processes.pipeline.design import rows, totals
from processes.pipeline.design.answers import editor_on
from processes.pipeline.prepare import temporary_workspace
from tests.support.designer import Page
from tests.support.open_invoices import TEXT

PAGE_LINES = 55
GOODS = ["Flour, 25 kg sacks", "Yeast", "Oak boards, planed", "Wood glue", "Espresso cups", "Grinder burrs"]


def report(pages):
    """Open invoices, with the page header of the short report."""
    chance, lines, grand = random.Random(1), [], 0
    while len(lines) < pages * PAGE_LINES - 20:
        lines.append(f"Customer: {1000 + len(lines) // 7}  {chance.choice(['Alder Bakery', 'Birch & Sons Joinery'])}")
        amounts = [chance.randrange(10 ** chance.randint(3, 7)) for _ in range(chance.randint(3, 12))]
        for cents in amounts:
            start = f"  {10_000 + len(lines)}    2027-03-{chance.randint(1, 28):02}  {chance.choice(GOODS):<32}"
            lines.append(f"{start}{chance.randint(1, 200):8}{cents / 100:16,.2f}")
            lines += [" " * 23 + chance.choice(["liners, oval", "cut to length"])] * (chance.random() < 0.15)
        lines += [f"{'':23}Customer total{sum(amounts) / 100:42,.2f}", ""]
        grand += sum(amounts)
    lines.append(f"{'':23}Grand total{grand / 100:45,.2f}")
    header = "\n".join(TEXT.splitlines()[:5]).replace("   1\n", "{:4}\n")
    parts = (lines[start : start + PAGE_LINES] for start in range(0, len(lines), PAGE_LINES))
    return "\f".join("\n".join([header.format(number), *part, ""]) for number, part in enumerate(parts, 1))


def main(pages):
    times = {}

    def timed(label, work, *arguments, **options):
        start = time.process_time()
        result = work(*arguments, **options)
        times[label] = time.process_time() - start
        return result

    with tempfile.TemporaryDirectory() as folder:
        page = timed("Open", Page, Path(folder) / "invoices.txt", report(pages), {})
        marks = {"2027-03-0": "row", "liners": "wrapped", "Alder": "heading", "Customer total": "total"}
        marks |= {"Grand total": "total", "HARBOUR": "ignored", "Run ": "ignored", "Invoice  Date": "ignored"}
        for text, kind in marks.items():
            timed(f"Mark {kind}: {text}", page.mark, text, kind)
        assert "?" not in page.kinds
        timed("Take a line off its rule", page.mark, "2027-03-1", "none")
        timed("Give it back", page.mark, "2027-03-1", "row")
        timed("Move an edge", page.do, "nudge", rule="detail", name="Qty", edge="start", by=-1)
        timed("Rename", page.do, "rename", rule="detail", name="Qty", to="Quantity")
        timed("Remove a column", page.do, "remove_column", rule="detail", name="Description")
        timed("Drag a column", page.drag, "Yeast")
        timed("Rows", page.ask, "rows")
        timed("Further rows", page.ask, "rows", line=len(page.lines) // 2)
        editor = editor_on(page.source, Limits(), page.layout, page.design)
        assert len(timed("Find the totals", totals.offers, editor)) == 2
        with temporary_workspace(Limits()) as workspace:
            timed("One reading", rows.staged, editor, page.source, workspace)
    print(f"{pages:,} pages, {len(page.lines):,} lines")
    for label, seconds in times.items():
        print(f"{label:<32}{seconds:6.2f} s of CPU, {seconds / times['One reading']:5.2f} readings")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
