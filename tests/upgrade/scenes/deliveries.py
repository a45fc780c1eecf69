"""Workers that were killed in the middle of their exports."""

import openpyxl

from tests.upgrade.scene import TO_FILE, TO_TABLE, scene

ONE_PROJECT_AFTER_ANOTHER = "{job_mode: multiple_projects_per_job, prerequisite_retry: {every: 1s, indefinitely: true}}"


def kill_second_run(s, export, step):
    s.define(f"exports: [{export}]")
    s.write("in/a.csv", "id", "1")
    s.run_old("succeeded")
    s.write("in/a.csv", "id", "2", "3", "4")
    s.run_old(kill_at=step)


def kill_between_two_exports(s):
    s.define(f"""
        layout: {{num_header_lines: 1, fields: {{id: integer}}}}
        transform: {{where: id > 1}}
        exports: [{TO_TABLE}, {TO_FILE}]
    """)
    s.write("in/a.csv", "id", "1", "2", "3")
    s.run_old(kill_at="before record pending")
    s.expect({"copy": [(2,), (3,)]})


@scene
def between_two_exports_with_the_input_gone(s):
    kill_between_two_exports(s)
    (s.folder / "in/a.csv").unlink()
    yield
    assert s.ends()["rows"] == {"read": 3, "filtered": 1, "rejected": 0, "staged": 2}
    s.write("in/a.csv", "id", "1", "2", "3")
    s.finishes_with({"copy": [(2,), (3,)], "out/all.csv": ["id", "2", "3"]})


@scene
def between_two_exports_with_the_staged_rows_gone(s):
    kill_between_two_exports(s)
    s.lose_staged_rows()
    yield
    s.finishes_with({"copy": [(2,), (3,)], "out/all.csv": ["id", "2", "3"]})


@scene
def a_draft_that_is_not_yet_prepared(s):
    kill_second_run(s, TO_FILE, "before record prepared")
    assert s.has_draft()
    yield
    s.finishes_with({"out/all.csv": ["id", "1", "2", "3", "4"]})


@scene
def a_replacement_that_is_prepared(s):
    kill_second_run(s, "HERE/out/all.csv", "before rename")
    assert (s.has_draft(), s.contents()["out/all.csv"]) == (True, ["id", "1"])
    yield
    s.ends()
    s.expect({"out/all.csv": ["id", "2", "3", "4"]})


@scene
def a_workbook_that_is_in_place_but_not_recorded(s):
    kill_second_run(s, "{path: HERE/out/all.xlsx, if_exists: append}", "after rename")
    yield
    s.finishes_with({"out/all.xlsx": [("id",), ("1",), ("2",), ("3",), ("4",)]})


@scene
def a_prepared_workbook_whose_target_was_edited(s):
    kill_second_run(s, "{path: HERE/out/all.xlsx, if_exists: append}", "before rename")
    book = openpyxl.load_workbook(s.folder / "out/all.xlsx")
    book.active.append(["by hand"])
    book.save(s.folder / "out/all.xlsx")
    yield
    s.finishes_with({"out/all.xlsx": [("id",), ("1",), ("by hand",), ("2",), ("3",), ("4",)]})


@scene
def half_an_append(s):
    kill_second_run(s, TO_FILE, "halfway")
    assert s.contents()["out/all.csv"] == ["id", "1", "2", "3"]
    yield
    s.finishes_with({"out/all.csv": ["id", "1", "2", "3", "4"]})


@scene
def half_an_append_that_a_later_job_must_settle(s):
    """Today's code has to know the target by the name that the release gave it."""
    s.define(f"exports: [{TO_FILE}]", process="max_attempts: 1")
    s.write("out/all.csv", "id", "1")
    s.write("in/a.csv", "id", "2", "3", "4")
    s.run_old(kill_at="halfway")
    s.old.rescue(job=s.job)
    s.old.press(button="cancel", job=s.old.jobs()[-1]["id"])
    s.write("in/a.csv", "id", "5")
    yield
    s.run_today()
    s.expect({"out/all.csv": ["id", "1", "2", "3", "4", "5"]})
    s.press("restart")
    s.finishes_with(s.expected)


