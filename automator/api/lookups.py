from typing import Any

from django.db import transaction
from django.http import HttpRequest
from ninja import Query

from automator.api import schemas
from automator.api.base import Id, Paging, listing, one, operation
from processes.inputs import lookups
from processes.models import Lookup
from processes.operations.searching import find_lookups
from processes.permissions import Role


@operation("GET", "/lookups", Role.VIEWER, schemas.list_of(schemas.Lookup))
def list_lookups(
    request: HttpRequest, paging: Query[Paging], name: str = "", key: str | None = None, q: str = ""
) -> Any:
    """Newest first. `name` and `key` must match exactly, and `q` is a part of either."""
    matching = find_lookups(name=name, text=q)
    return listing(
        request, paging, matching if key is None else matching.filter(digest=lookups.digest_of(key)), _report
    )


@operation("PUT", "/lookups", Role.OPERATOR, schemas.Lookup)
def put_lookup(request: HttpRequest, lookup: schemas.NewLookup) -> Any:
    """In place of any with that name and key."""
    with transaction.atomic():
        lookups.put(lookup.name, lookup.key, lookup.value)
        return _report(Lookup.objects.get(name=lookup.name, digest=lookups.digest_of(lookup.key)))


@operation("DELETE", "/lookups", Role.OPERATOR, schemas.Deleted)
def delete_lookups(request: HttpRequest, name: str, key: str | None = None) -> Any:
    """All of that name, or only the one with that key."""
    with transaction.atomic():
        return {"deleted": lookups.delete(name, key)}


@operation("DELETE", "/lookups/{id}", Role.OPERATOR, schemas.Deleted)
def delete_lookup(request: HttpRequest, id: Id) -> Any:
    with transaction.atomic():
        lookup = one(Lookup.objects.all(), pk=id)
        return {"deleted": lookups.delete(lookup.name, lookup.key)}


def _report(lookup: Lookup) -> dict[str, Any]:
    return {name: getattr(lookup, name) for name in schemas.Lookup.model_fields}
