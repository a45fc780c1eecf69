"""Keeps the bytes that loads were made from: compressed, and once for each content.

A content's row is written before its file, and each row has a file name of its own. So dropping a content never takes
a file that a job has just begun to need, and a file with no row is a leftover.
"""

import contextlib
import dataclasses
import hashlib
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from exports.common.errors import DataError, ServerAwayError, UnavailableError
from exports.common.groups import in_groups
from exports.locations import Address, Store, open_store
from exports.locations.paths import HIDDEN
from exports.models import Location
from exports.models.statements import Statement, insert
from processes.definitions.places import address_of
from processes.definitions.records import load_row, named_row
from processes.models import Content, Keeping, Load

# In a location that is shared, where no input's pattern matches it.
SHARED_FOLDER = f"{HIDDEN}kept"
BLOCK_BYTES = 4 * 1024**2
# A kept file is a plain .zst, which `zstd -d` opens. A table of matches that fits the processor's first cache takes
# 40% less time than the usual one, and the file is no larger.
HASH_LOG = 12
_CONTENTS = Statement(Content.objects.all())


class NotKeptError(DataError):
    """Bytes that are needed have been dropped, or are on another node."""


def open_keep() -> Store:
    if not settings.KEEP_LOCATION:
        return open_store(Address(name="kept", root=str(settings.HOME / "kept")))
    row = named_row(Location, settings.KEEP_LOCATION)
    # Its paths are our own, and it is used from threads that must not ask the database what is reserved.
    return open_store(dataclasses.replace(address_of(load_row(row), [row]), reserved=dict))


@contextlib.contextmanager
def retried_while_away() -> Iterator[None]:
    """A shared location may be a mounted folder, which is then tried again as a server is."""
    try:
        yield
    except UnavailableError as error:
        if not settings.KEEP_LOCATION:
            raise
        raise ServerAwayError(f"The location of kept inputs is away. {error}") from error


def path_of(content: Content) -> str:
    return f"{SHARED_FOLDER}/{HIDDEN}{content.name}" if settings.KEEP_LOCATION else content.name


def reserve(needs: Collection[tuple[Load, str]], duration: timedelta) -> dict[str, Content]:
    """Records, in the caller's transaction, that each load needs the bytes with that hash. `write` then stores them."""
    contents: dict[str, Content] = {}
    for group in in_groups(sorted({sha256 for _, sha256 in needs})):
        new = [Content(sha256=sha256, name=f"{sha256[:16]}-{secrets.token_hex(6)}.zst") for sha256 in group]
        # Where the row is there already, this locks it against being dropped.
        insert(new, unique=["sha256"])
        contents |= {str(content.sha256): content for content in _CONTENTS.all(sha256__in=group)}
    until = timezone.now() + duration
    keepings = [Keeping(load=load, content=contents[sha256], until=until) for load, sha256 in set(needs)]
    insert(keepings, unique=["load", "content"], update=["until"])
    return contents


def write(store: Store, content: Content, source: Path, scratch: Path) -> None:
    """Stores a file as this content, unless that is done or the file has other bytes by now. It asks no database."""
    if found := store.stat(path_of(content)):
        content.stored_size = found.size
        return
    draft = f"{path_of(content)}.{secrets.token_hex(4)}.tmp"
    try:
        with store.create(draft, scratch) as local:
            sha256 = _compress(source, local)
            content.stored_size = local.stat().st_size
        if sha256 == content.sha256:
            store.rename(draft, path_of(content))
            return
    except OSError as error:
        with contextlib.suppress(OSError, UnavailableError):
            store.delete(draft)
        if not source.exists():
            return
        raise UnavailableError(f"Cannot keep a copy of the input: {error.strerror or error}.") from error
    store.delete(draft)


def record_sizes(contents: Sequence[Content]) -> None:
    for content in contents:
        _CONTENTS.update({"stored_size": content.stored_size}, pk=content.pk)


def are_kept(hashes: Iterable[str]) -> bool:
    """Whether the records have all these. The files may yet be on another node."""
    groups = in_groups(set(hashes))
    return all(Content.objects.filter(sha256__in=group, stored_size__gt=0).count() == len(group) for group in groups)


@retried_while_away()
def is_at_hand(sha256: str) -> bool:
    """Whether this node can read the kept bytes."""
    content = Content.objects.filter(sha256=sha256).first()
    with open_keep() as store:
        return content is not None and store.stat(path_of(content)) is not None


@retried_while_away()
def restore(sha256: str, name: str, scratch: Path) -> Path:
    """Unpacks kept bytes into a new file in `scratch`. `name` is what people call them."""
    import zstandard

    content = Content.objects.filter(sha256=sha256).first()
    if content is None:
        raise NotKeptError(f"{name} is no longer kept.")
    path, digest = scratch / secrets.token_hex(8), hashlib.sha256()
    with open_keep() as store:
        if store.stat(path_of(content)) is None:
            raise NotKeptError(f"{name} is not kept on this node. AUTOMATOR_KEEP_LOCATION names a place for all nodes.")
        with (
            store.fetch(path_of(content), scratch) as packed,
            zstandard.open(packed, "rb") as source,
            path.open("wb") as file,
            contextlib.suppress(zstandard.ZstdError),
        ):
            while block := source.read(BLOCK_BYTES):
                digest.update(block)
                file.write(block)
    if digest.hexdigest() != sha256:
        raise NotKeptError(f"The kept copy of {name} is damaged.")
    return path


def _compress(source: Path, destination: Path) -> str:
    """Gives the hash of the bytes that it read."""
    import zstandard

    digest, parameters = hashlib.sha256(), zstandard.ZstdCompressionParameters.from_level(1, hash_log=HASH_LOG)
    compressor = zstandard.ZstdCompressor(compression_params=parameters)
    # Each write takes the interpreter back from the job, so there are few.
    with (
        source.open("rb") as file,
        destination.open("wb") as draft,
        compressor.stream_writer(draft, write_size=BLOCK_BYTES) as packed,
    ):
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
            packed.write(block)
    return digest.hexdigest()
