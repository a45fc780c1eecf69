"""Refuses a location through which another team's files could be reached."""

from urllib.parse import unquote, urlsplit

from exports.common.errors import SettingError
from exports.locations import is_remote
from exports.locations.fence import whole
from exports.locations.kinds import kind_of
from exports.locations.roots import split_root
from exports.models import Location
from processes.definitions.places import root_of


def check_overlaps(location: Location) -> None:
    """Two roots of which one lies in the other must be of one team, or both of none."""
    others = list(Location.objects.exclude(team=location.team).select_related("team"))
    own = _extent(location) if others else ""
    for other in others:
        if own.startswith(theirs := _extent(other)) or theirs.startswith(own):
            whose = f"belongs to the team {other.team}" if other.team else "is open to all"
            reason = f"This overlaps the location {other}, which {whose}: {root_of(other)}."
            raise SettingError(f"{reason} Choose a folder that neither lies in that one nor holds it.", "root")


def _extent(location: Location) -> str:
    """A text with which that of every folder under the root starts.

    Each account on a server counts as a place of its own, since most see only their own folders.
    """
    if not is_remote(location.root):
        return whole(root_of(location))
    authority, folder = split_root(location.root)
    server, usual = urlsplit(f"//{authority}"), urlsplit(kind_of(location.root).form)
    port = "" if server.port in (None, usual.port) else server.port
    service = urlsplit(location.endpoint).netloc if usual.scheme == "s3" else ""
    # Amazon's buckets have the same names in all its regions.
    service = "" if service.endswith(".amazonaws.com") else service
    place = f"{unquote(server.username or '')}@{(server.hostname or '').rstrip('.')}:{port}:{service}"
    return "".join(f"{part}/" for part in (place, *folder.split("/")) if part not in ("", ".")).casefold()
