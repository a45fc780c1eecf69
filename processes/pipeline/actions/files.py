"""Which files `input` and `output` mean, where they are by now, and whether they are still the job's."""

import dataclasses
from dataclasses import dataclass
from pathlib import PurePosixPath

from exports.common.errors import DataError
from exports.delivery.targets import sha256_of
from exports.locations import FileInfo
from exports.models import Delivery, DeliveryState
from processes.matching.patterns import pattern_for
from processes.models import Event
from processes.pipeline.actions.message import done_deliveries
from processes.pipeline.actions.step import Step
from processes.pipeline.context import Work


@dataclass(frozen=True)
class File:
    location: str
    path: str
    # Its path below the folder that takes it.
    name: str
    size: int = 0
    modified_ns: int = 0
    tag: str = ""
    sha256: str = ""

    def at(self, location: str, path: str, found: FileInfo | None) -> "File":
        version = {"size": found.size, "modified_ns": found.modified_ns, "tag": found.tag} if found else {}
        return dataclasses.replace(self, location=location, path=path, **version)  # type: ignore[arg-type]


def files_of(step: Step) -> list[File]:
    work, kind = step.work, step.action.files
    if kind is None:
        return []
    moves = [each.result for each in done_deliveries(work) if each.moment != "export" and each.result.get("moved")]
    files = _inputs(work) if kind == "input" else _outputs(work)
    for move in moves:
        places = {(each["from_location"], each["from"]): (each["location"], each["path"]) for each in move["files"]}
        files = [_now_at(work, file, places.get((file.location, file.path))) for file in files]
    return files


def is_unchanged(step: Step, file: File) -> bool:
    """The same bytes will do for a copy. With a new time they are a new arrival, which must not be taken away."""
    now = step.work.store(file.location).stat(file.path)
    if now is None or now.size != file.size:
        return False
    if (now.modified_ns, now.tag) == (file.modified_ns, file.tag):
        return True
    if now.modified_ns != file.modified_ns and (step.action.move or step.action.delete):
        return False
    # A new owner, or a virus scanner's mark, changes the tag too.
    return bool(file.sha256) and hash_at(step.work, file.location, file.path) == file.sha256


def hash_at(work: Work, location: str, path: str) -> str:
    with work.store(location).fetch(path, work.scratch) as local:
        return sha256_of(local)


def miss(step: Step, path: str) -> None:
    """Somebody waits for a copy or an attachment, so its lack is an error. But nothing may hold up a failure's news."""
    problem = f"{path} is gone, or is no longer the version that this job had."
    if (step.action.copy or step.action.attach) and step.journal.delivery.moment != "on_failure":
        raise DataError(f"{problem} Put it back and restart the job, or cancel it.")
    step.log(f"{problem} It is left out.", Event.Level.WARNING)


def _inputs(work: Work) -> list[File]:
    source = work.memory.source
    pattern = pattern_for(source.path, source.matcher, work.macros())
    return [
        File(
            source.location,
            item.path,
            pattern.below_base(item.path),
            item.size,
            item.modified_ns,
            item.tag,
            item.sha256,
        )
        for item in work.items
    ]


def _outputs(work: Work) -> list[File]:
    """Several exports may share one workbook, which is then one file."""
    exports = done_deliveries(work).filter(moment="export").exclude(path="")
    written = {(each.location, each.path): each for each in exports if not each.result.get("skipped")}
    files = []
    for (location, path), delivery in written.items():
        found = None if _was_overwritten(work, delivery) else work.store(location).stat(path)
        files.append(File(location, path, PurePosixPath(path).name).at(location, path, found))
    return files


def _was_overwritten(work: Work, delivery: Delivery) -> bool:
    if all(export.mode != "overwrite" for export in work.project.exports if export.name == delivery.name):
        return False
    same = Delivery.objects.filter(target=delivery.target, state=DeliveryState.DONE, label=delivery.label)
    return bool(delivery.finished_at) and same.filter(finished_at__gt=delivery.finished_at).exists()


def _now_at(work: Work, file: File, place: tuple[str, str] | None) -> File:
    return file.at(*place, work.store(place[0]).stat(place[1])) if place else file
