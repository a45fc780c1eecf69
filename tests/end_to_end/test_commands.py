import json
import os
import socket
import subprocess

import openpyxl
import pytest

from processes.models import Node, Run
from tests.support.server import MANAGE

DEFINITION = """
processes:
  - name: orders
    size_check: {times: 1, every: 50ms}
    projects:
      - input: {path: inbox/*.csv}
        layout: {num_header_lines: 1, fields: {amount: {type: decimal, scale: 2}}}
        exports: [{path: "out/&[yyyy]&[mm]&[dd].csv"}]
"""


@pytest.fixture
def automator(tmp_path):
    """In a home that does not exist yet, under an ASCII locale."""

    def automator(*arguments):
        environment = {key: value for key, value in os.environ.items() if key != "DATABASE_URL"}
        environment |= {"AUTOMATOR_HOME": str(tmp_path / "home"), "LC_ALL": "C"}
        done = subprocess.run(
            [*MANAGE, *arguments], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", timeout=120
        )
        assert "Traceback" not in done.stderr
        return done

    return automator


def test_from_a_definition_to_a_run_with_no_server(automator, tmp_path):
    (tmp_path / "orders.yaml").write_text(DEFINITION)
    assert automator("apply", "orders.yaml", "--dry-run").stdout == "Would create process orders\n"
    assert automator("apply", "orders.yaml").stdout == "Created process orders\n"
    files = tmp_path / "home/files"
    (files / "inbox").mkdir()
    (files / "inbox/a.csv").write_text("amount,name\n1.5,Zoë\nmuch,x\n", encoding="utf-8")

    failed = automator("run", "orders")
    assert (failed.returncode, "inbox/a.csv, line 3, column 'amount': 'much'" in failed.stderr) == (1, True)

    (files / "inbox/a.csv").write_text("amount,name\n1.5,Zoë\n", encoding="utf-8")
    assert automator("run", "orders", "--no-wait", "--as-of", "2026-02-02").returncode == 0
    done = automator("run", "orders", "--json", "--as-of", "2026-02-03")
    run = json.loads(done.stdout)
    assert (done.returncode, run["state"], run["trigger"], run["jobs"][0]["attempts"]) == (0, "succeeded", "manual", 1)
    assert run["rows"] == {"read": 1, "filtered": 0, "rejected": 0, "staged": 1}
    assert (files / "out/20260203.csv").read_text(encoding="utf-8") == "amount,name\n1.50,Zoë\n"
    assert [each["state"] for each in json.loads(automator("runs", "--json").stdout)] == [
        "succeeded",
        "succeeded",
        # The mended file has taken the place of this run's.
        "cancelled",
    ]
    assert len(automator("runs", "orders", "--limit", "1").stdout.splitlines()) == 2

    (tmp_path / "dump.yaml").write_text(automator("dump").stdout)
    assert automator("apply", "dump.yaml").stdout == "No changes.\n"
    assert [(tmp_path / "home" / name).stat().st_mode & 0o077 for name in ("secret_key", "automator.sqlite3")] == [0, 0]


def test_mistakes_get_status_2_and_a_sentence(automator, tmp_path):
    (tmp_path / "bad.yaml").write_text(DEFINITION.replace("scale", "scael"))
    (tmp_path / "a.csv").write_text("id\n1\n")
    for arguments, message in [
        (
            ["apply", "bad.yaml"],
            "processes[0].projects[0].layout.fields.amount.scael: Unknown key. Did you mean 'scale'?",
        ),
        (["apply", "absent.yaml"], "there is no file absent.yaml"),
        (["run", "orders"], "There is no process named 'orders'"),
        (["qcluster", "--queue", "defualt"], "Did you mean 'default'?"),
        (["convert", "a.csv", "a.pdf"], "does not tell the format"),
        (["convert", "a.csv", "a.csv"], "is the input itself"),
        (["convert", "a.csv", "b.csv", "--rejects", "b.csv"], "is the output itself"),
        (["sevre"], "'sevre' is not a command"),
    ]:
        done = automator(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr


def test_convert_needs_no_home_and_keeps_text_as_text(automator, tmp_path):
    (tmp_path / "in.CSV").write_text("Report\n\nid;name\n007;Zoë\n", encoding="utf-8-sig")
    assert automator("convert", "in.CSV", "-").stdout == "id,name\n007,Zoë\n"
    assert automator("convert", "in.CSV", "out/book.xlsx").returncode == 0
    sheet = openpyxl.load_workbook(tmp_path / "out/book.xlsx")["book"]
    assert (list(sheet.values), (tmp_path / "home").exists()) == ([("id", "name"), ("007", "Zoë")], False)


def test_convert_takes_a_suggested_layout_and_writes_nothing_past_its_rejects(automator, tmp_path):
    (tmp_path / "sample.csv").write_text("id,amount\n1,2.50\n")
    (tmp_path / "layout.yaml").write_text(automator("suggest", "sample.csv").stdout)
    (tmp_path / "in.csv").write_text("id,amount\n1,2.5\n2,=much\n")
    arguments = ["convert", "in.csv", "out.jsonl", "--layout", "layout.yaml", "--rejects", "rejects.csv"]

    assert (automator(*arguments).returncode, (tmp_path / "out.jsonl").exists()) == (1, False)
    assert (tmp_path / "rejects.csv").read_text().splitlines()[1].startswith("in.csv,3,,amount,")
    assert automator(*arguments, "--max-rejects", "1").returncode == 0
    assert (tmp_path / "out.jsonl").read_text().replace(" ", "") == '{"id":1,"amount":2.50}\n'


def test_convert_points_to_suggest_for_a_report_whether_or_not_its_commas_cause_rejects(automator, tmp_path):
    for amount, status in (("900.00", 0), ("1,200.00", 1)):
        (tmp_path / "in.txt").write_text(f"Name      Amount\nAl         17.50\nBo         12.50\nCy  {amount:>12}\n")
        done = automator("convert", "in.txt", "-")
        assert (done.returncode, "`automator suggest`" in done.stderr) == (status, True)
    (tmp_path / "in.txt").write_text("Name\nAl Smith\nBo  Jones\nCy Young\n")
    assert automator("convert", "in.txt", "-").stderr == ""


def test_a_port_in_use_is_named(automator):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = automator("serve", "--port", str(taken.getsockname()[1]))
    assert (done.returncode, "give another --port" in done.stderr) == (1, True)


@pytest.mark.queue
def test_run_leaves_the_work_to_a_server_that_is_alive(live):
    live.write("inbox/a.csv", "amount\n1\n")
    live.apply(DEFINITION)
    server = live.serve()
    assert live.command("run", "orders").returncode == 0
    assert Run.objects.get().jobs.get().worker.endswith(f":{server.workers()[0].pid}")
    assert Node.objects.count() == 2


def test_a_database_file_that_is_none_and_a_reader_that_has_left_show_no_traceback(automator, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/automator.sqlite3").write_text("These are not the pages of a database. " * 50)
    done = automator("runs")
    assert (done.returncode, "Automator's own database" in done.stderr) == (1, True)

    environment = os.environ | {"AUTOMATOR_HOME": str(tmp_path / "home")}
    with subprocess.Popen([*MANAGE, "help"], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as asked:
        asked.stdout.close()
        assert (asked.stderr.read(), asked.wait()) == (b"", 0)
