"""Gives a webhook's message the form that a chat service needs. The service is known by its host."""

import html
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
# Discord takes 2,000 characters, and the others more.
LONGEST_TEXT = 1900
# A long text keeps its end, which has the link.
KEPT_END = 400


def for_receiver(url: str, message: Any, text: str) -> Any:
    """The message as it is, or, for a chat service, what makes that show `text`."""
    host = f".{urlsplit(url).hostname}"
    shape = next((shape for ending, shape in SERVICES.items() if host.endswith(f".{ending}")), None)
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT - KEPT_END]}…{text[-KEPT_END:]}"
    return shape(message, text) if shape else message


def _teams(message: Json, text: str) -> Json:
    """Adds an Adaptive Card. Without one, a workflow answers 202 and posts nothing.

    Other flows have the same hosts, so the message's own keys stay. A TextRun, unlike a TextBlock, is not Markdown.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    runs: list[Json] = [{"type": "TextRun", "text": line} for line in lines]
    runs[0]["weight"] = "Bolder"
    card: Json = {"type": "AdaptiveCard", "version": "1.4"}
    if lines[-1].startswith(("http://", "https://")):
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open in Automator", "url": runs.pop()["text"]}]
    card["body"] = [{"type": "RichTextBlock", "inlines": [run]} for run in runs]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return message | {"type": "message", "attachments": [attachment]}


def _slack(message: Json, text: str) -> Json:
    # Slack would act on <!channel> in a rejected value.
    return message | {"text": html.escape(text, quote=False)}


def _google_chat(message: Json, text: str) -> Json:
    # It refuses keys that it does not know, has no escapes, and would act on <users/all>.
    return {"text": text.replace("<", "<\N{ZERO WIDTH SPACE}")}


def _discord(message: Json, text: str) -> Json:
    return {"content": text, "allowed_mentions": {"parse": []}}


SERVICES: dict[str, Callable[[Json, str], Json]] = {
    "logic.azure.com": _teams,
    "logic.azure.us": _teams,
    "api.powerplatform.com": _teams,
    "hooks.slack.com": _slack,
    "chat.googleapis.com": _google_chat,
    "discord.com": _discord,
}
