"""Error pages. They touch neither the database nor the session, which may be the very thing that is wrong."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string


def _answer(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    """An error as JSON for the API and the metrics, and otherwise as a page."""
    if request.path_info.startswith(("/api/", "/metrics")):
        return JsonResponse({"detail": title + "."}, status=status)
    return HttpResponse(render_to_string("admin/error.html", {"title": title, "text": text}), status=status)


def _sentence(exception: Exception | None) -> str:
    """The exception's message, if that was written for people."""
    message = exception.args[0] if exception and exception.args else ""
    return message if isinstance(message, str) and message.endswith(".") and "given query" not in message else ""


def bad_request(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        # Plain, since under this name the browser could load no style either.
        text = "Automator does not know this address as its own. Set AUTOMATOR_URL to it, and start the server again."
        return HttpResponse(text, "text/plain", status=400)
    return _answer(request, 400, "That request makes no sense", "Go back, reload the page and try again.")


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    text = f"{_sentence(exception)} An Administrator can give you another role."
    return _answer(request, 403, "Your role does not allow that", text.strip())


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    text = _sentence(exception) or "It may have been deleted. Finished runs are removed after a while."
    return _answer(request, 404, "There is nothing at this address", text)


def server_error(request: HttpRequest) -> HttpResponse:
    return _answer(request, 500, "Something went wrong in Automator", "The server's log has the details.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """The page for a form that failed the CSRF check."""
    text = "Nothing was changed. Go back, reload the page and try again."
    if reason.startswith("Origin checking failed"):
        text = "It came from another address than Automator's own. Behind a proxy, set AUTOMATOR_URL to that address."
    return _answer(request, 403, "That form was not accepted", text)
