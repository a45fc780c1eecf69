"""Finds a short rule that takes some lines and no others, and that will hold in a file with other values.

A mask is put together from traits that all of the lines have. Those that come from the report's design, such as a
label or the place of a decimal point, are taken before those that may be chance, such as a blank behind short names.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import filterfalse, zip_longest

from processes.extract.report.cells import cells_of
from processes.extract.report.mask_traits import (
    FAR,
    STURDY,
    Trait,
    blanks_under_amounts,
    cell_trait,
    mask_of,
    sign_for,
    single_traits,
)
from processes.extract.report.masks import ANY, BLANK, FILLED, compile_masks, literally
from processes.extract.report.settings import LineRule
from processes.extract.report.wording import is_total_label

MOST_MASKS = 6


def rule_for(
    taken: Sequence[str],
    others: Collection[str],
    labels: Collection[str] = (),
    known: Mapping[str, str] | None = None,
    margin: int = 0,
    needed: Sequence[Trait] = (),
) -> LineRule:
    """Find a rule for the `taken` lines. It leaves out the `others`, as far as a rule of any use can.

    `labels` are the words that stay the same. `known` has a mask for any of the others that such words mark.
    """
    lines = list(dict.fromkeys(taken))
    contains = _floating_label(lines, labels)
    rest = [line for line in set(others).difference(lines) if line and compile_masks((), (), contains).match(line)]
    finder = _Finder(lines, labels, known or {}, margin, needed)
    masks = finder.masks(lines, sorted(rest), MOST_MASKS, is_marked=bool(contains))
    # A mask cannot ask for a star.
    stars = [
        word
        for word in lines[0].split()[:1]
        if word in labels and not word.strip("*") and all(word in each for each in lines)
    ]
    contains = contains or (tuple(stars) if not label_mask(lines, labels) else ())
    return LineRule(
        sample=taken[0], mask=tuple(dict.fromkeys(filter(None, masks))), unless=tuple(finder.unless), contains=contains
    )


def label_spans(lines: Sequence[str], labels: Collection[str]) -> list[tuple[int, int]]:
    """Find the labels that stand at the same place in all of the lines."""
    spans: list[tuple[int, int]] = []
    for word in re.finditer(r"[^\s:]*:(?![\\/])|\S+", lines[0]):
        is_label = word[0] in labels or word[0].rstrip(":") in labels or f"{word[0]}:" in labels
        if is_label and all(line.startswith(word[0], word.start()) for line in lines):
            is_next = (
                spans
                and word.start() - spans[-1][1] <= 1
                and all(not line[spans[-1][1] : word.start()].strip() for line in lines)
            )
            spans.append((spans.pop()[0] if is_next else word.start(), word.end()))
    return spans


def label_mask(lines: Sequence[str], labels: Collection[str]) -> str:
    """Give the mask of the lines' labels alone. Empty if they have no word in a fixed place."""
    traits = [Trait(start, literally(lines[0][start:end]), 0) for start, end in label_spans(lines, labels)]
    end = traits[-1].start + len(traits[-1].mask) if traits else 0
    traits += [Trait(end, BLANK * 2, 0)] * (
        lines[0][end - 1 : end] != ":" and not any(line[end : end + 2].strip() for line in lines)
    )
    return mask_of(traits) if any(re.search(r"[^\W_]", trait.mask) for trait in traits) else ""


def starts_with_count(lines: Sequence[str]) -> bool:
    """Whether the lines start as "5 items" does, with counts of one length. A longer one may push the words aside."""
    found = [re.match(r" *(\d{1,3}) [^\W\d]", line) for line in lines]
    return all(found) and len({each.span(1) for each in found if each}) == 1


def _floating_label(lines: Sequence[str], labels: Collection[str]) -> tuple[str, ...]:
    """Give the label that all of the lines have somewhere, if it has no fixed place or follows a name."""
    words = lines[0].split()
    runs = re.findall("x+", marks := "".join("x" if word in labels else " " for word in words))
    fixed = [lines[0][start:end] for start, end in label_spans(lines, labels)]
    for run in re.finditer("x+", marks) if runs else ():
        phrase = " ".join(words[run.start() : run.end()])
        follows_name = len(lines) < 3 and run.start() > 0 and f"{words[run.start() - 1]} {phrase}" in lines[0]
        follows_count = run.start() == 1 and starts_with_count(lines)
        is_telling = follows_count or is_total_label(phrase) or not any(re.search(r"\w", each) for each in fixed)
        # A longer code would push the words beside it aside.
        has_code = is_total_label(phrase) and any(
            re.search(rf"(?<!\S){re.escape(word)} \S*\d\S* [^\W\d]", lines[0]) for word in labels
        )
        is_loose = follows_name or follows_count or has_code or not any(words[run.start()] in each for each in fixed)
        if (
            is_loose
            and is_telling
            and re.search(r"\w\w", phrase)
            and all(phrase in " ".join(line.split()) for line in lines)
        ):
            return (phrase,)
    return ()


