"""Tells numbers and dates from other text. They do not wrap, so they show where a table's rows are."""

import re
from functools import lru_cache
from typing import Literal

from processes.extract.pdf.page import Line
from processes.extract.total_labels import any_label_of

Kind = Literal["number", "date", "text"]

_SIGN = r"(?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3} |kr\.? ?)"
NUMBER = re.compile(
    rf"[-−–+(]? ?{_SIGN}? ?[-−–(]?(?:\d[\d.,'’]*(?: \d{{3}})*(?:[.,]\d+)?|[.,]\d+)\)?"
    r" ?(?:[-%$€£)]|[CD][RrB]|[A-Z]{3}|kr|zł)?"
)
_MONTH = r"(?:jan|feb|f[ée]v|m[aä]r|apr|avr|ma[iy]|ju[nli]|aug|ao[uû]|sep|o[ck]t|nov|d[eé][czs])[^\W\d]*\.?"
DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d\d?/\d\d?|\d\d\.\d\d\.|\d\d?\.?[- ]?{_MONTH}(?:[- ]?\d{{2,4}})?"
    rf"|{_MONTH}[- ]\d{{1,4}}(?:, \d{{4}})?)(?:,?[ T]\d\d?:\d\d.{{0,12}})?",
    re.IGNORECASE,
)
YEAR = re.compile(r"(?:19|20)\d\d")
# What stands in a column of numbers where there is none.
NO_VALUE = re.compile(r"\W*|n\W?[ad]\W?|nan|null|none|nil|tb[acd]|#{2,}|#[A-Z/0]+[!?]?", re.IGNORECASE)


@lru_cache(8192)
def kind_of(text: str) -> Kind:
    return (
        "text" if len(text) > 40 else "date" if DATE.fullmatch(text) else "number" if NUMBER.fullmatch(text) else "text"
    )


def values_in(line: Line) -> int:
    """Count a line's numbers and dates. Years that follow each other, and nothing else, are names of columns."""
    values = [phrase.text for phrase in line.phrases if kind_of(phrase.text) != "text"]
    are_years = len(values) > 1 and all(map(YEAR.fullmatch, values)) and abs(int(values[0]) - int(values[1])) == 1
    return 0 if are_years else len(values)


def is_total(line: Line) -> bool:
    """Whether a line has a number, and the label of a total or of a sum that is carried forward."""
    kinds = [kind_of(phrase.text) for phrase in line.phrases]
    texts = (phrase.text for phrase, kind in zip(line.phrases, kinds, strict=True) if kind == "text")
    return "number" in kinds and any(map(any_label_of, texts))
