"""The copy of an input is written."""

import contextlib
import os
import random
from pathlib import Path
from unittest.mock import Mock

import pytest

from exports.common.errors import UnavailableError
from processes.loads import keeping
from processes.models import Content

FULL = Path("/dev/full")


@pytest.mark.skipif(not FULL.exists(), reason="It needs a device that is always full.")
def test_a_full_disk_is_reported_and_the_draft_is_closed(tmp_path):
    source = tmp_path / "a.csv"
    source.write_bytes(random.Random(0).randbytes(100_000))
    store = Mock(stat=lambda path: None, create=lambda *_: contextlib.nullcontext(FULL))

    with pytest.raises(UnavailableError) as raised:
        keeping.write(store, Content(name="a.zst"), source, tmp_path)

    assert str(FULL) not in map(os.path.realpath, Path("/proc/self/fd").iterdir())
    assert "No space left" in str(raised.value)
