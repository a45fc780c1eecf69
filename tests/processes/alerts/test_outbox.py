import pytest

from processes.alerts.outbox import CHANNELS, Sender
from processes.lifecycle.interruptions import rescue
from processes.models import Node, Notice, Run
from tests.support.receivers import text_of
from tests.support.server import wait_for
from tests.support.site import log_of

pytestmark = pytest.mark.queue

BY_MAIL = "alerts: [{email: [ops@example.com]}]"


def send(site):
    for channel in CHANNELS:
        Sender(channel).send_due(site.node.pk)


def test_an_alert_is_sent_once_by_mail_and_webhook_with_a_link(site, smtp, web, settings):
    settings.URL = "https://automator.example.com"
    site.define(process=f"alerts: [{{email: [ops@example.com], webhook: '{web.url}/hook'}}]")
    run = site.run()

    send(site)
    send(site)

    link = f"https://automator.example.com/admin/processes/run/{run.pk}/change/"
    [mail], [request] = smtp.messages, web.requests
    assert text_of(mail) == f"orders failed (run {run.pk}).\n\n{run.error}\n\n{link}"
    assert [request.json[key] for key in ("event", "process", "run", "url")] == ["failed", "orders", run.pk, link]


def test_a_failure_to_send_is_logged_once_and_retried_with_backoff(site, smtp, clock):
    smtp.answers = ["451 Busy"] * 3
    site.define(process=BY_MAIL)
    run, tries = site.run(), []

    for _ in range(9):
        send(site)
        tries.append(Notice.objects.get().tries)
        clock.shift(5)

    assert (tries, len(smtp.messages)) == ([1, 2, 2, 3, 3, 3, 3, 4, 4], 1)
    assert (log_of(run).count("refused: 451 Busy"), log_of(run).count("Sent the alert")) == (1, 1)


def test_a_full_mailbox_gets_its_alert_later_and_the_others_at_once(site, smtp, clock):
    smtp.refusals = {"ada@example.com": "452 Mailbox full"}
    site.define(process="alerts: [{email: [ada@example.com, ops@example.com]}]")
    run = site.run()

    for _ in range(3):
        send(site)
        clock.shift(60)
    assert (len(smtp.messages), log_of(run).count("refused ada@example.com: 452 Mailbox full")) == (1, 1)
    smtp.refusals = {}
    send(site)

    assert [envelope.rcpt_tos for envelope in smtp.envelopes] == [["ops@example.com"], ["ada@example.com"]]
    assert Notice.objects.get().sent_at


def test_a_webhook_that_is_called_again_gets_the_same_key(site, web, clock):
    web.answers = [(503, "Busy")]
    site.define(process=f"alerts: [{{webhook: '{web.url}'}}]")
    site.run()

    send(site)
    clock.shift(5)
    send(site)

    first, second = [(request.headers["Idempotency-Key"], request.json["id"]) for request in web.requests]
    assert first == second


def test_with_no_mail_server_the_log_says_what_to_set_and_in_the_end_that_it_gave_up(site, clock):
    site.define(process=BY_MAIL)
    run = site.run()

    send(site)
    assert "Set AUTOMATOR_SMTP_HOST" in log_of(run)
    clock.shift(3 * 86400)
    send(site)

    assert "Gave up on the alert" in log_of(run) and Notice.objects.get().next_try_at is None


def test_the_run_command_sends_its_alerts_with_no_server(live, smtp, web):
    web.answers = [(500, "Out of order")]
    live.define(process=f"alerts: [{{email: [ops@example.com], webhook: '{web.url}'}}]")

    result = live.command("run", "orders", **smtp.options)

    run = Run.objects.get()
    assert (result.returncode, smtp.subjects) == (1, [f"orders failed (run {run.pk})"])
    assert "answered 500. Out of order" in log_of(run) and "answered 500" in result.stderr


def test_two_schedulers_double_nothing_and_one_sends_again_what_the_other_died_sending(live, smtp):
    live.define(process=BY_MAIL)
    schedulers = {server.pid: server for server in (live.launch("scheduler", **smtp.options) for _ in range(2))}
    wait_for(lambda: Node.objects.count() == 2, "both schedulers")
    for _ in range(20):
        live.start()
    wait_for(lambda: Notice.objects.exclude(sent_at=None).count() == 20, "the alerts")
    assert len(smtp.subjects) == len(set(smtp.subjects)) == 20

    smtp.answers = [None]
    live.start()
    wait_for(lambda: len(smtp.messages) == 21, "the message that is never confirmed")
    schedulers[Notice.objects.get(sent_at=None).sender.pid].kill()
    rescue()

    wait_for(lambda: not Notice.objects.filter(sent_at=None).exists(), "the second try")
    assert [message["Message-ID"] for message in smtp.messages[20:]] == [smtp.messages[20]["Message-ID"]] * 2
