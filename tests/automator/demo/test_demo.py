import sqlite3
from contextlib import closing

import openpyxl

from automator.demo import install_demo
from processes.models import Process, Run
from tests.support.server import wait_for


def test_the_demo_has_run_when_the_address_is_printed_and_takes_any_csv(live):
    server = live.serve("--demo", workers=2)

    assert set(Run.objects.values_list("process__name", "trigger", "state")) == {
        ("bank-debits", "backfill", "succeeded"),
        ("bank-debits", "monitor", "succeeded"),
        ("csv-to-excel", "monitor", "succeeded"),
        ("daily-sales", "schedule", "succeeded"),
        ("mainframe-settlement", "monitor", "succeeded"),
        ("supplier-prices", "monitor", "failed"),
    }
    assert "on request" in Run.objects.get(state="failed").error
    with closing(sqlite3.connect(live.files / "demo/warehouse.sqlite3")) as warehouse:
        counts = warehouse.execute("SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM payments)").fetchall()
        days = warehouse.execute("SELECT count(DISTINCT day), count(DISTINCT load), max(ledger) FROM debits").fetchall()
    assert (counts, days) == ([(2400, 1500)], [(4, 4, "retail")])
    assert (live.names("demo/mainframe/inbox"), len(live.names("demo/mainframe/archive"))) == ([], 1)
    assert f"Drop a CSV file into {live.files / 'demo' / 'drop'}\n" in server.output

    live.write("demo/drop/Q1 [final].CSV", "\ufeffOrt;Betrag\r\nKöln;007\r\n")
    live.write("demo/drop/nothing today.csv", "id,name\n")

    workbooks = ["Q1 [final].xlsx", "nothing today.xlsx", "stock.xlsx"]
    wait_for(lambda: live.names("demo/workbooks") == workbooks, "the workbooks")
    sheet = openpyxl.load_workbook(live.files / "demo/workbooks/Q1 [final].xlsx").active
    assert list(sheet.values) == [("Ort", "Betrag"), ("Köln", "007")]


def test_a_second_start_adds_nothing_and_keeps_edits(site):
    site.define("daily-sales", process="description: Mine.")
    install_demo()
    site.define("csv-to-excel", process="description: Edited.")
    Process.objects.get(name="supplier-prices").delete()
    (site.files / "demo/drop/stock.csv").unlink()

    install_demo()

    assert [process.name for process in Process.objects.all()] == [
        "bank-debits",
        "csv-to-excel",
        "daily-sales",
        "mainframe-settlement",
    ]
    assert [process.description for process in Process.objects.all()[1:3]] == ["Edited.", "Mine."]
    assert site.names("demo/drop") == []
