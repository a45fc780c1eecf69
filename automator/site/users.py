"""Users, each with one role in place of Django's groups, permissions and marks."""

import hashlib
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from automator.accounts import end_logins
from automator.site.passwords import OthersPasswordForm
from processes.admin.access import require
from processes.admin.definitions.base import OUTDATED
from processes.permissions import GROUPS, Permission, assign_role, group_of, role_of, visible
from processes.templatetags.display import badge, when

ABOUT = {
    "Viewers": "reads everything, and downloads outputs",
    "Operators": "also runs, cancels, restarts, releases and quarantines",
    "Designers": "also edits processes, layouts, calendars and queues",
    "Administrators": "also edits locations, connections, commands, SQL, webhooks and users",
}
HELP = {
    "username": "The name to log in with.",
    "first_name": "Optional.",
    "last_name": "Optional.",
    "email": "Optional. Alerts go to the addresses that each process names.",
    "is_active": "Untick it to shut out this user. Their logins and API tokens end for good.",
    "password1": "At least 10 characters, and not a common one.",
    "password2": "The same again.",
}


def _role_field() -> forms.Field:
    return forms.ChoiceField(
        choices=[
            (name, format_html('<strong>{}</strong> <span class="muted">{}</span>', role.label, ABOUT[name]))
            for name, role in GROUPS.items()
        ],
        widget=forms.RadioSelect(attrs={"class": "radiolist"}),
        initial="Viewers",
    )


class NewUserForm(auth_forms.UserCreationForm):
    role = _role_field()


class UserForm(forms.ModelForm):
    """Refuses to save over a change that was made after it was opened."""

    role = _role_field()
    version = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["role"] = group_of(self.instance)
        self.initial["version"] = hashlib.sha256(repr(sorted(self.initial.items())).encode()).hexdigest()[:16]

    def clean(self) -> dict[str, Any] | None:
        if self.cleaned_data.get("version") != self.initial["version"]:
            raise forms.ValidationError(OUTDATED)
        return super().clean()


class UserAdmin(auth_admin.UserAdmin):
    form = UserForm
    add_form = NewUserForm
    change_password_form = OthersPasswordForm
    add_form_template = "admin/change_form.html"
    change_user_password_template = "admin/accounts/set_password.html"
    delete_confirmation_template = "admin/accounts/delete_user.html"
    object_history_template = "admin/accounts/user_history.html"
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "role"]})]
    fieldsets = [
        (None, {"fields": ["username", "new_password", "role", "is_active", "version"]}),
        ("Details", {"fields": ["first_name", "last_name", "email"]}),
    ]
    readonly_fields = ["new_password"]
    list_display = ["username", "full_name", "email", "role", "last_seen"]
    list_filter = ()
    filter_horizontal = ()
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        # Django's history page looks for the row before it asks, and would call it missing.
        require(request, Permission.VIEW, User)
        return visible(request.user, super().get_queryset(request)).prefetch_related("groups")

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> User | None:
        """A save locks the row until it commits, so that of two at once the second sees the first."""
        user = super().get_object(request, object_id, from_field)
        if user and request.method == "POST" and connection.in_atomic_block:
            return self.get_queryset(request).select_for_update().filter(pk=user.pk).first()
        return user

    def get_form(
        self, request: HttpRequest, obj: User | None = None, change: bool = False, **options: object
    ) -> type[forms.ModelForm]:
        form: Any = super().get_form(request, obj, change=change, **options)
        is_oneself = obj == request.user

        class Form(form):
            def __init__(self, *arguments: Any, **keywords: Any) -> None:
                super().__init__(*arguments, **keywords)
                self.label_suffix = ""
                for name in HELP.keys() & self.fields.keys():
                    self.fields[name].help_text = HELP[name]
                # So that there is always an Administrator left.
                for name in ("role", "is_active") if is_oneself else ():
                    self.fields[name].disabled = True
                    self.fields[name].help_text = "Only another Administrator can change this for you."

        return Form

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: User, form: forms.ModelForm, change: bool) -> None:
        assign_role(obj, form.cleaned_data["role"])
        # On the way back in too, for a user who was shut out in some other way.
        if "is_active" in form.changed_data:
            end_logins(obj)

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: str | None = None) -> HttpResponse:
        """Leads back to the list. Django would lead to a second form, but the first has all that a user needs."""
        return admin.ModelAdmin.response_add(self, request, obj, post_url_continue)

    @admin.display(description="Name")
    def full_name(self, user: User) -> str:
        return user.get_full_name()

    @admin.display(description="Role")
    def role(self, user: User) -> str:
        return role_of(user).label if user.is_active else badge("disabled", "Shut out")

    @admin.display(description="Last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return when(user.last_login)

    @admin.display(description="Password")
    def new_password(self, user: User) -> str:
        return format_html(
            '<a href="{}">Set a new password</a>', reverse("admin:auth_user_password_change", args=[user.pk])
        )
