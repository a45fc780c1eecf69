"""What a delivered load's record says once rows have followed it."""

import contextlib
from collections import Counter
from dataclasses import dataclass

from processes.loads import multisets
from processes.loads.row_hashes import NONE, Hashes
from processes.loads.states import forget_hashes
from processes.loads.stored_hashes import left_out_of, store_hashes, store_undelivered
from processes.models import HashPart, Load
from processes.pipeline.loads.repaired_rows import hashes_of_repaired
from processes.pipeline.loads.staged_loads import Owners, hashes_by_load, hashes_of_rejected, totals
from processes.pipeline.prepare import Prepared

Kind = HashPart.Kind


@dataclass(frozen=True)
class Account:
    rows: int
    rejected: int
    repaired: int
    dismissed: int
    # By these a later input's copies of the repaired rows are known. Empty for a load that has no hashes.
    hashes: dict[Kind, Hashes]
    unread: int

    @classmethod
    def of(cls, load: Load, before: Prepared, now: Prepared, owners: Owners) -> "Account":
        """Takes the load as it was read before the repair, and as it is read with it."""
        old, new = (
            Counter({name: totals(each.stage, owners, name)[load.pk] for name in ("staged", "rejected", "dismissed")})
            for each in (before, now)
        )
        hashes, as_read = {}, now.as_read
        if load.hashed is not None:
            hashes = {
                Kind.READ: multisets.total(hashes_by_load(as_read, owners, [load.pk]).values()),
                Kind.LEFT_OUT: left_out_of(load),
                Kind.REJECTED: hashes_of_rejected(as_read, owners, now.stage).get(load.pk, NONE),
                Kind.REPAIRED: multisets.total(hashes_of_repaired(as_read, owners, load.pk).values()),
            }
        rows = (load.rows or 0) + new["staged"] - old["staged"]
        repaired = load.repaired + old["rejected"] + old["dismissed"] - new["rejected"] - new["dismissed"]
        unread = totals(as_read, owners, "rejected")[load.pk]
        return cls(rows, new["rejected"], repaired, new["dismissed"], hashes, unread)

    def store(self, load: Load, last_mend: int) -> None:
        """Writes it in the caller's transaction."""
        own = Load.objects.filter(pk=load.pk)
        if self.hashes:
            forget_hashes(own)
            load.rows_digest = multisets.digest(self.hashes[Kind.READ], self.unread)
            store_hashes(load, self.hashes[Kind.READ], contextlib.nullcontext)
            for kind in self.hashes.keys() - {Kind.READ}:
                store_undelivered(load, self.hashes[kind], kind)
        own.update(
            rows=self.rows,
            rejected=self.rejected,
            repaired=self.repaired,
            dismissed=self.dismissed,
            has_rows=load.has_rows or self.rows > 0,
            repaired_to=last_mend,
        )
