"""Files that mainframes wrote are read by their copybooks, and written again."""

import pytest

from processes.extract.binary.copybook import layout_settings
from processes.extract.contract import Source
from tests.processes.extract.binary.test_public_files import case_named, mainframe
from tests.processes.extract.positional import read_file

CASES = ["numeric_types", "occurs_accounts", "card_transactions", "rdw_occurs", "code_page_cp273", "code_page_cp1140"]


@pytest.mark.parametrize("name", CASES)
def test_a_public_file_is_written_with_the_same_values_in_as_many_bytes(file, name):
    case = case_named(name)
    path = mainframe(case["input"])
    settings = layout_settings(mainframe(case["copybook"]).read_text("utf-8"), Source(path, path.name))
    settings["encoding"] = case["settings"]["encoding"]
    table = read_file(path, **settings).table

    written = file.define(settings).write(table)

    assert (read_file(file.path, **settings).table, len(written)) == (table, path.stat().st_size)
