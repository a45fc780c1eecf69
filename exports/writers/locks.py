"""Finds the lock files of office programs."""

from pathlib import Path

ACCESS_LOCKS = {".mdb": ".ldb", ".accdb": ".laccdb"}


def lock_file(target: Path) -> Path | None:
    """The file by which Excel, LibreOffice or Access shows that somebody has the target open."""
    names = [f"~${target.name}", f".~lock.{target.name}#"]
    if ending := ACCESS_LOCKS.get(target.suffix.lower()):
        names += [target.stem + ending, target.stem + ending.upper()]
    return next((lock for lock in map(target.with_name, names) if _exists(lock)), None)


def _exists(lock: Path) -> bool:
    # The target's name may be so long that no lock can be named after it.
    return len(lock.name.encode(errors="replace")) <= 255 and lock.exists()
