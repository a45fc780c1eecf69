"""Tells by a name, or by its look, that a value is a secret."""

import re

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|[0-9]+")
MARKS = re.compile(
    "passw|pwd|passphrase|secret|token(?!s|i[sz])|credential|authori[sz]ation|(api|access|private|account|license)key"
)
MARKING_ENDS = ("pass", "pw", "pin", "cookie")
# `key: OrderID` names a column, and `key: 9f3Kx2pQ` is a secret.
DOUBTFUL_ENDS = ("key", "auth", "sig", "signature")
# These say where a secret is, or how it is used.
ABOUT_A_SECRET = ("file", "path", "dir", "env", "var", "name", "url", "uri", "endpoint", "type", "stdin", "ttl")
PLAIN = re.compile(r"[A-Za-z][a-z]{0,15}|v?[0-9]{1,4}")


def marks_secret(name: str, value: str) -> bool:
    """Whether an argument, a setting or a value of this name is one."""
    words = [word.lower() for word in WORD.findall(name)]
    if not words or words[0] == "no" or words[-1] in ABOUT_A_SECRET:
        return False
    is_marked = words[-1] in MARKING_ENDS or MARKS.search("".join(words)) is not None
    return is_marked or (words[-1] in DOUBTFUL_ENDS and _looks_like_a_key(value))


def is_plain(text: str) -> bool:
    """Whether it is only words and small numbers, as in api/v2/orders."""
    return all(PLAIN.fullmatch(part) for part in re.findall(r"[^\W_]+", text))


def keys_in_address(part: str) -> list[str]:
    """The steps and values in a part of an address that look like keys, or are named so."""
    pairs = [each.partition("=") for each in re.split(r"[/?&#]", part)]
    named = [value for name, _, value in pairs if value and marks_secret(name, value)]
    return named + [value or name for name, _, value in pairs if not is_plain(value or name)]


def _looks_like_a_key(value: str) -> bool:
    return len(value) >= 8 and not is_plain(value) and (len(value) >= 20 or any(map(str.isdigit, value)))
