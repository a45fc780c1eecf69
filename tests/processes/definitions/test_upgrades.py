"""The migration's rewriting of definitions. tests/upgrade runs it on what the released version really stored."""

from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from processes.definitions.files import dump_data
from processes.definitions.undo import undo
from processes.definitions.upgrades import upgraded_layout
from processes.models import Revision

DEFINITIONS = """
    connections: [{name: db, odbc: "Driver=SQLite3;Database=a.db"}]
    layouts:
      - {name: any, null_strings: [NULLS]}
      - {name: flat, record_type: json}
      - {name: nested, record_type: json, records_path: a.b}
      - {name: printed, record_type: report, detail: "(?P<a>.)"}
    processes:
      - name: daily
        projects:
          - {name: text, input: in/*.csv, exports: [out/a.csv]}
          - {name: json, input: in/*.json, exports: [out/b.csv]}
          - {name: query, input: {connection: db, query: SELECT 1}, layout: {fields: {a: text}}, exports: [out/c.csv]}
"""


def test_only_layouts_whose_values_would_change_are_marked_and_old_edits_can_still_be_undone(site):
    site.apply(DEFINITIONS.replace("NULLS", "a"))
    site.apply(DEFINITIONS.replace("NULLS", "b"))
    edit = Revision.objects.first()

    import_module("processes.migrations.0003_field_options").keep_meanings(apps, SimpleNamespace(connection=connection))
    undo(edit, None)

    data = dump_data()
    assert [each["name"] for each in data["layouts"] if each.get("as_stored")] == ["any", "nested"]
    assert data["layouts"][0]["null_strings"] == ["a"]
    assert [each.get("layout") for each in data["processes"][0]["projects"]] == [
        {"num_header_lines": "auto", "as_stored": True},
        None,
        {"fields": {"a": "text"}},
    ]


def test_keys_that_had_no_effect_get_none():
    assert upgraded_layout({"select": {"a": "1"}, "header": {}}) == {"as_stored": True}
