"""Posts JSON to an address."""

import contextlib
import http.client
import json
import string
import threading
import urllib.error
import urllib.request
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings

from exports.common.errors import InDoubtError, ServerAwayError, UnavailableError

LONGEST_ANSWER = 64 * 1024
QUOTED_ANSWER = 200
# These say that the request was not acted on. After a 500 or a 504 it may have been.
NOT_NOW = (408, 429, 503)


def host_of(url: str) -> str:
    """Gives the host, which is all that logs show of an address, since its path is often its secret."""
    return urlsplit(url).netloc


def post(url: str, payload: Any, key: str) -> dict[str, Any]:
    """Posts the payload, and gives the answer's `status` and `body`. The receiver can tell a repeat by `key`."""
    parts = urlsplit(url)
    path, query = (quote(text, safe=string.punctuation) for text in (parts.path, parts.query))
    request = urllib.request.Request(
        parts._replace(path=path, query=query).geturl(),
        json.dumps(payload).encode(),
        {"Content-Type": "application/json", "Idempotency-Key": key, "User-Agent": "Automator"},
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
            f"The webhook at {host} gave no answer ({_reason(error)}). Look whether it got the request."
        ) from None
    if 300 <= status < 400:
        raise UnavailableError(
            f"The webhook at {host} answered {status}. Redirects are not followed: give the new address."
        )
    if status >= 400:
        kind = ServerAwayError if status in NOT_NOW else UnavailableError
        raise kind(f"The webhook at {host} answered {status}. {text[:QUOTED_ANSWER]}".strip())
    with contextlib.suppress(ValueError, RecursionError):
        return {"status": status, "body": json.loads(json.dumps(json.loads(text), allow_nan=False))}
    return {"status": status, "body": text}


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
