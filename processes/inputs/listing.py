"""Opens a location in order to list it."""

from exports.locations import Store, is_remote, open_store
from processes.definitions.snapshots import LoadedSnapshot
from processes.support.threads import release_database


def open_to_list(snapshot: LoadedSnapshot, location: str) -> Store:
    """A server may keep us waiting, so our own database is let go of first."""
    if not is_remote(snapshot.named("locations", location).root):
        return snapshot.open(location)
    address = snapshot.address(location)
    release_database()
    return open_store(address)
