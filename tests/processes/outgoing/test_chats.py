"""No chat service is called here. These pin the forms that the services publish."""

import pytest

from processes.alerts.outbox import Sender
from processes.outgoing import chats
from processes.outgoing.chats import for_receiver
from tests.support.receivers import LOOPBACK

TEXT = "orders failed.\n\n<!channel> *a*\n\nhttps://automator.example.com/run/1"
CARD = {
    "type": "AdaptiveCard",
    "version": "1.4",
    "body": [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "orders failed.", "weight": "Bolder"}]},
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "<!channel> *a*"}]},
    ],
    "actions": [{"type": "Action.OpenUrl", "title": "Open in Automator", "url": "https://automator.example.com/run/1"}],
}
ATTACHMENT = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": CARD}


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("a.b.environment.api.powerplatform.com:443", {"run": 1, "type": "message", "attachments": [ATTACHMENT]}),
        ("hooks.slack.com", {"run": 1, "text": TEXT.replace("<!channel>", "&lt;!channel&gt;")}),
        ("chat.googleapis.com", {"text": TEXT.replace("<", "<\u200b")}),
        ("discord.com", {"content": TEXT, "allowed_mentions": {"parse": []}}),
        ("notdiscord.com", {"run": 1}),
    ],
)
def test_each_service_gets_its_own_form(host, expected):
    assert for_receiver(f"https://{host}/hook", {"run": 1}, TEXT) == expected


def test_a_long_text_keeps_its_headline_and_its_link():
    text = for_receiver("https://discord.com/hook", {}, TEXT.replace("*a*", "x" * 9000))["content"]
    assert len(text) < 2000 and text.startswith("orders failed.") and text.endswith("/run/1")


def test_alerts_and_actions_are_sent_as_cards_and_data_as_it_is(site, web, monkeypatch):
    monkeypatch.setitem(chats.SERVICES, LOOPBACK, chats.SERVICES["logic.azure.com"])
    site.write("inbox/a.csv", "id\n1\n")
    site.define(
        process=f"alerts: [{{when: [succeeded], webhook: '{web.url}'}}]",
        after=f"[{{webhook: '{web.url}'}}, {{webhook: '{web.url}', data: {{text: own}}}}]",
    )
    run = site.run()
    Sender("webhook").send_due(site.node.pk)

    action, own, alert = (request.json for request in web.requests)
    headlines = [each["attachments"][0]["content"]["body"][0]["inlines"][0]["text"] for each in (action, alert)]
    assert (headlines, own) == ([f"orders: run {run.pk}", f"orders succeeded (run {run.pk})."], {"text": "own"})
