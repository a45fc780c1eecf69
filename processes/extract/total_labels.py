"""Finds the cells that label a total, in the usual European languages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.values.text import offsets_of, to_mask

TOTAL = (
    r"total(?:[seit]|es|en|ul)?|tot(?=\.)|t o t a l(?: s)?|totaal|totaux|totais|"
    "sum|summen?|summa|somm[ae]|s[ou]ma|gesamt|insgesamt|ergebnis|součet|razem|"
    "ogółem|celkem|spolu|skupaj|ukupno|összesen|yhteensä|i ?alt|kokku|kopā|iš viso|"
    "toplam|σ[ύυ]νολο|итого?|всего|всього|разом|общо"
)
# Each word of TOTAL holds one of these. They sift a whole column at once.
STEMS = (
    "tot[a.]|t o t a|sum|somm|soma|gesamt|ergebnis|součet|razem|ogół|celkem|spolu|skupaj|ukupno|össze|yhteens|i ?alt|"
    "kokku|kopā|viso|toplam|σ[ύυ]νολ|итог|всего|всього|разом|общо"
)
# With one of these, the word is no name of a firm or a product.
BEFORE = (
    "sub|sous|sotto|zwischen|teil|tussen|del|mellem|väli|mezi|grand|gran|overall|gesamt|end|eind|slut|ara|genel|общий"
)
BEHIND = "g[eé]n[eé]ral|generale|geral|complessivo|par[cz]iale?|partiel|generaal|końcowa|częściowa"
# These say what is added up, where other words beside the label may be part of a name.
USUAL = (
    "amounts?|due|net|gross|value|sales|costs?|expenses|income|revenue|hours|payable|report|page|ht|ttc|netto|brutto|"
    "betrag|wert|umsatz|kosten|preis|menge|montant|importe|bedrag|eur|usd|gbp|chf"
)
WORDS = rf"(?:(?P<before>{BEFORE})[- ]?)?(?:{TOTAL})(?: (?P<behind>{BEHIND}))?"
# Some languages write them as one word with the rest: Gesamtbetrag, Monatssumme, Végösszeg.
LABELS = [
    re.compile(rf"\W*{WORDS}(?:\b|(?<=gesamt))(?P<rest>.*)", re.IGNORECASE),
    re.compile(rf"(?P<rest>.*?)(?:\b{WORDS}|\Bsumm[ea]|összeg)(?: ?(?:{USUAL}))?(?: *\(.*\))?[\W\d]*", re.IGNORECASE),
]
PLAIN_REST = re.compile(rf"(?:(?:{USUAL}|\d+ (?:records|rows|items))\b ?)*", re.IGNORECASE)
LONGEST = 100
# For less text than this, Arrow takes longer to compile the pattern than Python takes to search.
FEW_BYTES = 2048


@dataclass(frozen=True)
class Label:
    # The words beside that for a total: "Ops" of "Ops Total".
    rest: str
    # It says subtotal or grand total, where a bare "Total" may be a firm.
    is_sure: bool

    @property
    def is_plain(self) -> bool:
        """Whether it has no word that could make it a name, as "Total Wine" has."""
        return bool(PLAIN_REST.fullmatch(self.rest))


@lru_cache(4096)
def label_of(text: str) -> Label | None:
    """Read a cell that starts or ends with a word for a total. None for any other."""
    found = None if len(text) > LONGEST else next(filter(None, (each.fullmatch(text.strip()) for each in LABELS)), None)
    if found is None:
        return None
    return Label(re.sub(r"\(.*\)", "", found["rest"]).strip(" :*=->.\t"), bool(found["before"] or found["behind"]))


def labelled_rows(columns: Mapping[str, pa.Array]) -> dict[int, tuple[str, Label]]:
    """Find the rows that have a label in one of these text columns, each with that column's name and the label."""
    found: dict[int, tuple[str, Label]] = {}
    for name, column in columns.items():
        if _has_stem(column):
            rows = np.flatnonzero(to_mask(pc.match_substring_regex(column, STEMS, ignore_case=True)))
            for row, text in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
                if (label := label_of(text)) and (row not in found or not label.rest):
                    found[row] = name, label
    return found


def _has_stem(column: pa.Array) -> bool:
    """Search all of a column's text as one value, which is several times as quick as value by value."""
    offsets = offsets_of(column)[[0, -1]]
    if offsets[0] == offsets[1]:
        return False
    data = np.frombuffer(column.buffers()[2], np.uint8)[offsets[0] : offsets[1]]
    if data.max() < ord("A"):
        return False
    if len(data) < FEW_BYTES:
        return bool(re.search(STEMS, data.tobytes().decode(errors="replace").lower()))
    whole = pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(offsets), column.buffers()[2]])
    return bool(pc.match_substring_regex(whole, STEMS, ignore_case=True)[0].as_py())
