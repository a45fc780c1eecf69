"""Finds how a load was read, so that it can be read again with mends, and says why one cannot be repaired."""

from dataclasses import dataclass

from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import load_snapshot
from processes.loads import keeping
from processes.loads.outputs import can_be_made_again, outputs_in_place
from processes.loads.states import built_on
from processes.models import JobState, Load, LoadState
from processes.models.recipes import Recipe


class UnrepairableError(Exception):
    """Its message says why, as a person is told."""


@dataclass(frozen=True)
class Basis:
    """A definition, and the files that it read together, among which is the load's."""

    snapshot_id: int
    project_name: str
    recipe: Recipe

    @property
    def project(self) -> ProjectDef:
        return load_snapshot(self.snapshot_id).process.project(self.project_name)


def basis_of(load: Load) -> Basis:
    """Raises UnrepairableError if the load's rejects cannot be mended, now or ever."""
    if not load.file:
        raise UnrepairableError(
            "These rows came from a query or a topic, and have no file to read again. Mend them where they come from."
        )
    if load.undone_at:
        raise UnrepairableError(f"{load} was undone.")
    if load.replaced_by_id:
        raise UnrepairableError(f"{load} was replaced by load {load.replaced_by_id}, which is the one to repair.")
    if load.state == LoadState.HELD:
        return _of_held(load)
    if load.state != LoadState.DELIVERED and not load.repairing_to:
        raise UnrepairableError(f"{load} is not all delivered yet. Its rejects can be mended once it is.")
    return _of_delivered(load)


def _of_held(load: Load) -> Basis:
    job = load.job
    if job is None or job.snapshot_id is None:
        raise UnrepairableError(f"The job of load {load.pk} has been pruned. Run the process again.")
    recipe = job.checkpoint.rejected_in
    if job.state not in (JobState.SUSPENDED, JobState.QUARANTINED):
        raise UnrepairableError(f"Job {job.pk} is going on with load {load.pk}.")
    if recipe is None or load.pk not in recipe.loads:
        raise UnrepairableError(
            f"Job {job.pk} stopped before its rejects were settled. See to that first, or restart it."
        )
    if not keeping.are_kept(file.sha256 for file in recipe.files):
        raise UnrepairableError(f"{load.file} is no longer kept. Restart job {job.pk}.")
    return Basis(job.snapshot_id, job.project, recipe)


def _of_delivered(load: Load) -> Basis:
    outputs = list(outputs_in_place([load]))
    if not outputs:
        raise UnrepairableError(f"No export is known to have the rows of load {load.pk}, so none can follow them.")
    if not all(map(can_be_made_again, {each.destination: each for each in reversed(outputs)}.values())):
        raise UnrepairableError(f"{load.file} is no longer kept, or another file that was read with it.")
    if later := built_on([load]):
        raise UnrepairableError(
            f"{later[0]} has since added the new rows of a later version, and may have these. Repair that one."
        )
    first = next(each for each in reversed(outputs) if can_be_made_again(each))
    assert first.recipe is not None
    return Basis(first.snapshot_id, first.project, first.recipe)
