"""Refuses what a project cannot do with a location that is a mailbox."""

from exports.common.errors import SettingError
from exports.locations.kinds import kind_of
from processes.definitions.shapes import ProjectDef
from processes.definitions.shapes.project import MOMENTS
from processes.definitions.snapshots import LoadedSnapshot


def is_mailbox(snapshot: LoadedSnapshot, location: str) -> bool:
    return kind_of(snapshot.named("locations", location).root).is_mailbox


def check_mailboxes(snapshot: LoadedSnapshot, project: ProjectDef) -> None:
    source = project.input
    inputs = {("transform", *place, "input"): step.input for place, step in project.references.items()}
    for place, each in {("input",): source, **inputs}.items():
        is_glob = each is not source or (source and source.matcher == "glob")
        if each and each.path and is_glob and is_mailbox(snapshot, each.location) and not _enters_folders(each.path):
            reason = f"In a mailbox each message is a folder, so write */{each.path} to look in all of them."
            raise SettingError(reason, *place, "path")
    for index, export in enumerate(project.exports):
        if export.path and is_mailbox(snapshot, export.location):
            reason = "A mailbox takes no files. Export to another location, and add an action that sends mail."
            raise SettingError(reason, "exports", index, "location")
    own = source.location if source and source.path else None
    for moment in MOMENTS:
        for index, action in enumerate(getattr(project, moment)):
            target = action.location or (own if action.files == "input" else None)
            is_filing = action.move == "input" and target == own
            if action.to and target and not is_filing and is_mailbox(snapshot, target):
                reason = "A mailbox takes no files, and can only have its own messages moved. Choose another location."
                raise SettingError(reason, moment, index, "location")


def _enters_folders(pattern: str) -> bool:
    return any(sign in pattern for sign in ("/", "\\", "**"))
