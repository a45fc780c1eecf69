import pytest

from exports.common.errors import SettingError
from processes.definitions import placeholders
from processes.definitions.files import dump_data


@pytest.mark.parametrize(
    ("project", "fault"),
    [
        ("exports: ['out/${run.id}.csv']", r"exports\[0\].path: \$\{run.id\} is not filled in here. This takes macros"),
        ("transform: {formulas: {day: \"'&[yyyy]'\"}}", r"formulas.day.expression: &\[yyyy\] is not filled in"),
        ("transform: {formulas: {'in_&[mm]': '1'}}", r"formulas.in_&\[mm\]: &\[mm\] is not"),
        ("exports: [{path: out/a.csv, where: \"day = '${run.date}'\"}]", r"exports\[0\].where"),
        ("checks: [{total: count(*), equals: '&[run]'}]", r"checks\[0\].equals.value"),
        ("input: {path: a.csv, hash_name: 'seen_&[yyyy]'}", "input.hash_name"),
        ("input: {connection: dw, query: \"SELECT '${run.date}'\"}", "input.query"),
        ("layout: {record_type: excel, sheet: '&[mm]'}", "layout.sheet"),
        ("prerequisites: [{command: [sh, -c, 'test -d ${HOME}']}]", r"command\[2\]: .* write \$\$\{"),
        ("{handler: a.b, data: {day: '&[date]'}}", "data.day"),
        ("after: [{sql: 'CALL a(${secrets.a})', connection: dw}]", "sql: .* Secrets are for"),
    ],
)
def test_what_would_stay_plain_text_is_refused(site, project, fault):
    site.apply("connections: [{name: dw, odbc: DSN=dw}]")

    with pytest.raises(SettingError, match=fault):
        site.define(project=project)


@pytest.mark.parametrize(
    "text",
    [
        "locations: [{name: a, root: '/srv/&[yyyy]'}]",
        "connections: [{name: a, odbc: 'DSN=a;Token=${TOKEN}'}]",
        "connections: [{name: a, kafka: '${secrets.a}'}]",
        "layouts: [{name: a, null_strings: ['${item.name}']}]",
        "processes: [{name: a, alerts: [{webhook: 'https://a.test/${run.id}'}]}]",
    ],
)
def test_it_is_refused_in_every_section(site, text):
    with pytest.raises(SettingError, match="filled in here"):
        site.apply(text)


def test_what_only_looks_alike_and_a_description_are_taken(site):
    formula = "regexp_replace(a, '&[a-z]+;|[$]${2}', '')"
    site.define(transform=f'{{formulas: {{b: "{formula}"}}}}', process="description: Writes a_&[yyyy] for ${run.id}.")

    assert dump_data()["processes"][0]["projects"][0]["transform"] == {"formulas": {"b": formula}}


def test_a_stored_one_still_runs_and_holds_up_no_other_edit(site, monkeypatch):
    keys = {"transform": "{formulas: {b: \"'&[yyyy]'\"}}", "exports": "[out/a.csv]"}
    site.write("inbox/a.csv", "a\n1\n")
    with monkeypatch.context() as earlier:
        earlier.setattr(placeholders, "_kind_of", lambda found: None)
        site.define(**keys)

    site.define(**keys, max_rejects="1")
    site.run()

    assert site.rows("out/a.csv") == [["a", "b"], ["1", "&[yyyy]"]]
    with pytest.raises(SettingError, match="not filled in"):
        site.define(**keys | {"exports": "['out/${run.id}.csv']"})
