"""The time zone of whoever reads a page."""

from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest


def zone_of_reader(request: HttpRequest) -> ZoneInfo | None:
    """The browser's time zone, which each page puts into a cookie."""
    try:
        return ZoneInfo(unquote(request.COOKIES["automator_zone"]))
    except (KeyError, ValueError, OSError):
        return None
