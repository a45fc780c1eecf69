"""What a proposal needs to know of a PDF."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.contract import Source
from processes.extract.pdf.finding import find_table
from processes.extract.pdf.grid import characters_per_inch
from processes.extract.pdf.left_out import LeftOut
from processes.extract.pdf.opening import read_pages
from processes.extract.pdf.sample import PdfSample
from processes.extract.pdf.settings import PdfTableSettings, PrintedSettings
from processes.extract.total_labels import any_label_of

RECORDS_LOOKED_AT = 2000


def sample_of(source: Source, stated: Mapping[str, object]) -> PdfSample:
    settings = load(PrintedSettings, {key: stated.get(key) for key in ("pages", "password", "characters_per_inch")})
    return PdfSample(source.path, source.name, settings, password=source.password)


def odd_records(sample: PdfSample) -> int | None:
    """Count the subtotals, and the text that is no row, at the start of the table. None if there is no table.

    A table with no header counts as one more. Sums that are carried forward, and one total, are usual in a table.
    """
    with closing(read_pages(sample, sample.settings)) as pages:
        try:
            names, found = find_table(pages, PdfTableSettings(), LeftOut())
            records = list(islice(found, RECORDS_LOOKED_AT))
        except DataError:
            return None
    short = [record.cells for record in records if record.cells and not all(record.cells)]
    labels = [next(filter(None, map(any_label_of, cells)), None) for cells in short]
    totals = sum(not label.is_carried and label.is_total for label in labels if label)
    return sum(record.cells is None for record in records) + totals * (totals > 1) + (not any(names))


def as_report(sample: PdfSample) -> tuple[PdfSample, dict[str, float]]:
    """Settle the offsets, and give the setting that keeps them the same in later files."""
    grid = {"characters_per_inch": sample.settings.characters_per_inch or characters_per_inch(sample, sample.settings)}
    return replace(sample, settings=replace(sample.settings, **grid)), grid  # type: ignore[arg-type]
