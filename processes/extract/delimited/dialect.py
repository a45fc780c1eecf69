"""The marks that a delimited file is written with."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

from processes.extract.delimited.settings import DelimitedSettings, unescaped

USUAL_DELIMITERS = (b",", b";", b"\t", b"|")
SAMPLE_BYTES = 64 * 1024
SAMPLE_LINES = 200
SPACE = rb"[\x00-\x20\x7f]"
# Excel's way to state the delimiter. Once saved again, the line may be quoted or padded.
SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\r|\n|\Z)', re.IGNORECASE)
# An order's number, such as #1042.
NUMBERED = re.compile(rb"#\w*\d[\w-]*")
COMMA_OUTSIDE_NUMBER_OR_PROSE = re.compile(rb"(?<!\d),(?! )|,(?![\d ])")


@dataclass(frozen=True)
class Dialect:
    """A file's marks, in UTF-8. An empty one is not in use; an empty `terminator` means LF, CRLF and CR alike."""

    delimiter: bytes
    terminator: bytes = b""
    quote: bytes = b'"'
    escape: bytes = b""
    comment: bytes = b""
    suffix: bytes = b""
    trims: bool = False
    # A space follows each delimiter, and is no part of the value.
    is_spaced: bool = False
    # The escape is a backslash that stands for more than the next character, as in a database's dump.
    has_sequences: bool = False

    @classmethod
    def of(cls, layout: DelimitedSettings, delimiter: bytes) -> "Dialect":
        quote, escape = unescaped(layout.field_optionally_enclosed_by), unescaped(layout.escape)
        return cls(
            delimiter=delimiter,
            terminator=unescaped(layout.record_delimiter).encode(),
            quote=quote.encode(),
            escape=b"" if escape == (quote or '"') else escape.encode(),
            comment=(layout.comment_prefix or "").encode(),
            suffix=(layout.record_suffix or "").encode(),
            trims=layout.trim_whitespace,
            has_sequences=escape == "\\" and not layout.as_stored,
        )

    @cached_property
    def line_end(self) -> re.Pattern[bytes]:
        return re.compile(re.escape(self.terminator) or rb"\r\n?|\n")

    @cached_property
    def blank(self) -> re.Pattern[bytes]:
        return re.compile(b"(?:%b|%b)*+" % (re.escape(self.delimiter), SPACE))

    def has_tight_delimiter(self, text: bytes) -> bool:
        """Whether text has a delimiter as records have them. In prose, a space follows a comma."""
        is_prose = self.delimiter in b",;" and not self.is_spaced and not self.trims
        return text.count(self.delimiter) > (text.count(self.delimiter + b" ") if is_prose else 0)

    def looks_like_comment(self, text: bytes) -> bool:
        """Whether a line that is no sound record is a comment, and no bad record such as #sales,1,204."""
        if text.startswith((b"# ", b"##")):
            return True
        first, delimiter, _ = text.partition(self.delimiter)
        is_numbered = delimiter and NUMBERED.fullmatch(first)
        return text.startswith(b"#") and not is_numbered and not self.has_tight_delimiter(text)

    def count_line_ends(self, data: bytes, start: int, end: int) -> int:
        if self.terminator:
            return data.count(self.terminator, start, end)
        if data.find(b"\r", start, end) < 0:
            return data.count(b"\n", start, end)
        return data.count(b"\n", start, end) + data.count(b"\r", start, end) - data.count(b"\r\n", start, end)


def usual_delimiters(layout: DelimitedSettings) -> list[bytes]:
    """List the usual delimiters that the layout has not given another meaning."""
    marks = (layout.record_delimiter, layout.field_optionally_enclosed_by, layout.escape)
    taken = "".join(map(unescaped, marks)).encode()
    return [delimiter for delimiter in USUAL_DELIMITERS if delimiter not in taken]


def find_delimiter(sample: bytes, layout: DelimitedSettings) -> bytes:
    """Find the field delimiter. It is a comma, unless the first records plainly use another of the usual ones."""
    default, *others = usual_delimiters(layout) or [b"\x1f"]
    others = [delimiter for delimiter in others if delimiter in sample[:SAMPLE_BYTES]]
    lines = _lines_without_quotes(sample, layout) if others else []
    if not lines:
        return default
    starts_at_header = isinstance(layout.num_header_lines, int) and layout.num_header_lines > 0 and not layout.headers

    def agreement(delimiter: bytes) -> int:
        """How many lines it cuts into the same number of fields."""
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return 0 if starts_at_header and delimiter not in lines[0] else max(counts.values(), default=0)

    def is_plain(delimiter: bytes) -> bool:
        holds = [delimiter in line for line in lines]
        if holds[0]:
            return sum(holds) * 2 >= len(lines)
        below_titles = holds[holds.index(True) :] if any(holds) else []
        return agreement(delimiter) >= max(2, 0.6 * len(below_titles))

    best = max(filter(is_plain, others), key=lambda mark: (agreement(mark), lines[-1].count(mark)), default=default)
    if agreement(best) != agreement(default):
        return max(default, best, key=agreement)
    commas_are_data = not any(map(COMMA_OUTSIDE_NUMBER_OR_PROSE.search, lines[:1] + lines[-1:]))
    return best if best == b"\t" or commas_are_data else default


def _lines_without_quotes(sample: bytes, layout: DelimitedSettings) -> list[bytes]:
    """The first lines from the header down, without quoted text, blanks, comments and trailers."""
    dialect = Dialect.of(layout, b",")
    text = sample[:SAMPLE_BYTES]
    above = layout.num_header_lines - 1 if isinstance(layout.num_header_lines, int) else 0
    if above > 0:
        text = dialect.line_end.split(text, maxsplit=min(above, SAMPLE_BYTES))[-1]
    if dialect.escape:
        text = re.sub(re.escape(dialect.escape) + b".", b"x", text)
    if len(dialect.quote) == 1:
        quoted = rb"(?<![^,;|\s])%(q)b(?:[^%(q)b]++|%(q)b%(q)b)*+%(q)b(?![^,;|\s])"
        text = re.sub(quoted % {b"q": re.escape(dialect.quote)}, b"x", text)
    lines = [line for line in dialect.line_end.split(text, maxsplit=SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    unsure = (layout.num_trailer_lines if isinstance(layout.num_trailer_lines, int) else 0) + (
        len(sample) > SAMPLE_BYTES
    )
    lines = lines[: max(1, len(lines) - unsure)]
    return list(dropwhile(lambda line: line.startswith(dialect.comment or b"# "), lines)) or lines
