"""The endings of a file's name that say how it is packed and encrypted, as in orders.csv.gz.pgp."""

import re

ZIP, GZIP = ".zip", ".gz"
# Plain text is named .asc too, so that counts only after another extension.
_PGP = re.compile(r"(?i)(?:\.(?:pgp|gpg)|(?P<kept>\.[a-z][a-z0-9]{1,6})\.asc)$")


def without_pgp(name: str) -> str:
    """Gives the name that an encrypted file's content goes by."""
    return _PGP.sub(r"\g<kept>", name)


def is_named_encrypted(name: str) -> bool:
    return name.lower().endswith((".pgp", ".gpg"))


def packing_of(name: str) -> str:
    """Gives ZIP or GZIP if the name, less any ending of OpenPGP, has that ending. Otherwise it is empty."""
    return next((ending for ending in (ZIP, GZIP) if without_pgp(name).lower().endswith(ending)), "")


def innermost(name: str) -> str:
    """Gives the name less the endings of encrypting and packing."""
    plain = without_pgp(name)
    return plain[: len(plain) - len(packing_of(name))]
