"""Takes files from one place to another, so that a crash loses none and doubles none.

Every destination is recorded before anything happens. Within a file system a move is one rename. Otherwise a hidden
draft is written and verified, that is recorded, the draft is renamed, and only then is the source deleted. So after a
crash each file is whole at its source, its destination or both, and the files themselves show what is left to do.
"""

import contextlib
import dataclasses
import errno
import os
import re
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from exports.common.errors import UnavailableError
from exports.common.posix import rename_to_new, sync_folder
from exports.delivery.targets import sha256_of
from exports.locations import clean_path
from exports.locations.paths import HIDDEN
from exports.models import Delivery, DeliveryState
from processes.models import Event
from processes.pipeline.actions.files import File, files_of, hash_at, is_unchanged, miss
from processes.pipeline.actions.step import Step

# Each record holds the whole list, so only a fixed number of records keeps the cost linear.
MOST_ROUNDS = 10
SMALLEST_ROUND = 50
EXTENSION = re.compile(r"(?<=[^/])(\.[^./]*(\.gz)?)?\Z", re.IGNORECASE)
PLANNED, DRAFTED, DONE, LEFT = "planned", "drafted", "done", "left"


@dataclass
class Passage:
    file: File
    location: str
    path: str
    draft: str
    state: str = PLANNED


def recorded_passages(delivery: Delivery) -> list[Passage]:
    return [Passage(File(*file), *rest) for file, *rest in delivery.intent.get("passages", [])]


def records_of(passages: list[Passage]) -> list[list[object]]:
    return [[list(vars(each.file).values()), each.location, each.path, each.draft, each.state] for each in passages]


