"""Takes back one edit, as a new one. Later changes stay, and a definition that would lose one is left as it is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from exports.common.errors import SettingError
from exports.common.shapes import load
from exports.models import Secret
from processes.definitions import records
from processes.definitions.approval.proposing import NeedsApprovalError
from processes.definitions.deleting import delete_within, obstacles
from processes.definitions.editing import Edit, editing, publish_touched
from processes.definitions.entries import in_definition
from processes.definitions.privileges import check_privileges
from processes.definitions.publishing import publish
from processes.definitions.records import SECTIONS, SHAPES, DefinitionRow
from processes.definitions.reverting import LaterChangeError, reverted
from processes.definitions.secrets.earlier_values import value_before
from processes.definitions.shapes.rules import DEFAULT, at
from processes.definitions.since import Since
from processes.models import Change, Process, Revision


@dataclass(frozen=True)
class Undone:
    # None if nothing was changed.
    revision: Revision | None
    # Why each of the other definitions was left as it is.
    left: list[SettingError]


class _LeftError(Exception):
    """These changes cannot be taken back."""

    def __init__(self, reasons: dict[Change, SettingError]) -> None:
        self.reasons = reasons


def undo(revision: Revision, user: User | None) -> Undone:
    """Takes back each definition of a revision that can be taken back whole, all in one new revision.

    Raises SettingError, and changes nothing, if a process that the revision did not change would become invalid.
    """
    changes = list(revision.changes.all())
    left: dict[Change, SettingError] = {}
    while wanted := [change for change in changes if change not in left]:
        try:
            reversal = _take_back(revision, wanted, user, is_retry=bool(left))
            return Undone(reversal, [left[each] for each in changes if each in left])
        except NeedsApprovalError as error:
            error.draft.plan.lines += [f"{each.name} is left as it is. {why.reason}" for each, why in left.items()]
            raise
        except _LeftError as error:
            left |= error.reasons | _tied_to(list(error.reasons), wanted)
    return Undone(None, [*left.values()])


def _tied_to(left: list[Change], changes: list[Change]) -> dict[Change, SettingError]:
    """The changes that must stay with these: a process and its layout, say, may only make sense as a pair."""
    tied: dict[Change, SettingError] = {}
    others = [change for change in changes if change not in left]
    while left:
        change = left.pop()
        for other in [each for each in others if _refers_to(change, each) or _refers_to(each, change)]:
            reason = f"It was changed together with {change.name}, which is left as it is."
            tied[other] = SettingError(reason, other.section, other.name)
            others.remove(other)
            left.append(other)
    return tied


def _refers_to(change: Change, other: Change) -> bool:
    """Whether the first may use the second. A name that only happens to be in its text counts too."""
    if other.section in ("processes", change.section):
        return False
    if other.name == DEFAULT:
        return change.section == "processes"
    text = repr((change.before, change.after))
    return repr(other.name) in text or f".{other.name}}}" in text


def _take_back(revision: Revision, changes: list[Change], user: User | None, *, is_retry: bool) -> Revision | None:
    """Takes all these changes back, or none. Errors in their own definitions come as a _LeftError."""
    # Each change, by the start of its errors' places.
    by_place: dict[tuple[str | int, ...], Change] = {(each.section, each.name): each for each in changes}
    try:
        with editing(user, f"Undo of revision {revision.pk}") as edit:
            restored, made = _plan(edit, Since(revision), changes)
            by_place |= {(change.section, data["name"]): change for change, (_, data) in restored.items()}
            _for_each(restored, lambda change: _restore(edit, change, *restored[change]))
            if is_retry:
                # The edit's own validation stops at the first fault, which would take a try for each.
                _for_each(restored, lambda change: _validate(edit, change, *restored[change]))
            _delete(edit, made)
    except SettingError as error:
        if error.place[:2] in by_place:
            raise _LeftError({by_place[error.place[:2]]: error}) from None
        raise
    return edit.revision


def _for_each(changes: Iterable[Change], step: Callable[[Change], None]) -> None:
    """Does a step for every change, and then raises for all those at which it failed."""
    reasons = {}
    for change in changes:
        try:
            step(change)
        except SettingError as error:
            reasons[change] = error
    if reasons:
        raise _LeftError(reasons)


def _plan(
    edit: Edit, since: Since, changes: list[Change]
) -> tuple[dict[Change, tuple[DefinitionRow, Any]], list[DefinitionRow]]:
    """Gives the rows to restore, each with the data that it gets back, and the rows to delete."""
    numbers = {change: since.number_of(change.section, change.object_id) for change in changes}
    rows = {
        (section, row.pk): row
        for section in SECTIONS
        for row in edit.touch_all(section, [numbers[change] for change in changes if change.section == section])
    }
    restored, made = {}, []

    def plan(change: Change) -> None:
        identity = change.section, numbers[change]
        row = rows.get(identity)
        with at(change.section, row.name if row else change.name):
            data = _earlier_data(change, since, row, edit.before.get(identity))
            if data is not None:
                restored[change] = _named_row(edit, change, row, data["name"]), data
            elif row:
                made.append(row)

    _for_each(changes, plan)
    return restored, made


def _restore(edit: Edit, change: Change, row: DefinitionRow, data: Any) -> None:
    with in_definition(change.section, data["name"], data):
        definition: object = load(SHAPES[type(row)], data)
        _keep_renamed_rows(row, definition)
        if isinstance(row, Secret) and (value := value_before(change, row)) is not None:
            edit.set_value(row, value)
        edit.save(row, definition)


def _validate(edit: Edit, change: Change, row: DefinitionRow, data: Any) -> None:
    if isinstance(row, Process):
        with in_definition(change.section, data["name"], data):
            publish(row)
            check_privileges(edit.user, change.section, row, edit.before[change.section, row.pk], data)


def _earlier_data(change: Change, since: Since, row: DefinitionRow | None, current: object) -> Any:
    """The data that a definition gets back, or None if it is to be deleted."""
    before, after = (since.with_todays_names(change.section, data) for data in (change.before, change.after))
    if before is None:
        # A secret that was changed since stays, and does not hold back the definition that it came from.
        if isinstance(row, Secret) and repr(current) != repr(after):
            return current
        if row and repr(current) != repr(after):
            raise SettingError("It has been changed since it was made, and Undo would delete it.")
        if isinstance(row, Process) and row.runs.exists():
            raise SettingError("It has run since it was made, and Undo would delete its runs. Delete it on its page.")
        return None
    if after is None:
        return before
    if row is None:
        raise SettingError("It has been deleted since.")
    if change.password_changed and change.section != "secrets":
        raise SettingError("This revision set a password, and the one before it was not kept.")
    try:
        return reverted(before, after, current)
    except LaterChangeError as error:
        raise SettingError("This has been changed again since, and Undo would lose that.", *error.args) from None


def _named_row(edit: Edit, change: Change, row: DefinitionRow | None, name: str) -> DefinitionRow:
    """The row under its earlier name, made again if it was deleted.

    Names come first, since the definitions of one edit may refer to each other.
    """
    model = SECTIONS[change.section]
    if row and row.name == name:
        return row
    if model.objects.filter(name=name).exists():
        raise SettingError(f"There is a {model._meta.verbose_name} named {name!r} now.")
    if row is None:
        row = model.objects.create(name=name)
        edit.add(row)
    else:
        model.objects.filter(pk=row.pk).update(name=name)
    return row


def _keep_renamed_rows(row: DefinitionRow, definition: Any) -> None:
    """Gives old names back in place: to schedules, and to projects that were changed past recognition."""
    if not isinstance(row, Process):
        return
    kept = records.kept_projects(row, records.children(row, "projects"), definition.projects)
    for key in ("projects", "schedules"):
        existing, wanted = records.children(row, key), [part.name for part in getattr(definition, key)]
        if len(existing) == len(wanted):
            names = {child.name for child in existing}
            for child, name in zip(existing, wanted, strict=True):
                # A project that the revision added has a key of its own name, and is not the one that it removed.
                is_other = key == "projects" and (
                    name in kept or child in kept.values() or child.key.split("/")[1] == child.name
                )
                if name not in names and child.name not in wanted and not is_other:
                    child.name = name


def _delete(edit: Edit, made: list[DefinitionRow]) -> None:
    """Deletes what the revision made. Processes go first, since they refer to the rest."""
    for model in reversed(SECTIONS.values()):
        if doomed := [row for row in made if isinstance(row, model)]:
            publish_touched(edit)
            # A secret that unfinished work or another definition has come to need is in nobody's way.
            doomed = [row for row in doomed if not (model is Secret and obstacles([row], None))]
            if reasons := obstacles(doomed, edit.user):
                blocked = next((row for row in doomed if reasons[0] in obstacles([row], edit.user)), doomed[0])
                raise SettingError(reasons[0], records.section_of(model), blocked.name or "")
            delete_within(edit, doomed)
