"""Hides secrets in what another program or server has said, since they quote what they were given."""

import json
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = "***"
# A shorter value would be found in every other line, and the gaps would give it away.
SHORTEST = 4


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text without the secrets, also as they are written in an address, in JSON and between braces."""
    spellings = {
        spelling
        for secret in map(str.strip, secrets)
        if len(secret) >= SHORTEST
        for spelling in (
            secret,
            quote(secret, errors="replace"),
            quote_plus(secret, errors="replace"),
            json.dumps(secret)[1:-1],
            repr(secret)[1:-1],
            secret.replace("}", "}}"),
        )
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text
