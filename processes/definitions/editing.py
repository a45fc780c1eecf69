"""The one way to change definitions: validated as a whole, all or nothing, and kept in the history."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Model

from exports.common.errors import SettingError
from exports.common.shapes import dump, load
from exports.models import Connection, Key, Location, Secret
from exports.models.places import Guarded
from exports.models.secrets import encrypt, is_encrypted
from processes import audit
from processes.definitions import records
from processes.definitions.approval.gate import Gate
from processes.definitions.approval.proposing import Approval, LapsedError, NeedsApprovalError, close
from processes.definitions.audited_edits import record_edit
from processes.definitions.connection_strings import check_syntax
from processes.definitions.entries import in_definition
from processes.definitions.operating_hours import check_hours
from processes.definitions.overlaps import check_overlaps
from processes.definitions.placeholders import refuse_unfilled
from processes.definitions.privileges import check_privileges
from processes.definitions.publishing import publish
from processes.definitions.reach import Owners, lookup_names_of, refuse_taken_lookups, refuse_unseen
from processes.definitions.records import (
    SECTIONS,
    SHAPES,
    DefinitionRow,
    children,
    data_of,
    load_row,
    preload,
    section_of,
    stored_data,
)
from processes.definitions.secrets.hiding import refuse_hidden, refuse_pasted_key
from processes.definitions.secrets.moving import literals_in, move_literals
from processes.definitions.secrets.uses import definitions_with, unsent_notices_with
from processes.definitions.shapes import NamedLayout, ProcessDef
from processes.definitions.shapes.rules import DEFAULT
from processes.definitions.snapshots import Known, forget_snapshots, secret_identities
from processes.macros.secrets import renamed
from processes.models import (
    Change,
    Export,
    Layout,
    Process,
    Project,
    Proposal,
    ProposalState,
    Queue,
    Revision,
    Snapshot,
    Stake,
)
from processes.permissions import Subject
from processes.support import wakeups

EDITING_LOCK = 0x4175746F
Identity = tuple[str, int]


class Edit:
    """One edit of definitions, which remembers how each was before.

    Call `touch` before changing or deleting a row, `save` to write it, and `add` after saving a new one.

    `touch` takes any row of a definition, such as an export.
    An invalid result, or one that the user may not make, raises SettingError.
    Its place starts with the section and the definition's name.
    """

    def __init__(self, user: User | None, author: str = "", approval: Approval | None = None) -> None:
        self.user = user
        self.author = author
        self.approval = approval
        self.gate = Gate()
        # The proposal that this edit goes on from, and takes the place of.
        self.replaces: Proposal | None = None
        # Definitions that count as deleted, though their rows are left, since the edit is sure to be rolled back.
        self.to_delete: set[Identity] = set()
        self._earlier_projects: dict[int, str] = {}
        self.before: dict[Identity, dict[str, Any] | None] = {}
        self.new_passwords: set[Identity] = set()
        # By each secret that was touched, its encrypted value at that time.
        self.earlier_values: dict[int, str] = {}
        self._earlier_teams: dict[Identity, int | None] = {}
        self.changes: list[Change] = []
        self.revision: Revision | None = None
        self._known: Known = {}
        self._owners = Owners()
        self._lookup_names = lookup_names_of(user)
        self._made: set[tuple[str, str]] = set()

    def touch(self, row: Model) -> None:
        """Remembers the definition that the row belongs to, before it is changed."""
        for section, pk in owners_of(row):
            if (section, pk) not in self.before:
                self.touch_all(section, [pk])

    def touch_all(self, section: str, pks: Iterable[int]) -> list[Any]:
        """Remembers these definitions before they are changed, and gives their rows, preloaded."""
        rows = preload(SECTIONS[section].objects.filter(pk__in=pks))
        for row in rows:
            if (section, row.pk) not in self.before:
                self.before[section, row.pk] = stored_data(row)
                self._earlier_teams[section, row.pk] = getattr(row, "team_id", None)
                if isinstance(row, Secret):
                    self.earlier_values[row.pk] = row.encrypted_value
                if isinstance(row, Process):
                    self._earlier_projects |= {project.pk: project.name for project in children(row, "projects")}
        return rows

    def add(self, row: Model) -> None:
        self.before.setdefault((section_of(type(row)), row.pk), None)
        self._made.add((section_of(type(row)), str(row)))

    def save(self, row: Any, definition: Any, renames: Mapping[str, str | None] | None = None) -> None:
        """Writes a definition into a row. Passwords and secrets in it are stored apart, and never as they are."""
        if self.user and type(row) in SECTIONS.values():
            self._refuse_unseen(self.user, row, definition)
        if isinstance(row, Connection | Export | Key | Layout | Process | Project):
            definition = self._with_references(row, definition)
        elif isinstance(row, Location):
            refuse_pasted_key(dump(definition), data_of(row))
        records.save(row, definition, renames)
        if isinstance(row, Secret) and (definition.value or definition.env):
            self.set_value(row, definition.value or "")
        if isinstance(row, Guarded) and definition.typed_password is not None:
            self.set_value(row, definition.typed_password)

    def _refuse_unseen(self, user: User, row: DefinitionRow, definition: object) -> None:
        """Comes first, since later errors offer the names of all that there is."""
        is_own_layout = isinstance(row, Layout) and not isinstance(definition, NamedLayout)
        before = data_of(row) if is_own_layout and row.pk else self.before.get((section_of(type(row)), row.pk))
        refuse_unseen(user, definition, before, self._made)

    def set_value(self, row: Secret | Guarded, value: str) -> None:
        """Stores a secret's value, or a place's password."""
        column = "encrypted_value" if isinstance(row, Secret) else "encrypted_password"
        if not is_encrypted(value, getattr(row, column)):
            setattr(row, column, encrypt(value))
            row.save(update_fields=[column])
            self.new_passwords.add((section_of(type(row)), row.pk))

    def _with_references(self, row: Connection | Export | Key | Layout | Process | Project, definition: Any) -> Any:
        data = dump(definition)
        refuse_hidden(data)
        if isinstance(row, Connection) and definition.odbc not in ("", row.odbc):
            check_syntax(definition.odbc)
        reader = row.projects.first() if isinstance(row, Layout) and row.pk and not row.name else row
        reader = row.project if isinstance(row, Export) else reader
        owner = reader.process.name if isinstance(reader, Project) else definition.name
        if not literals_in(owner, data):
            return definition
        settled = {pk for section, pk in self.before if section == "secrets"}
        data, values = move_literals(owner, data, data_of(row) if row.pk else {}, settled)
        for name, value in values.items():
            secret, is_new = Secret.objects.get_or_create(name=name)
            (self.add if is_new else self.touch)(secret)
            self.set_value(secret, value)
        return load(type(definition), data)

    def _follow_renamed_secrets(self) -> None:
        """Gives each reference to a secret that was renamed its new name."""
        for secret in Secret.objects.filter(pk__in=self.earlier_values):
            earlier = (self.before["secrets", secret.pk] or {})["name"]
            if earlier != secret.name:
                for row, _ in list(definitions_with(secret.pk, earlier)):
                    self.touch(row)
                    records.save(row, load(SHAPES[type(row)], renamed(data_of(row), {earlier: secret.name})))
                for notice in unsent_notices_with(earlier):
                    notice.webhook, notice.headers = renamed([notice.webhook, notice.headers], {earlier: secret.name})
                    notice.save(update_fields=["webhook", "headers"])

    def finish(self, source: str) -> None:
        """Validates what was touched, checks the user's permission, publishes processes and records the revision."""
        user = self.user
        self._follow_renamed_secrets()
        Layout.objects.filter(name=None, projects=None).delete()
        subjects: dict[Identity, Subject] = {}
        for section, model in SECTIONS.items():
            touched = {pk: before for (owner, pk), before in self.before.items() if owner == section}
            staying = [pk for pk in touched if (section, pk) not in self.to_delete]
            rows = {row.pk: row for row in preload(model.objects.filter(pk__in=staying))}
            for pk, before in touched.items():
                self._accept(section, pk, rows.get(pk), before)
                subjects[section, pk] = rows.get(pk, model)
        # Secrets last, since the key that one came from says more.
        for change in sorted(self.changes, key=lambda change: change.section == "secrets"):
            with in_definition(change.section, change.name or "", change.after):
                subject = subjects[change.section, change.object_id]
                check_privileges(user, change.section, subject, change.before, change.after)
        self._check_places()
        for process in preload(self._dependents()):
            with in_definition("processes", process.name, process):
                self._owners.check(publish(process, self._known))
        if self.changes:
            author = user.get_username() if user else (self.author or audit.server_account())[:150]
            approver = self.approval.approver.get_username() if self.approval else ""
            self.revision = Revision.objects.create(user=user, author=author, approver=approver, source=source[:200])
            for change in self.changes:
                change.revision = self.revision
            Change.objects.bulk_create(self.changes)
            record_edit(self.revision, self.changes, user, self.author)
            for change in filter(_changes_team, self.changes):
                for records_of_it in (Change.objects, Stake.objects):
                    found = records_of_it.filter(section=change.section, object_id=change.object_id)
                    found.update(team=change.team_id)
            wakeups.wake(wakeups.DEFINITIONS, wakeups.JOBS, wakeups.RUNS)

    def pass_gate(self, source: str) -> None:
        """Raises NeedsApprovalError if the finished edit takes a second person, and has none."""
        if self.approval:
            named = set(self.approval.proposal.stakes.filter(needs_approval=True).values_list("object_id", flat=True))
            if any(row.pk not in named for row in self.gate.stopping(self.changes)):
                raise LapsedError("It has come to bear on a further process that needs approval.")
            self.approval.use(self.revision)
        elif draft := self.gate.draft(self.changes, self._earlier_projects, source):
            draft.replaces = self.replaces
            raise NeedsApprovalError(draft)
        elif self.replaces:
            close(self.replaces, ProposalState.WITHDRAWN, self.user, "What was left of it needed no approval.")

    def _accept(self, section: str, pk: int, row: DefinitionRow | None, before: dict[str, Any] | None) -> None:
        """Validates one definition, and notes its change if it has one."""
        name = (row.name or "") if row else before["name"] if before else ""
        with in_definition(section, name, row):
            if (
                before
                and before["name"] == DEFAULT
                and section in ("locations", "queues")
                and (not row or name != DEFAULT)
            ):
                raise SettingError("The default one cannot be renamed or deleted.", "name")
            definition = publish(row, self._known) if isinstance(row, Process) else row and load_row(row)
            if getattr(definition, "typed_password", None):
                raise SettingError("Give the password in its own field, where it is stored encrypted.", "password")
            if isinstance(row, Secret) and not (row.env or row.encrypted_value):
                raise SettingError("Give its value, or the variable that holds it.", "value")
            if row and not isinstance(row, Process):
                refuse_unfilled(definition, lambda: before and load(SHAPES[type(row)], before))
                secret_identities(definition, self._known)
            self._owners.check(definition)
            if isinstance(definition, ProcessDef) and self._lookup_names is not None:
                refuse_taken_lookups(definition, self._lookup_names)
        after = definition and dump(definition)
        if isinstance(row, Queue) and after:
            hours = after.get("operating_hours", [])
            # Hours that are stored already hold up no other edit.
            if hours != (before or {}).get("operating_hours"):
                with in_definition(section, name, row):
                    check_hours(hours)
            Queue.objects.filter(pk=pk).update(hours=hours)
        has_new_password = (section, pk) in self.new_passwords
        keeps_value = section == "secrets" and (has_new_password or row is None)
        # As text, so that the order of fields and columns counts.
        if repr(after) != repr(before) or has_new_password:
            self.changes.append(
                Change(
                    section=section,
                    object_id=pk,
                    name=name,
                    team_id=pk
                    if section == "teams"
                    else getattr(row, "team_id", None)
                    if row
                    else self._earlier_teams.get((section, pk)),
                    before=before,
                    after=after,
                    password_changed=has_new_password,
                    earlier_value=self.earlier_values.get(pk, "") if keeps_value else "",
                )
            )

    def _check_places(self) -> None:
        """Checks what a changed location, connection or secret means for the teams of the others."""
        for change in self.changes:
            if change.section in ("locations", "connections") and change.after:
                with in_definition(change.section, change.name, change.after):
                    check_overlaps(SECTIONS[change.section].objects.get(pk=change.object_id))
            if change.section == "secrets" and _changes_team(change):
                for row, _ in definitions_with(change.object_id, change.name):
                    with in_definition(section_of(type(row)), str(row), row):
                        self._owners.check(load_row(row))

    def _dependents(self) -> list[Process]:
        """The other processes that refer to something that changed."""
        changed = {
            (change.section, change.object_id)
            for change in self.changes
            if change.before
            and (
                change.section not in ("teams", "secrets", "queues", "processes")
                or _changes_team(change)
                or change.before["name"] != (change.after or {}).get("name")
            )
        }
        if not changed:
            return []
        current = Snapshot.objects.filter(pk__in=Process.objects.values("snapshot"))
        stale = {
            pk
            for pk, identities in current.values_list("pk", "identities")
            if any(object_id in identities.get(section, {}).values() for section, object_id in changed)
        }
        processes = Process.objects.all()
        return [row for row in processes if row.snapshot_id in stale and ("processes", row.pk) not in self.before]