class Transfer:
    def __init__(self, step: Step, folder: str) -> None:
        self.step, self.work, self.folder = step, step.work, folder
        self.is_move = bool(step.action.move)
        self.passages = recorded_passages(step.journal.delivery)
        self.is_recovering = bool(self.passages)
        self.names = {(each.location, each.path.casefold()) for each in self.passages}
        self.changed_folders: set[Path] = set()

    def run(self) -> list[dict[str, str]]:
        """Gives the files that have arrived."""
        if not self.is_recovering:
            self._plan()
        size = max(SMALLEST_ROUND, len(self.passages) // MOST_ROUNDS + 1)
        for start in range(0, len(self.passages), size):
            self._round(self.passages[start : start + size], start)
        return [
            {"from_location": each.file.location, "from": each.file.path, "location": each.location, "path": each.path}
            for each in self.passages
            if each.state == DONE
        ]

    def _plan(self) -> None:
        for number, file in enumerate(files := files_of(self.step)):
            # Before it is recorded, so that a restart looks for it afresh.
            if self.step.action.copy and not is_unchanged(self.step, file):
                miss(self.step, file.path)
                continue
            location = self.step.action.location or file.location
            path = self._free_name(location, file)
            draft = PurePosixPath(path).with_name(f"{HIDDEN}{self.step.journal.delivery.key}-{number}.tmp")
            self.passages.append(Passage(file, location, path, str(draft)))
            self.work.attempt.progress(0, len(files))
        self._record()

    def _round(self, passages: list[Passage], done: int) -> None:
        try:
            for number, passage in enumerate(passages, done):
                if passage.state == PLANNED:
                    self._set_out(passage)
                self.work.attempt.progress(number, len(self.passages))
        except Exception:
            # What has got through need not travel again, so a poor connection still makes headway.
            self._record()
            raise
        if drafted := [passage for passage in passages if passage.state == DRAFTED]:
            self._record()
        for passage in drafted:
            self._arrive(passage)
        self._sync()

    def _set_out(self, passage: Passage) -> None:
        file = passage.file
        if not is_unchanged(self.step, file):
            if self.is_move and self.is_recovering and self._has_arrived(passage):
                passage.state = DONE
            else:
                self._leave(passage)
        elif not (self.is_move and self._rename(passage)):
            self._write_draft(passage)

    def _rename(self, passage: Passage) -> bool:
        """False if the file has to be copied."""
        file, store = passage.file, self.work.store(passage.file.location)
        source = store.local_path(file.path)
        if passage.location != file.location and not (source and self.work.store(passage.location).local_path("")):
            return False
        # A link would lead elsewhere from its new folder.
        if source and source.is_symlink():
            return False
        if self.is_recovering and not source and self._has_arrived(passage):
            # S3 renames by copying and deleting.
            store.delete(file.path)
        else:
            try:
                self._put(file.location, file.path, passage)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                return False
        passage.state = DONE
        if source:
            self._undo_if_replaced(passage, source)
        return True

    def _undo_if_replaced(self, passage: Passage, source: Path) -> None:
        """A new version may have come between the look at the file and its rename."""
        store = self.work.store(passage.location)
        moved, place = store.stat(passage.path), store.local_path(passage.path)
        if moved and place and (moved.size, moved.modified_ns) != (passage.file.size, passage.file.modified_ns):
            with contextlib.suppress(FileExistsError):
                rename_to_new(place, source)
                self._leave(passage)

    def _write_draft(self, passage: Passage) -> None:
        work, file, store = self.work, passage.file, self.work.store(passage.location)
        try:
            with work.store(file.location).fetch(file.path, work.scratch) as local:
                sha256 = sha256_of(local)
                with store.create(passage.draft, work.scratch) as draft:
                    shutil.copyfile(local, draft)
                    if store.local_path(passage.draft) and work.store(file.location).local_path(file.path):
                        _copy_properties(local, draft)
            if file.sha256 not in ("", sha256) or not is_unchanged(self.step, file):
                store.delete(passage.draft)
                self._leave(passage)
                return
            if hash_at(work, passage.location, passage.draft) != sha256:
                raise UnavailableError(f"The copy of {file.path} in the location {passage.location} came out damaged.")
        except (OSError, UnavailableError):
            with contextlib.suppress(OSError, UnavailableError):
                store.delete(passage.draft)
            raise
        passage.file, passage.state = dataclasses.replace(file, sha256=sha256), DRAFTED

    def _arrive(self, passage: Passage) -> None:
        work, file, store = self.work, passage.file, self.work.store(passage.location)
        has_draft = not self.is_recovering or store.stat(passage.draft) is not None
        has_arrived = self.is_recovering and self._has_arrived(passage)
        if has_arrived:
            store.delete(passage.draft)
        elif has_draft:
            self._put(passage.location, passage.draft, passage)
        passage.state = DONE
        if not self.is_move or not is_unchanged(self.step, file):
            return
        if has_draft or has_arrived:
            self._sync()
            work.store(file.location).delete(file.path)
        else:
            # Most likely its receiver has taken the copy. But only a copy that is seen may cost the original.
            self.step.log(
                f"{passage.path} was written and has since gone, so {file.path} is kept.", Event.Level.WARNING
            )

    def _put(self, location: str, path: str, passage: Passage) -> None:
        """Renames a file to the passage's destination, or to another if that has been taken since it was chosen."""
        store = self.work.store(passage.location)
        source = self.work.store(location).local_path(path)
        while True:
            target = store.local_path(passage.path)
            if source and target:
                if target.parent not in self.changed_folders:
                    store.check()
                    target.parent.mkdir(parents=True, exist_ok=True)
                self.changed_folders |= {source.parent, target.parent}
                with contextlib.suppress(FileExistsError):
                    return rename_to_new(source, target)
            elif store.stat(passage.path) is None:
                return store.rename(path, passage.path)
            passage.path = self._free_name(passage.location, passage.file)
            self._record()

    def _has_arrived(self, passage: Passage) -> bool:
        file, found = passage.file, self.work.store(passage.location).stat(passage.path)
        if found is None or found.size != file.size:
            return False
        known = file.sha256 or (is_unchanged(self.step, file) and hash_at(self.work, file.location, file.path))
        return not known or hash_at(self.work, passage.location, passage.path) == known

    def _free_name(self, location: str, file: File) -> str:
        store, run = self.work.store(location), self.work.run.pk
        wanted = clean_path(f"{self.folder}/{file.name}".lstrip("/"))
        for number in count():
            mark = "" if number == 0 else f"_{run}" if number == 1 else f"_{run}_{number}"
            path = EXTENSION.sub(rf"{mark}\g<0>", wanted, count=1)
            local = store.local_path(path)
            if (location, path.casefold()) not in self.names and not (
                os.path.lexists(local) if local else store.stat(path)
            ):
                break
        self.names.add((location, path.casefold()))
        return path

    def _leave(self, passage: Passage) -> None:
        miss(self.step, passage.file.path)
        passage.state = LEFT

    def _sync(self) -> None:
        while self.changed_folders:
            sync_folder(self.changed_folders.pop())

    def _record(self) -> None:
        self._sync()
        self.step.journal.record(DeliveryState.PREPARED, intent={"passages": records_of(self.passages)})


def _copy_properties(source: Path, copy: Path) -> None:
    """Its time, and who may read it. Many shares take neither."""
    found = source.stat()
    with contextlib.suppress(OSError):
        copy.chmod(found.st_mode & 0o777 | 0o600)
        os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))
