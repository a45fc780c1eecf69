"""Names a secret after the definition and the setting that it came from, as in orders.token."""

import itertools
import re
from collections.abc import Container

from django.utils.text import slugify

LONGEST_PART = 45


def stem_of(owner: str, label: str) -> str:
    setting = ".".join(filter(None, map(slugify, label.split("."))))
    return ".".join(part[:LONGEST_PART] or "secret" for part in (slugify(owner.replace(".", "_")), setting))


def has_stem(name: str, stem: str) -> bool:
    return re.fullmatch(rf"{re.escape(stem)}(-[0-9]+)?", name) is not None


def free_name(stem: str, taken: Container[str]) -> str:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
