"""Groups a sample's total lines into kinds: those that say the same, apart from the name of their group."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from processes.extract.report.cells import cells_of
from processes.extract.report.labels import bare_word
from processes.extract.report.wording import CHANGING, is_total_label

Words = tuple[str, ...]
# The numbers of a heading's lines, and its labels.
Heading = tuple[Sequence[int], Collection[str]]
# What is counted may be "1 item" or "2 items".
COUNTED = re.compile(r"(?<!\S)\d+ ([^\W\d]+)(?=  |$)")
# A group that is named on its first row alone is looked for so many rows up.
ROWS_BACK = 60


def group_totals(
    lines: Sequence[str], totals: Sequence[int], rows: Sequence[int], headings: Sequence[Heading]
) -> Iterator[tuple[list[str], list[int]]]:
    """Yield each kind's labels and the numbers of its lines."""
    same: dict[Words, list[int]] = {}
    for number in totals:
        printed = (word for cell in cells_of(lines[number]) if not cell.is_figure for word in cell.text.split())
        same.setdefault(tuple(printed), []).append(number)
    groups: dict[Words, list[int]] = {}
    for said, numbers in same.items():
        # A label may be like a name above it by chance, but not each time.
        names = set.intersection(*(_names_above(lines, number, rows, headings) for number in numbers[:20]))
        if len(numbers) > max(2, len(totals) / 2):
            names = set()
        words = [word for word in said if not CHANGING.fullmatch(word) and not _is_name(word, names)]
        counted = [word for word in COUNTED.findall(lines[numbers[0]]) if not is_total_label(word)]
        labels = tuple(dict.fromkeys([word for word in words if word not in counted] or words))
        # An empty word stands for the name, so that "Total" differs from "Total North".
        groups.setdefault(labels + ("",) * (len(said) > len(words)), []).extend(numbers)
    for labels, numbers in _merged(lines, groups).items():
        starts: dict[int, list[int]] = {}
        for number in sorted(numbers):
            starts.setdefault(cells_of(lines[number])[0].start, []).append(number)
        # Levels of total may differ in their indent alone.
        is_led_by_words = not any(cells_of(lines[number])[0].is_figure for number in numbers)
        is_indented = any(labels) and is_led_by_words and len(starts) <= 3 and max(map(len, starts.values())) > 1
        for group in starts.values() if is_indented else [numbers]:
            yield list(filter(None, labels)), group


def _names_above(lines: Sequence[str], number: int, rows: Sequence[int], headings: Sequence[Heading]) -> set[str]:
    names: set[str] = set()
    for numbers, labels in headings:
        for each in numbers[: bisect(numbers, number)][-1:]:
            names.update(map(bare_word, Counter(lines[each].split()) - Counter(labels)))
    for each in rows[: bisect(rows, number)][-ROWS_BACK:]:
        names.update(bare_word(word) for cell in cells_of(lines[each])[:2] for word in cell.text.split())
    return names


def _merged(lines: Sequence[str], groups: dict[Words, list[int]]) -> dict[Words, list[int]]:
    """Join totals that stand once each and start alike: the rest of their words are names that no heading has."""
    alike: dict[tuple[int, str], list[Words]] = {}
    for words, numbers in groups.items():
        if len(numbers) == 1 and any(words):
            first, *others = cells_of(lines[numbers[0]])
            label = (
                None
                if is_total_label(first.text)
                else next((each for each in others if is_total_label(each.text)), None)
            )
            alike.setdefault((label.start, label.text) if label else (first.start, words[0]), []).append(words)
    for several in (each for each in alike.values() if len(each) > 2):
        shared = tuple(word for word in several[0] if all(word in words for words in several))
        numbers = [number for words in several for number in groups.pop(words)]
        groups[shared] = sorted(groups.get(shared, []) + numbers)
    return groups


def _is_name(word: str, names: set[str]) -> bool:
    bare = bare_word(word)
    if not bare:
        return word == "-"
    return not is_total_label(word) and (
        bare in names or (len(bare) > 3 and any(name.startswith(bare) for name in names))
    )
