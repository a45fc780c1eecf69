"""Two teams on one server. All that is one's has its name in it."""

import shutil

from django.conf import settings
from django.test import Client

from automator.tokens import issue_token
from exports.models import Team
from processes.permissions import Role, assign_team_roles
from tests.automator import scenes
from tests.processes.admin.definitions.visitor import Visitor
from tests.support.people import person

OWN, OTHER = "cards", "payroll"


def add_team(site, name):
    """Its process has one of everything, and has not run."""
    shutil.rmtree(settings.HOME / name, ignore_errors=True)
    (settings.HOME / name / "in").mkdir(parents=True)
    (settings.HOME / name / "in" / f"{name}.csv").write_text(f"id,{name}_note\n1,{name}\nx,{name}\n")
    site.apply(f"""
        teams: [{{name: {name}}}]
        secrets: [{{name: {name}, team: {name}, env: KEY}}]
        keys: [{{name: {name}, team: {name}, file: {name}.asc}}]
        locations: [{{name: {name}, team: {name}, root: {name}}}]
        connections: [{{name: {name}, team: {name}, odbc: 'Driver=None;UID={name}'}}]
        calendars: [{{name: {name}, team: {name}}}]
        layouts: [{{name: {name}, team: {name}, {scenes.NUMBERS[1:]}]
    """)
    return site.define(
        name,
        process=f"team: {name}",
        input=f"{{path: 'in/*.csv', location: {name}, hash_name: seen}}",
        layout=name,
        max_rejects="1",
        exports=f"[{{path: out/{name}.csv, location: {name}, if_exists: append}}]",
    )


def member(everywhere=None, **roles):
    """A visitor with a login and a token. By default they are a Designer in the own team, and nothing else."""
    roles = roles or {OWN: Role.DESIGNER}
    user = person(everywhere, f"member-{Team.objects.get(name=next(iter(roles))).pk}")
    assign_team_roles(user, {Team.objects.get(name=name): role for name, role in roles.items()})
    client = Client(headers={"Authorization": f"Bearer {issue_token(user)}"})
    client.force_login(user)
    # A token's first use is noted.
    client.get("/api/handlers")
    return Visitor(client, user)
