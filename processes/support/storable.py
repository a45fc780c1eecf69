"""Makes text and data fit to be stored in our own database."""

import json
from typing import Any

from exports.common.errors import AutomatorError

LONGEST_MESSAGE = 20_000


def storable(text: str) -> str:
    """Cuts a message to length and escapes what a database refuses, since errors quote their input."""
    return text[:LONGEST_MESSAGE].replace("\0", "\\0").encode(errors="backslashreplace").decode()


def as_json(value: object, what: str) -> Any:
    """Gives the value as it will come back from the database, or refuses it as no JSON."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise AutomatorError(f"{what} must be JSON: {error}.") from None
