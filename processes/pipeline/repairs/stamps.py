"""Tells whether a review is of the mends as they are now. It needs no Arrow, which most pages do without."""

from collections.abc import Mapping

from exports.common.groups import in_groups
from processes.inputs.lookups import digest_of
from processes.loads.mends import last_mends
from processes.models import Load, LoadState
from processes.pipeline.repairs.basis import Basis

# A review takes apart so many of a load's rejects, beside those that are mended. The next follow as these are.
MOST_REJECTS = 10_000


def mends_to_try(load: Load, basis: Basis) -> dict[int, int]:
    """Gives, by load, the last mend that would count if this one were delivered now.

    The held loads of a job go on together.
    """
    cuts: dict[int, int] = {}
    together = [load.pk]
    for group in in_groups(basis.recipe.loads):
        for number, state, cut in Load.objects.filter(pk__in=group).values_list("pk", "state", "repaired_to"):
            cuts |= {number: cut} if cut else {}
            together += [number] * (state == load.state == LoadState.HELD)
    return dict(sorted((cuts | last_mends(together)).items()))


def stamp_of(basis: Basis, cuts: Mapping[int, int]) -> str:
    """Stands for all that a review goes by."""
    recipe = basis.recipe
    return digest_of(repr((basis.snapshot_id, recipe.macros, recipe.files, recipe.references, recipe.controls, cuts)))
