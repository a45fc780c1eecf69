"""The list of the handlers that are installed."""

import inspect

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from processes.admin.operations.pages import render_page
from processes.handlers.registry import handlers

KINDS = {"BatchJob": "Batches", "JobChain": "Chain", "SimpleJob": "Simple"}


def handler_list(request: HttpRequest) -> HttpResponse:
    registry = handlers()
    lines = [
        {
            # A template would call the class itself.
            **{name: getattr(handler, name) for name in ("key", "name", "enabled", "priority", "queue", "time_limit")},
            "kind": next((KINDS[base.__name__] for base in handler.__mro__ if base.__name__ in KINDS), ""),
            "about": inspect.cleandoc(handler.__doc__ or "").partition("\n\n")[0],
            "source": registry.sources[key],
        }
        for key, handler in sorted(registry.by_key.items())
    ]
    folder = settings.HOME / "handlers"
    return render_page(request, "operations/handlers", "Handlers", lines=lines, errors=registry.errors, folder=folder)
