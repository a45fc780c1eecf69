"""Leaves out what only Administrators see: the arguments of commands, and what handlers and webhooks are given."""

import copy
import re
from typing import Any

from exports.common.errors import SettingError
from processes.definitions.secrets.literals import Data, holders_in

PRIVATE_KEYS = ("command", "data")
HIDDEN = "(only Administrators see this)"
# What follows the program in a whole command line: options, settings or addresses, or any word if there is no path.
FIRST_ARGUMENT = re.compile(r"\s(?=--?\w|/\w+[:=]|\w+://|[\w.-]+=|\$\{)")
BARE_PROGRAM = re.compile(r"([^\s/\\]+)\s[^/\\]*")


def program_in(word: str) -> str:
    """A command's first word, without the arguments that it has if somebody wrote the whole line there."""
    program = FIRST_ARGUMENT.split(word, 1)[0]
    return found[1] if (found := BARE_PROGRAM.fullmatch(program)) else program


def hidden(key: str, value: Any) -> Any:
    """What others see of a private key's value."""
    if key == "command":
        return [program_in(value[0]), HIDDEN] if value and list(value) != [program_in(value[0])] else value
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


def refuse_pasted_key(location: Data, stored: Data) -> None:
    """Everybody reads a location's settings. One that is stored already holds up no edit."""
    for key, value in location.items():
        if key != "password" and "PRIVATE KEY-----" in value and value != stored.get(key):
            reason = "This is a private key, and everybody could read it here."
            raise SettingError(f"{reason} Save it as a file on each node, and give that file's path.", key)