@scene
def a_table_before_its_commit(s):
    kill_second_run(s, TO_TABLE, "after record prepared")
    s.expect({"copy": [("1",)]})
    yield
    s.finishes_with({"copy": [("1",), ("2",), ("3",), ("4",)]})


@scene
def a_table_after_its_commit(s):
    kill_second_run(s, TO_TABLE, "before record done")
    s.expect({"copy": [("1",), ("2",), ("3",), ("4",)]})
    yield
    s.finishes_with(s.expected)


@scene
def a_commit_with_no_ledger(s):
    s.sql("CREATE TABLE HERE.automator_deliveries (of_somebody_else INTEGER)")
    kill_second_run(s, TO_TABLE, "before record done")
    yield
    s.job_ends("doubt")
    s.press("resolve", it_happened=True)
    s.finishes_with({"copy": [("1",), ("2",), ("3",), ("4",)]})


@scene
def an_export_that_was_added_later(s):
    """Each export lacks other files."""
    source = "input: {path: HERE/in/*.csv, hash_name: HERE}"
    s.define(f"{{{source}, exports: [{TO_TABLE}]}}")
    s.write("in/a.csv", "id", "1")
    s.run_old("succeeded")
    s.define(f"{{{source}, exports: [{TO_FILE}, {TO_TABLE}]}}")
    s.write("in/b.csv", "id", "2")
    s.run_old(kill_at="after record prepared", passing=1)
    s.expect({"copy": [("1",)], "out/all.csv": ["id", "1", "2"]})
    yield
    s.finishes_with({"copy": [("1",), ("2",)], "out/all.csv": ["id", "1", "2"]})


@scene
def one_job_in_its_second_project(s):
    s.define(
        f"{{name: first, input: HERE/in/a.csv, exports: [{TO_TABLE}]}}",
        f"{{name: second, input: HERE/in/b.csv, exports: [{TO_FILE}]}}",
        f"{{name: third, input: HERE/in/c.csv, exports: [{TO_TABLE}]}}",
        process=ONE_PROJECT_AFTER_ANOTHER,
    )
    for number, name in enumerate("abc", 1):
        s.write(f"in/{name}.csv", "id", number)
    s.run_old(kill_at="before rename")
    yield
    report = s.finishes_with({"copy": [("1",), ("3",)], "out/all.csv": ["id", "2"]})
    assert (len(report["jobs"]), report["rows"]["staged"]) == (1, 3)


@scene
def one_job_that_waits_for_a_project_with_nothing_new(s):
    """The run has done something, though nothing of that is left for today."""
    s.source()
    s.define(
        f"{{name: first, exports: [{TO_FILE}]}}",
        f"""
        name: second
        input: {{connection: db, query: SELECT * FROM HERE.source, key: [id], hash_name: HERE}}
        prerequisites: [{{file: HERE/in/go}}]
        exports: [{TO_TABLE}]
        """,
        process=ONE_PROJECT_AFTER_ANOTHER,
    )
    s.write("in/a.csv", "id", "1")
    s.run_old("waiting")
    yield
    s.write("in/go")
    s.finishes_with({"out/all.csv": ["id", "1"]})


@scene
def a_job_for_each_file(s):
    s.define(f"{{input: {{path: HERE/in/*.csv, each_file: true}}, exports: [{TO_FILE}]}}")
    for number, name in enumerate("abc", 1):
        s.write(f"in/{name}.csv", "id", number)
    s.run_old(kill_at="before job", passing=1)
    assert s.old_states() == ["succeeded", "running", "waiting"]
    yield
    s.finishes_with({"out/all.csv": ["id", "1", "2", "3"]})