class _Finder:
    def __init__(
        self,
        taken: Sequence[str],
        labels: Collection[str],
        known: Mapping[str, str],
        margin: int,
        needed: Sequence[Trait],
    ) -> None:
        self.taken, self.labels, self.known, self.margin, self.needed = taken, labels, known, margin, needed
        self.unless: list[str] = []

    def masks(self, lines: Sequence[str], others: Sequence[str], most: int, is_marked: bool = False) -> list[str]:
        """Give one mask for the lines or, if they have too little in common, one for each sort of them."""
        basis, optional = self._traits(lines, others, is_marked)
        chosen = [*basis, *(trait for trait in self.needed if all(map(trait.fits, lines)))]
        left = list(filter(compile_masks((mask_of(chosen),)).match, others))
        if is_marked:
            left = [line for line in left if not self._is_excepted(line)]
        if basis or is_marked:
            left = _narrowed(chosen, [trait for trait in optional if trait.cost <= STURDY], left)
            left = [line for line in left if not self._is_excepted(line)]
        if (left or not (basis or is_marked)) and most > 1 and (parts := _parted(lines, left, has_basis=bool(basis))):
            before = list(self.unless)
            masks = [mask for part in parts for mask in self.masks(part, others, most - 1, is_marked)]
            if not basis or not any(map(compile_masks(tuple(masks), tuple(self.unless)).match, left)):
                return masks
            self.unless = before
        trial = list(chosen)
        # Traits that may be chance are not worth their risk unless they do the whole job.
        if not _narrowed(trial, optional, left):
            chosen = trial
        return [mask_of(chosen) or ("" if is_marked else ANY * cells_of(lines[0])[0].start + FILLED)]

    def _is_excepted(self, line: str) -> bool:
        mask = self.known.get(line)
        if mask and mask not in self.unless and not any(map(compile_masks((mask,)).match, self.taken)):
            self.unless.append(mask)
        return mask in self.unless

    def _traits(self, lines: Sequence[str], others: Sequence[str], is_marked: bool) -> tuple[list[Trait], list[Trait]]:
        """Give the traits that the mask has in any case, so that it takes no strange line, and those it may need."""
        signs = [sign_for(set(column)) for column in zip_longest(*lines, fillvalue=" ")]
        spans = [] if is_marked else label_spans(lines, self.labels)
        labels = [Trait(start, literally(lines[0][start:end]), 0) for start, end in spans]
        shared = set.intersection(*({anchor for cell in cells_of(line) for anchor in cell.anchors} for line in lines))
        cells = [
            (cell, trait)
            for cell in cells_of(lines[0])
            if not any(start <= cell.start < end for start, end in spans)
            and (trait := cell_trait(cell, shared, signs, lines, self.margin))
        ]
        first = min(len(line) - len(line.lstrip()) for line in lines)
        indent = first - 3 * any(cells_of(line)[0].is_figure for line in lines) - self.margin
        # Lines that start in different places may be centred, and a longer one would start further left.
        indent //= 2 if len({cells_of(line)[0].start for line in lines}) > 2 and first > FAR else 1
        blanks = (
            [Trait(self.margin, BLANK * indent, 1)] if indent > 0 and cells_of(lines[0])[0].sort != "amount" else []
        )
        amounts = [trait for cell, trait in cells if cell.sort == "amount"]
        has_amounts = any(cell.sort == "amount" for line in lines for cell in cells_of(line))
        if any(re.search(r"[^\W_]", trait.mask) for trait in labels) or is_marked or not cells:
            # The same words may stand in a row.
            basis = [
                *labels,
                *(
                    amounts[-1:]
                    if is_marked
                    else blanks
                    if labels and labels[0].start == first > self.margin + 6
                    else []
                ),
            ]
        elif has_amounts or len(cells) > 3:
            strong = (
                [trait for cell, trait in cells if cell.sort == "date" and trait.cost == 1][:1]
                or amounts[-1:]
                or [each for _, each in cells[1:2]]
            )
            basis = [*labels, cells[0][1], *strong]
            if all(cell.is_figure for line in lines for cell in cells_of(line)) and first > FAR:
                basis.append(Trait(self.margin, BLANK * (first - FAR // 2 - self.margin), 1))
        else:
            basis = [*labels, *blanks, cells[0][1], *blanks_under_amounts(len(signs), others)]
        return basis, [*(trait for _, trait in cells), *blanks, *single_traits(signs, spans, self.margin, others)]


def _narrowed(chosen: list[Trait], traits: Sequence[Trait], others: Sequence[str]) -> list[str]:
    """Add the traits that leave out the most of the other lines for their cost. Give the lines that still fit."""
    left = set(others)
    misfits = {trait: set(filterfalse(trait.fits, left)) for trait in traits} if left else {}
    while left and misfits:
        best = max(misfits, key=lambda trait: len(misfits[trait] & left) / trait.cost**2)
        if not misfits[best] & left:
            break
        chosen.append(best)
        left -= misfits.pop(best)
    return sorted(left)


def _parted(lines: Sequence[str], others: Sequence[str], has_basis: bool) -> list[list[str]]:
    """Part lines by the commonest cell that only some of them have, and that the other lines lack."""
    theirs = Counter(cell.anchors[0] for line in others[:200] for cell in cells_of(line))
    own = Counter(cell.anchors[0] for line in lines for cell in (cells_of(line) if has_basis else cells_of(line)[:1]))
    telling = [
        anchor
        for anchor, count in own.most_common()
        if count < len(lines) and not (has_basis and theirs[anchor] * 2 > len(others))
    ]
    if not telling:
        return []
    having = [line for line in lines if any(telling[0] in cell.anchors for cell in cells_of(line))]
    rest = sorted(set(lines).difference(having))
    return [having, rest] if rest else []
