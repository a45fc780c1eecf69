"""Joins a page's characters into phrases and lines. Distances are in ems: fractions of the font's size."""

import re
import unicodedata
from itertools import pairwise
from operator import attrgetter, itemgetter

import numpy as np

from processes.extract.pdf.characters import Characters
from processes.extract.pdf.page import Line, Phrase

# Baselines that are nearer to each other than this are one line.
SAME_LINE, RAISED = 0.42, 0.62
# A gap of this width parts words. Where a space was drawn, a narrower one does.
GAP, GAP_AT_SPACE = 0.12, 0.03
# Letters that were drawn in one go may be spaced out so far.
SPACED_OUT = 0.45
# The widest gap within a phrase, where the words were drawn in one go, and where they were not.
WIDE_SPACE, SPACE = 0.9, 0.65
# Where a file draws no spaces, these are the gaps that stand for one.
UNDRAWN_SPACE = 0.21, 0.45
# A text that is drawn again so near to itself is meant to look bold.
OVERPRINT = 0.13
RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
BACKWARDS = re.compile(f"[{RIGHT_TO_LEFT}](?:[{RIGHT_TO_LEFT} ]*[{RIGHT_TO_LEFT}])?")
LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def lines_of(characters: Characters) -> list[Line]:
    """Give the lines from top to bottom.

    Characters are joined in the order in which they were drawn, so that texts which overlap do not get mixed.
    """
    lines: list[Line] = []
    for y, phrase in sorted(_phrases(_without_overprints(characters)), key=itemgetter(0)) if len(characters) else ():
        line = lines[-1] if lines else None
        if line is None or y - line.y > SAME_LINE * min(max(line.size, phrase.size), 1.5 * min(line.size, phrase.size)):
            lines.append(Line(y, phrase.size, [phrase]))
            continue
        line.phrases.append(phrase)
        if phrase.size > line.size:
            line.y, line.size = y, phrase.size
    for line in lines:
        line.phrases = _joined(sorted(line.phrases, key=attrgetter("left")))
    return lines


