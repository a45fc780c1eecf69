"""The files of watched inputs: finding them, telling whether they have grown, and putting them back."""

import contextlib
import hashlib
import tempfile
from pathlib import Path

from exports.common.errors import UnavailableError
from exports.common.posix import rename_to_new, sync_folder
from exports.locations import FileInfo, Store, open_store
from exports.models import Location
from processes.definitions.places import address_of
from processes.definitions.records import load_row
from processes.models import WatchedInput

BLOCK = 1 << 20


class WatchedFiles(contextlib.ExitStack):
    """Opens each location once, as it is defined today."""

    def __init__(self) -> None:
        super().__init__()
        self._stores: dict[int, Store] = {}

    def store(self, location: int) -> Store:
        if location not in self._stores:
            row = Location.objects.filter(pk=location).first()
            if row is None:
                raise UnavailableError("Its location has been deleted.")
            self._stores[location] = self.enter_context(open_store(address_of(load_row(row), [row])))
        return self._stores[location]

    def find(self, watched: WatchedInput) -> FileInfo | None:
        """The file where it was taken to, or under its old name if a scheduler died while putting it back."""
        found = self.store(watched.location).stat(watched.path)
        return found or (self.at_origin(watched) if watched.claimed_until else None)

    def at_origin(self, watched: WatchedInput) -> FileInfo | None:
        return self.store(watched.origin_location).stat(watched.origin_path)

    def is_back(self, watched: WatchedInput) -> bool:
        return bool(watched.claimed_until) and self.store(watched.location).stat(watched.path) is None

    def begins_as_read(self, watched: WatchedInput) -> bool:
        """Whether the file starts with all the bytes that its job read."""
        place = (watched.origin_location, watched.origin_path) if self.is_back(watched) else None
        location, path = place or (watched.location, watched.path)
        digest, left = hashlib.sha256(), watched.size
        with (
            tempfile.TemporaryDirectory() as scratch,
            self.store(location).fetch(path, Path(scratch)) as local,
            local.open("rb") as file,
        ):
            while block := file.read(min(left, BLOCK)):
                digest.update(block)
                left -= len(block)
        return digest.hexdigest() == watched.sha256

    def put_back(self, watched: WatchedInput) -> None:
        """Gives the file its old name. Raises FileExistsError sooner than replace one."""
        store, origin = self.store(watched.location), self.store(watched.origin_location)
        source, target = store.local_path(watched.path), origin.local_path(watched.origin_path)
        if source and target:
            origin.check()
            target.parent.mkdir(parents=True, exist_ok=True)
            rename_to_new(source, target)
            for folder in {source.parent, target.parent}:
                sync_folder(folder)
        elif store is not origin:
            raise UnavailableError(f"{watched.path} lies in another location. Put it back by hand.")
        elif self.at_origin(watched):
            raise FileExistsError(watched.origin_path)
        else:
            store.rename(watched.path, watched.origin_path)
