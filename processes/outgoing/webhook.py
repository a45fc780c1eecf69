"""Posts JSON to an address."""

import contextlib
import http.client
import json
import re
import string
import threading
import urllib.error
import urllib.request
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings

from exports.common.errors import AutomatorError, InDoubtError, ServerAwayError, SettingError, UnavailableError
from processes.definitions.secrets.values import Secrets
from processes.definitions.shapes.rules import check_webhook

LONGEST_ANSWER = 64 * 1024
QUOTED_ANSWER = 200
# These say that the request was not acted on. After a 500 or a 504 it may have been.
NOT_NOW = (408, 429, 503)


def host_of(url: str) -> str:
    """Gives the host, which is all that logs show of an address, since its path is often its secret."""
    return urlsplit(url).netloc


def checked_address(url: str) -> str:
    """Gives an address whose secrets are filled in, or refuses it in words that do not quote it."""
    try:
        check_webhook(url)
    except SettingError as error:
        raise AutomatorError(
            f"The secret at the start of the webhook's address is no address. {error.reason}"
        ) from None
    return url


def post(
    url: str, payload: Any, key: str, headers: Mapping[str, str] | None = None, secrets: Secrets | None = None
) -> dict[str, Any]:
    """Posts the payload, and gives the answer's `status` and `body`. The receiver can tell a repeat by `key`.

    `secrets` has given those in the request, and they are hidden wherever the answer quotes them.
    """
    secrets = secrets or Secrets()
    own = {"Content-Type": "application/json", "Idempotency-Key": key, "User-Agent": "Automator"}
    parts = urlsplit(url)
    path, query = (quote(text, safe=string.punctuation) for text in (parts.path, parts.query))
    request = urllib.request.Request(
        parts._replace(path=path, query=query).geturl(),
        json.dumps(payload).encode(),
        own | {name: _one_line(value) for name, value in (headers or {}).items()},
    )
    host = host_of(url)
    try:
        status, text = _within_time_limit(request)
    except urllib.error.URLError as error:
        # urllib gives this type only to what fails before the whole request is out.
        raise ServerAwayError(f"Cannot reach the webhook at {host}: {_reason(error.reason)}.") from None
    except (http.client.InvalidURL, UnicodeError):
        raise UnavailableError(f"Cannot reach the webhook at {host}: that is no host name.") from None
    except (OSError, http.client.HTTPException) as error:
        raise InDoubtError(
            f"The webhook at {host} gave no answer ({secrets.mask(_reason(error))}). Look whether it got the request."
        ) from None
    if 300 <= status < 400:
        raise UnavailableError(
            f"The webhook at {host} answered {status}. Redirects are not followed: give the new address."
        )
    if status >= 400:
        kind = ServerAwayError if status in NOT_NOW else UnavailableError
        raise kind(f"The webhook at {host} answered {status}. {secrets.mask(text)[:QUOTED_ANSWER]}".strip())
    with contextlib.suppress(ValueError, RecursionError):
        return {
            "status": status,
            "body": secrets.mask_result(json.loads(json.dumps(json.loads(text), allow_nan=False))),
        }
    return {"status": status, "body": secrets.mask_result(text)}


def _one_line(value: str) -> str:
    """A header's value on one line, as the characters that http.client sends as its UTF-8 bytes."""
    return re.sub(r"[\x00-\x1f\x7f]+", " ", value).strip().encode(errors="replace").decode("latin-1")


def _within_time_limit(request: urllib.request.Request) -> tuple[int, str]:
    """Sends the request with a limit on the whole exchange. A socket's time-out starts afresh with each byte."""
    seconds = settings.SEND_TIMEOUT.total_seconds()
    outcome: Future[tuple[int, str]] = Future()

    def exchange() -> None:
        try:
            outcome.set_result(_exchange(request, seconds))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=exchange, daemon=True).start()
    # Long enough for connecting, sending and waiting to time out by themselves.
    return outcome.result(seconds * 3)


def _exchange(request: urllib.request.Request, seconds: float) -> tuple[int, str]:
    # Without the handlers for redirects and errors, every answer comes back as it is.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    with opener.open(request, timeout=seconds) as answer:
        try:
            body = answer.read(LONGEST_ANSWER)
        except (OSError, http.client.HTTPException):
            # The status has already said how it went.
            body = b""
        return answer.status, body.decode(errors="replace")


def _reason(error: object) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".") or "timed out"
