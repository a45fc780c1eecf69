"""The traits that a mask is made of: what lines have in common at a place, and how likely that is to be chance."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from processes.extract.report.cells import Cell, cells_of
from processes.extract.report.masks import ANY, BLANK, DIGIT, FILLED, LETTER, compile_masks, literally

# The cost of a trait is how likely it is to be chance.
STURDY, DOUBTFUL = 2.5, 6.0
# So far behind the longest text, a blank is taken to be by design.
FAR = 12


@dataclass(frozen=True)
class Trait:
    start: int
    mask: str
    cost: float

    @property
    def fits(self) -> Callable[[str], object]:
        return compile_masks((ANY * self.start + self.mask,)).match


def mask_of(traits: Sequence[Trait]) -> str:
    mask = [ANY] * max((trait.start + len(trait.mask) for trait in traits), default=0)
    for trait in traits:
        for place, sign in enumerate(trait.mask, trait.start):
            if mask[place] in (ANY, FILLED) and sign != ANY:
                mask[place] = sign
    return "".join(mask).rstrip()


def sign_for(characters: set[str]) -> str:
    """The narrowest sign of a mask that all of these characters fit. A letter or a digit is never itself."""
    tests: list[tuple[str, Callable[[str], bool]]] = [
        (BLANK, str.isspace),
        (DIGIT, str.isdecimal),
        (LETTER, str.isalpha),
    ]
    for sign, test in tests:
        if all(map(test, characters)):
            return sign
    if len(characters) == 1:
        return literally(min(characters))
    return ANY if any(map(str.isspace, characters)) else FILLED


def cell_trait(
    cell: Cell, shared: set[tuple[int, str]], signs: Sequence[str], lines: Sequence[str], margin: int
) -> Trait | None:
    """What a cell has in common with those at its place in the other lines, whatever their lengths."""
    has = {sort: place for place, sort in cell.anchors if (place, sort) in shared}
    own = "".join(signs[cell.start : cell.end])
    dates = (
        each.text
        for line in lines
        for each in cells_of(line)
        if each.sort == "date" and each.start < cell.end and each.end > cell.start
    )
    if cell.sort == "date" and any(re.search(r"(?<!\d)\d[-/.]", date) for date in dates):
        # Without zeros in front, the parts of a date have no fixed places.
        return Trait(cell.start + 1, FILLED * 3, 2) if set(own[1:4]).isdisjoint(ANY + BLANK) else None
    if "date" in has or "date end" in has:
        # The 13th may be the 3rd tomorrow.
        skipped = own.startswith(DIGIT * 2) and not any(line[cell.start] == "0" for line in lines)
        return Trait(cell.start + skipped, own[skipped:], 1) if own[skipped:].strip() else None
    if cell.sort == "amount" and "figure" in has and any(re.search(r"  -(  |$)", line) for line in lines):
        # Any amount may be nought, which this report prints as a dash.
        return Trait(cell.tip - 1, FILLED, 1.5)
    if cell.sort == "amount" and "point" in has and signs[has["point"] : has["point"] + 1] in (["."], [","]):
        decimals = "".join(takewhile(DIGIT.__eq__, signs[has["point"] + 1 :][:2]))
        # A mark of thousands is there only in large numbers.
        if cell.tip - has["point"] != 4:
            return Trait(has["point"], signs[has["point"]] + decimals, 1.5)
    if "amount end" in has and "figure" not in has:
        # A bracket or a sign takes the place of the last digit.
        return Trait(cell.end - 2, (DIGIT if own[-2:-1] == DIGIT else FILLED) + FILLED + BLANK, 2)
    if "figure" in has and "text" in has and len(cell.text) > 2:
        return Trait(cell.start + 1, DIGIT * (len(cell.text) - 2), 1.5)
    if "figure" in has:
        return Trait(cell.tip - 1, DIGIT, 2)
    if "text" in has or "amount" in has:
        gap = BLANK * (cell.start > margin and signs[cell.start - 1] == BLANK)
        is_code = all(
            each.sort in ("whole", "code") for line in lines for each in cells_of(line) if each.start == cell.start
        )
        return Trait(cell.start - len(gap), gap + (own[0] if is_code and own[0] == DIGIT else FILLED), 2)
    return Trait(cell.end - 1, FILLED + BLANK, 2.5) if "text end" in has and len(lines) > 2 else None


def blanks_under_amounts(length: int, others: Sequence[str]) -> list[Trait]:
    """Lines of words must have no amount where other lines have theirs."""
    tips = Counter(cell.tip for line in others for cell in cells_of(line) if cell.is_figure and cell.tip > length + 2)
    usual = sorted(tip for tip, count in tips.items() if count * 10 >= max(tips.values()))
    return [Trait(tip - 1, BLANK, 1) for tip in usual if tip > length + 2 * FAR or tip == usual[-1]]


def single_traits(
    signs: Sequence[str], labels: Sequence[tuple[int, int]], margin: int, others: Sequence[str]
) -> Iterator[Trait]:
    """Yield a trait for each position at which the lines agree."""
    filled = [place for place, sign in enumerate(signs) if sign != BLANK]
    label_ends = {end for _, end in labels}
    for place in range(margin, max([len(signs), *map(len, others)])):
        sign = signs[place] if place < len(signs) else BLANK
        if sign == BLANK:
            before = max((each for each in filled if each < place), default=None)
            behind = min((each for each in filled if each > place), default=place + 99)
            is_settled = before is None or before + 1 in label_ends
            room = min(
                99 if is_settled else place - (before or 0),
                (behind - place) * (3 if signs[behind:][:1] in ([LETTER], [FILLED]) else 1),
            )
            yield Trait(place, BLANK, 2 if is_settled and room > 6 else 2.6 + FAR / room)
        elif sign != ANY:
            starts_word = place == margin or signs[place - 1] == BLANK
            yield Trait(place, FILLED, 2.4 if place - 1 in label_ends else 4 if starts_word else DOUBTFUL + 1)
            yield Trait(place, sign, 4.5 if starts_word else DOUBTFUL + 2 * sign.count(LETTER))
