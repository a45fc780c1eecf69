"""The value that a secret had before a change, for Undo."""

from django.db.models import Q

from exports.common.errors import SettingError
from exports.models import Secret
from exports.models.secrets import decrypt
from processes.models import Change


def value_before(change: Change, row: Secret) -> str | None:
    """None if the change left the value alone. Raises SettingError if the secret has been given yet another since."""
    if change.before is None or not (change.password_changed or change.after is None):
        return None
    earlier = decrypt(change.earlier_value, "Its earlier value")
    later = Change.objects.filter(section="secrets", object_id=change.object_id, pk__gt=change.pk)
    # The next change that replaced or deleted it has kept the value that this one set.
    kept = (
        later.filter(Q(password_changed=True) | Q(after__isnull=True)).values_list("earlier_value", flat=True).first()
    )
    left_by_it = "" if change.after is None else decrypt(row.encrypted_value if kept is None else kept, "Its value")
    if not (row.has_value(earlier) or row.has_value(left_by_it)):
        raise SettingError("This has been changed again since, and Undo would lose that.", "value")
    return earlier