def pitch_of(characters: Characters) -> tuple[float, bool]:
    """Give the width of the characters and True if most have one width, and else that of the digits and False."""
    step = np.diff(characters.left)
    is_in_word = (step > 0) & (step < characters.size[1:]) & ~characters.follows_gap[1:] & (np.diff(characters.y) == 0)
    step, code = step[is_in_word], characters.code[:-1][is_in_word]
    if not len(step):
        return float(np.median(characters.size)) / 2, False
    is_digit = (code >= ord("0")) & (code <= ord("9"))
    usual = step[is_digit] if is_digit.any() else step
    middle = np.sort(usual)[len(usual) // 2]
    is_usual = np.abs(step - middle) < middle * 0.04
    # Digits are as wide as each other in most fonts, so the narrow characters tell.
    is_narrow = np.isin(code, list(b".,:/-'ilIjtfr"))
    telling = is_usual[is_narrow if is_narrow.any() else ~is_digit]
    is_monospaced = bool(len(telling) and telling.mean() > 0.4)
    return float(step[is_usual].mean() if is_monospaced else middle), is_monospaced


def tidied(text: str) -> str:
    if text.isascii():
        return text
    whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return unicodedata.normalize("NFC", whole.translate(LIGATURES))


def _without_overprints(all: Characters) -> Characters:
    """Keep the first of the characters that are drawn on top of each other."""
    rows = np.argsort(all.y, kind="stable")
    row = np.empty(len(all), np.int64)
    row[rows] = np.cumsum(np.diff(all.y[rows], prepend=0) > OVERPRINT * all.size[rows])
    order = np.lexsort((all.left, all.code, row))
    a, b = order[:-1], order[1:]
    near = np.minimum(OVERPRINT * all.size[a], (all.right[a] - all.left[a]) / 2)
    is_same = (all.code[a] == all.code[b]) & (row[a] == row[b]) & (all.left[b] - all.left[a] < near)
    # The letters of a ligature such as ff have one place.
    is_same &= ~((b - a == 1) & (all.run[a] == all.run[b]) & (all.left[a] == all.left[b]))
    if not is_same.any():
        return all
    firsts = np.minimum.reduceat(order, np.flatnonzero(np.r_[True, ~is_same]))
    is_again = np.ones(len(all), bool)
    is_again[firsts] = False
    # Where two different texts overlap, a character of one may fall on its like by chance.
    is_apart = all.follows_gap | (np.diff(all.left, prepend=np.inf) < 0) | (np.diff(row, prepend=-1) != 0)
    text = np.cumsum(is_apart & ~all.follows_space)
    is_copy = np.bincount(text, is_again) * 3 >= np.bincount(text)
    is_doubled = np.zeros(len(all), bool)
    is_doubled[np.maximum(a, b)[is_same & (np.abs(b - a) == 1)]] = True
    return all[~(is_again & (is_copy[text] | is_doubled))]


def _phrases(all: Characters) -> list[tuple[float, Phrase]]:
    """Give each phrase with its baseline."""
    em = np.maximum(all.size[1:], all.size[:-1])
    gap, rise = (all.left[1:] - all.right[:-1]) / em, np.abs(np.diff(all.y)) / em
    is_one_run, has_space = all.run[1:] == all.run[:-1], all.follows_space[1:]
    # A footnote's mark must not become a further digit.
    is_raised = (rise > 0.15) & (np.abs(np.diff(all.size)) > 0.1 * em)
    is_level = rise < np.where(is_raised & (gap < SPACE), RAISED, SAME_LINE)
    goes_on = is_level & (np.diff(all.left) >= 0) & ((gap > -0.3) | is_one_run)
    widest = np.where(is_one_run & ~all.follows_gap[1:], SPACED_OUT, np.where(has_space, GAP_AT_SPACE, GAP))
    is_word_end = (
        (gap > widest) | is_raised | (has_space & (np.diff(all.left) > 0.42 * em) & (gap > -0.1) & _leans(all))
    )
    is_space = np.where(has_space, gap < np.where(is_one_run, WIDE_SPACE, SPACE), is_raised & (gap < GAP))
    draws_no_spaces = (has_space & is_space & is_word_end).sum() * 50 <= is_word_end.sum()
    # Where each character is drawn alone, as browsers do in some fonts, PDFium drops the spaces.
    is_alone = np.bincount(all.run)[all.run] == 1
    is_space |= (draws_no_spaces | (is_alone[1:] & is_alone[:-1])) & (gap > UNDRAWN_SPACE[0]) & (gap < UNDRAWN_SPACE[1])
    is_phrase_end = ~goes_on | (is_word_end & ~is_space)
    starts = np.flatnonzero(np.r_[True, is_phrase_end | is_word_end])
    ends = np.r_[starts[1:], len(all)]
    text = all.text
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    lefts, rights, ys, sizes = (
        each.tolist() for each in (all.left[starts], all.right[ends - 1], all.y[starts], all.size[starts])
    )
    spaces = list(zip(rights, lefts[1:], strict=False))
    firsts = np.flatnonzero(np.r_[True, is_phrase_end][starts]).tolist()
    return [
        (
            ys[first],
            Phrase(" ".join(words[first:end]), lefts[first], rights[end - 1], sizes[first], spaces[first : end - 1]),
        )
        for first, end in pairwise([*firsts, len(words)])
    ]


def _leans(all: Characters) -> np.ndarray:
    """Whether each character but the last may reach over the space behind it, as an italic f does."""
    return all.code[:-1] == ord("f")


def _joined(phrases: list[Phrase]) -> list[Phrase]:
    """Join the parts of a word that were drawn out of their order, as those of text from right to left are."""
    joined = phrases[:1]
    for phrase in phrases[1:]:
        last = joined[-1]
        gap = (phrase.left - last.right) / last.size
        is_backwards = not phrase.text.isascii() and BACKWARDS.match(phrase.text) and BACKWARDS.match(last.text[-1])
        if phrase.size == last.size and (abs(gap) < GAP_AT_SPACE or (is_backwards and gap < SPACE)):
            space = [(last.right, phrase.left)] * (gap > GAP)
            last.text += " " * len(space) + phrase.text
            last.spaces += space + phrase.spaces
            last.right = phrase.right
        else:
            joined.append(phrase)
    for phrase in joined:
        if not phrase.text.isascii():
            phrase.text = BACKWARDS.sub(lambda found: found[0][::-1], tidied(phrase.text))
    return joined
