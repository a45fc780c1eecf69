"""The move, copy and delete actions."""

import contextlib
from collections.abc import Iterator

from exports.common.errors import UnavailableError
from exports.delivery.targets import FileTarget
from exports.locations import clean_path
from exports.models import DeliveryState
from processes.macros.naming import file_name_text
from processes.pipeline.actions.file_moves import Transfer
from processes.pipeline.actions.files import files_of, is_unchanged, miss
from processes.pipeline.actions.step import Step
from processes.pipeline.context import Work


def delete(step: Step) -> None:
    work, deleted = step.work, []
    is_recovering = step.journal.delivery.state == DeliveryState.PREPARED
    with _holding(step, []), _translated("delete"):
        files = files_of(step)
        step.journal.record(DeliveryState.PREPARED)
        for number, file in enumerate(files):
            store = work.store(file.location)
            if is_unchanged(step, file) or (is_recovering and store.stat(file.path) is None):
                store.delete(file.path)
                deleted.append({"location": file.location, "path": file.path})
            else:
                miss(step, file.path)
            work.attempt.progress(number, len(files))
        step.finish(f"Deleted {_counted(deleted)}.", files=deleted, count=len(deleted))


def transfer(step: Step) -> None:
    folder = clean_path(step.values.in_text(step.action.to.replace("\\", "/"), file_name_text))
    exported = [export.location for export in step.work.project.exports if export.path]
    own = exported if step.action.files == "output" else [step.work.memory.source.location]
    locations = [step.action.location] if step.action.location else own
    with _holding(step, [(location, folder) for location in locations]), _translated(step.action.kind):
        files = Transfer(step, folder).run()
        what = f"{files[0]['from']} to {files[0]['path']}" if len(files) == 1 else f"{_counted(files)} to {folder}/"
        is_move = bool(step.action.move)
        step.finish(f"{'Moved' if is_move else 'Copied'} {what}.", files=files, count=len(files), moved=is_move)


def _holding(step: Step, folders: list[tuple[str, str]]) -> contextlib.AbstractContextManager[None]:
    """No export may write an output while it is taken. In a remote folder, no other job may choose the same name."""
    work = step.work
    places = [(location, folder) for location, folder in folders if not work.store(location).local_path("")]
    if step.action.files == "output":
        places += [(each["location"], each["path"]) for each in step.values.message["outputs"] if "path" in each]
    return work.attempt.holding({_identity(work, location, path): path or location for location, path in places})


def _identity(work: Work, location: str, path: str) -> str:
    return FileTarget(work.store(location), work.snapshot.address(location), path, work.scratch).identity


@contextlib.contextmanager
def _translated(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        names = " to ".join(str(name) for name in (error.filename, error.filename2) if name)
        raise UnavailableError(f"Cannot {verb} {names or 'a file'}: {error.strerror or error}.") from error


def _counted(files: list[dict[str, str]]) -> str:
    return "1 file" if len(files) == 1 else f"{len(files):,} files"
