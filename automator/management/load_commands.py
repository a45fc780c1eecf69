"""What the commands for a load share."""

from automator.wait_for_end import wait_for_end
from exports.common.errors import SettingError
from processes.models import Load
from processes.operations.rejects import Rejects, rejects_of
from processes.operations.searching import listed_loads


def numbered_load(number: int) -> Load:
    load = listed_loads().filter(pk=number).first()
    if load is None:
        raise SettingError(f"There is no load {number}.")
    return load


def current_rejects(load: Load) -> Rejects:
    """Waits for the job that reads a large input again."""
    while True:
        load.refresh_from_db()
        rejects = rejects_of(load)
        if rejects.job is None:
            return rejects
        wait_for_end(rejects.job, quiet=False)
