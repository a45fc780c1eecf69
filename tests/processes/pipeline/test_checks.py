"""The checks of a file's value, of groups, and of what is usual."""

import pytest

from processes.operations.controls import release_job
from tests.support.reading import workbook

APPEND = "[{path: all.csv, if_exists: append}]"
HEADER_CHECK = r"[{value: _business_date, equals: {header: '^H\W(\d{8})'}}]"
FIXED = "record_type: fixed_width_text, columns: {id: {offset: 0, width: 2}}"
REPORT = r"""{{record_type: report, detail: '^(?P<branch>\d+) +(?P<debit>\S+)$',
  fields: {{debit: decimal, branch: integer}},
  footers: ['^Branch {footer} +(?P<branch_debit>\S+)', '^All +(?P<all>\S+)']}}"""


def job_for(site, name, content, **keys):
    site.define(input="inbox/*", **{"exports": APPEND} | keys)
    site.write(f"inbox/{name}", content)
    return site.run().jobs.get()


@pytest.mark.parametrize(
    ("name", "layout", "content"),
    [
        ("a.csv", "{num_header_lines: 2}", "H,{}\r\nid,name\r\n1,H 20200101\r\n"),
        ("a.csv", "{header: {pattern: ^H}, headers: [id, name]}", "H,{}\n"),
        ("a.txt", f"{{{FIXED}, num_header_lines: 1}}", "H {}\n01\n"),
        ("a.txt", f"{{{FIXED}, header: {{pattern: ^H}}}}", "H {}\n01\n"),
        ("a.txt", r"{record_type: report, detail: '^(?P<id>\d+)$', ignore: [^H]}", "H {}\n1\nH 20200101\n"),
        ("a.xlsx", "{num_header_lines: 2}", None),
    ],
)
@pytest.mark.parametrize("day", ["20270104", "20270103"])
def test_the_header_must_have_the_business_date(site, clock, name, layout, content, day):
    content = content.format(day) if content else workbook([[f"H {day}"], ["id", "name"], [1, "a"]])
    job = job_for(site, name, content, layout=layout, checks=HEADER_CHECK)
    passed = day == "20270104"
    message = f"inbox/{name}: _business_date is 2027-01-04, {'and' if passed else 'but'} the header says {day}."
    assert (job.held_for, job.checks[0]["message"]) == ("" if passed else "check", message)


def test_a_value_cannot_be_a_row_s(site):
    assert "differs from row to row" in job_for(site, "a.csv", "id\n1\n", checks="[{value: id, equals: 1}]").error


@pytest.mark.parametrize(
    ("footer", "lines", "message"),
    [
        ("total", "01 1|01 2|Branch total 3|02 4|Branch total 4|01 5|Branch total 5|All 12", "in each of 3 groups"),
        (
            "total",
            "01 1|01 2|Branch total 4|02 4|Branch total 3|All 7",
            "2 of 2 groups fail. For branch = 1, sum(debit) is 3.00, but the footer on line 3 says 4.",
        ),
        ("total", "01 1|Branch total 1|Branch total 4", "The footer on line 3 has no rows, but"),
        ("total", "01 1|Branch total 1|02 4", "For branch = 2, sum(debit) is 4.00, but it has no footer"),
        ("total", "01 4|02 4|Branch total 4", "is also that of the group before"),
        (r"(?P<branch>\d+)", "01 1|10 4|01 2|Branch 010 4|Branch 001 3|Branch 002 0", "in each of 3 groups"),
        (r"(?P<branch>\d+)", "01 1|10 4|Branch 010 1|Branch 001 4", "2 of 2 groups fail"),
    ],
)
def test_each_group_is_balanced_against_its_own_footer(site, footer, lines, message):
    checks = "[{total: 'sum(debit)', by: [branch], equals: {trailer_column: branch_debit}}]"
    job = job_for(site, "a.txt", lines.replace("|", "\n"), layout=REPORT.format(footer=footer), checks=checks)
    assert message in job.checks[0]["message"]
    assert job.held_for == ("" if "in each of" in message else "check")


