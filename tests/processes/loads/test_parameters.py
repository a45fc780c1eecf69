import pytest

from exports.common.errors import SettingError
from processes.alerts.deadlines import check_deadlines
from processes.models import Load, Run, Status
from processes.operations.controls import restart_run
from tests.support.sources import connect, fill, query_input

BRANCH = "parameters: {branch: {default: '001', choices: ['001', '002']}}"
STAMPED = "{formulas: {branch: _params.branch}}"
APPEND = "[{path: all.csv, if_exists: append}]"


def lines(site, path="all.csv"):
    return [" ".join(row) for row in site.rows(path)[1:]]


@pytest.mark.parametrize("keys", ["", "hash_name: seen"])
def test_a_file_is_one_load_for_each_value_and_each_is_undone_alone(site, desk, keys):
    site.define(process=BRANCH, input=f"{{path: inbox/a.csv, {keys}}}", transform=STAMPED, exports=APPEND)
    desk.drop("a", "1:10")

    states = [site.run(given=given).state for given in ({}, {"branch": "002"}, {"BRANCH": "001"}, {"branch": "002"})]

    assert (states, lines(site)) == (["succeeded", "succeeded", "skipped", "skipped"], ["1 10 001", "1 10 002"])
    second = Load.objects.latest("id")
    assert second.parameters == {"branch": "002"}
    desk.undo(second)
    assert lines(site) == ["1 10 001"]


def test_a_mended_file_corrects_only_the_load_with_its_values(site, desk):
    site.define(process=BRANCH, transform=STAMPED, exports=APPEND)
    desk.drop("a", "1:10 2:20 3:30")
    desk.run(given={"branch": "002"})
    desk.run()
    desk.drop("a", "1:10 2:20 3:33")

    desk.release(desk.run(given={"branch": "002"}), "replace")

    assert lines(site) == ["1 10 001", "2 20 001", "3 30 001", "1 10 002", "2 20 002", "3 33 002"]


@pytest.mark.parametrize("keys", ["", "hash_name: seen"])
def test_adding_and_removing_a_parameter_makes_no_old_file_new(site, desk, keys):
    plain = {"input": f"{{path: inbox/*.csv, {keys}}}", "exports": APPEND}
    site.define(transform="{formulas: {branch: \"'001'\"}}", **plain)
    desk.drop("a", "1:10")
    desk.run()
    site.define(process=BRANCH, transform=STAMPED, **plain)
    desk.drop("b", "2:20")
    desk.run()
    site.define(transform="{formulas: {branch: \"'001'\"}}", **plain)
    assert (site.run().state, desk.rows()) == ("skipped", "1:10 2:20")


def test_a_value_that_some_appending_export_does_not_show_doubles_nothing(site, desk):
    site.define(
        process=BRANCH,
        exports="[{path: all.csv, if_exists: append}, {path: '&[params.branch].csv', if_exists: append}]",
    )
    desk.drop("a", "1:10")
    desk.run()
    assert (site.run(given={"branch": "002"}).state, desk.rows()) == ("skipped", "1:10")


def test_another_branch_s_run_does_not_meet_the_deadline(site, desk, clock):
    site.define(process=f"{{{BRANCH}, due_by: '0 9 * * *'}}", transform=STAMPED, exports=APPEND)
    desk.drop("a", "1:10")
    desk.run(given={"branch": "002"})
    clock.move_to("2027-01-04 09:01Z")
    check_deadlines()
    assert Status.objects.get().late_since
    desk.run()
    assert not Status.objects.get().late_since


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_values_are_bound_with_their_types_and_never_read_as_sql(site, request, kind):
    connect(db=(database := request.getfixturevalue(kind)))
    fill(database, (3, "x"))
    database.execute("INSERT INTO source VALUES (1, 'it''s'), (2, 'it''s')")
    site.define(
        process="parameters: {name: text, least: integer, rate: decimal, day: date, is_final: boolean}",
        input=query_input(
            query="SELECT id FROM source WHERE name = &[params.name] AND id >= &[params.least] "
            "AND id < 9 * &[params.rate]"
        ),
        transform="{formulas: {net: 'id * _params.rate', next: '_params.day + 1', open: 'not _params.is_final'}}",
        exports="[{path: '&[params.name].csv', allow_empty: true}]",
    )
    given = {"name": "it's", "least": "2", "rate": "1.50", "day": "2027-01-31", "is_final": "yes"}

    run = site.run(given=given)
    site.run(given=given | {"name": "x' OR '1'='1"})

    assert run.parameters == given | {"rate": "1.5", "is_final": "true"}
    assert (lines(site, "it's.csv"), lines(site, "x' OR '1'='1.csv")) == (["2 3.0 2027-02-01 false"], [])


