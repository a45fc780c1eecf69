import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from exports.common.shapes import dump, keys_of, load
from processes.extract.layout import Layout

# Run in a process of its own, since a record type has to be listed before `Layout` is made.
WITH_PAIRS = """
    from dataclasses import dataclass
    from pathlib import Path

    import pyarrow as pa

    from exports.common.shapes import dump, keys_of, load, setting
    from processes.extract import record_types
    from processes.extract.contract import Chunk, Limits, Source
    from processes.extract.record_type import RecordType
    from processes.extract.settings import TextSettings

    @dataclass(frozen=True, kw_only=True)
    class PairSettings(TextSettings):
        {key}: str = setting("=")

    def read(source, layout, limits, summary):
        name, value = source.path.read_text().split(layout.narrowed_to(PairSettings).{key})
        yield Chunk(source.name, pa.record_batch({{name: [value]}}), pa.array([1]), "line")

    record_types.RECORD_TYPES["pairs"] = record_types.PICKED_BY_EXTENSION["pairs"] = RecordType(
        name="pairs",
        label="Pairs",
        settings=PairSettings,
        extensions=(".pairs",),
        read=read,
        propose=lambda source, limits, text: PairSettings({key}=":"),
    )

    from processes.extract.layout import Layout
    from processes.extract.suggest import suggest
    from processes.staging import stage_files

    source = Source(Path({path!r}), "a.pairs")
    proposal = dump(suggest(source, Limits()))
    stage = stage_files([source], load(Layout, proposal), Limits(), source.path.with_name("stage"))
    print(proposal, [batch.to_pylist() for batch in stage.rows().batches()], keys_of(Layout)[{key!r}].metadata["only"])
"""


def run(code):
    command = [sys.executable, "-c", dedent(code)]
    return subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=False)


def test_a_listed_record_type_is_picked_proposed_and_read_with_its_own_settings(tmp_path):
    path = tmp_path / "input"
    path.write_text("amount:12")
    done = run(WITH_PAIRS.format(key="sign", path=str(path)))
    assert (done.stderr, done.stdout.strip()) == (
        "",
        "{'record_type': 'pairs', 'sign': ':', 'fields': {'amount': 'integer'}} [[{'amount': 12}]] ('pairs',)",
    )


def test_two_record_types_cannot_each_declare_the_same_key():
    assert "Two record types declare 'sheet'" in run(WITH_PAIRS.format(key="sheet", path="")).stderr


def test_loading_a_layout_imports_no_reader():
    done = run(
        "import sys, processes.extract.layout; print({'pyarrow', 'numpy', 'duckdb', 'ijson'} & set(sys.modules))"
    )
    assert done.stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("key", "record_types"),
    [
        ("fields", ()),
        ("sheet", ("excel",)),
        ("columns", ("fixed_width_binary", "fixed_width_text")),
        ("num_header_lines", ("delimited", "excel", "fixed_width_text", "pdf_table")),
    ],
)
def test_a_setting_is_for_the_record_types_that_inherit_it(key, record_types):
    assert keys_of(Layout)[key].metadata["only"] == record_types


def test_a_dump_gives_the_keys_in_their_listed_order():
    written = {"headers": ["a"], "field_delimiter": ";", "num_header_lines": 1, "encoding": "cp1252"}
    assert list(dump(load(Layout, written))) == ["encoding", "field_delimiter", "num_header_lines", "headers"]
