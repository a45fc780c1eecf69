"""Leaves out what only Administrators see: the arguments of commands, and what handlers and webhooks are given."""

import copy
from typing import Any

from exports.common.errors import SettingError
from processes.definitions.secrets.literals import Data, holders_in

PRIVATE_KEYS = ("command", "data")
HIDDEN = "(only Administrators see this)"


def hidden(key: str, value: Any) -> Any:
    """What others see of a private key's value."""
    if key == "command":
        return [value[0], HIDDEN] if len(value or ()) > 1 else value
    return None if value is None else HIDDEN


def without_private_keys(process: Data) -> Data:
    process = copy.deepcopy(process)
    for holder in holders_in(process):
        holder |= {key: hidden(key, holder[key]) for key in PRIVATE_KEYS if key in holder}
    return process


def private_values(process: Data) -> list[str]:
    """What others do not see of a process, in no particular order."""
    return sorted(repr(holder[key]) for holder in holders_in(process) for key in PRIVATE_KEYS if key in holder)


def refuse_hidden(data: Data) -> None:
    """Refuses a definition that was downloaded without them, since saving it would lose the real ones."""
    if any(holder.get("data") == HIDDEN or HIDDEN in holder.get("command", ()) for holder in holders_in(data)):
        raise SettingError(
            "Arguments or data were left out of this when it was downloaded. Have an Administrator do that."
        )
