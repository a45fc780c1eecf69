"""A PDF for which a layout is being proposed."""

from dataclasses import dataclass, field

from processes.extract.contract import Source
from processes.extract.pdf.page import End, Page
from processes.extract.pdf.settings import PrintedSettings


@dataclass(frozen=True)
class PdfSample(Source):
    """It is opened with its own settings, whichever layout is tried on it, and keeps its first pages."""

    settings: PrintedSettings
    kept: list[Page | End] = field(default_factory=list, compare=False, repr=False)
    # Pages in its middle are left out, so its totals cannot be added up.
    is_excerpt: bool = False
