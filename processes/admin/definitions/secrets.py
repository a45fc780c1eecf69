"""Secrets. A value can be replaced, and is never shown."""

from django.contrib import admin
from django.http import HttpRequest

from exports.models import Connection, Secret
from processes.admin.definitions.base import DefinitionAdmin
from processes.macros.secrets import reference, secrets_in
from processes.permissions import visible


@admin.register(Secret)
class SecretAdmin(DefinitionAdmin[Secret]):
    form_template = "secret"
    list_display = ("name", "source")
    search_fields = ("name", "env")

    @admin.display(description="Value", ordering="env")
    def source(self, row: Secret) -> str:
        return f"From {row.env}" if row.env else "Stored"

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allows no filter in the address, since one could spell out the encrypted value, letter by letter."""
        return False

    def page_context(self, request: HttpRequest, row: Secret) -> dict[str, object]:
        if not row.pk:
            return {}
        seen = visible(request.user, Connection.objects.all())
        connections = [each for each in seen if row.name in secrets_in([each.odbc, each.options])]
        return {"reference": reference(row.name), "connections": connections}
