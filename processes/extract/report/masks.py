"""Masks, which lie under a line and say position by position what it holds."""

import re
from collections.abc import Sequence
from functools import lru_cache

DIGIT, LETTER, BLANK, FILLED, ANY = "#@_* "
CLASSES = {DIGIT: r"\d", LETTER: r"[^\W\d_]", BLANK: r"\s", FILLED: r"\S", ANY: "."}
RUN = re.compile(r"(.)\1*", re.DOTALL)


@lru_cache(1024)
def compile_masks(
    masks: tuple[str, ...], unless: tuple[str, ...] = (), contains: tuple[str, ...] = ()
) -> re.Pattern[str]:
    """Compile what matches at the start of a line that fits any of `masks`, none of `unless` and has any of `contains`.

    The result has no repeat that could backtrack, so it needs no time limit.
    """
    words = "|".join(r"\s++".join(map(re.escape, text.split())) for text in contains)
    parts = [f"(?={_any_of(masks)})" * bool(masks), f"(?!{_any_of(unless)})" * bool(unless)]
    return re.compile("".join(parts) + f".*?(?:{words})" * bool(contains), re.DOTALL)


def literally(text: str) -> str:
    """Give the mask that asks for this very text, as nearly as a mask can."""
    return re.sub(r"\s", BLANK, re.sub(r"[#@_]", FILLED, text))


def _any_of(masks: Sequence[str]) -> str:
    return "|".join(map(_expression, masks))


def _expression(mask: str) -> str:
    """Blanks at the mask's end may lie past the end of the line, so they are asked for as the lack of anything else."""
    head = mask.rstrip(BLANK + ANY)
    runs = (f"{CLASSES.get(run[1]) or re.escape(run[1])}{{{len(run[0])}}}" for run in RUN.finditer(head))
    tail = (rf"(?!.{{{run.start()}}}\s{{0,{len(run[0]) - 1}}}\S)" for run in re.finditer("_+", mask[len(head) :]))
    return "".join([*runs, *tail])
