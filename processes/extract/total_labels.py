"""Finds the cells that label a total or a sum that is carried forward, in the usual European languages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.values.text import as_one_value, text_bytes, to_mask

TOTAL = (
    r"total(?:[seit]|es|en|ul)?|tot(?=\.)|t o t a l(?: s)?|totaal|totaux|totais|"
    "sum|summen?|summa|somm[ae]|s[ou]ma|gesamt|insgesamt|ergebnis|součet|razem|"
    "ogółem|celkem|spolu|skupaj|ukupno|összesen|yhteensä|i ?alt|kokku|kopā|iš viso|"
    "toplam|σ[ύυ]νολο|итого?|всего|всього|разом|общо"
)
# These label the running sum at the foot of a page, and at the head of the next.
CARRIED = (
    r"(?:carried|brought|carry|balance)[- ]?(?:forward|fwd)|[bc]/f(?:wd)?|(?:seiten)?(?:ü|ue)bertrag|vortrag|"
    "[àa] reporter|(?:a|da) riportare|riporto|suma y sigue|sumas? anterior(?:es)?|a transportar|te transporteren|"
    "overført|överfört|(?:do|z) przeniesienia|átvitel"
)
# These do too, but may as well name a record.
CARRIED_OR_NAME = "report|transporte?|převod|siirto|перенос"
PAGE = r"(?:\w{1,6} ){0,3}(?:page|seite|blatt|p[aá]gina|folio)(?: \w+)?"
# Each word of these three holds a stem. They sift a whole column at once.
STEMS = (
    "tota|tot.|t o t a|sum|somm|soma|gesamt|ergebnis|součet|razem|ogół|celkem|spolu|skupaj|ukupno|össze|yhteens|ialt|"
    "i alt|kokku|kopā|viso|toplam|σύνολ|συνολ|итог|всего|всього|разом|общо|forward|fwd|b/f|c/f|bertrag|vortrag|report|"
    "riport|transport|overført|överfört|przenies|átvitel|převod|siirto|перенос"
)
# The letters that rule out most stems where a text lacks them, each with its first byte in lower and in upper case.
TELLING_LETTERS = [(each, each.encode()[0], each.upper().encode()[0]) for each in "оσaoitrsmuepkfgz."]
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
CARRIED_LABEL = re.compile(
    rf"\W*(?:(?:balance|amount|saldo|solde|{WORDS}) )?"
    rf"(?:(?:{CARRIED})\b.*|(?P<name>{CARRIED_OR_NAME})(?: {PAGE})?[\W\d]*)",
    re.IGNORECASE,
)
PLAIN_REST = re.compile(rf"(?:(?:{USUAL}|\d+ (?:records|rows|items))\b ?)*", re.IGNORECASE)
LONGEST = 100
# For less text than this, Arrow takes longer to compile the pattern than Python takes to search.
FEW_BYTES = 2048
# For up to so many stems, comparing bytes is quicker than the pattern.
FEW_STEMS = 6
CASE_BIT = 0x20


@dataclass(frozen=True)
class Label:
    # The words beside that for a total: "Ops" of "Ops Total".
    rest: str
    # It says subtotal or grand total, where a bare "Total" may be a firm.
    is_sure: bool
    # It has a word for a total, or one for a sum that is carried forward, or both.
    is_total: bool = True
    is_carried: bool = False

    @property
    def may_be_name(self) -> bool:
        """Whether its only sign is a word of CARRIED_OR_NAME."""
        return not self.is_total and bool(self.rest)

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


@lru_cache(4096)
def any_label_of(text: str) -> Label | None:
    """As `label_of`, but also read a cell that says that a sum is carried forward."""
    label = label_of(text)
    found = None if len(text) > LONGEST else CARRIED_LABEL.fullmatch(text.strip())
    if found is None:
        return label
    return replace(label or Label(found["name"] or "", is_sure=False, is_total=False), is_carried=True)


def labelled_rows(columns: Mapping[str, pa.Array]) -> dict[int, tuple[str, Label]]:
    """Find the rows that have a label in one of these text columns, each with that column's name and the label."""
    found: dict[int, tuple[str, Label]] = {}
    for name, column in columns.items():
        if stems := _stems_to_seek(column):
            rows = np.flatnonzero(to_mask(pc.match_substring_regex(column, stems, ignore_case=True)))
            for row, text in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
                label = any_label_of(text)
                if label and (row not in found or (label.is_total and not (label.rest and found[row][1].is_total))):
                    found[row] = name, label
    return found


def _stems_to_seek(column: pa.Array) -> str:
    """Give a pattern for the stems that a column may hold. Empty if it holds none.

    Looking for a byte is a hundred times as quick as for a pattern, and most columns lack a letter of most stems. The
    rest are sought in all of the text as one value, which is several times as quick as value by value.
    """
    data = text_bytes(column)
    highest = int(np.frombuffer(data, np.uint8).max(initial=0))
    if highest < ord("A"):
        return ""
    left = [stem for stem in STEMS.split("|") if highest > 0x7F or stem.isascii()]
    for letter, lower, upper in TELLING_LETTERS:
        is_needed = any(letter in stem for stem in left)
        if is_needed and not any(byte <= highest and byte in data for byte in (lower, upper)):
            left = [stem for stem in left if letter not in stem]
    if len(left) <= FEW_STEMS and "".join(left).isascii():
        left = [stem for stem in left if _has_start_of(stem, data)]
    stems = "|".join(map(re.escape, left))
    if not stems:
        return ""
    if len(data) < FEW_BYTES:
        return stems if re.search(stems, data.decode(errors="replace").lower()) else ""
    return stems if pc.match_substring_regex(as_one_value(data), stems, ignore_case=True)[0].as_py() else ""


def _has_start_of(stem: str, data: bytes) -> bool:
    """Whether the first three letters of an ASCII stem stand anywhere, in any case."""
    lower = np.frombuffer(data, np.uint8) | CASE_BIT
    first, second, third = stem.encode()[:3]
    return bool(((lower[:-2] == first) & (lower[1:-1] == second) & (lower[2:] == third)).any())