def test_groups_are_also_held_to_a_column_of_their_rows_and_to_fixed_figures(site):
    checks = (
        "[{total: 'count(*)', by: [branch], equals: {header_column: n}}, {total: 'count(*)', by: [branch], at_most: 2}]"
    )
    job = job_for(site, "a.csv", "branch,n\na,2\na,2\nb,2\n", checks=checks)
    assert [check["passed"] for check in job.checks] == [False, True]
    assert "For branch = 'b', count(*) is 1, but its n says 2." in job.error


def test_a_total_must_be_near_the_median_once_there_are_five_loads(site):
    checks = "[{total: 'sum(amount::int)', near_usual: 50%}]"
    for number, amount in enumerate([100, 9000, 90, 1, 110, 150]):
        assert job_for(site, f"{number}.csv", f"id,amount\n{number},{amount}\n", checks=checks).state == "succeeded"

    job = job_for(site, "6.csv", "id,amount\n6,52\n", checks=checks)

    assert job.checks[0]["message"] == (
        "inbox/6.csv: sum(amount::int) is 52, but it must be within 50% of 105, the median of the last 6 loads."
    )
    release_job(job, reason="A holiday.")
    site.settle()
    assert (
        "of 100, the median of the last 7"
        in job_for(site, "7.csv", "id,amount\n7,50\n", checks=checks).checks[0]["message"]
    )


def test_the_usual_count_is_known_from_before_the_check_was_added(site):
    for number in range(5):
        site.write(f"inbox/{number}.csv", f"id\n{number}1\n{number}2\n{number}3\n")
    job_for(site, "empty.csv", "id\n")
    assert job_for(site, "a.csv", "id\n7\n", checks="[{total: 'count(*)', near_usual: 50%}]").held_for == "check"


BY_BRANCH = "[{total: 'sum(debit)', by: [branch], equals: {trailer_column: branch_debit}}]"
CSV_TRAILER = "{pattern: '^T,', headers: [null, branch, branch_debit]}"
CSV = "headers: [record, branch, debit], fields: {debit: decimal}"
COLUMNS = "columns: {{branch: {{offset: 2, width: 2}}, {}: {{offset: 5, width: 1, data_type: zoned_decimal}}}}"
FIXED_TRAILER = f"group_trailers: [{{pattern: ^T, {COLUMNS.format('branch_debit')}}}], {COLUMNS.format('debit')}"


@pytest.mark.parametrize(
    "layout",
    [
        f"{{record_type: delimited, {CSV}, group_trailers: [{CSV_TRAILER}]}}",
        f"{{record_type: delimited, {CSV}, select: {{record: D}}, group_trailers: [{CSV_TRAILER}]}}",
        f"{{record_type: fixed_width_text, {FIXED_TRAILER}}}",
        f"{{record_type: fixed_width_binary, record_width: 7, {FIXED_TRAILER}}}",
    ],
)
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("D,01,1 D,01,2 T,01,3 D,02,0 T,02,0", "in each of 2 groups"),
        ("D,01,1 D,01,2 T,01,4 D,02,4 T,02,3", "2 of 2 groups fail"),
        ("D,01,1 T,01,1 D,02,4", "it has no footer"),
    ],
)
def test_a_group_of_records_is_balanced_against_its_trailer(site, layout, lines, message):
    job = job_for(site, "a.txt", lines.replace(" ", "\n") + "\n", layout=layout, checks=BY_BRANCH)
    assert message in job.checks[0]["message"]
    assert (job.rows_staged, job.held_for) == (lines.count("D"), "" if "in each of" in message else "check")


@pytest.mark.parametrize(
    ("key", "lines", "error"),
    [
        (f"trailer: {CSV_TRAILER}", "D,01,1 D,01,2 T,01,3", ""),
        (f"trailer: {CSV_TRAILER}", "D,01,1 D,01,2 T,01,4", "but the file's trailer says 4"),
        (f"trailer: {CSV_TRAILER}", "D,02,1 D,01,3 T,01,3", "lacks `group_trailers`"),
        (f"group_trailers: [{CSV_TRAILER}]", "D,01,1 T,01 D,02,1", "The group trailer on line 2 cannot be read"),
    ],
)
def test_a_file_s_trailer_serves_one_group_and_a_bad_group_trailer_fails_the_file(site, key, lines, error):
    job = job_for(site, "a.csv", lines.replace(" ", "\n"), layout=f"{{{CSV}, {key}}}", checks=BY_BRANCH)
    assert (error in job.error, job.state == "succeeded") == (True, not error)
