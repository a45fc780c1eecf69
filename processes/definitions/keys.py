"""From the definition of a key to its bytes. Files and secrets are read each time, so they are always today's."""

import re
from pathlib import Path

from django.conf import settings

from exports.common.errors import AutomatorError
from exports.openpgp import Key
from processes.definitions.secrets.values import Secrets
from processes.definitions.shapes import KeyDef

LARGEST_KEY = 4 * 1024**2
ONE_LINE = re.compile(r"(-----BEGIN PGP [A-Z ]+-----)(?:.*: .*?  )?(.*?)(?:=[\w+/]{4})? *(-----END PGP [A-Z ]+-----)")


def path_of(file: str) -> Path:
    """A relative path starts in the home, as a location's does."""
    return settings.HOME / Path(file.strip()).expanduser()


def key_of(definition: KeyDef, secrets: Secrets) -> Key:
    data = _read(definition) if definition.file else _with_lines(secrets.fill(definition.secret)).encode()
    return Key(definition.name, data, secrets.fill(definition.passphrase), definition.allow_weak)


def _read(definition: KeyDef) -> bytes:
    path = path_of(definition.file)
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_KEY)
    except OSError as error:
        raise AutomatorError(f"Cannot read the key {definition.name!r} from {path}: {error.strerror}.") from None


def _with_lines(text: str) -> str:
    """A field of one line, or a variable, turns a key's line ends into spaces or \\n, or drops them."""
    return ONE_LINE.sub(lambda key: f"{key[1]}\n\n{key[2].replace(' ', '')}\n{key[3]}\n", text.replace("\\n", "\n"))
