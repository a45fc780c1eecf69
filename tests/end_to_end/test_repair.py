from processes.models import Load
from tests.processes.loads.settings import APPEND, TYPED


def test_a_suspended_file_is_repaired_by_commands_with_no_server_and_only_once(live, tmp_path):
    live.define(layout=TYPED, exports=f"[{APPEND}]")
    live.write("inbox/a.csv", "id,amount\n1,1\n2,two\n")
    assert live.command("run", "orders").returncode == 1
    load, file = Load.objects.get(), tmp_path / "rejects.csv"
    file.write_text(live.command("rejects", load.pk).stdout.replace("2,two", "2,2"), encoding="utf-8")

    done, again = (live.command("repair", load.pk, file, "--reason", "It is 2.") for _ in range(2))

    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Line 3: '2,two' -> '2,2'")
    assert (again.returncode, "nothing was delivered" in again.stdout) == (0, True)
    assert live.rows("all.csv")[1:] == [["1", "1"], ["2", "2"]]
