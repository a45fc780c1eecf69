"""Scans locations: for monitored processes, and to wake runs that wait for a file."""

import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from exports.locations import FileInfo, Store, is_remote
from processes.definitions.shapes import LocationDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.inputs.selection import without_filtered
from processes.matching.patterns import Pattern, compile_pattern
from processes.matching.scanning import scan_all
from processes.models import Process, Revision, Run, Status
from processes.models.progress import MissingFile, ProjectProgress
from processes.queue.claims import EVERYTHING, Scope
from processes.runs.prerequisites import has_run_well_since
from processes.runs.size_check import Writers
from processes.support import wakeups
from processes.support.error_isolation import isolating_errors
from processes.support.storable import storable
from processes.support.threads import Threads
from processes.triggers.monitoring import Watch, start_monitored_run

# A location that answers more slowly is picked up on a later round, and holds up no other.
PATIENCE_SECONDS = 0.5
# A large folder gets at most this share of the time.
DUTY = 0.2

Found = dict[Pattern, list[FileInfo] | str]


@dataclass
class Site:
    """One location's scans."""

    due: float = 0.0
    scan: Future[Found] | None = None
    began: datetime = field(default_factory=timezone.now)
    store: Store | None = None


@dataclass
class Waiter:
    run_id: int
    process_id: int
    snapshot: LoadedSnapshot
    progress: ProjectProgress


class Poller:
    def __init__(self, scope: Scope = EVERYTHING) -> None:
        self.scope = scope
        self.threads = Threads(8)
        self.sites: dict[LocationDef, Site] = {}
        self.watches: dict[int, list[Watch]] = {}
        self.revision: int | None = -1
        # By process, the error and the reason to wait that its status has.
        self.shown: dict[int, tuple[str, str]] = {}
        self.latest: dict[tuple[LocationDef, Pattern], list[FileInfo] | str] = {}

    def poll(self) -> float:
        """One round. Tells in how many seconds the next is due."""
        if not self.scope.is_temporary:
            self._load_watches()
        now = timezone.localtime()
        watched = [
            (_place(watch.snapshot, watch.source.location), watch.pattern(now), watch)
            for each in self.watches.values()
            for watch in each
        ]
        waiters = self._waiters()
        wanted: dict[LocationDef, tuple[LoadedSnapshot, set[Pattern]]] = {}
        for place, pattern, watch in watched:
            wanted.setdefault(place, (watch.snapshot, set()))[1].add(pattern)
            if watch.next_check and watch.next_check <= now and place in self.sites:
                self.sites[place].due = 0
        for waiter in waiters:
            for missing in waiter.progress.missing_files:
                _, patterns = wanted.setdefault(_place(waiter.snapshot, missing.location), (waiter.snapshot, set()))
                patterns.add(compile_pattern(missing.pattern, missing.matcher))
        scans, writers = self._scan(wanted), Writers()
        for place, pattern, watch in watched:
            if pattern in scans.get(place, ()):
                with isolating_errors(f"Monitoring process {watch.process_id}") as fault:
                    watch.see(scans[place][pattern], self.sites[place].began, writers)
                if fault.message:
                    watch.see(fault.message, now, writers)
        self._start_runs({watch.process_id for place, _, watch in watched if place in scans})
        self._wake(waiters)
        return self._pause([watch for _, _, watch in watched])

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
                        waiters.append(Waiter(pk, process_id, load_snapshot(snapshot_id), progress))
        return waiters

    def _scan(self, wanted: dict[LocationDef, tuple[LoadedSnapshot, set[Pattern]]]) -> dict[LocationDef, Found]:
        for place in self.sites.keys() - wanted.keys():
            if (site := self.sites.pop(place)).store and site.scan is None:
                site.store.close()
        started = []
        for place, (snapshot, patterns) in wanted.items():
            site = self.sites.setdefault(place, Site())
            if site.scan is None and site.due <= time.monotonic():
                site.began = timezone.now()
                site.scan = self.threads.submit(_scan_site, site, snapshot, place, patterns)
                started.append(site.scan)
        wait(started, PATIENCE_SECONDS)
        finished = {}
        for place, site in self.sites.items():
            if site.scan and site.scan.done():
                scan, site.scan = site.scan, None
                finished[place] = scan.result()
        self.latest = {key: found for key, found in self.latest.items() if key[0] in wanted and key[0] not in finished}
        self.latest |= {(place, pattern): found for place, scan in finished.items() for pattern, found in scan.items()}
        return finished

    def _start_runs(self, scanned: set[int]) -> None:
        for process_id, watches in self.watches.items():
            if process_id not in scanned:
                continue
            with isolating_errors(f"Monitoring process {process_id}") as fault:
                start_monitored_run(watches)
            errors = [*(watch.error for watch in watches), fault.message]
            reason = next(filter(None, (watch.reason_to_wait() for watch in watches)), "")
            self._show(process_id, " ".join(dict.fromkeys(filter(None, errors))), reason)

    def _show(self, process_id: int, error: str, reason: str = "") -> None:
        if (error, reason) != self.shown.get(process_id, ("", "")):
            Status.objects.filter(pk=process_id).update(monitor_error=storable(error), monitor_reason=reason)
            self.shown[process_id] = error, reason

    def _wake(self, waiters: list[Waiter]) -> None:
        def has_come(waiter: Waiter, missing: MissingFile) -> bool:
            pattern = compile_pattern(missing.pattern, missing.matcher)
            found = self.latest.get((_place(waiter.snapshot, missing.location), pattern), "")
            return not isinstance(found, str) and bool(without_filtered(found, missing.filters))

        ready = [
            waiter.run_id
            for waiter in waiters
            if all(has_come(waiter, missing) for missing in waiter.progress.missing_files)
            and all(has_run_well_since(other, waiter.process_id) for other in waiter.progress.missing_processes)
        ]
        if ready:
            Run.objects.filter(pk__in=ready, next_check_at__gt=timezone.now()).update(next_check_at=timezone.now())
            wakeups.wake(wakeups.RUNS)

    def _pause(self, watches: list[Watch]) -> float:
        is_scanning = any(site.scan for site in self.sites.values())
        pauses = [settings.SCAN_EVERY.total_seconds(), *(site.due - time.monotonic() for site in self.sites.values())]
        pauses += [(watch.next_check - timezone.now()).total_seconds() for watch in watches if watch.next_check]
        return max(min(pauses), PATIENCE_SECONDS if is_scanning else 0)


def _place(snapshot: LoadedSnapshot, location: str) -> LocationDef:
    return snapshot.named("locations", location)


def _scan_site(site: Site, snapshot: LoadedSnapshot, place: LocationDef, patterns: set[Pattern]) -> Found:
    started = time.monotonic()
    with isolating_errors(f"The scan of the location {place.name}") as fault:
        site.store = site.store or snapshot.open(place.name)
        found = scan_all(site.store, patterns)
    if fault.message:
        found = dict.fromkeys(patterns, fault.message)
    # A local root may have become another folder, and a remote one may want a new connection or password.
    if site.store and (not is_remote(place.root) or any(isinstance(each, str) for each in found.values())):
        store, site.store = site.store, None
        with isolating_errors(f"Closing the location {place.name}"):
            store.close()
    every = settings.REMOTE_SCAN_EVERY if is_remote(place.root) else settings.SCAN_EVERY
    site.due = started + max(every.total_seconds(), (time.monotonic() - started) / DUTY)
    return found
