"""Workers that were killed in the middle of an action."""

from tests.upgrade.scene import TO_TABLE, scene

DELIVERED = {"copy": [("1",), ("2",)]}
ARCHIVED = {"archive/a.csv": ["id", "1"], "archive/b.csv": ["id", "2"]}
NOTE_A_CALL = "{command: [sh, -c, 'echo called >> HERE/calls']}"


def kill_in_action(s, action, step, passing=0):
    s.define(f"{{exports: [{TO_TABLE}], after: [{action}]}}")
    s.write("in/a.csv", "id", "1")
    s.write("in/b.csv", "id", "2")
    s.run_old(kill_at=step, passing=passing)


@scene
def a_move_under_way(s):
    count = "{command: [sh, -c, 'echo $0 >> HERE/moved', '${archive.count}']}"
    kill_in_action(s, f"{{name: archive, move: input, to: HERE/archive/}}, {count}", "after move")
    assert s.inputs() == ["b.csv"]
    yield
    s.ends()
    s.expect(DELIVERED | ARCHIVED | {"moved": ["2"]})
    assert s.inputs() == []


@scene
def a_copy_with_one_draft_left(s):
    kill_in_action(s, "{copy: input, to: HERE/archive/}", "after move")
    assert s.has_draft()
    yield
    s.finishes_with(DELIVERED | ARCHIVED)


@scene
def a_cancelled_copy_that_is_being_tidied_up(s):
    kill_in_action(s, "{copy: input, to: HERE/archive/}", "before move")
    s.old.press(button="cancel", job=s.job)
    s.old.rescue(job=s.job)
    tidying = s.old.jobs()[-1]["id"]
    s.work(job=tidying, kill_at="before delete")
    assert s.has_draft()
    yield
    s.job_ends(job=tidying)
    s.expect(DELIVERED)
    s.press("restart")
    s.finishes_with(DELIVERED | ARCHIVED)


@scene
def a_delete_under_way(s):
    kill_in_action(s, "{delete: input}", "after delete")
    assert s.inputs() == ["b.csv"]
    yield
    s.ends()
    s.expect(DELIVERED)
    assert [name.rpartition("-")[2] for name in s.inputs()] == ["1.deleted"]


@scene
def a_statement_after_its_commit(s):
    s.sql("CREATE TABLE HERE.notes (staged INTEGER)")
    action = "{connection: db, sql: 'INSERT INTO HERE.notes VALUES (${rows.staged})'}"
    kill_in_action(s, action, "before record done", passing=1)
    s.expect(DELIVERED | {"notes": [(2,)]})
    yield
    s.finishes_with(s.expected)


@scene
def a_command_that_had_started(s):
    kill_in_action(s, NOTE_A_CALL, "before record done", passing=1)
    yield
    s.job_ends("doubt")
    s.press("resolve", it_happened=True)
    s.finishes_with(DELIVERED | {"calls": ["called"]})


@scene
def a_command_in_doubt(s):
    kill_in_action(s, NOTE_A_CALL, "after record prepared", passing=1)
    s.old.rescue(job=s.job)
    s.work()
    assert s.old_states() == ["doubt"]
    yield
    s.job_ends("doubt")
    s.press("resolve", it_happened=False)
    s.finishes_with(DELIVERED | {"calls": ["called"]})


@scene
def an_action_that_needs_what_came_before(s):
    actions = """
        {name: archive, move: input, to: HERE/archive/},
        {command: [sh, -c, 'echo $0 $1 $2 >> HERE/calls', '${archive.count}', '${rows.read}', '${outputs.table.rows}']}
    """
    kill_in_action(s, " ".join(actions.split()), "after record done", passing=1)
    yield
    s.ends()
    s.expect(DELIVERED | ARCHIVED | {"calls": ["2 2 2"]})


@scene
def actions_after_a_failure_that_are_still_queued(s):
    s.define(f"{{exports: [{TO_TABLE}], on_failure: [{NOTE_A_CALL}]}}")
    s.write("in/a.csv", "id,name", "1")
    s.run_old(jobs=1)
    assert s.old_states() == ["suspended", "queued"]
    yield
    s.ends("failed")
    s.write("in/a.csv", "id,name", "1,one")
    s.today.post(f"runs/{s.run}/restart")
    s.finishes_with({"copy": [("1", "one")], "calls": ["called"]})
