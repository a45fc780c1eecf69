"""A real worker is killed at each step of a repair. The destinations must end as after a clean one."""

import itertools

import pytest

from processes.models import Load
from processes.operations import repairing
from processes.operations.rejects import rejects_of
from tests.crash.test_deliveries import EXPORTS, ids_in
from tests.crash.test_taking_back import USUAL, finish, send, serve, undo_last
from tests.support.sources import connect


def repair(text):
    load = Load.objects.latest("id")
    rejects = rejects_of(load)
    repairing.mend(rejects, [repairing.Alteration(rejects.rows[0].place, text)])
    return repairing.deliver(rejects_of(load), "It had a comma.")


@pytest.mark.parametrize("is_thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_at_any_step_of_a_repair_neither_loses_nor_doubles(live, postgres, is_thorough):
    connect(db=postgres)
    serve(
        live, [EXPORTS[kind] for kind in USUAL], layout="{num_header_lines: 1, field_delimiter: ','}", max_rejects="1"
    )

    for step in itertools.count() if is_thorough else (1, 2):
        send(live, "id", f"good {step}", "bad,row")

        was_killed = finish(live, lambda: repair("mended"), step)

        found = {kind: sorted(ids_in(live, kind, postgres)) for kind in USUAL}
        assert (step, found) == (step, {kind: [f"good {step}", "mended"] for kind in USUAL})
        finish(live, undo_last)
        assert [ids_in(live, kind, postgres) for kind in USUAL] == [[], [], []]
        if not was_killed:
            break
    assert was_killed != is_thorough and step >= (6 * len(USUAL) if is_thorough else 2)
