"""Answers Django's questions about permissions by asking `may`."""

from django.apps import apps
from django.contrib.auth.backends import ModelBackend
from django.db.models import Model

from processes.permissions import AnyUser, Permission, may


class RoleBackend(ModelBackend):
    """Stores no permissions, so no role can drift from what the manual says of it. Sessions hold its import path."""

    def has_perm(self, user_obj: AnyUser, perm: str, obj: Model | None = None) -> bool:
        """Answers for a name such as "processes.change_layout". An unknown one is for Administrators."""
        app_label, _, name = perm.partition(".")
        verb, _, model_name = name.partition("_")
        try:
            permission, model = Permission(verb), apps.get_model(app_label, model_name)
        except (LookupError, ValueError):
            return may(user_obj, Permission.ADMINISTER)
        return may(user_obj, permission, obj or model)

    def has_module_perms(self, user_obj: AnyUser, app_label: str) -> bool:
        return any(
            may(user_obj, Permission.VIEW, each) for each in apps.get_models() if each._meta.app_label == app_label
        )
