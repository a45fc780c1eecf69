"""A team's members, as its definition lists them."""

from django.contrib.auth.models import User

from exports.common.errors import SettingError
from exports.models import Member, Team
from processes.definitions.shapes.teams import ROLE_KEYS, TeamDef


def members_of(team: Team) -> dict[str, list[str]]:
    """The names of the users, by the key of their role."""
    members = sorted(team.members.values_list("user__username", "role")) if team.pk else []
    return {key: names for key in ROLE_KEYS if (names := [name for name, role in members if role == key])}


def save_members(team: Team, definition: TeamDef) -> None:
    """Makes these users the only members. One that does not exist is refused, or whoever got the name would be in."""
    roles = {name: key for key in ROLE_KEYS for name in getattr(definition, key)}
    users = User.objects.in_bulk(roles, field_name="username")
    for name, key in roles.items():
        if name not in users:
            raise SettingError(f"There is no user named {name!r}. Add them on the page Users first.", key)
    team.members.all().delete()
    Member.objects.bulk_create(Member(team=team, user=users[name], role=key) for name, key in roles.items())
