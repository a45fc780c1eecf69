"""No fixture here gives a database, so any write to one would fail."""

import pytest

from exports.common.shapes import load
from processes.extract.contract import Limits, Source
from processes.extract.counts import RowCounts
from processes.extract.layout import Layout
from processes.pipeline.prepare import Files, Steps, prepare, temporary_workspace
from processes.transform.settings import Check, Transform

LAYOUT = load(Layout, {"num_header_lines": 1, "fields": {"id": "integer", "amount": "integer"}})
TRANSFORM = load(Transform, {"formulas": {"twice": "amount * 2"}, "where": "id > 1"})
CHECKS = [load(Check, {"total": "sum(amount)", "equals": {"value": total}}) for total in (30, 31)]


class NoOtherFiles:
    def control_text(self, path, input_name):
        raise AssertionError(path)


@pytest.mark.parametrize(("allowed", "verdicts"), [(1, [True, False]), (0, [])])
def test_rejects_and_failed_checks_are_results_and_nothing_is_left_behind(tmp_path, allowed, verdicts):
    file = tmp_path / "a.csv"
    file.write_text("id,amount\n1,10\n2,20\n3,x\n")
    steps = Steps(LAYOUT, TRANSFORM, lambda read: allowed, CHECKS, NoOtherFiles())

    with temporary_workspace(Limits()) as workspace:
        prepared = prepare(Files([Source(file, "a.csv")]), steps, workspace)
        rows = [row for batch in prepared.stage.rows().batches() for row in batch.to_pylist()]
        rejects = [(reject.position, reject.column) for reject in prepared.rejects()]

    assert (rows, rejects) == ([{"id": 2, "amount": 20, "twice": 40}], [(4, "amount")])
    assert prepared.counts == RowCounts(read=3, filtered=1, rejected=1, staged=1, skipped=1)
    assert (prepared.has_too_many_rejects, [check.passed for check in prepared.checks]) == (not allowed, verdicts)
    assert (list(tmp_path.iterdir()), prepared.stage.folder.exists()) == ([file], False)
