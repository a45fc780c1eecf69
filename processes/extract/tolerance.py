"""Works out how many rejects a job may have."""

import re
from decimal import Decimal

from exports.common.errors import SettingError

REJECT_LIMIT = re.compile(r"[0-9]{1,15}|(100|[0-9]{1,2}(\.[0-9]{1,9})?) ?%")


def allowed_rejects(limit: str, read: int) -> int:
    """Turn `max_rejects`, a count or a share of the rows read, into a count. A share is rounded down."""
    if not REJECT_LIMIT.fullmatch(limit):
        raise SettingError(f"Give a number of rows or a share such as 2%, not {limit!r}.", "max_rejects")
    return int(Decimal(limit[:-1].strip()) * read / 100) if limit.endswith("%") else int(limit)
