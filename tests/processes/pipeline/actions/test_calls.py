import json
import sys
from datetime import timedelta

import pytest

from exports.common.errors import SettingError
from processes.models import Job
from processes.operations.controls import resolve_doubt_job, restart_run
from processes.pipeline.actions import calls
from tests.processes.pipeline.actions.helpers import Crash, actions, crash, python
from tests.support.receivers import attachments_of, text_of
from tests.support.server import is_running, wait_for, wait_until
from tests.support.site import log_of

pytestmark = pytest.mark.queue

ROWS = "id\n1\n2\n"
SHOW = "import json; json.dump(sys.argv[1:], open('arguments.json', 'w'))"


def note(word, then="", **keys):
    return python(f"open('diary', 'a').write('{word} '); {then}", name=word, **keys)


def diary(site):
    return (site.files / "diary").read_text().split()


def test_a_retry_repeats_only_the_action_that_failed(site, clock):
    site.write("inbox/a.csv", ROWS)
    flaky = note("flaky", "sys.exit(open('diary').read().count('flaky') < 3)", retry={"limit": 2, "delay": "1m"})
    site.define(
        exports="[{path: out.csv, if_exists: append}]",
        before=actions(note("before")),
        after=actions(note("first"), flaky, note("last")),
        on_failure=actions(note("failure")),
    )

    run = site.run()
    assert diary(site) == ["before", "first", "flaky"]
    site.pass_time(clock, run, minutes=2)

    assert (run.state, diary(site)) == ("succeeded", ["before", "first", "flaky", "flaky", "flaky", "last"])
    assert site.rows("out.csv") == [["id"], ["1"], ["2"]]


@pytest.mark.parametrize(
    ("name", "as_path"),
    [("-rf a b.csv", "./-rf a b.csv"), ("$(id); ${run.id} &[yyyy] 'x'\n.csv", None)],
)
def test_a_file_name_stays_one_argument_and_is_not_expanded_again(site, name, as_path):
    site.write(name, ROWS)
    command = python(SHOW, "${item.path}", "--in=&[input.name]", "${rows.read} rows", "$${HOME}")
    site.define(input="'*.csv'", process="allow_parallel_jobs: true", after=actions(command))

    assert site.run().state == "succeeded"
    arguments = json.loads((site.files / "arguments.json").read_text())
    assert arguments == [as_path or name, f"--in={name}", "2 rows", "${HOME}"]


@pytest.mark.parametrize(
    ("name", "written", "given"),
    [
        ("--version", ["&[input.name]", "${item.path}", "${item.name}.ok"], ["./--version"] * 2 + ["./--version.ok"]),
        ("-a/b.csv", ["${item.path}", "${outputs.0.file}"], ["./-a/b.csv", "./-out.csv"]),
        ("--version", ["first", "--", "${item.name}"], ["first", "--", "--version"]),
        ("-12.5", ["${item.name}"], ["-12.5"]),
        ("--version.csv", ["${item.stem}"], None),
    ],
)
def test_a_files_name_never_reaches_a_command_as_an_option(site, name, written, given):
    site.write(f"inbox/{name}", ROWS)
    site.apply(f"locations: [{{name: inbox, root: '{site.files / 'inbox'}'}}]")
    site.define(
        input="{path: '**/*', location: inbox, each_file: true}",
        layout="{record_type: delimited}",
        exports="[{path: out/-out.csv, if_exists: append}]",
        after=actions(python(SHOW, *written)),
    )

    run, shown = site.run(), site.files / "arguments.json"

    assert (json.loads(shown.read_text()) if shown.exists() else None) == given
    assert ("would take '--version' for an option" in run.error) == (given is None)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("${rows.raed}", "${rows.raed} has no value. Did you mean 'read'?"),
        ("${item.name}", "${item.name} has no value. The job has 2 files. Use ${items}, or set the input's each_file."),
        ("${run.id.__class__}", "${run.id.__class__} has no value. There is none yet."),
    ],
)
def test_a_missing_name_is_an_error_and_nothing_runs(site, value, error):
    site.write("inbox/a.csv", ROWS)
    site.write("inbox/b.csv", ROWS)
    site.define(after=actions(python(SHOW, value)))

    assert (site.run().error, site.names("")) == (error, ["inbox"])


def test_commands_see_no_secret_and_their_output_is_logged_within_bounds(site, monkeypatch):
    for name in ("AUTOMATOR_SECRET_KEY", "AUTOMATOR_SMTP_PASSWORD", "DATABASE_URL", "DW_LOGIN"):
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("REGION", "north")
    site.apply("connections: [{name: dw, odbc: DSN=dw, password_env: DW_LOGIN}]")
    site.write("inbox/a.csv", ROWS)
    look = "print(sorted({'hush', 'north'} & set(os.environ.values())), file=open('seen', 'a'))"
    site.define(
        prerequisites=actions(python(look)),
        after=actions(python(f"{look}; print('first', 'x' * 5_000_000, flush=True); sys.exit('la' + 'st')")),
    )

    run = site.run()

    assert (site.files / "seen").read_text().splitlines() == ["['north']", "['north']"]
    assert run.error.startswith(f"The command {sys.executable} ended with 1.") and run.error.endswith("last")
    assert "first xxx" in log_of(run) and "bytes left out" in log_of(run) and len(log_of(run)) < 20_000


