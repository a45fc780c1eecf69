"""Gives the values of secrets. A key that takes references resolves them with `snapshot.secrets().fill(text)`."""

from collections.abc import Mapping
from typing import Any

from exports.common.errors import AutomatorError
from exports.common.masking import masked
from exports.models import Secret
from processes.definitions.secrets.recognising import keys_in_address
from processes.macros.secrets import fill_secrets, map_texts


class Secrets:
    """Today's values, for one use. It remembers those that it gave, to hide them in what comes back.

    `identities` has the row behind each name in a snapshot, since a secret may be renamed while a run is under way.
    """

    def __init__(self, identities: Mapping[str, int] | None = None) -> None:
        self._identities = identities or {}
        self.given: dict[str, str] = {}
        self._in_addresses: set[str] = set()

    def value(self, name: str) -> str:
        if name not in self.given:
            rows = Secret.objects.all()
            row = rows.filter(pk=self._identities.get(name, 0)).first() or rows.filter(name=name).first()
            if row is None:
                raise AutomatorError(f"There is no secret named {name!r}.")
            self.given[name] = row.value()
        return self.given[name]

    def in_address(self, name: str) -> str:
        """The value, as a part of a web address."""
        self._in_addresses.add(name)
        return self.value(name).strip()

    def fill(self, text: str) -> str:
        return fill_secrets(text, self.value)

    def mask(self, message: str) -> str:
        """A message for people, without the values that were given."""
        return masked(message, [*self.given.values(), *self._keys_in_addresses()])

    def mask_result(self, data: object) -> Any:
        """Data that later actions may use, without them. An address's plain words stay, or its links would break."""
        hidden = [value for name, value in self.given.items() if name not in self._in_addresses]
        hidden += self._keys_in_addresses()
        return map_texts(data, lambda text: masked(text, hidden)) if hidden else data

    def _keys_in_addresses(self) -> list[str]:
        return [key for name in self._in_addresses for key in keys_in_address(self.given.get(name, ""))]
