import io
import json

import pytest
from django.conf import settings
from django.core.management import call_command

from processes.models import Content, Job
from tests.automator.test_api import post
from tests.processes.loads.settings import APPEND, TYPED, table
from tests.support.people import with_token
from tests.support.sources import fill, query_input

pytestmark = pytest.mark.queue


def listed(api, query=""):
    return [(each["file"], each["state"]) for each in api.get(f"/api/loads?{query}").json()["items"]]


def corrected(site, desk):
    """Gives a job that is held with two rows the same, two new and one gone."""
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2 3:3")
    desk.run()
    desk.drop("a", "1:1 2:2 3:30 4:4")
    return desk.run()


def test_loads_are_listed_newest_first_with_where_their_rows_went(site, desk, api):
    site.define(exports=f"[{APPEND}, {{name: last, path: last.csv}}]", after="[{move: input, to: done/}]")
    desk.drop("monday", "1:1 2:2")
    desk.run()
    desk.next_day()
    desk.drop("tuesday", "3:3")
    desk.run()

    newer, older = api.get("/api/loads").json()["items"]

    keys = ("process", "file", "date", "state", "rows")
    assert [older[key] for key in keys] == ["orders", "inbox/monday.csv", "2027-01-04", "delivered", 2]
    assert [[(each["target"], each["state"], each["rows"]) for each in load["exports"]] for load in (older, newer)] == [
        [("all.csv", "delivered", 2), ("last.csv", "overwritten", 2)],
        [("all.csv", "delivered", 1), ("last.csv", "delivered", 1)],
    ]
    assert api.get(f"/api/loads/{older['id']}").json() == older
    assert api.get(api.get("/api/loads?limit=1").json()["next"]).json() == {"items": [older], "next": None}
    for query in ("file=MOND", "date=2027-01-04&process=orders&state=delivered"):
        assert listed(api, query) == [("inbox/monday.csv", "delivered")]
    assert listed(api, "process=other") == listed(api, "state=held") == []


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_the_batches_of_a_load_are_told_of_as_one_export(site, desk, db_, api, mode):
    fill(db_, (1, "a"), (2, "b"), (3, "c"))
    site.define(input=query_input(), batches="{size: 1, partition_by: id}", exports=f"[{table(mode)}]")
    job = desk.run()

    [export] = api.get("/api/loads").json()["items"][0]["exports"]

    keys = ("target", "if_exists", "state", "rows", "job")
    assert [export[key] for key in keys] == ["table copy in db", mode, "delivered", 3, job.pk]


def test_a_held_job_says_what_it_saw_and_is_released_as_replace(site, desk, api):
    job = corrected(site, desk)
    held, earlier = (each["id"] for each in api.get("/api/loads").json()["items"])
    hold = api.get(f"/api/jobs/{job.pk}").json()["hold"]
    assert hold == {
        "kind": "correction",
        "message": job.error,
        **{"same": 2, "new": 2, "gone": 1, "loads": [held], "earlier_loads": [earlier]},
        "answers": ["replace", "add_new", "deliver", "skip"],
        **{"missing_columns": [], "new_columns": []},
    }
    call_command("runs", "--json", stdout=(printed := io.StringIO()))
    assert [run["jobs"][0]["hold"] for run in json.loads(printed.getvalue())] == [hold, None]
    assert post(api, f"/api/jobs/{job.pk}/release", {"as": "merge"}).status_code == 422

    assert post(api, f"/api/jobs/{job.pk}/release", {"as": "replace"}).json()["hold"] is None
    site.settle()

    assert desk.rows() == "1:1 2:2 3:30 4:4"
    assert listed(api) == [("inbox/a.csv", "delivered"), ("inbox/a.csv", "replaced")]


def test_a_hold_for_columns_names_them_and_takes_no_other_answer(site, desk, api):
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1")
    desk.run()
    site.write("inbox/b.csv", "id,total\n2,2\n")
    job = desk.run()

    hold = api.get("/api/jobs").json()["items"][0]["hold"]

    assert (hold["kind"], hold["missing_columns"], hold["new_columns"]) == ("columns", ["amount"], ["total"])
    assert post(api, f"/api/jobs/{job.pk}/release", {"as": "replace"}).status_code == 409


def test_an_input_is_downloaded_as_it_arrived_while_it_is_kept(site, desk):
    site.define(exports=f"[{APPEND}]", after="[{delete: input}]")
    desk.drop("a", "1:1", newline="\r\n")
    desk.run()
    operator, url = with_token("Operators"), f"/api/loads/{desk.load('a').pk}/input"

    response = operator.get(url)

    assert (response.getvalue(), response.filename) == (b"id,amount\r\n1,1\r\n", "a.csv")
    Content.objects.all().delete()
    assert (operator.get(url).status_code, operator.get(url).json()) == (
        409,
        {"detail": "inbox/a.csv is no longer kept."},
    )
    assert list((settings.HOME / "staging").glob("download-*")) == []


def test_an_undo_is_previewed_and_then_done_with_a_reason(site, desk, api):
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2")
    desk.run()
    url = f"/api/loads/{desk.load('a').pk}/undo"

    preview = post(api, url, {"dry_run": True}).json()
    assert (preview["job"], preview["obstacles"], preview["targets"][0]["text"]) == (None, [], "2 rows are deleted.")
    assert (post(api, url).status_code, Job.objects.count()) == (409, 1)

    job = post(api, url, {"reason": "Wrong day."}).json()["job"]
    site.settle()

    [load] = api.get("/api/loads").json()["items"]
    assert (load["state"], load["undone_by"], load["undo_reason"]) == ("undone", "operator", "Wrong day.")
    assert (desk.rows(), load["exports"][0]["state"]) == ("", "taken_back")
    assert api.get("/api/jobs?process=orders").json()["items"][0]["id"] == job["id"]


def test_a_refused_undo_says_which_row_and_leaves_no_job(site, desk, db_, api):
    site.define(layout=TYPED, exports=f"[{table()}]")
    desk.drop("a", "1:1 2:777")
    desk.run()
    db_.execute("UPDATE copy SET amount = 5 WHERE id = 2")

    response = post(api, f"/api/loads/{desk.load('a').pk}/undo", {"reason": "Wrong day."})

    assert (response.status_code, "777" in response.json()["detail"]) == (409, True)
    assert (desk.table(db_), Job.objects.count()) == ("1:1 2:5", 1)
