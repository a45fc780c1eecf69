"""Pages that cost the same however many rows there are: no count and no offset, only "beyond this key"."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
# A value of the column that the rows are ordered by.
Cursor = int | str | None


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    # What to give as `before` and `after` for the neighbouring pages. None where there is no such page.
    before: Cursor = None
    after: Cursor = None


def page_of(
    matching: QuerySet[M],
    size: int,
    *,
    order: str = "-id",
    after: Cursor = None,
    before: Cursor = None,
    rows: QuerySet[M] | None = None,
) -> Page[M]:
    """One page of the matching rows.

    The keys are chosen first, which an index alone can often do. Only those are then read from `rows`.
    """
    key, is_backward = order.lstrip("-"), before is not None
    is_descending = order.startswith("-") != is_backward
    cursor = before if is_backward else after
    beyond = {} if cursor is None else {f"{key}__{'lt' if is_descending else 'gt'}": cursor}
    in_order = matching.filter(**beyond).order_by(f"-{key}" if is_descending else key)
    found = list(in_order.values_list("pk", key)[: size + 1])
    has_more, found = len(found) > size, found[:size]
    if is_backward and not has_more:
        # Back at the start, where the page is full and takes in new rows.
        return page_of(matching, size, order=order, rows=rows)
    if not found:
        return Page([], before=cursor)
    if is_backward:
        found.reverse()
    source = matching.model._default_manager.all() if rows is None else rows
    return Page(
        list(source.filter(pk__in=[pk for pk, _ in found]).order_by(order)),
        before=None if cursor is None else found[0][1],
        after=found[-1][1] if has_more else None,
    )