@contextlib.contextmanager
def editing(user: User | None, source: str, author: str = "", approval: Approval | None = None) -> Iterator[Edit]:
    """Opens an edit in a transaction, and finishes it at the end of the block.

    With no user it is a command on the server, by `author` or else by the account that runs it.
    An edit that needs an approval is rolled back whole, and raises NeedsApprovalError.
    """
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                # Edits go one at a time, as on SQLite, so that each validates what the other left.
                connection.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [EDITING_LOCK])
            edit = Edit(user, author, approval)
            yield edit
            edit.finish(source)
            edit.pass_gate(source)
    except BaseException:
        # SQLite gives the numbers of rows that were rolled back to later ones.
        forget_snapshots()
        raise


def _changes_team(change: Change) -> bool:
    return bool(change.before and change.after) and change.before.get("team") != change.after.get("team")


def owners_of(row: Model) -> list[Identity]:
    """The definitions that a row is, or is part of."""
    if isinstance(row, Layout) and not row.name and row.pk:
        return [("processes", pk) for pk in row.projects.values_list("process", flat=True)]
    if type(row) in SECTIONS.values():
        return [(section_of(type(row)), row.pk)] if row.pk else []
    parent = next(name for name in ("project", "process", "layout", "queue") if hasattr(row, f"{name}_id"))
    return owners_of(getattr(row, parent))


def publish_touched(edit: Edit) -> None:
    """Stores new snapshots of the processes that the edit has changed.

    What is in use is read from the snapshots, so before a deletion those of the edit's processes must be today's.
    """
    touched = [pk for section, pk in edit.before if section == "processes"]
    for process in preload(Process.objects.filter(pk__in=touched)):
        with in_definition("processes", process.name, process):
            publish(process)
