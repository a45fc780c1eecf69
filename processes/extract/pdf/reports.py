"""Tells on which pages the lines of a report are, where the report is a PDF."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from processes.extract.contract import Chunk, Reject, Source, on_page
from processes.extract.decoding import WRONG_ENCODING
from processes.extract.pdf.page import UNREADABLE


@dataclass(frozen=True)
class Paginated(Source):
    """A PDF that learns, as it is laid out, the number of each page's first line."""

    file: Source
    page_starts: list[int] = field(default_factory=list, compare=False, repr=False)


def with_pages(source: Source, read: Callable[[Source], Iterator[Chunk]]) -> Iterator[Chunk]:
    """Yield a reader's chunks with the starts of the pages, and with the page in each reject's reason."""
    paginated = Paginated(source.path, source.name, source)
    starts = paginated.page_starts

    def placed(reject: Reject) -> Reject:
        reason = UNREADABLE if reject.reason.startswith(WRONG_ENCODING) else reject.reason
        return replace(reject, reason=on_page(reason, starts, reject.position))

    for chunk in read(paginated):
        yield replace(chunk, rejects=list(map(placed, chunk.rejects)), page_starts=starts)
