"""Secrets. A value can be replaced, and is never shown."""

from collections import defaultdict
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest

from exports.models import Connection, Secret
from processes.admin.definitions.base import DefinitionAdmin
from processes.definitions.deleting import users_of
from processes.macros.secrets import reference, secrets_in
from processes.models import Process
from processes.permissions import visible

USERS_SHOWN = 3


@admin.register(Secret)
class SecretAdmin(DefinitionAdmin[Secret]):
    form_template = "secret"
    list_display = ("name", "source", "used_by")
    search_fields = ("name", "env")

    @admin.display(description="Value", ordering="env")
    def source(self, row: Secret) -> str:
        return f"From {row.env}" if row.env else "Stored"

    @admin.display(description="Used by")
    def used_by(self, row: Any) -> str:
        more = f" and {len(row.users) - USERS_SHOWN:,} more" if len(row.users) > USERS_SHOWN else ""
        return ", ".join(row.users[:USERS_SHOWN]) + more or "Nothing"

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allows no filter in the address, since one could spell out the encrypted value, letter by letter."""
        return False

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changelist = super().get_changelist_instance(request)
        processes = users_of("secrets", visible(request.user, Process.objects.all()))
        connections = _connections_by_secret(request)
        for row in changelist.result_list:
            row.users = [*map(str, connections[row.name]), *(name for _, name in processes.get(row.pk, ()))]
        return changelist

    def page_context(self, request: HttpRequest, row: Secret) -> dict[str, object]:
        return {"reference": reference(row.name), "connections": _connections_by_secret(request)[row.name]}


def _connections_by_secret(request: HttpRequest) -> dict[str, list[Connection]]:
    using = defaultdict(list)
    for connection in visible(request.user, Connection.objects.all()):
        for name in set(secrets_in([connection.odbc, connection.options])):
            using[name].append(connection)
    return using
