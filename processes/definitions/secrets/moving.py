"""Chooses the secret for each literal in a definition that is being saved, so that names stay as they are.

A value that a secret has already goes by that name. One that is all that changed in its action, alert or connection is
that secret's new value. Any other gets a new secret, since jobs under way would send it to the old address.
"""

import contextlib
from collections.abc import Container
from dataclasses import dataclass

from exports.common.errors import AutomatorError
from exports.models import Connection, Secret
from processes.definitions.connection_strings import filled
from processes.definitions.secrets.literals import MOVERS, Data, holders_in, own_references, with_references
from processes.definitions.secrets.naming import free_name, has_stem, stem_of
from processes.definitions.secrets.uses import definitions_with
from processes.definitions.secrets.values import Secrets
from processes.macros.secrets import map_texts, replace_references, secrets_in


@dataclass(frozen=True)
class Literal:
    stem: str
    value: str


def literals_in(owner: str, data: Data) -> list[Literal]:
    found: list[Literal] = []
    for holder in holders_in(data):
        found += filter(None, _outline(owner, holder)[1])
    return found


def move_literals(owner: str, data: Data, before: Data, settled: Container[int]) -> tuple[Data, dict[str, str]]:
    """Gives the data with references, and by name the values to store. Secrets that are `settled` keep theirs."""
    if twin := _same_connection_string(data, before):
        return data | {"odbc": twin}, {}
    names = {each: _secret_with(each, before) for each in literals_in(owner, data)}
    in_use = {*secrets_in(data), *filter(None, names.values())}
    values: dict[str, str] = {}
    for literal, name in _places_taken_over(owner, data, before):
        if not names[literal] and name not in in_use and name not in values and _is_own(name, before, settled):
            names[literal], values[name] = name, literal.value
    for literal in [literal for literal, name in names.items() if not name]:
        taken = Secret.objects.filter(name__startswith=literal.stem).values_list("name", flat=True)
        name = names[literal] = free_name(literal.stem, {*taken, *values, *in_use})
        values[name] = literal.value
    return with_references(data, lambda label, value: str(names[Literal(stem_of(owner, label), value)])), values


def _secret_with(literal: Literal, before: Data) -> str | None:
    """The name of a secret with that value, which the definition uses or has used."""
    used = secrets_in(before)
    named_alike = [
        row for row in Secret.objects.filter(name__startswith=literal.stem) if has_stem(row.name, literal.stem)
    ]
    rows = {*named_alike, *Secret.objects.filter(name__in=used)}
    for row in sorted(rows, key=lambda row: (row.name not in used, row not in named_alike, row.pk)):
        if row.has_value(literal.value):
            return row.name
    return None


def _places_taken_over(owner: str, data: Data, before: Data) -> list[tuple[Literal, str]]:
    """Each literal that stands where a secret named after it stood, in a part that is otherwise the same."""
    earlier = [(_outline(owner, holder)[0], secrets_in(_own_keys(holder))) for holder in holders_in(before)]
    return [
        (literal, name)
        for outline, literals in (_outline(owner, holder) for holder in holders_in(data))
        for old_outline, names in earlier
        if outline == old_outline
        for literal, name in zip(literals, names, strict=False)
        if literal and has_stem(name, literal.stem)
    ]


def _outline(owner: str, holder: Data) -> tuple[object, list[Literal | None]]:
    """What a holder says apart from its secrets, and for each of those its literal, or None if it is a reference."""
    literals: dict[str, Literal] = {}

    def keep(label: str, value: str) -> str:
        literals[f"#{len(literals)}"] = Literal(stem_of(owner, label), value)
        return f"#{len(literals) - 1}"

    keys = own_references(holder, keep)
    outline = map_texts(keys, lambda text: replace_references(text, lambda name: "\0"))
    return (outline, holder.get("handler"), holder.get("kafka")), [literals.get(name) for name in secrets_in(keys)]


def _own_keys(holder: Data) -> Data:
    return {key: holder[key] for key in MOVERS if key in holder}


def _is_own(name: str, before: Data, settled: Container[int]) -> bool:
    """Whether a secret has a stored value that nothing else refers to."""
    row = Secret.objects.filter(name=name, env="").first()
    if row is None or row.pk in settled:
        return False
    return sum(count for _, count in definitions_with(row.pk, name)) == secrets_in(before).count(name)


def _same_connection_string(data: Data, before: Data) -> str | None:
    """A stored connection string that says the same. Loads know two connections for one database by their text."""
    for odbc in [before.get("odbc", ""), *Connection.objects.values_list("odbc", flat=True)] if "odbc" in data else ():
        with contextlib.suppress(AutomatorError):
            is_stored = not Secret.objects.filter(name__in=secrets_in(odbc)).exclude(env="").exists()
            if secrets_in(odbc) and is_stored and filled(odbc, Secrets().value) == (data["odbc"], ""):
                return odbc
    return None