@pytest.mark.parametrize(
    ("command", "error"),
    [(["no-such-program"], "cannot be started: No such file"), (["go.bat", "${item.name}"], "is a batch file")],
)
def test_a_command_that_cannot_start_is_an_error_and_not_in_doubt(site, command, error):
    site.write("inbox/a&b.csv", ROWS)
    site.define(after=actions({"command": command}))

    job = site.run().jobs.get()

    assert (job.state, job.held_for) == ("suspended", "")
    assert error in job.error


@pytest.mark.parametrize(("it_happened", "expected"), [(True, ["once", "next"]), (False, ["once", "once", "next"])])
def test_a_crash_during_a_command_is_in_doubt_until_a_person_decides(site, monkeypatch, it_happened, expected):
    site.write("inbox/a.csv", ROWS)
    site.define(process="retry: {limit: 5, delay: 0}", after=actions(note("once"), note("next")))
    run, run_program = site.start(), calls.run_program

    def run_and_crash(command):
        run_program(command)
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(calls, "run_program", run_and_crash)
        crash(site)
    site.settle()
    job = run.jobs.get()
    assert (job.state, job.held_for, diary(site)) == ("suspended", "doubt", ["once"])

    resolve_doubt_job(job, it_happened=it_happened)
    site.settle(run)

    assert (run.state, diary(site)) == ("succeeded", expected)


def test_a_command_that_is_killed_is_in_doubt(site):
    site.write("inbox/a.csv", ROWS)
    site.define(after=actions(python("os.kill(os.getpid(), 9)")))

    assert site.run().jobs.get().held_for == "doubt"


@pytest.mark.parametrize(
    "name", ["a\r\nBcc: x@example.org\r\n.csv", "=?utf-8?q?a=0D=0ABcc:_x@example.org?=.csv", "ü.csv"]
)
def test_a_file_name_adds_no_mail_header(site, smtp, name):
    site.write(f"inbox/{name}", ROWS)
    mail = {"email": ["ops@example.com"], "subject": "Got ${item.name}", "body": "${rows.read} rows", "attach": "input"}
    site.define(after=actions(mail))

    assert site.run().state == "succeeded"
    [message] = smtp.messages
    assert (message["Subject"], text_of(message)) == ("Got " + name.replace("\r\n", " "), "2 rows")
    assert [part["Bcc"] for part in message.walk()] == [None, None, None]
    assert (smtp.envelopes[0].rcpt_tos, list(attachments_of(message).values())) == (
        ["ops@example.com"],
        [ROWS.encode()],
    )


def test_mail_that_is_refused_is_retried_and_mail_that_is_not_confirmed_is_in_doubt(site, smtp, settings):
    settings.SEND_TIMEOUT = timedelta(seconds=0.5)
    smtp.answers = ["451 Try later", None]
    site.write("inbox/a.csv", ROWS)
    site.define(after="[{email: [ops@example.com], retry: {limit: 9, delay: 0}}]")

    job = site.run().jobs.get()

    assert "refused: 451 Try later" in log_of(job)
    assert (job.held_for, len(smtp.messages)) == ("doubt", 1)
    resolve_doubt_job(job, it_happened=False)
    site.settle(job)
    assert (job.state, smtp.messages[1]["Message-ID"]) == ("succeeded", smtp.messages[0]["Message-ID"])


def test_attachments_past_the_limit_are_refused(site, smtp, settings):
    settings.MAIL_LIMIT = 5
    site.write("inbox/a.csv", ROWS)
    site.define(after="[{email: [ops@example.com], attach: input}]")

    assert (site.run().error.partition(",")[0], smtp.messages) == ("The attachments have 7 bytes", [])


def test_on_failure_knows_the_error_and_the_file_at_fault(site, smtp):
    site.write("inbox/good.csv", ROWS)
    site.write("inbox/bad.csv", "id\nx\n")
    site.define(
        layout="{record_type: delimited, num_header_lines: 1, fields: {id: integer}}",
        on_failure="[{email: [ops@example.com], subject: '${item.name}: ${rows.rejected}', body: '${job.error}'}]",
    )

    run = site.run()

    assert (run.state, smtp.subjects, text_of(smtp.messages[0])) == ("failed", ["bad.csv: 1"], run.error)


