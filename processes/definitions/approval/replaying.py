"""Makes a proposal's edit again, on the definitions as they are today. Later changes to other settings stay."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django.contrib.auth.models import User

from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import dump, load
from exports.models.secrets import decrypt
from processes.definitions import records
from processes.definitions.approval.gate import USED_SECTIONS
from processes.definitions.approval.proposing import Approval, LapsedError, keyed_digest
from processes.definitions.deleting import delete_history, delete_within
from processes.definitions.editing import Edit, editing, publish_touched
from processes.definitions.entries import in_definition
from processes.definitions.records import SECTIONS, SHAPES, stored_data
from processes.definitions.reverting import LaterChangeError, reverted
from processes.definitions.shapes import ProcessDef
from processes.definitions.snapshots import references
from processes.definitions.unsaved import Unsaved, trial_edit, unsaved_edit
from processes.models import Change, Process, Proposal
from processes.models.proposals import ProposedChange

Data = dict[str, Any] | None


class UnseenError(AutomatorError):
    def __init__(self) -> None:
        super().__init__("Something has changed since you opened it, so nothing was approved. Look at it again.")


def author_of(proposal: Proposal) -> User | None:
    """The user with whose rights it is carried out, so an approval adds none. None for a command on the server."""
    if not proposal.account and not (proposal.user and proposal.user.is_active):
        raise LapsedError(f"Its author, {proposal.author}, is no longer a user here.")
    return proposal.user


def as_of_today(proposal: Proposal) -> list[ProposedChange]:
    """Its changes, each from today's definition to what approving it would leave. Raises LapsedError."""
    found = []
    for section, model in SECTIONS.items():
        changes = [each for each in proposal.plan.changes if each.section == section]
        rows = records.preload(model.objects.in_bulk([each.object_id for each in changes if each.object_id]).values())
        today = {row.pk: stored_data(row) for row in rows}
        for change in changes:
            before = today.get(change.object_id)
            after = _merged(proposal, change, before)
            found.append(ProposedChange(section, change.object_id, change.name, before, after, change.password))
    return found


def version_of(proposal: Proposal, changes: list[ProposedChange]) -> str:
    """A digest of all that an approver has before them, which includes what the processes use, or will."""
    stakes = proposal.stakes.filter(needs_approval=True).values("object_id")
    snapshots = list(Process.objects.filter(pk__in=stakes).order_by("pk").values_list("snapshot", flat=True))
    used = [(row.pk, stored_data(row)) for row in newly_used(changes)]
    return keyed_digest(proposal.digest, [(each.before, each.after) for each in changes], snapshots, used)[:32]


def newly_used(changes: list[ProposedChange]) -> list[Any]:
    """The stored layouts, places and so on that processes come to use. Until then, one person can change them."""

    def used(data: Data) -> set[tuple[str, str]]:
        return {each[:2] for each in references(load(ProcessDef, data))} if data else set()

    gained = set().union(*(used(each.after) - used(each.before) for each in changes if each.section == "processes"))
    found: list[Any] = []
    for section in USED_SECTIONS:
        names = [name for kind, name in gained if kind == section]
        found += SECTIONS[section].objects.filter(name__in=names).order_by("pk")
    return found


def replay(edit: Edit, proposal: Proposal) -> None:
    """Writes its changes as part of an edit. Raises LapsedError, or SettingError."""
    for section, model in SECTIONS.items():
        changes = [each for each in proposal.plan.changes if each.section == section and each.after]
        rows = {row.pk: row for row in edit.touch_all(section, [each.object_id for each in changes if each.object_id])}
        planned = []
        for change in changes:
            data = _merged(proposal, change, edit.before.get((section, change.object_id or 0))) or {}
            # First only the names, since a process may wait for one further down.
            if change.object_id is None:
                edit.add(row := model.objects.create(name=data["name"]))
            else:
                row = rows[change.object_id]
                model.objects.filter(pk=row.pk).update(name=data["name"])
            planned.append((change, row, data))
        for change, row, data in planned:
            with in_definition(section, data["name"], data):
                edit.save(row, load(SHAPES[model], data), change.projects if section == "processes" else None)
                if change.password is not None:
                    edit.set_value(row, decrypt(change.password, "What was typed for it"))
    _delete(edit, proposal)


def carry_out(approval: Approval, seen: str) -> None:
    """Puts a proposal in force, unless anything differs from the version that its approver has `seen`."""
    proposal = approval.proposal
    author = author_of(proposal)
    if not any(each.after for each in proposal.plan.changes):
        _require_seen(proposal, seen)
        delete_history(_doomed(proposal, "processes"), author)
    with editing(author, proposal.source, "" if author else proposal.author, approval) as edit:
        _require_seen(proposal, seen)
        replay(edit, proposal)


@contextlib.contextmanager
def as_proposed(proposal: Proposal) -> Iterator[None]:
    """Lets the block read the definitions as the proposal would leave them. Nothing that it writes is kept."""
    with trial_edit(author_of(proposal)) as edit:
        replay(edit, proposal)
        yield


def unsaved_proposal(proposal: Proposal, reader: User) -> list[Unsaved]:
    """Gives the processes as approving it would leave them, for a rehearsal."""
    return unsaved_edit(author_of(proposal), lambda edit: replay(edit, proposal), reader)


def _require_seen(proposal: Proposal, seen: str) -> None:
    if seen != version_of(proposal, as_of_today(proposal)):
        raise UnseenError


def _merged(proposal: Proposal, change: ProposedChange, today: Data) -> Data:
    model = SECTIONS[change.section]
    noun = model._meta.verbose_name
    if change.before and today is None:
        raise LapsedError(f"The {noun} {change.before['name']} has been deleted since.")
    subject = f"The {noun} {(today or {}).get('name')}"
    if change.after is None:
        if repr(today) != repr(change.before):
            raise LapsedError(f"{subject} has been changed since.")
        return None
    is_named = change.after["name"] != (change.before or {}).get("name")
    if is_named and model.objects.filter(name=change.name).exclude(pk=change.object_id).exists():
        raise LapsedError(f"There is another {noun} named {change.name!r} now.")
    later = Change.objects.filter(section=change.section, object_id=change.object_id or 0, revision__gt=proposal.base)
    if change.password is not None and later.filter(password_changed=True).exists():
        raise LapsedError(f"{subject} has been given another value or password since, which this would overwrite.")
    try:
        # The step from before to after is made by taking back the opposite one.
        return dump(load(SHAPES[model], reverted(change.after, change.before, today)))
    except LaterChangeError as error:
        place = ".".join(map(str, error.args))
        raise LapsedError(f"{subject} has been changed since at {place}, which this would overwrite.") from None
    except SettingError as error:
        raise LapsedError(f"{subject} has been changed since, and the two changes do not fit: {error}") from None


def _doomed(proposal: Proposal, section: str) -> list[Any]:
    pks = [each.object_id for each in proposal.plan.changes if each.section == section and each.after is None]
    return list(SECTIONS[section].objects.filter(pk__in=pks)) if pks else []


def _delete(edit: Edit, proposal: Proposal) -> None:
    """Processes go first, since they refer to the rest."""
    for section in reversed(SECTIONS):
        if doomed := _doomed(proposal, section):
            publish_touched(edit)
            delete_within(edit, doomed)
