"""Widens a dragged column, since a person drags over one value and means all the values below it."""

import re
from collections.abc import Sequence

Span = tuple[int, int]
NUMBER = re.compile(r"[-+($€£ ]*\d[\d.,' ]*[-)%]?( ?(CR|D[RB]))?")


def with_room(
    dragged: Span, text: str, texts: Sequence[str], walls: Sequence[Span], *, is_report: bool
) -> tuple[int, int | None]:
    """Give the column's start and end, or no end if it takes the rest of the line.

    It grows over the longer values of the other lines, and then into the empty space in which a yet longer one would
    stand. It never takes in more of the dragged line's own text, nor reaches into `walls`, the other columns.
    """
    start, end = dragged
    before, behind = len(text[:start].rstrip()), len(text) - len(text[end:].lstrip()) if text[end:].strip() else None
    least = max([before, *(last for _, last in walls if last <= start)])
    limits = [first for first, _ in walls if first >= end] + ([behind] if behind is not None else [])
    most = min(limits, default=max(map(len, [text, *texts])))
    distinct = {each[max(least - 1, 0) : most + 1] for each in texts}
    lines = [" " * max(least - 1, 0) + each for each in distinct]
    while start > least and any(_runs_over(line, start) for line in lines):
        start -= 1
    while end < most and any(_runs_over(line, end) for line in lines):
        end += 1
    if not is_report:
        return start, end

    def is_empty(offset: int) -> bool:
        return not any(line[offset : offset + 1].strip() for line in lines)

    value = text[dragged[0] : dragged[1]].strip()
    values = [line[start:end].ljust(end - start) for line in lines if line[start:end].strip()]
    is_ragged_left = len({len(each.lstrip()) for each in values}) > 1
    if NUMBER.fullmatch(value) and (is_ragged_left or not value.isdigit()):
        while start > least and is_empty(start - 1) and (start < 2 or is_empty(start - 2)):
            start -= 1
        # For a sign behind it.
        end += end < most and is_empty(end) and is_empty(end + 1)
    else:
        while end < most and is_empty(end) and is_empty(end + 1) and not _is_number_ahead(text, behind, end, dragged):
            end += 1
    is_last = not limits and not any(line[end:].strip() for line in lines)
    return start, None if is_last else end


def _runs_over(line: str, edge: int) -> bool:
    """Whether an edge lies within a value, which may have single spaces in it."""
    around = line[max(edge - 2, 0) : edge].rjust(2), line[edge : edge + 2].ljust(2)
    (far_left, left), (right, far_right) = ([not each.isspace() for each in side] for side in around)
    return (left and (right or far_right)) or (right and far_left)


def _is_number_ahead(text: str, behind: int | None, end: int, dragged: Span) -> bool:
    """Whether the gap's half is reached, where a number follows. That grows to the left, and needs the other half."""
    if behind is None or not NUMBER.fullmatch(re.split(r"\s\s", text[behind:])[0].strip()):
        return False
    return end >= (dragged[1] + behind) // 2
