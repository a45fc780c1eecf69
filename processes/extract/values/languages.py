"""Puts the words of a date into English, so that one set of spellings serves every language."""

import re
import unicodedata
from functools import cache

ENGLISH_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# As older versions of Windows and people in Austria write them.
FURTHER_MONTHS = {"de": {"mrz": 3, "maerz": 3, "jan": 1, "janner": 1, "feber": 2}}
WORD = re.compile(r"[^\W\d_]{2,}(?:-feira)?")
# What stands between the parts, as in "1er mars", "3 de marzo de 2026", "3 marca 2026 r." and "um 13:05 Uhr".
FILLER = re.compile(
    r"(?<=\d)(?:er|\.?[º°])| (?:del?|um|à|om|alle|às|kl\.)(?= )|(?<=\d) ?[rг]\.(?!\w)| Uhr$", re.IGNORECASE
)


def in_english(text: str, language: str, keeps_fillers: bool) -> str:
    """Translate a date's month and weekday. A `format` spells out the small words between them, so it keeps those."""
    months, weekdays = _names(language)
    text = unicodedata.normalize("NFC", text)
    words = [_plain(word) for word in WORD.findall(text)]

    def translated(found: re.Match[str]) -> str:
        word = _plain(found[0])
        # In Spanish, "mar" is Tuesday and March.
        if not found.start() and word in weekdays and any(other in months for other in words[1:]):
            return "mon"
        return ENGLISH_MONTHS[months[word] - 1] if word in months else found[0]

    return WORD.sub(translated, text if keeps_fillers else FILLER.sub("", text))


@cache
def _names(language: str) -> tuple[dict[str, int], set[str]]:
    """Give a language's months by name, also shortened as far as they stay distinct, and its weekdays."""
    from babel import Locale

    locale = Locale.parse(language.replace("-", "_"))
    forms = [(context, width) for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    months = {
        _plain(name): number for context, width in forms for number, name in locale.months[context][width].items()
    }
    starts: dict[str, set[int]] = {}
    for name, number in months.items():
        for length in range(3, len(name)):
            starts.setdefault(name[:length], set()).add(number)
    shortened = {start: min(numbers) for start, numbers in starts.items() if len(numbers) == 1}
    weekdays = {_plain(name) for context, width in forms for name in locale.days[context][width].values()}
    return shortened | FURTHER_MONTHS.get(locale.language, {}) | months, weekdays


def _plain(word: str) -> str:
    """Take case, accents and a final point off a word."""
    letters = unicodedata.normalize("NFD", word.casefold().rstrip("."))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
