import pytest

from processes.extract.pdf import dump_pages, opening
from processes.extract.pdf.settings import page_ranges


@pytest.fixture
def in_process(monkeypatch):
    """Runs PDFium in the test's own process, which spares tests of many files the start of a program for each."""
    import pypdfium2  # noqa: F401  (starts PDFium)

    def pages(source, settings, skip):
        return dump_pages.pages(str(source.path), None, page_ranges(settings.pages), skip)

    monkeypatch.setattr(opening, "_read", pages)
