"""What a delivery is about to do. It is recorded before the effect, and is all that settling after a crash needs.

These are stored, so a change to them needs a migration.
"""

from enum import StrEnum

from msgspec import Struct


class _Intent(Struct, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Draft(_Intent):
    # The hidden file beside the target.
    name: str
    # The version of the target that it was built from; empty for no file, and None where that does not matter.
    base: str | None = None
    # Empty until it has been written.
    sha256: str = ""
    size: int = 0


class ReplaceFile(Draft, tag="replace_file"):
    """The draft is renamed over the target."""


class AppendToFile(Draft, tag="append_to_file", kw_only=True):
    """The draft's bytes are copied into the target, from `offset` on."""

    offset: int


class WriteInPlace(_Intent, tag="write_in_place"):
    """The file is uploaded under its final name, for an account that may not rename."""

    sha256: str
    size: int


class Commit(_Intent, tag="commit"):
    """A database's transaction is committed. With no ledger table, nobody can tell later whether it was."""

    has_ledger: bool


class File(Struct, array_like=True, frozen=True):
    """One version of a file that an action works on."""

    location: str
    path: str
    # Its path below the folder that takes it.
    name: str
    size: int = 0
    modified_ns: int = 0
    tag: str = ""
    sha256: str = ""


class MoveState(StrEnum):
    PLANNED = "planned"
    DRAFTED = "drafted"
    # For an account that may not rename, in place of DRAFTED: the upload has begun, is to begin again, or has ended.
    WRITING = "writing"
    TO_REWRITE = "to_rewrite"
    WRITTEN = "written"
    DONE = "done"
    # The file was gone, or was another version.
    LEFT = "left"


class FileMove(Struct, array_like=True):
    """One file's way to `path` in `location`, if need be through a hidden `draft`."""

    file: File
    location: str
    path: str
    draft: str
    state: MoveState = MoveState.PLANNED


class MoveFiles(_Intent, tag="move_files"):
    """Files are moved or copied."""

    moves: list[FileMove]


Intent = ReplaceFile | AppendToFile | WriteInPlace | Commit | MoveFiles
