"""Tells a PDF from other files."""

from processes.extract.archives import inner_name, open_bytes
from processes.extract.contract import Source


def is_pdf(source: Source) -> bool:
    """Whether a file starts as a PDF does. One that is named so may have a line or two before that."""
    with open_bytes(source) as file:
        start = file.read(1024)
    is_named_so = inner_name(source).lower().endswith(".pdf")
    return start.lstrip(b"\xef\xbb\xbf\0 \r\n").startswith(b"%PDF-") or (is_named_so and b"%PDF-" in start)
