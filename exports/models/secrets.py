"""Named secrets, and how they and passwords are kept: encrypted under the secret key, or in the environment."""

import base64
import hashlib
import os
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models

from exports.common.errors import AutomatorError
from exports.models.teams import Owned

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


class Secret(Owned):
    name = models.CharField(max_length=100, unique=True)
    # One or the other.
    encrypted_value = models.TextField(blank=True, editable=False)
    env = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def value(self) -> str:
        what = f"The secret {self.name!r}"
        return from_environment(self.env, what) if self.env else decrypt(self.encrypted_value, what)

    def has_value(self, value: str) -> bool:
        """Whether this is the value that is stored."""
        return is_encrypted(value, self.encrypted_value)


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode() if text else ""


def decrypt(encrypted: str, what: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(encrypted).decode() if encrypted else ""
    except InvalidToken:
        raise AutomatorError(
            f"{what} was stored under another secret key. Give every node the same key, or enter it again."
        ) from None


def is_encrypted(text: str, encrypted: str) -> bool:
    """Whether `encrypted` is that text, under today's key."""
    try:
        return decrypt(encrypted, "") == text
    except AutomatorError:
        return False


def from_environment(variable: str, what: str) -> str:
    if variable not in os.environ:
        raise AutomatorError(f"{what} is read from {variable}, which is not set on this node.")
    return os.environ[variable]


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"passwords:{settings.SECRET_KEY}".encode()).digest()))
