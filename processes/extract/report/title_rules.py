"""Finds the rule for a title, which is known by its own words and needs no other lines to compare with."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from processes.extract.report.cells import cells_of
from processes.extract.report.mask_traits import FAR, Trait, mask_of
from processes.extract.report.masks import ANY, BLANK, DIGIT, FILLED, LETTER, compile_masks, literally
from processes.extract.report.settings import LineRule
from processes.extract.report.wording import CHANGING, MONTH, PAGE

# So far a centred date may move with the length of its month.
DRIFT = 6
LONG_LINE = 80


def rule_for_title(lines: Sequence[str], margin: int, is_whole: bool = False, by_page: bool = True) -> LineRule:
    """Find a rule for a line that is always the same, but for its dates and numbers.

    With `is_whole` all of its words count, so that the names of columns no longer fit once the columns have moved.
    With `by_page`, a line that numbers its page is known by that.
    """
    line = lines[0]
    page = PAGE.search(line) if by_page else None
    # Close behind the name of a month, it moves with that.
    if page and not re.search(rf"{MONTH}(?:,? \S+){{0,3}} {{1,3}}\W?$", line[: page.start()]):
        # A longer page number pushes the word aside.
        for mask in (ANY * (page.start() + 1) + LETTER, ANY * margin + BLANK):
            if all(compile_masks((mask,)).match(each) for each in lines):
                return LineRule(sample=line, mask=(mask,), contains=(page["word"],))
    if is_whole:
        words = [word for word in re.finditer(r"\S+", line) if not _is_period(word[0])]
        return LineRule(
            sample=line, mask=(mask_of([Trait(word.start(), literally(word[0]), 0) for word in words]) or FILLED,)
        )
    for cell in re.finditer(r"\S+(?: \S+)*", line):
        for phrase, start in _fixed_phrases(cell[0], cell.start()):
            is_level = all(each.startswith(phrase, start) for each in lines)
            if is_level and (phrase == cell[0] or phrase.endswith(":") or start <= margin + 4):
                end = BLANK * 2 * all(not each[start + len(phrase) :][:2].strip() for each in lines)
                return LineRule(sample=line, mask=(ANY * start + literally(phrase) + end * (phrase[-1] != ":"),))
            if all(phrase in each for each in lines) and len(phrase) > 4:
                indent = min(len(each) - len(each.lstrip()) for each in lines) // 2 - margin
                return LineRule(sample=line, mask=(ANY * margin + BLANK * indent,) * (indent > 0), contains=(phrase,))
    if re.search(r"[^\W\d_]{3}", line) and all(CHANGING.fullmatch(word) for word in line[margin:].split()):
        # A date in words changes its length, and its place if it is centred.
        shape = re.sub(r"\d+|[^\W\d]+|\s+|.", _any_like, line[margin:].strip())
        indent = cells_of(line)[0].start - margin
        blanks = f" {{{max(indent - DRIFT, 0)},{indent + DRIFT}}}" * (indent > 0)
        return LineRule(sample=line, pattern=rf"^{'.' * margin}{blanks}{shape}\s*$")
    if line.strip().isdigit() and (start := cells_of(line)[0].start - margin) > 2:
        # A page's number grows.
        return LineRule(sample=line, mask=(ANY * margin + BLANK * (start - 2) + f"  {DIGIT}  " + BLANK * LONG_LINE,))
    shapes = (re.sub(r"\d", DIGIT, re.sub(r"[^\W\d_]", LETTER, literally(each[margin:]))) for each in lines)
    return LineRule(sample=line, mask=tuple(ANY * margin + shape + BLANK * FAR for shape in dict.fromkeys(shapes)))


def _any_like(found: re.Match[str]) -> str:
    text = found[0]
    if text.isalpha():
        return r"[^\W\d]{3,9}" if len(text) > 2 else r"[^\W\d]+"
    if re.fullmatch(r"20\d\d", text):
        return r"20\d\d"
    return r"\d+" if text.isdigit() else r"\s+" if text.isspace() else re.escape(text)


def _is_period(word: str) -> bool:
    return bool(CHANGING.fullmatch(word)) and not re.fullmatch(r"\W*\d{1,3}(-\d{2,3}|\W*)", word)


def _fixed_phrases(text: str, offset: int) -> Iterator[tuple[str, int]]:
    """Yield the runs of words that will not change, up to any colon, each with its place."""
    words = list(re.finditer(r"[^\s:]*:|\S+", text))
    while words:
        run = list(takewhile(lambda word: not CHANGING.fullmatch(word[0]), words))
        run = run[: next((index + 1 for index, word in enumerate(run) if word[0].endswith(":")), len(run))]
        if run and re.search(r"[^\W\d_]{2}", phrase := text[run[0].start() : run[-1].end()]):
            yield phrase, offset + run[0].start()
        words = words[len(run) + 1 :]
