"""The proposal reads the listings of different systems, and makes a reject of a line that may be no row."""

from collections import Counter

import pytest

from tests.processes.extract.report.judging import proposed, rows_and_rejects
from tests.processes.extract.report.listings import LISTINGS, printed

MISREAD = {"owner_ledger", "card_statement", "fixed_assets", "claims_paid"}


def read(folder, name, change=str):
    """Give the rejects of both files, once their rows are seen to be right."""
    files = [printed(name, later) for later in (False, True)]
    layout, rejected = proposed(folder, change(files[0][0])), []
    for text, right in files:
        rows, rejects = rows_and_rejects(folder, change(text), layout)
        for row, (headings, own) in zip(rows, right, strict=True):
            values = Counter(value for value in row if value is not None)
            assert not Counter(own) - values
            assert sorted(" ".join(map(str, (values - Counter(own)).elements())).split()) == sorted(headings.split())
        rejected += [reject.raw for reject in rejects]
    return rejected


@pytest.mark.parametrize("name", [name for name in LISTINGS if name not in MISREAD])
def test_each_listing_is_read_exactly_from_a_later_file_too(tmp_path, name):
    assert read(tmp_path, name) == []
