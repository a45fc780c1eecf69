"""Works out a group's own mail: whom it goes to, and what its values are."""

from collections.abc import Mapping

from exports.common.errors import DataError
from processes.definitions.shapes import ActionDef
from processes.definitions.shapes.actions import GROUP_VALUE
from processes.macros.naming import GroupMacros, MacroValues
from processes.macros.values import PLACEHOLDER, Values
from processes.outgoing.mail import is_plain_address
from processes.pipeline.delivery.group_names import names_in
from processes.pipeline.delivery.splitting import Group


def values_for(action: ActionDef, group: Group, message: Mapping[str, object], macros: MacroValues) -> Values:
    names = names_in(f"{action.subject} {action.body}", group)
    return Values({**message, "group": group.values}, GroupMacros(**vars(macros), group=names))


def recipients_of(action: ActionDef, group: Group, values: Values) -> list[str]:
    """Each entry of `email` gives exactly one address, whatever the rows hold."""
    addresses = []
    for written in action.email:
        address = values.in_text(written, str.strip) if GROUP_VALUE.search(written) else written
        if address != written and not is_plain_address(address):
            found = f"is {address!r:.100}, which is not one mail address" if address else "is empty"
            raise DataError(f"For {group}, {written} {found}. Mend it, or leave the group out with the export's where.")
        addresses.append(address)
    return list(dict.fromkeys(addresses))


def check_mail(action: ActionDef, group: Group, macros: MacroValues) -> list[str]:
    """Gives a group's recipients before anything is delivered, and raises what its values would stop the mail for."""
    values = values_for(action, group, {"results": {}}, macros)
    for found in PLACEHOLDER.finditer(f"{action.subject} {action.body}"):
        if GROUP_VALUE.fullmatch(found[0]):
            values.of(found)
    return recipients_of(action, group, values)
