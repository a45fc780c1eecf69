"""Scans locations: for monitored processes, and to wake runs that wait for a file."""

import itertools
import math
import time
from collections.abc import Iterable
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from exports.common.groups import in_groups
from exports.locations import FileInfo
from processes.definitions.shapes import LocationDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.inputs.selection import without_filtered
from processes.matching.patterns import compile_pattern
from processes.models import Process, Revision, Run, Status
from processes.models.progress import MissingFile
from processes.queue.claims import EVERYTHING, Scope
from processes.runs.prerequisites import has_run_well_since
from processes.runs.size_check import Writers
from processes.support import wakeups
from processes.support.error_isolation import isolating_errors
from processes.support.storable import storable
from processes.support.threads import Threads
from processes.triggers.monitoring import Watch, start_monitored_run
from processes.triggers.sites import Site, Want

# A location that answers more slowly is picked up on a later round, and holds up no other.
PATIENCE_SECONDS = 0.5
SHORTEST_PAUSE_SECONDS = 0.05


@dataclass
class Waiter:
    run_id: int
    process_id: int
    files: list[Want]
    processes: list[int]


class Poller:
    def __init__(self, scope: Scope = EVERYTHING) -> None:
        self.scope = scope
        self.threads = Threads(8)
        self.sites: dict[LocationDef | Want, Site] = {}
        # The wants that have a site of their own.
        self.apart: set[Want] = set()
        self.watches: dict[int, list[Watch]] = {}
        self.revision: int | None = -1
        # By process, the error and the reason to wait that its status has.
        self.shown: dict[int, tuple[str, str]] = {}
        self.latest: dict[Want, list[FileInfo] | str] = {}

    def poll(self) -> float:
        """One round. Tells in how many seconds the next is due."""
        if not self.scope.is_temporary:
            self._load_watches()
        now = timezone.localtime()
        watched = [(_want_of_watch(watch, now), watch) for each in self.watches.values() for watch in each]
        waiters = self._waiters()
        for want, watch in watched:
            if watch.next_check and watch.next_check <= now and (site := self.sites.get(self._key(want))):
                site.due = 0
        looks = self._scan([*(want for want, _ in watched), *(want for waiter in waiters for want in waiter.files)])
        writers = Writers()
        for want, watch in watched:
            if want in looks:
                with isolating_errors(f"Monitoring process {watch.process_id}") as fault:
                    watch.see(self.latest[want], looks[want], writers)
                if fault.message:
                    watch.see(fault.message, now, writers)
        backlogs = {watch.process_id for want, watch in watched if want in self.apart}
        self._start_runs({watch.process_id for want, watch in watched if want in looks} - backlogs, now)
        # These go last, as a slice takes a while. They are seldom scanned, and the next slice need not wait for that.
        self._start_runs(backlogs, now)
        self._wake(waiters)
        return self._pause(watched)

    def _load_watches(self) -> None:
        revision = Revision.objects.aggregate(latest=Max("id"))["latest"]
        if revision == self.revision:
            return
        watches, faults = {}, {}
        for pk, snapshot_id in (
            Process.objects.filter(enabled=True, monitoring=True).exclude(snapshot=None).values_list("pk", "snapshot")
        ):
            with isolating_errors(f"Monitoring process {pk}") as fault:
                snapshot = load_snapshot(snapshot_id)
                is_same = pk in self.watches and self.watches[pk][0].snapshot == snapshot
                if fresh := [
                    Watch(pk, snapshot, project) for project in snapshot.process.projects if project.reads_files
                ]:
                    watches[pk] = self.watches[pk] if is_same else fresh
            if fault.message:
                faults[pk] = fault.message
        self.watches = dict(sorted(watches.items(), key=lambda entry: entry[1][0].rank))
        telling = Status.objects.exclude(monitor_error="", monitor_reason="")
        self.shown = {status.pk: (status.monitor_error, status.monitor_reason) for status in telling}
        for pk in (self.shown.keys() | faults.keys()) - watches.keys():
            self._show(pk, faults.get(pk, ""))
        self.revision = revision

    def _waiters(self) -> list[Waiter]:
        runs = Run.objects.filter(self.scope.runs(), next_check_at__gt=timezone.now()).order_by()
        waiters = []
        for pk, process_id, snapshot_id, progresses in runs.values_list("pk", "process", "snapshot", "progress"):
            for progress in progresses.values():
                if progress.missing_files or progress.missing_processes:
                    with isolating_errors(f"Looking out for run {pk}"):
                        files = [_want_of_run(load_snapshot(snapshot_id), each) for each in progress.missing_files]
                        waiters.append(Waiter(pk, process_id, files, progress.missing_processes))
        return waiters

    def _key(self, want: Want) -> LocationDef | Want:
        return want if want in self.apart else want.place

    def _scan(self, wants: list[Want]) -> dict[Want, datetime]:
        """Starts the walks that are due. Gives the wants that have news in `latest`, with the time of the look."""
        self.apart.intersection_update(wants)
        self.latest = {want: self.latest[want] for want in wants if want in self.latest}
        wanted: dict[LocationDef | Want, list[Want]] = {}
        for want in dict.fromkeys(wants):
            wanted.setdefault(self._key(want), []).append(want)
        for key in self.sites.keys() - wanted.keys():
            if self.sites[key].scan is None and (site := self.sites.pop(key)).store:
                self.threads.submit(site.close)
        started = []
        for key, its_wants in wanted.items():
            site = self.sites.setdefault(key, Site())
            if site.scan is None and site.due <= time.monotonic():
                site.began = timezone.now()
                site.scan = self.threads.submit(site.walk, its_wants, key in self.apart, len(self.apart))
                started += [] if key in self.apart else [site.scan]
        wait(started, PATIENCE_SECONDS)
        looks: dict[Want, datetime] = {}
        for site in self.sites.values():
            if site.scan and site.scan.done():
                future, site.scan = site.scan, None
                scan = future.result()
                self.apart = self.apart - scan.found.keys() | scan.apart
                self.latest |= scan.found
                looks |= dict.fromkeys(scan.found, site.began)
        return looks

    def _start_runs(self, scanned: set[int], now: datetime) -> None:
        for process_id, watches in self.watches.items():
            if process_id not in scanned:
                continue
            with isolating_errors(f"Monitoring process {process_id}") as fault:
                start_monitored_run(watches, now)
            errors = [*(watch.error for watch in watches), fault.message]
            reason = next(filter(None, (watch.reason_to_wait() for watch in watches)), "")
            self._show(process_id, " ".join(dict.fromkeys(filter(None, errors))), reason)

    def _show(self, process_id: int, error: str, reason: str = "") -> None:
        if (error, reason) != self.shown.get(process_id, ("", "")):
            Status.objects.filter(pk=process_id).update(monitor_error=storable(error), monitor_reason=reason)
            self.shown[process_id] = error, reason

    def _wake(self, waiters: list[Waiter]) -> None:
        def has_come(want: Want) -> bool:
            found = self.latest.get(want, "")
            return not isinstance(found, str) and bool(want.pick(found))

        ready = [
            waiter.run_id
            for waiter in waiters
            if all(map(has_come, waiter.files))
            and all(has_run_well_since(other, waiter.process_id) for other in waiter.processes)
        ]
        if ready:
            Run.objects.filter(pk__in=ready, next_check_at__gt=timezone.now()).update(next_check_at=timezone.now())
            wakeups.wake(wakeups.RUNS)

    def _pause(self, watched: list[tuple[Want, Watch]]) -> float:
        scanning = {key for key, site in self.sites.items() if site.scan}
        pauses = [PATIENCE_SECONDS if scanning else math.inf, settings.SCAN_EVERY.total_seconds()]
        pauses += [site.due - time.monotonic() for site in self.sites.values() if not site.scan]
        pauses += [0 for want in self.apart if want not in self.sites]
        checks = [watch.next_check for want, watch in watched if self._key(want) not in scanning]
        pauses += [(check - timezone.now()).total_seconds() for check in checks if check]
        return max(min(pauses), SHORTEST_PAUSE_SECONDS if scanning else 0)


def _want_of_watch(watch: Watch, now: datetime) -> Want:
    place = watch.snapshot.named("locations", watch.source.location)
    return Want(
        place,
        watch.pattern(now),
        (watch.key, watch.source.filters, watch.source.sort, watch.source.sort_format),
        watch.snapshot,
        watch.next_slice,
    )


def _want_of_run(snapshot: LoadedSnapshot, missing: MissingFile) -> Want:
    def first(files: Iterable[FileInfo]) -> list[FileInfo]:
        left_in = (file for some in in_groups(files) for file in without_filtered(some, missing.filters))
        return list(itertools.islice(left_in, 1))

    place, pattern = snapshot.named("locations", missing.location), compile_pattern(missing.pattern, missing.matcher)
    return Want(place, pattern, (missing.filters,), snapshot, first)
