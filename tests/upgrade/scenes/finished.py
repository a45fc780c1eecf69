"""Work that had ended, and what is remembered of it."""

from decimal import Decimal

from tests.support.server import wait_for
from tests.upgrade.scene import TO_FILE, TO_TABLE, scene


@scene
def two_finished_runs(s):
    s.define(f"""
        layout: {{num_header_lines: 1, fields: {{id: text, amount: {{type: decimal, scale: 2}}}}}}
        max_rejects: 1
        exports: [{TO_FILE}, {TO_TABLE}]
    """)
    s.write("in/a.csv", "id,amount", "1,1.50", "2,much")
    s.run_old("succeeded")
    first = s.run
    s.write("in/b.csv", "id,amount", "3,2.25")
    s.run_old("succeeded")
    yield
    assert s.ends(run=first)["rows"] == {"read": 2, "filtered": 0, "rejected": 1, "staged": 1}
    assert "much" in s.today.page(f"processes/run/{first}/")
    s.write("in/a once more.csv", "id,amount", "1,1.50", "2,much")
    s.finishes_with(
        {"out/all.csv": ["id,amount", "1,1.50", "3,2.25"], "copy": [("1", Decimal("1.50")), ("3", Decimal("2.25"))]}
    )


@scene
def monitored_files(s):
    """It overwrites, so only the monitor's own memory keeps a file from being taken twice."""
    s.define("exports: ['HERE/out/&[input.name]']", process="monitoring: true")
    s.write("in/a.csv", "id", "1")
    wait_for(lambda: s.old.scan() or s.old.runs(process=s.name))
    s.work()
    s.expect({"out/a.csv": ["id", "1"]})
    (s.folder / "out/a.csv").unlink()
    s.write("in/b.csv", "id", "2")
    wait_for(lambda: s.old.scan() or len(s.old.runs(process=s.name)) == 2)
    yield
    s.write("in/c.csv", "id", "3")
    wait_for((s.folder / "out/c.csv").exists)
    assert [run["state"] for run in s.rest()] == ["succeeded"] * 3
    s.expect({"out/b.csv": ["id", "2"], "out/c.csv": ["id", "3"]})


@scene
def an_alert_in_the_outbox(s):
    s.define(f"exports: [{TO_FILE}]", process=f"alerts: [{{when: [succeeded], webhook: '{s.web.url}/HERE'}}]")
    s.write("in/a.csv", "id", "1")
    s.run_old("succeeded")

    def sent():
        return [request.json["event"] for request in s.web.requests if request.path == f"/{s.name}"]

    assert sent() == []
    yield
    wait_for(sent)
    s.finishes_with({"out/all.csv": ["id", "1"]})
    assert sent() == ["succeeded"]
