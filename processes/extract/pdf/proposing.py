"""What a proposal needs to know of a PDF."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.contract import Source
from processes.extract.pdf.grid import characters_per_inch
from processes.extract.pdf.left_out import LeftOut
from processes.extract.pdf.opening import read_pages
from processes.extract.pdf.sample import PdfSample
from processes.extract.pdf.settings import PdfTableSettings, PrintedSettings
from processes.extract.pdf.table import find_table

RECORDS_LOOKED_AT = 2000


def sample_of(source: Source, stated: Mapping[str, object]) -> PdfSample:
    settings = load(PrintedSettings, {key: stated.get(key) for key in ("pages", "password", "characters_per_inch")})
    return PdfSample(source.path, source.name, settings, password=source.password)


def is_plain_table(sample: PdfSample) -> bool:
    """Whether it has a table with a header, and no other text among the rows."""
    with closing(read_pages(sample, sample.settings)) as pages:
        try:
            names, records = find_table(pages, PdfTableSettings(), LeftOut())
            return any(names) and all(record.cells for record in islice(records, RECORDS_LOOKED_AT))
        except DataError:
            return False


def as_report(sample: PdfSample) -> tuple[PdfSample, dict[str, float]]:
    """Settle the offsets, and give the setting that keeps them the same in later files."""
    grid = {"characters_per_inch": sample.settings.characters_per_inch or characters_per_inch(sample, sample.settings)}
    return replace(sample, settings=replace(sample.settings, **grid)), grid  # type: ignore[arg-type]
