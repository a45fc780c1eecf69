"""Follows definitions from a revision until today, through renames, and through being deleted and made again."""

from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, Q

from exports.common.shapes import load
from processes.definitions.editing import Identity
from processes.definitions.shapes import ProcessDef
from processes.definitions.snapshots import references
from processes.macros.secrets import renamed
from processes.models import Change, Revision


class Since:
    """What the history says has become of the definitions that there were at a revision."""

    def __init__(self, revision: Revision) -> None:
        # The row that was made under the name of one that had been deleted.
        self._successors: dict[Identity, int] = {}
        names: dict[Identity, str] = {}
        names_then: dict[Identity, str] = {}
        deleted: dict[tuple[str, str], int] = {}
        changes = Change.objects.annotate(is_deletion=ExpressionWrapper(Q(after__isnull=True), BooleanField()))
        for number, section, pk, name, is_deletion in changes.order_by("id").values_list(
            "revision", "section", "object_id", "name", "is_deletion"
        ):
            if number > revision.pk and (section, pk) not in names and (section, name) in deleted:
                self._successors[section, deleted.pop((section, name))] = pk
            names[section, pk] = name
            if number > revision.pk and is_deletion:
                deleted[section, name] = pk
            elif number < revision.pk and is_deletion:
                names_then.pop((section, pk), None)
            elif number <= revision.pk:
                names_then[section, pk] = name
        renames = (
            (section, name, names[section, self.number_of(section, pk)]) for (section, pk), name in names_then.items()
        )
        self._new_names = {(section, name): new for section, name, new in renames if new != name}

    def number_of(self, section: str, pk: int) -> int:
        """The number of the last row that has stood for that definition."""
        while (section, pk) in self._successors:
            pk = self._successors[section, pk]
        return pk

    def with_todays_names(self, section: str, data: Any) -> Any:
        """A definition's data, in which all that it refers to has the name that it has now."""
        if data is None or not self._new_names:
            return data
        data = renamed(data, {name: new for (target, name), new in self._new_names.items() if target == "secrets"})
        for target, name, place in references(load(ProcessDef, data)) if section == "processes" else ():
            if (target, name) in self._new_names:
                holder = data
                for step in place[:-1]:
                    holder = holder[step]
                holder[place[-1]] = self._new_names[target, name]
        return data