def test_remembered_rows_are_remembered_for_each_value(site, db_):
    fill(db_, (1, "a"))
    site.define(process=BRANCH, input=query_input("key: [id], hash_name: seen"), transform=STAMPED, exports=APPEND)
    for branch in ("001", "002", "001", "002"):
        site.run(given={"branch": branch})
    assert lines(site) == ["1 a 001", "1 a 002"]


def test_restarts_and_continuations_keep_the_values(site, desk):
    source = "{path: 'inbox/&[params.branch]/*.csv', items_per_run: {size: 1, queue_next_run: true}}"
    site.define(process=BRANCH, input=source, transform=STAMPED, exports=APPEND)
    run = site.run(given={"branch": "002"})
    assert "inbox/002/*.csv" in run.error
    desk.drop("002/a", "1:10")
    desk.drop("002/b", "2:20")

    restart_run(run)
    site.settle()

    assert (Run.objects.count(), lines(site)) == (2, ["1 10 002", "2 20 002"])


def test_a_value_is_no_option_of_a_command_and_leads_out_of_no_folder(site, desk):
    site.define(
        process="parameters: {word: text}",
        prerequisites="[{command: [echo, '&[params.word]']}]",
        input="'inbox/&[params.word]/a.csv'",
    )
    desk.drop("--help/a", "1:10")
    assert "would take '--help' for an option" in site.run(given={"word": "--help"}).error
    assert "would leave its location" in site.run(given={"word": ".."}).error


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "parameters.count: This has no default"),
        ({"count": "many"}, "Expected a whole number"),
        ({"count": ""}, "Give a value"),
        ({"count": 1, "branch": "3"}, "Choose from: 001, 002"),
        ({"count": 1, "brunch": "001"}, "Did you mean 'branch'"),
    ],
)
def test_a_wrong_value_starts_no_run(site, given, message):
    site.define(process="parameters: {count: integer, branch: {default: '001', choices: ['001', '002']}}")
    with pytest.raises(SettingError, match=message):
        site.start(given=given)
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("process", "path", "message"),
    [
        (BRANCH, "&[params.brunch].csv", "no parameter 'brunch'"),
        ("parameters: {a b: text}", "a.csv", "starts with a letter"),
        ("parameters: {day: {type: date, default: soon}}", "a.csv", "Expected a date"),
        ("parameters: {size: {default: c, choices: [a, b]}}", "a.csv", "not a choice"),
        ("{schedules: ['0 6 * * *'], parameters: {branch: text}}", "a.csv", "cannot ask for a value"),
    ],
)
def test_a_definition_that_could_not_run_is_refused(site, process, path, message):
    with pytest.raises(SettingError, match=message):
        site.define(process=process, input=f"{{path: '{path}'}}")


TELLING = """
    from processes.handlers import JobChain

    class Tell(JobChain):
        key = "tell"

        def split(self):
            return [] if self.data else [{"leaf": 1}]

        def map(self):
            return repr((self.business_date, self.parameters))

        def reduce(self, results):
            return results[0]
"""


@pytest.mark.parametrize(
    ("rule", "keys", "day"),
    [
        ("{offset: -1}", {"handler": "tell"}, "2027, 1, 3"),
        ("{from_name: '%Y%m%d'}", {"after": "[{handler: tell}]"}, "2026, 12, 30"),
    ],
)
def test_a_handler_and_its_sub_tasks_have_the_date_and_the_values(site, desk, rule, keys, day):
    site.handlers(TELLING)
    site.define(process=f"{{business_date: {rule}, parameters: {{Days: integer}}}}", **keys)
    desk.drop("20261230", "1:10")
    run = site.run(given={"days": "3"})
    assert run.jobs.filter(handler="tell").earliest("id").result == f"(datetime.date({day}), {{'Days': 3}})"
