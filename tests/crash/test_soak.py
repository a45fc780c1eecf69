from contextlib import closing

import pytest

from tests.crash.soak import Soak, small_disk
from tests.support.remotes import can_unplug


@pytest.mark.queue
@pytest.mark.parametrize(
    ("files", "kills", "rounds"), [(30, 10, 1), pytest.param(2000, 1000, 5, marks=pytest.mark.slow)]
)
def test_every_row_arrives_once_and_every_input_is_archived_once(
    live, postgres, postgres_server, tmp_path, settings, files, kills, rounds
):
    settings.KEEP_LOCATION = "kept"
    with (
        small_disk(tmp_path / "share/out") as can_fill,
        closing(Soak(live, tmp_path / "share", postgres, postgres_server, seed=files)) as soak,
    ):
        faults = [soak.freeze, soak.restart_postgresql, *[soak.fill_disk] * can_fill]
        faults += [soak.cut_off] * (settings.ON_POSTGRESQL and can_unplug())
        soak.run(files, kills, faults * rounds)
        soak.verify()
    if not (can_fill and can_unplug()):
        pytest.skip("The other faults passed, but filling a small disk or dropping packets needs root.")
