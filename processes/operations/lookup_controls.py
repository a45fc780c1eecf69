"""What a person does to lookups."""

from processes.inputs import lookups
from processes.models import Lookup
from processes.permissions import AnyUser, Permission, visible


def delete_visible(user: AnyUser, name: str, key: str | None = None) -> int:
    """Deletes the lookups of that name that the user may, or the one with that key. Gives how many there were."""
    named = Lookup.objects.filter(name=name)
    chosen = named if key is None else named.filter(digest=lookups.digest_of(key))
    seen = visible(user, chosen, Permission.DELETE)
    if seen.count() == chosen.count():
        return lookups.delete(name, key)
    return lookups.delete_many(name, list(seen.values_list("key", flat=True)))
