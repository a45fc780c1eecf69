"""Drops kept inputs, and the hashes of rows, once no load needs them. The records of loads stay."""

import contextlib
from datetime import timedelta
from itertools import islice

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from exports.common.errors import UnavailableError
from exports.common.groups import in_groups
from processes.loads import indexes, keeping
from processes.loads.states import forget_hashes
from processes.models import Content, JobState, Keeping, Load, LoadState, Review
from processes.models.loads import RECENT
from processes.models.states import UNFINISHED_JOBS

STEP = 200
# A file that is this old, and that no content names, is no job's draft.
LEFTOVER_AGE = timedelta(days=1)


def prune_loads() -> bool:
    """Takes one step. False if there was nothing left to drop."""
    return _end_keepings() or _drop_contents() or _make_room() or _drop_hashes() or _delete_dropped() or _drop_reviews()


def drop_what_is_over() -> None:
    """Drops the inputs whose time is over, as that of `keep_inputs: false` is when their job ends."""
    while _end_keepings() or _drop_contents():
        pass


def remove_leftover_files() -> None:
    """Removes this node's files and indexes of contents that another has dropped, and drafts that a kill has left."""
    folder, before = settings.HOME / "kept", (timezone.now() - LEFTOVER_AGE).timestamp()
    for group in in_groups(folder.glob("*")):
        named = set(Content.objects.filter(name__in=[file.name for file in group]).values_list("name", flat=True))
        for file in (each for each in group if each.name not in named):
            with contextlib.suppress(OSError):
                if file.stat().st_mtime < before:
                    file.unlink()
    indexes.sweep(room=-_excess())


def _excess() -> int:
    """How many bytes more are kept than may be."""
    return int(Content.objects.aggregate(size=Sum("stored_size", default=0))["size"]) - settings.KEEP_INPUTS_BYTES


def _unneeded() -> QuerySet[Keeping]:
    """Those that no unfinished job may read."""
    is_needed = Q(load__job__state__in=UNFINISHED_JOBS) | Q(load__undo_job__state__in=UNFINISHED_JOBS)
    return Keeping.objects.exclude(is_needed)


def _end_keepings() -> bool:
    numbers = list(_unneeded().filter(until__lte=timezone.now()).values_list("pk", flat=True)[:STEP])
    return bool(numbers and _unneeded().filter(pk__in=numbers, until__lte=timezone.now()).delete()[0])


def _drop_contents() -> bool:
    unused = Content.objects.filter(~Exists(Keeping.objects.filter(content=OuterRef("pk"))))
    numbers = list(unused.values_list("pk", flat=True)[:STEP])
    if not numbers:
        return False
    with transaction.atomic():
        # A job that has just begun to need one holds its row, and the next statement sees its need.
        locked = list(Content.objects.select_for_update().filter(pk__in=numbers))
        unused.filter(pk__in=numbers).update(sha256=None)
    indexes.drop(content.sha256 for content in locked if content.sha256)
    doomed = Content.objects.filter(pk__in=numbers, sha256=None)
    try:
        with keeping.open_keep() as store:
            for content in doomed:
                store.delete(keeping.path_of(content))
    except (UnavailableError, OSError):
        return False
    doomed.delete()
    return True


def _make_room() -> bool:
    """Ends the needs of the oldest loads while more is kept than may be."""
    excess = _excess()
    if excess <= 0:
        return False
    pinned = Keeping.objects.exclude(pk__in=_unneeded()).values("content")
    by_age = Content.objects.exclude(pk__in=pinned).annotate(last=Max("keepings__load")).filter(last__isnull=False)
    doomed = []
    for content in by_age.order_by("last")[:STEP]:
        if excess > 0:
            doomed.append(content.pk)
            excess -= content.stored_size
    return bool(_unneeded().filter(content__in=doomed).delete()[0])


def _drop_hashes() -> bool:
    """They stay for the loads that an input can still be compared with, and while an input is kept."""
    old = Load.objects.filter(hashed__isnull=False, date__lt=timezone.localdate() - RECENT - timedelta(days=1))
    old = old.filter(created_at__lt=timezone.now() - RECENT).exclude(state__in=(LoadState.HELD, LoadState.PARTIAL))
    newer = Load.objects.filter(project_key=OuterRef("project_key"), sequence__gt=OuterRef("sequence"), has_rows=True)
    is_last = Q(state=LoadState.DELIVERED) & ~Exists(newer)
    bases = {
        base
        for each in Load.objects.filter(hashed__isnull=False, left_out__gt=0)
        .exclude(pk__in=old.exclude(is_last))
        .values_list("built_on", flat=True)
        for base in each
    }
    candidates = old.exclude(is_last).filter(~Exists(Keeping.objects.filter(load=OuterRef("pk"))))
    numbers = list(
        islice((pk for pk in candidates.values_list("pk", flat=True).iterator() if pk not in bases), STEP // 10)
    )
    if numbers:
        with transaction.atomic():
            forget_hashes(Load.objects.filter(pk__in=numbers))
    return bool(numbers)


def _delete_dropped() -> bool:
    """Deletes what never became a load, once its job is gone or has succeeded."""
    dropped = Load.objects.filter(Q(job=None) | Q(job__state=JobState.SUCCEEDED), state=LoadState.DROPPED)
    # A file that was skipped is known by its own, and one that was repaired has its mends there.
    dropped = dropped.exclude(arrivals__is_skipped=True).filter(repaired_to=0)
    numbers = list(dropped.values_list("pk", flat=True)[:STEP])
    return bool(numbers and dropped.filter(pk__in=numbers).delete()[0])


def _drop_reviews() -> bool:
    """They have values of the input, and so go with it."""
    unkept = Review.objects.filter(~Exists(Keeping.objects.filter(load=OuterRef("pk"))))
    numbers = list(unkept.values_list("pk", flat=True)[:STEP])
    return bool(numbers and Review.objects.filter(pk__in=numbers).only("pk").delete()[0])
