"""A layout that is proposed for one file of a report reads that file, and the next one."""

import json

import pytest
import yaml
from django.core.management import call_command

from exports.common.shapes import dump
from processes.extract.contract import Limits
from processes.extract.suggest import suggest_checks
from tests.processes.extract.report.judging import proposed, rows_and_rejects, source_of, styles, words_and_rejects
from tests.support.reports import printed

STYLES = styles()


def test_most_generated_reports_are_exactly_right_and_none_is_wrong_without_a_reject(tmp_path):
    seeds, exact = range(32), 0
    for seed in seeds:
        sample, later = printed(seed), printed(seed, edition=1)
        layout = proposed(tmp_path, sample.text)
        read = [rows_and_rejects(tmp_path, each.text, layout) for each in (sample, later)]
        for report, (rows, rejects) in zip((sample, later), read, strict=True):
            assert rejects or rows == report.rows, seed
        is_named = list(layout.fields)[-len(sample.names) :] == sample.names
        exact += is_named and not any(rejects for _, rejects in read)
    assert exact >= 0.9 * len(seeds)


@pytest.mark.parametrize("name", STYLES)
def test_each_style_of_report_is_read_exactly_from_a_later_file_too(tmp_path, name):
    count, files = STYLES[name]
    layout = proposed(tmp_path, files[0][0])
    assert [words_and_rejects(tmp_path, text, layout) for text, _ in files] == [(rows, []) for _, rows in files]
    assert len(layout.fields) == count


@pytest.mark.parametrize("seed", [0, 3])
def test_the_proposed_checks_pass_the_next_file_and_hold_one_that_lacks_a_row(site, tmp_path, seed):
    sample, later = printed(seed), printed(seed, edition=1)
    layout = proposed(tmp_path, sample.text)
    checks = suggest_checks(source_of(tmp_path, sample.text), layout, Limits())
    site.define(
        input="inbox/*", layout=json.dumps(dump(layout)), checks=json.dumps(checks), exports="[{path: '&[job].csv'}]"
    )
    site.write("inbox/a.txt", later.text)
    whole = site.run().jobs.get()
    assert (whole.error, whole.held_for, len(whole.checks)) == ("", "", len(checks))

    site.write("inbox/a.txt", later.text.replace(later.row_texts[1], "", 1))
    assert site.run().jobs.get().held_for == "check"


def test_suggest_prints_the_checks_as_comments_below_the_layout(tmp_path, capsys):
    source = source_of(tmp_path, STYLES["payslips"][1][0][0])
    call_command("suggest", source.path)
    printed = capsys.readouterr().out
    comments = [line[2:] for line in printed.splitlines() if line.startswith("# ")]

    assert yaml.safe_load(printed)["record_type"] == "report"
    assert yaml.safe_load("\n".join(comments[1:]))["checks"] == [
        {"total": 'sum("This period")', "by": ["Employee"], "equals": {"trailer_column": "Net pay This period"}}
    ]


@pytest.mark.parametrize("figure", ["1,545.01", "1,545.00*"])
def test_a_total_that_does_not_add_up_or_cannot_be_read_is_no_check(tmp_path, figure):
    text = STYLES["payslips"][1][0][0].replace("1,545.00", figure)
    assert suggest_checks(source_of(tmp_path, text), proposed(tmp_path, text), Limits()) == []


def test_a_balance_in_unknown_words_is_no_row(tmp_path):
    text, rows = STYLES["huvudbok"][1][0]
    text = text.replace("Ingående balans", "Vid årets start").replace("Utgående saldo", "Vid årets slut")
    assert words_and_rejects(tmp_path, text, proposed(tmp_path, text))[0] == rows
