"""Finds entries of the audit trail, and gives them as CSV."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo

from django.db.models import Max, Min, Q, QuerySet
from django.utils.text import smart_split

from exports.common.formula_guard import kept_as_text
from processes.models import AuditEntry, AuditKind
from processes.operations.spreadsheet_csv import spreadsheet_csv
from processes.permissions import AnyUser, visible

MOST_WORDS = 10
SEARCHED = ("what", "who", "how", "team")
HEADINGS = ("Entry", "When", "Who", "Kind", "What", "Team", "How")
ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Search:
    # In which the days begin and end.
    zone: tzinfo
    # Words that must all be there. Quotes make one of several.
    text: str = ""
    who: str = ""
    kind: str = ""
    first: date | None = None
    last: date | None = None

    def __str__(self) -> str:
        """What it is narrowed to. The words are left out, since they may be anything."""
        parts = [
            "a search for words" * bool(self.text),
            "one person" * bool(self.who),
            f"the kind {AuditKind(self.kind).label}" if self.kind else "",
            f"from {self.first}" * bool(self.first),
            f"up to {self.last}" * bool(self.last),
        ]
        return ", ".join(filter(None, parts))


def find_entries(user: AnyUser, search: Search) -> QuerySet[AuditEntry]:
    entries = visible(user, AuditEntry.objects.all())
    entries = entries.filter(**{name: value for name, value in (("who", search.who), ("kind", search.kind)) if value})
    for word in list(smart_split(search.text))[:MOST_WORDS]:
        entries = entries.filter(Q(*((f"{name}__icontains", word.strip('"')) for name in SEARCHED), _connector=Q.OR))
    days = Q()
    if search.first:
        days &= Q(at__gte=datetime.combine(search.first, time.min, search.zone))
    if search.last:
        days &= Q(at__lte=datetime.combine(search.last, time.max.replace(fold=1), search.zone))
    if not days:
        return entries
    # With their numbers the database reads them in order, where it would sort them all for each page.
    numbers = AuditEntry.objects.filter(days).aggregate(lowest=Min("pk", default=0), highest=Max("pk", default=0))
    return entries.filter(days, pk__range=(numbers["lowest"], numbers["highest"]))


def as_csv(entries: QuerySet[AuditEntry], zone: tzinfo) -> Iterator[bytes]:
    return spreadsheet_csv(HEADINGS, _rows_of(entries, zone))


def _rows_of(entries: QuerySet[AuditEntry], zone: tzinfo) -> Iterator[tuple[object, ...]]:
    """Newest first. Each part is a query of its own, so a slow reader holds no transaction open."""
    labels = dict(AuditKind.choices)
    rows = rest = entries.order_by("-pk").values_list("pk", "at", "who", "kind", "what", "team", "how")
    while part := list(rest[:ROWS_AT_ONCE]):
        for pk, at, who, kind, *words in part:
            when = at.astimezone(zone).isoformat(" ", "seconds")
            yield pk, when, kept_as_text(who), labels[kind], *map(kept_as_text, words)
        rest = rows.filter(pk__lt=part[-1][0])
