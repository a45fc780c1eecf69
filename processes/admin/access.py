"""Turns the answers of `processes.permissions` into a page's 403 and 404."""

from typing import TypeVar

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from processes.permissions import Permission, Subject, may, visible

M = TypeVar("M", bound=Model)


def user_of(request: HttpRequest) -> User:
    """The user who is logged in."""
    if not isinstance(request.user, User):
        raise PermissionDenied
    return request.user


def require(request: HttpRequest, permission: Permission, subject: Subject = None) -> None:
    """Ends the request with 403 unless its user has the permission."""
    if not may(request.user, permission, subject):
        raise PermissionDenied


def visible_or_404(request: HttpRequest, rows: QuerySet[M], pk: int, permission: Permission = Permission.VIEW) -> M:
    """The row with that number: 404 if the user does not see it, and 403 if they lack the permission for it."""
    row = get_object_or_404(visible(request.user, rows), pk=pk)
    require(request, permission, row)
    return row
