"""What the stores of remote locations share: they work through a local copy of each file."""

import contextlib
import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from exports.common.errors import DataError
from exports.locations.contract import Store
from exports.locations.paths import clean_path


def is_addressable(path: str) -> bool:
    """Whether a path in a location can spell this name. Servers may list others, such as `a//b` or `..`."""
    try:
        return bool(path) and clean_path(path) == path
    except DataError:
        return False


class RemoteStore(Store):
    """A store on a server. A subclass downloads and uploads, and this class keeps the local copies."""

    @abstractmethod
    def _download(self, path: str, to: Path) -> None: ...

    @abstractmethod
    def _upload(self, source: Path, path: str, like: str) -> None: ...

    @contextlib.contextmanager
    def fetch(self, path: str, scratch: Path) -> Iterator[Path]:
        with _local_copy(clean_path(path), scratch) as copy:
            self._download(path, copy)
            yield copy

    @contextlib.contextmanager
    def create(self, path: str, scratch: Path, like: str = "") -> Iterator[Path]:
        with _local_copy(clean_path(path), scratch) as copy:
            yield copy
            self._upload(copy, path, like)


@contextlib.contextmanager
def _local_copy(path: str, scratch: Path) -> Iterator[Path]:
    """Gives a path for a file's local copy, in a folder that is removed afterwards."""
    # The name's ending tells readers and writers the format. The rest must suit any file system.
    name = re.sub(r'[<>:"\\|?*\x00-\x1f]', "_", path.rpartition("/")[2])
    name = name.encode()[-200:].decode(errors="ignore")
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Path(folder, name or "file")
