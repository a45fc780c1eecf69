"""Keeps a correction from putting older values over those that a later load gave a keyed export."""

import contextlib
from collections.abc import Callable, Sequence

from exports.common.errors import DataError
from exports.common.rows import Rows
from processes.definitions.shapes import ExportDef
from processes.loads.answers import named
from processes.loads.judging import Overlap
from processes.loads.later_loads import later_loads
from processes.loads.outputs import can_be_made_again, destination_key, loads_in
from processes.loads.row_hashes import NONE
from processes.loads.versions import Versions
from processes.macros.naming import macros_in
from processes.models import HeldFor, Load, Output
from processes.pipeline.context import ProjectContext
from processes.pipeline.delivery.destinations import Destination
from processes.pipeline.loads.replay import Replay
from processes.pipeline.loads.taking_back import TakingBack
from processes.queue.outcomes import HeldError


def overlap_with(context: ProjectContext, versions: Versions) -> Overlap:
    """Says which rows a correction must do without: none, unless a later load has written keys of its versions.

    Either way it is built on them, so that whatever it or its repairs write is compared with the later loads.
    """
    numbers = [each.pk for each in versions.loads]
    # Where the rows cannot be made again, the delivery is held.
    with contextlib.suppress(DataError):
        other = _taking_back(context).later_writer(versions.loads, numbers)
        if other and (later := Load.objects.filter(pk__in=loads_in(other) - set(numbers)).first()):
            return Overlap(
                HeldFor.CORRECTION,
                versions.loads,
                versions.same,
                bases=numbers,
                later=later,
                is_certain=versions.is_certain,
            )
    return Overlap(HeldFor.CORRECTION, versions.loads, NONE, bases=numbers, is_certain=True)


def takes_only_new_rows(context: ProjectContext, export: ExportDef, loads: Sequence[Load]) -> bool:
    """Whether a keyed export must do without the repeated rows, since a later load has written some of their keys.

    Otherwise it gets them, because a growing file may give a key an earlier value again. So does an export that takes
    a key's rows together, or whose target may be another than last time.
    """
    is_by_row = export.mode in ("update", "upsert") and not context.project.needs_all_rows(export)
    if not is_by_row or macros_in(export.destination):
        return False
    own = Output.objects.filter(process=context.run.process_id, destination=destination_key(context.snapshot, export))
    if (target := own.order_by("-pk").values_list("target", flat=True).first()) is None:
        return False
    taking_back = _taking_back(context)
    try:
        laters = (later_loads(load, target) for load in loads if load.built_on)
        return any(each.outputs and taking_back.later_writer(each.versions, each.others) for each in laters)
    except DataError:
        # The earlier rows are no longer kept, so any of their keys may have been written.
        return True


def hold_for_later_keys(
    context: ProjectContext,
    export: ExportDef,
    destination: Destination,
    loads: Sequence[Load],
    rows_of: Callable[[Load], Rows],
) -> None:
    """Holds the job if the rows that one of its loads is about to write have a key that a later load has written."""
    if not export.keys or HeldFor.SUPERSEDED in context.job.released:
        return
    for load in (each for each in loads if each.built_on and each.pk in context.checkpoint.loads):
        later = later_loads(load, destination.target)
        outputs = [each for each in later.outputs if each.delivery.job_number != context.job.pk]
        if outputs and (other := _taking_back(context).has_keys(outputs, rows_of(load), export.keys, later.others)):
            writers = " or ".join(map(named, Load.objects.filter(pk__in=loads_in(other) - later.others)[:3]))
            wrote, why = "wrote", ""
            if not can_be_made_again(other):
                wrote, why = "may have written", " Nobody can tell, since that input is not kept."
            raise HeldError(
                HeldFor.SUPERSEDED,
                f"{load.file or 'The query'} adds to {named(later.versions[0])}, but {writers} came later and {wrote} "
                f"some of the same keys to {destination.label}.{why} Cancel this job to keep those values, or release "
                "it to write over them.",
            )


def _taking_back(context: ProjectContext) -> TakingBack:
    return TakingBack(Replay(context.new_folder, context.attempt.progress), context.stack)
