"""The how-to pages on dates and parameters do what they say."""

import re
import shlex
from pathlib import Path

import pytest
from django.core.management import call_command

from processes.models import Load

PAGES = Path(__file__).resolve().parents[1] / "docs/how-to"


@pytest.mark.parametrize("page", ["business-dates", "parameters", "backfill"])
def test_the_example_gives_the_result_that_the_page_shows(site, clock, page):
    blocks = re.findall(
        r"```(\w+)(?: (\w+)=(\S+))?\n(.*?)```", (PAGES / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL
    )
    for language, role, path, text in blocks:
        if language == "yaml":
            site.apply(text)
        elif role == "given":
            site.write(path, text)

    for command in "".join(text for language, *_, text in blocks if language == "sh").splitlines():
        call_command(*shlex.split(command)[1:], "--no-wait")
        site.pass_time(clock, minutes=1)

    [(path, text)] = [(path, text) for _, role, path, text in blocks if role == "result"]
    # On PostgreSQL, numbers go on from those of earlier tests.
    expected = text.replace(",1\n", f",{Load.objects.earliest('id').pk}\n")
    assert site.rows(path) == [line.split(",") for line in expected.splitlines()]
