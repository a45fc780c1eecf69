"""Reads an earlier load's file with today's layout, where it has no stored hashes that could be compared."""

from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from exports.common.errors import AutomatorError, UnavailableError
from exports.models.statements import Statement
from processes.definitions.envelopes import envelope_of
from processes.definitions.snapshots import load_snapshot
from processes.extract.contract import Source
from processes.loads import keeping, multisets
from processes.loads.mends import mending_of
from processes.loads.row_hashes import Hashes
from processes.loads.states import LOADS, forget_hashes
from processes.loads.stored_hashes import store_hashes
from processes.models import Load, Output
from processes.models.loads import RECENT
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.staged_loads import hashes_by_load
from processes.staging import stage_files

_DEFINITIONS = Statement(Output.objects.order_by("pk").values_list("snapshot", "project"))


@dataclass
class Rereader:
    context: ProjectContext
    _known: dict[int, Hashes | None] = field(default_factory=dict)

    def hashes_today(self, load: Load) -> Hashes | None:
        """Gives the sorted hashes that a load would have now. None unless its layout has changed and it is kept."""
        if load.pk not in self._known:
            self._known[load.pk] = None
            if load.file and self._had_other_layout(load) and keeping.is_at_hand(load.sha256):
                self._known[load.pk], _ = self._read(
                    load, keeping.restore(load.sha256, load.file, self.context.scratch)
                )
        return self._known[load.pk]

    def lacks_hashes(self, load: Load) -> bool:
        """Whether a load is from before the upgrade, or before its project appended, and is recent."""
        is_unhashed = bool(load.file) and load.hashed is None and load.counts
        return is_unhashed and self.context.project.appends and load.date >= self.context.date - RECENT

    def add_hashes(self, load: Load, path: Path) -> None:
        hashes, rejected = self._read(load, path)
        if hashes is not None:
            load.rows_digest = multisets.digest(hashes, rejected)
            with self.context.attempt.fenced():
                # An earlier attempt may have left some.
                forget_hashes(Load.objects.filter(pk=load.pk))
            store_hashes(load, hashes, self.context.attempt.fenced)

    def add_hashes_from_keep(self, number: int) -> None:
        load = LOADS.first(pk=number, hashed=None)
        if load and self.lacks_hashes(load) and keeping.is_at_hand(load.sha256):
            self.add_hashes(load, keeping.restore(load.sha256, load.file, self.context.scratch))

    def _had_other_layout(self, load: Load) -> bool:
        first = _DEFINITIONS.first(shares__load=load.pk)
        if first is None:
            return False
        snapshot = load_snapshot(first[0])
        return snapshot.layout(snapshot.process.project(first[1]).layout) != self.context.layout

    def _read(self, load: Load, path: Path) -> tuple[Hashes | None, int]:
        """Gives the sorted hashes, or None if today's layout cannot read the file, and the number of rejects."""
        context, envelope = self.context, envelope_of(self.context.snapshot, self.context.input, is_accepted=True)
        sources = [Source(path, load.file, envelope=envelope, mending=mending_of(load.pk, load.repaired_to))]
        try:
            stage = stage_files(
                sources, context.layout, settings.LIMITS, context.new_folder(), context.attempt.progress
            )
        except UnavailableError:
            raise
        except AutomatorError:
            return None, 0
        return multisets.total(hashes_by_load(stage, [load.pk] * len(stage.files), [load.pk]).values()), stage.rejected
