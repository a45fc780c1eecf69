"""What a sample's name tells of the sender's next files."""

import functools
import re
import unicodedata

CHANGING = "*"
# An extension such as .csv or .json.gz. What holds a date or a serial number, as .D261231 does, is none.
ENDING = re.compile(r"(?:\.[A-Za-z]{1,8})?(?:\.gz|\.zip)?$", re.IGNORECASE)
# A capital starts a word, as in UmsatzMai.
WORD = re.compile(r"[A-ZÀ-Þ]+(?![a-zß-ÿ])|[^\W\d_][^\W\d_A-ZÀ-Þ]*")
# A UUID or a hash, a number, and what a pattern would take for a wildcard or a macro.
SERIAL = re.compile(r"(?i)(?<![a-z])(?=[-a-f]*\d)[0-9a-f]{8}[-0-9a-f]*(?![a-z])|[0-9]+|[?\[\]&]")
# As in 2027-01-04T06:00 (1), once the numbers are gone.
RUN_OF_CHANGES = re.compile(r"(?: ?\(\*\)|\*)(?:[-_.,: T]*(?:\(\*\)|\*))*")
YEAR_AND_MONTH = re.compile(r"20\d\d ?(0[1-9]|1[0-2])|(0?[1-9]|1[0-2]) 20\d\d")


def pattern_for_next(file_name: str) -> str:
    """Puts * for numbers and for the names of months and days, and at the end for additions such as " (1)"."""
    name = unicodedata.normalize("NFC", file_name)
    ending = ENDING.search(name)[0]  # type: ignore[index]
    stem = SERIAL.sub(CHANGING, name.removesuffix(ending))
    stem = WORD.sub(lambda word: CHANGING if _is_of_a_date(word) else word[0], stem)
    return RUN_OF_CHANGES.sub(CHANGING, stem + CHANGING) + ending


def lasting_words(pattern: str) -> list[str]:
    """The words of a pattern that tell what the files hold."""
    return re.findall(r"[^\W_]{2,}", ENDING.sub("", pattern))


def is_monthly(file_name: str) -> bool:
    """Whether a name tells a month and no day, as "Sales March 2026" and "sales_2026-03" do."""
    name = unicodedata.normalize("NFC", file_name)
    numbers = " ".join(re.findall(r"[0-9]+", name))
    words = WORD.finditer(SERIAL.sub(CHANGING, ENDING.sub("", name)))
    if any(_is_of_a_date(word, ("months",)) for word in words):
        return bool(re.fullmatch(r"(20\d\d)?", numbers))
    return bool(YEAR_AND_MONTH.fullmatch(numbers))


def _is_of_a_date(word: re.Match[str], kinds: tuple[str, ...] = ("months", "days")) -> bool:
    """Whether a word names a month or a day. Short forms such as "out" and "set" count only beside a number."""
    around = word.string[: word.start()].rstrip("-_. ")[-1:] + word.string[word.end() :].lstrip("-_. ")[:1]
    text = word[0].casefold()
    return text in _names(kinds, "wide") or (CHANGING in around and text in _names(kinds, "abbreviated"))


@functools.cache
def _names(kinds: tuple[str, ...], width: str) -> set[str]:
    from babel import Locale

    from processes.extract.values.languages import FURTHER_MONTHS
    from processes.extract.values.proposing import LANGUAGES

    locales = [Locale.parse(language) for language in ("en", "de_AT", *LANGUAGES)]
    names = {
        name.casefold().rstrip(".").removesuffix("-feira")
        for locale in locales
        for kind in kinds
        for context in ("format", "stand-alone")
        for name in getattr(locale, kind)[context][width].values()
    }
    names |= {name for further in FURTHER_MONTHS.values() for name in further if (len(name) > 3) == (width == "wide")}
    unaccented = {unicodedata.normalize("NFD", name).encode("ascii", "ignore").decode() for name in names}
    return {name for name in names | unaccented if len(name) > 2}
