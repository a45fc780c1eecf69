"""What every kind of location offers. Paths are relative to its root, with forward slashes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Address:
    """How to reach a location. The scheme of `root` tells its kind."""

    name: str
    root: str
    # The login's password, the private key's passphrase, or the S3 secret key.
    password: str = field(default="", repr=False)
    # The values of the settings that its kind declares.
    settings: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    # For a folder on this machine: gives what its paths may not reach, as fence.py describes.
    reserved: Callable[[], Mapping[str, str]] = field(default=dict, repr=False, compare=False)

    def setting(self, name: str) -> str:
        """The value of one of its kind's settings, empty if it is not set."""
        return self.settings.get(name, "")


@dataclass(frozen=True, slots=True)
class FileInfo:
    """What a location says about one file."""

    path: str
    size: int
    modified_ns: int
    created_ns: int = 0
    # Tells apart two contents of one size and time, where the location can: an inode, an ETag.
    tag: str = ""
    # Its device and inode, where it lies on this machine or on a share that is mounted here.
    identity: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def version(self) -> str:
        """Text that changes when the file does."""
        return f"{self.size}:{self.modified_ns}:{self.tag}"


class Store(ABC):
    """An open location. A path that would leave it is a DataError; one that cannot be reached, an UnavailableError."""

    # Whether a file can be seen while it is being written, and goes on growing when it is renamed.
    files_can_grow = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None:
        """Drops the connection, if there is one."""

    @abstractmethod
    def check(self) -> None:
        """Raises unless the root can be listed."""

    @abstractmethod
    def scan(self, wants_file: Callable[[str], bool], wants_folder: Callable[[str], bool]) -> Iterator[FileInfo]:
        """Lists the wanted files in the wanted folders. A folder that cannot be read raises, never counts as empty."""

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """Describes the file at `path`, or gives None if there is none."""

    @abstractmethod
    def fetch(self, path: str, scratch: Path) -> AbstractContextManager[Path]:
        """Gives the file on this machine: itself, or a copy in the folder `scratch` that goes afterwards."""

    @abstractmethod
    def create(self, path: str, scratch: Path, like: str = "") -> AbstractContextManager[Path]:
        """Gives a local path to write to. On a clean exit the file is durably at `path`, its folders made.

        It gets the owner and the permissions of the file `like`, as far as the location allows.
        """

    @abstractmethod
    def rename(self, path: str, to: str) -> None:
        """Moves a file. It appears whole at `to`, in place of any file of that name, and its folders are made."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Deletes a file. One that is not there is no error."""

    def discard(self, path: str) -> None:
        """Gets rid of a draft, so that nobody can put it in place any more."""
        self.delete(path)

    def can_rename(self, path: str) -> bool:
        """Whether a draft can be renamed to this path, as far as is known. If not, the file is written in place."""
        return True

    def local_path(self, path: str) -> Path | None:
        """The file's place on this machine; None where the location is remote."""
        return None


@dataclass(frozen=True)
class Extra:
    """An optional part of the installation: `module` shows that it is there, and `purpose` opens the error if not."""

    name: str
    module: str
    purpose: str


@dataclass(frozen=True, kw_only=True)
class Kind:
    """All that the rest of the program knows about a kind of location. Definitions and forms follow it."""

    # What its roots have before "://". A folder on this machine has none.
    scheme: str
    # How a root is written, for help and errors.
    form: str
    is_remote: bool
    # Whether its files are attachments: each lies in its message's folder, and none can be written.
    is_mailbox: bool = False
    # The help of each setting besides the root and the password. Each is text, and a column of `Location`.
    settings: Mapping[str, str] = field(default_factory=dict)
    # Those of them that must be given, each with the error if it is not.
    required: Mapping[str, str] = field(default_factory=dict)
    # Those of them that name a secret. An Address has its value.
    secret_settings: tuple[str, ...] = ()
    # These two raise SettingError, and contact nothing.
    check_root: Callable[[str], object] = lambda root: None
    check_settings: Callable[[Mapping[str, str]], None] = lambda settings: None
    needs: Extra | None = None
    # Takes the time-out in seconds. A heavy library is imported in here, so that start-up stays short.
    open: Callable[[Address, float], Store]
