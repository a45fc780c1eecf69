"""The groups and the first user that a new installation gets, and the end of a user's logins."""

import secrets

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.db import IntegrityError

from automator.models import Token
from processes.permissions import GROUPS

FIRST_USER = "admin"


def create_groups(**signal: object) -> None:
    Group.objects.bulk_create([Group(name=name) for name in GROUPS], ignore_conflicts=True)


def create_first_administrator() -> str | None:
    """Makes the first user if there is none.

    Gives the password if one was generated. It is stored only as a hash, so it can be shown only now.
    """
    if User.objects.exists():
        return None
    password = settings.ADMIN_PASSWORD or secrets.token_urlsafe(12)
    try:
        user = User.objects.create_superuser(FIRST_USER, password=password)
    except IntegrityError:
        return None
    user.groups.set(Group.objects.filter(name="Administrators"))
    return None if settings.ADMIN_PASSWORD else password


def end_logins(user: User) -> None:
    """Logs the user out of every browser, and revokes their tokens."""
    Token.objects.filter(user=user).delete()
    for session in Session.objects.all():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
