"""Keeps a definition from reaching another team's data by naming what is theirs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from exports.common.errors import SettingError
from exports.common.shapes import load
from exports.models import Owned, Team
from processes.definitions.placeholders import secret_references
from processes.definitions.records import SECTIONS, named_row
from processes.definitions.shapes import ProcessDef
from processes.definitions.shapes.rules import at
from processes.definitions.snapshots import references
from processes.models import Lookup, Project
from processes.models.items import BY_PROJECT_KEY, PROJECT_PREFIXES
from processes.permissions import Permission, may_in, visible

Named = tuple[str, str]
Reference = tuple[str, str, tuple[str | int, ...]]
OWNED_SECTIONS: dict[str, type[Any]] = {
    section: model for section, model in SECTIONS.items() if issubclass(model, Owned)
}


class Owners:
    """The team of each definition, as it is when first asked."""

    @cached_property
    def _teams(self) -> dict[Named, str]:
        return {
            (section, name): team
            for section, model in (OWNED_SECTIONS.items() if Team.objects.exists() else ())
            for name, team in model.objects.exclude(team=None).values_list("name", "team__name")
        }

    def check(self, definition: object) -> None:
        """Raises SettingError if it names what belongs to a team other than its own, whoever has saved it.

        A process with no team may name anything, since only those who have their role everywhere can see it.
        """
        team = getattr(definition, "team", None)
        if not self._teams or (team is None and isinstance(definition, ProcessDef)):
            return
        for section, name, place in _references(definition):
            if (owner := self._teams.get((section, name), team)) != team:
                noun, own = SECTIONS[section]._meta.verbose_name, f"is of {team}" if team else "is open to all"
                raise SettingError(f"The {noun} {name!r} belongs to the team {owner}, and this {own}.", *place)


def refuse_unseen(user: User, definition: object, before: dict[str, Any] | None, made: set[Named]) -> None:
    """Refuses a newly named definition that the user does not see, in the same words as one that does not exist."""
    if may_in(user, None, Permission.VIEW, Project):
        return
    known = made | {(section, name) for section, name, _ in _references(before and load(type(definition), before))}
    for section, name, place in _references(definition):
        if (section, name) not in known:
            with at(*place):
                named_row(SECTIONS[section], name, user)
            known.add((section, name))


def lookup_names_of(user: User | None) -> set[str] | None:
    """The values of `quarantine_name` in the user's projects before an edit. None if the user may give any."""
    if user is None or may_in(user, None, Permission.CHANGE, Project):
        return None
    own = visible(user, Project.objects.all(), Permission.CHANGE)
    return set(own.values_list("input_quarantine_name", flat=True)) | {""}


def refuse_taken_lookups(process: ProcessDef, own_names: set[str]) -> None:
    """Refuses a new `quarantine_name` that is in use, since a team sees and changes all that is under its own."""
    others = Project.objects.exclude(process__team__name=process.team)
    for number, project in enumerate(process.projects):
        name = project.input.quarantine_name if project.input else ""
        if name not in own_names and (
            name in BY_PROJECT_KEY
            or name.startswith(PROJECT_PREFIXES)
            or Lookup.objects.filter(name=name).exists()
            or others.filter(Q(input_quarantine_name=name) | Q(input_hash_name=name)).exists()
        ):
            place = "projects", number, "input", "quarantine_name"
            raise SettingError("Other lookups have this name. Choose another, or leave it empty.", *place)


def _references(definition: object) -> Iterator[Reference]:
    if isinstance(definition, ProcessDef):
        yield from references(definition)
    elif team := getattr(definition, "team", None):
        yield "teams", team, ("team",)
    yield from (("secrets", name, place) for name, place in secret_references(definition or ()))