def test_a_retry_sends_mail_only_to_those_who_were_put_off(site, smtp, clock):
    smtp.refusals = {"ada@example.com": "452 Mailbox full"}
    site.write("inbox/a.csv", ROWS)
    site.define(after="[{email: [ada@example.com, ops@example.com]}]")
    job = site.run().jobs.get()
    site.pass_time(clock, job, seconds=15)
    assert "Sent mail to ops@example.com. The mail server refused ada@example.com: 452" in job.reason

    smtp.refusals = {}
    site.pass_time(clock, job, seconds=15)

    assert job.state == "succeeded"
    assert [envelope.rcpt_tos for envelope in smtp.envelopes] == [["ops@example.com"], ["ada@example.com"]]


def test_a_webhook_gets_the_message_and_later_actions_its_answer(site, web):
    site.write("inbox/a b&c=#?.csv", ROWS)
    web.answers = [(201, '{"ticket": {"id": 41}}')]
    data = {"ticket": "${results.open.body.ticket.id}", "text": "${open.status}: ${outputs.all.csv.rows} rows"}
    site.define(
        exports="[out/all.csv]",
        after=actions(
            {"name": "open", "webhook": web.url + "/née/${item.name}?f=&[input.stem]"},
            {"webhook": web.url, "data": data},
        ),
    )

    run = site.run()

    first, second = web.requests
    assert first.path == "/n%C3%A9e/a%20b%26c%3D%23%3F.csv?f=a%20b%26c%3D%23%3F"
    assert (first.json["run"]["id"], first.json["rows"]["read"]) == (run.pk, 2)
    assert first.json["outputs"][0]["full_path"] == str(site.files / "out/all.csv")
    assert second.json == {"ticket": 41, "text": "201: 2 rows"}


def test_a_webhook_follows_no_redirect_and_its_silence_is_in_doubt(site, web, settings):
    settings.SEND_TIMEOUT = timedelta(seconds=0.5)
    site.write("inbox/a.csv", ROWS)
    web.answers = [(302, ""), (503, "busy"), None]
    site.define(after=actions({"webhook": f"{web.url}/secret", "retry": {"limit": 9, "delay": 0}}))

    job = site.run().jobs.get()

    assert [request.path for request in web.requests] == ["/secret"] * 3
    assert len({request.headers["Idempotency-Key"] for request in web.requests}) == 1
    assert job.held_for == "doubt" and "answered 503. busy" in log_of(job) and "secret" not in log_of(job)


def test_servers_that_are_away_are_errors_and_the_input_stays(site, closed_port, settings, clock):
    settings.SMTP_HOST, settings.SMTP_PORT = "127.0.0.1", closed_port
    site.write("inbox/a.csv", ROWS)
    for action in ({"webhook": f"http://127.0.0.1:{closed_port}/"}, {"email": ["ops@example.com"]}):
        site.define(after=actions(action, {"delete": "input"}))

        job = site.run().jobs.get()
        assert job.reason.startswith("Waiting for retry 1 of 3")
        site.pass_time(clock, job, seconds=30)

        assert (job.state, job.held_for, site.names("inbox")) == ("suspended", "", ["a.csv"])
        assert job.error.endswith(f"127.0.0.1:{closed_port}: Connection refused.")


def test_a_handler_gets_values_and_the_actions_retry(site):
    site.handlers("""
        from processes.handlers import SimpleJob

        class Double(SimpleJob):
            key = "double"

            def map(self):
                if self.job.attempts < 3:
                    raise ValueError("Not yet")
                return {"twice": self.data["rows"] * 2}
    """)
    site.write("inbox/a.csv", ROWS)
    double = {"handler": "double", "data": {"rows": "${rows.read}"}, "retry": {"limit": 1, "delay": 0}}
    site.define(after=actions(double, python(SHOW, "${results.handler.twice}")))

    run = site.run()
    assert (run.state, Job.objects.get(handler="double").attempts) == ("failed", 2)
    restart_run(run)
    site.settle(run)

    assert (run.state, (site.files / "arguments.json").read_text()) == ("succeeded", '["4"]')


def test_a_command_ends_with_its_killed_worker_and_is_not_run_again(live):
    live.write("inbox/a.csv", ROWS)
    live.define(after=actions(note("once", "import time; time.sleep(600)")))
    server, run = live.serve(), live.start()
    wait_for(lambda: (live.files / "diary").exists() and diary(live), "the command")
    [worker] = server.workers()
    [command] = worker.children()

    worker.kill()

    assert (wait_until(run, "failed").jobs.get().held_for, diary(live)) == ("doubt", ["once"])
    assert not is_running(command)


@pytest.mark.parametrize(
    ("action", "place"),
    [
        ({"command": ["echo", "${run.id ${job.id}"]}, ("command", 1)),
        ({"move": "input", "to": "old/${run.date"}, ("to",)),
        ({"handler": "h", "data": {"ids": ["$${fine", "${run.id"]}}, ("data", "ids", 1)),
    ],
)
def test_a_value_with_no_closing_brace_is_refused_on_save(site, action, place):
    with pytest.raises(SettingError, match="lacks its closing }") as caught:
        site.define(after=actions(action))

    assert caught.value.place[-len(place) :] == place
