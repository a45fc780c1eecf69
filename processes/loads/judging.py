"""Says what a new input is: new, the same as an earlier load, a repeat of one, or a correction. It writes nothing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from django.db.models import Q

from exports.common.groups import in_groups
from exports.models.statements import Statement
from processes.definitions.shapes import ProjectDef
from processes.loads import multisets
from processes.loads.days import are_snapshots, dates_in
from processes.loads.file_starts import hashes_at
from processes.loads.row_hashes import NONE, Hashes
from processes.loads.stored_hashes import delivered_by, hashes_of, likely_overlaps
from processes.loads.versions import Versions, versions_of
from processes.models import HeldFor, Load, LoadState
from processes.models.loads import COUNTING, RECENT

# So many distinct rows in common with the load before are no chance.
TELLING_ROWS = 10
MOST_NAMESAKES = 40
OTHER_LAYOUT = "{subject} overlaps {earlier}. The layout has changed since, so the rows in common cannot be counted."
UNHASHED = "{subject} may be a mended version of {earlier}, whose rows were not recorded and cannot be compared."

# Those that count, and those that may be the same job's.
_MAY_COUNT = Statement(Load.objects.filter(COUNTING | Q(state=LoadState.READING)).order_by())
_NEWEST = Statement(Load.objects.order_by("-id"))
_LAST_ACCEPTED = Statement(Load.objects.filter(sequence__isnull=False, has_rows=True).order_by("-sequence"))
_SIZES = Statement(Load.objects.order_by().values_list("size", flat=True).distinct())


@dataclass(frozen=True)
class Candidate:
    """An input that has been read, and not yet accepted."""

    load: Load
    # Sorted.
    hashes: Hashes
    # For a file: where its bytes are, and the hashes of its starts.
    path: Path | None = None
    heads: Collection[str] = ()


@dataclass(frozen=True)
class Same:
    """The same rows as a load of the same date."""

    earlier: Load


@dataclass(frozen=True)
class Overlap:
    kind: HeldFor
    earlier: list[Load]
    # The input's rows that those loads delivered, and the others that they did. None if a load has no hashes.
    same: Hashes | None = None
    gone: Hashes | None = None
    # The numbers of the loads that delivered any of `same`.
    bases: Sequence[int] = ()
    # What a person is told where the rows cannot be counted, with places for the `subject` and the `earlier` loads.
    uncounted: str = ""
    # For keyed exports: a later load that has written keys of the earlier ones, and whether nobody need be asked.
    later: Load | None = None
    is_certain: bool = False


@dataclass
class Judge:
    project: ProjectDef
    # The run's date was named, and is not simply today's.
    is_dated: bool
    # Gives the hashes that an earlier load would have with today's layout, if that is another than it had.
    hashes_today: Callable[[Load], Hashes | None] = lambda load: None
    # Files have the dates in their names.
    dates_by_name: bool = False
    # Loads with other values than these are other inputs, whatever their rows.
    parameters: Mapping[str, str] = field(default_factory=dict)
    # The same job's inputs that go before the one being judged, and are to be delivered.
    own: dict[int, Load] = field(default_factory=dict)
    # By number, the earlier loads that those replace, each with its successor.
    successors: dict[int, Load] = field(default_factory=dict)

    def verdict(self, candidate: Candidate) -> Same | Overlap | Versions | None:
        """The first rule that fits decides. None means that it is new."""
        load, count = candidate.load, len(candidate.hashes)
        if not count:
            return None
        # The same bytes are the same rows, even if the layout has changed since. Asked apart, each has its index.
        alike = [{"rows_digest": load.rows_digest}, *([{"sha256": load.sha256}] if load.sha256 else [])]
        twins = self._counting(load, *alike)
        if not (self.project.adds_rows or self.project.passes_files):
            # Only a file can be stale: a query gives what is true now.
            if not (load.file and self.project.is_keyed):
                return None
            if twins and self._load_before(load) not in twins:
                return Overlap(HeldFor.REPEAT, twins[:1], candidate.hashes, NONE)
            return versions_of(load, candidate.hashes, list(filter(self._counts, _namesakes(load))))
        if same_day := next((twin for twin in twins if twin.date == load.date), None):
            return Same(same_day)
        if twins := [twin for twin in twins if load.file or self._is_comparable(load, twin)]:
            return Overlap(HeldFor.REPEAT, twins[:1], candidate.hashes, NONE)
        if self.project.passes_files:
            return None
        if not load.file and self.is_dated:
            asked = self._counting(load, {"origin": load.origin, "date": load.date})
            if asked := [each for each in asked if each.state != LoadState.PARTIAL]:
                return self._overlap(HeldFor.REPEAT, candidate, asked)
        namesakes = _namesakes(load)
        overlapping, is_exact = self._overlapping(candidate, namesakes)
        if not is_exact:
            return Overlap(HeldFor.CORRECTION, overlapping, uncounted=OTHER_LAYOUT)
        if overlapping:
            return self._overlap(HeldFor.CORRECTION, candidate, overlapping)
        unhashed = [each for each in namesakes[:1] if self._may_be_mended_unseen(each, load)]
        return Overlap(HeldFor.CORRECTION, unhashed, uncounted=UNHASHED) if unhashed else None

    def _may_be_mended_unseen(self, other: Load, load: Load) -> bool:
        """Whether a file of the same name has no hashes, and is one that people send again: dated, or with rejects."""
        if not (load.file and other.hashed is None and other.counts and other.date >= load.date - RECENT):
            return False
        return bool(dates_in(load.file) or (other.job and other.job.rows_rejected)) and self._is_comparable(load, other)

    def _overlapping(self, candidate: Candidate, namesakes: list[Load]) -> tuple[list[Load], bool]:
        """Gives the loads that the input overlaps, and whether their stored hashes show all the rows in common."""
        load, hashes = candidate.load, candidate.hashes
        before = self._load_before(load)
        flawed = [each for each in namesakes if each.rejected or each.repaired_to or _was_cut_short(each, self.own)]
        nearest = {*flawed, *filter(None, [before, next(filter(self._counts, namesakes), None)])}

        def is_telling(other: Load, common: Hashes) -> bool:
            return (
                (len(common) * 2 > min(len(hashes), other.hashed or 0) and other.date >= load.date - RECENT)
                or (other == before and multisets.distinct_count(common) >= TELLING_ROWS)
                or (other in flawed and len(common) > 0)
            )

        found, is_exact = {each for each in self._starts_of(candidate) if self._is_comparable(load, each)}, True
        for other in {*likely_overlaps(load.project_key, hashes, load.date - RECENT), *nearest}:
            if not (other.hashed and self._counts(other) and self._is_comparable(load, other)):
                continue
            stored = multisets.shared(hashes, hashes_of(other))
            today = self.hashes_today(other) if other in nearest and other.pk not in self.own else None
            common = stored if today is None else max(stored, multisets.shared(hashes, today), key=len)
            if is_telling(other, common):
                found.add(other)
                is_exact &= common is stored
        return sorted(found, key=lambda each: each.pk), is_exact

    def _starts_of(self, candidate: Candidate) -> list[Load]:
        """Finds the loads whose bytes the input begins with, as after an upload that had stalled."""
        load = candidate.load
        if candidate.path is None:
            return []
        sizes = _SIZES.all(project_key=load.project_key, head__in=candidate.heads, size__lt=load.size)
        groups = in_groups(hashes_at(candidate.path, sizes).values() if sizes else ())
        return self._counting(load, *({"sha256__in": group} for group in groups))

    def _overlap(self, kind: HeldFor, candidate: Candidate, found: Collection[Load]) -> Overlap:
        """Counts the rows in common. Those that a load left out are with the loads that it was built on."""
        earlier = {each.pk: each for each in found}
        bases = {base for each in found for base in each.built_on} - earlier.keys()
        if any(each.hashed is None for each in found):
            return Overlap(kind, sorted(found, key=lambda each: each.pk))
        delivered = {each.pk: delivered_by(each) for each in found}
        for base in (each for group in in_groups(bases) for each in Load.objects.filter(pk__in=group)):
            # A base that was corrected since has handed its rows on.
            while base.replaced_by and base.replaced_by.pk != candidate.load.pk:
                base = base.replaced_by
            base = self.successors.get(base.pk, base)
            rows = delivered_by(base) if self._counts(base) and base.pk not in earlier else NONE
            if len(multisets.shared(candidate.hashes, rows)):
                earlier[base.pk], delivered[base.pk] = base, rows
        together = multisets.total(delivered.values())
        same = multisets.shared(candidate.hashes, together)
        having = [pk for pk in sorted(earlier) if len(multisets.shared(delivered[pk], same))]
        return Overlap(kind, [earlier[pk] for pk in sorted(earlier)], same, multisets.without(together, same), having)

    def _counts(self, other: Load) -> bool:
        return (
            other.counts and other.is_for(self.parameters) and other.pk not in self.successors
        ) or other.pk in self.own

    def _counting(self, load: Load, *alternatives: Mapping[str, object]) -> list[Load]:
        """Gives the project's other loads that count and fit any of these lookups, newest first."""
        found = {other for each in alternatives for other in _MAY_COUNT.all(project_key=load.project_key, **each)}
        return sorted(filter(self._counts, found - {load}), key=lambda each: (each.date, each.pk), reverse=True)

    def _load_before(self, load: Load) -> Load | None:
        if self.own:
            return next(reversed(self.own.values()))
        last = _LAST_ACCEPTED.first(project_key=load.project_key)
        while last and not (last.counts and last.is_for(self.parameters) and last != load):
            last = _LAST_ACCEPTED.first(project_key=load.project_key, sequence__lt=last.sequence)
        return last

    def _is_comparable(self, load: Load, other: Load) -> bool:
        return not are_snapshots(self.project, load, other, by_name=self.dates_by_name)


def _namesakes(load: Load) -> list[Load]:
    named = _NEWEST.some(MOST_NAMESAKES + 1, origin=load.origin, project_key=load.project_key)
    return [each for each in named if each != load]


def _was_cut_short(other: Load, own: Collection[int]) -> bool:
    return other.state == LoadState.PARTIAL and other.pk not in own
