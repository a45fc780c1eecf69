import json

import pytest


@pytest.mark.parametrize("has_server", [False, True])
def test_a_load_is_found_and_undone_by_commands(live, has_server):
    live.define(exports="[{path: all.csv, if_exists: append}]")
    live.write("inbox/a.csv", "id\n1\n")
    live.write("inbox/b.csv", "id\n2\n")
    if has_server:
        live.serve()
    assert live.command("run", "orders").returncode == 0
    [load] = json.loads(live.command("loads", "orders", "--file", "a.csv", "--json").stdout)

    tried = live.command("undo", load["id"], "--reason", "Wrong day.", "--dry-run")
    assert (tried.returncode, "all.csv: 1 row is deleted." in tried.stdout) == (0, True)
    assert live.rows("all.csv") == [["id"], ["1"], ["2"]]

    done, again = (live.command("undo", load["id"], "--reason", "Wrong day.") for _ in range(2))

    assert (done.returncode, live.rows("all.csv")) == (0, [["id"], ["2"]])
    assert (again.returncode, "has been undone already" in again.stderr) == (1, True)
    assert live.command("loads").stdout.splitlines()[-1].split()[4:] == ["undone", "1", "all.csv", "(taken", "back)"]
