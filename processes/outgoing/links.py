"""Links to pages, from processes that serve none."""

from django.conf import settings

USUAL_URL = "http://127.0.0.1:8000"


def announce(url: str) -> None:
    """Records where the web server listens, for the links of installations that have not set AUTOMATOR_URL."""
    (settings.HOME / "url").write_text(url, encoding="utf-8")


def link_to(model: str, number: int) -> str:
    announced = settings.HOME / "url"
    url = settings.URL or (announced.exists() and announced.read_text(encoding="utf-8")) or USUAL_URL
    return f"{url}/admin/processes/{model}/{number}/change/"
