"""Secrets that were written out in definitions, and so in their history, their snapshots, their jobs and their logs."""

import json
import re

from tests.upgrade.scene import scene

NOTE = "[sh, -c, 'echo $1 >> HERE/calls; echo $1', --token, s3cret-argument]"


def assert_nothing_shows(s, *pages):
    report = s.today.get(f"processes/{s.name}")
    texts = [s.today.page(page) for page in (f"processes/process/{report['id']}/history/", *pages)]
    texts += [json.dumps([run, s.today.list(f"runs/{run['id']}/log")]) for run in s.today.list("runs", process=s.name)]
    assert re.findall(r"s3cret[\w-]*", " ".join(texts)) == []


@scene
def a_job_under_way_with_secrets_that_have_been_replaced_since(s):
    def define(age):
        odbc = f"{s.database.odbc};pqopt={{sslpassword=s3cret-{age}}};s3cret-tail"
        s.old.apply(text=json.dumps({"connections": [{"name": s.name, "odbc": odbc, "password": s.database.password}]}))
        s.define(f"""
            exports: [{{connection: HERE, table: HERE.copy, if_exists: append}}]
            before: [{{command: {NOTE}}}]
            after:
              - webhook: '{s.web.url}/HERE/s3cret-{age}/${{rows.read}}'
                data: {{token: s3cret-{age}, said: '${{command.output}}'}}
        """)

    define("old")
    s.write("in/a.csv", "id", "1")
    s.run_old(kill_at="before record done", passing=1)
    define("new")
    yield
    s.finishes_with({"copy": [("1",)], "calls": ["s3cret-argument"]})
    s.write("in/a.csv", "id", "2")
    s.run_today()
    assert [(each.path, each.json) for each in s.web.requests if s.name in each.path] == [
        (f"/{s.name}/s3cret-{age}/1", {"token": f"s3cret-{age}", "said": "***"}) for age in ("old", "new")
    ]
    assert_nothing_shows(s, "exports/connection/")


@scene
def a_handler_that_is_queued_with_a_secret(s):
    s.define("{handler: upgrade.note, data: {file: HERE/calls, token: s3cret-data}}")
    s.run_old(jobs=1)
    yield
    s.ends()
    s.expect({"calls": ["called s3cret-data"]})
    assert_nothing_shows(s, f"processes/job/{s.job + 1}/change/")


@scene
def a_prerequisite_that_failed_with_its_arguments(s):
    s.define("prerequisites: [{command: [sh, -c, 'echo $1; false', --password, s3cret-awaited]}]")
    s.write("in/a.csv", "id", "1")
    s.run_old("failed")
    yield
    assert "the command sh to end with 0 (it gave 1: ***)" in s.ends("failed")["error"]
    assert_nothing_shows(s)
