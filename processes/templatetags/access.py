"""Lets a template ask what its reader may do."""

from django import template
from django.apps import apps
from django.db.models import Model

from processes import permissions

register = template.Library()


@register.simple_tag(takes_context=True)
def may(context: template.Context, permission: str, subject: Model | str | None = None) -> bool:
    """`{% may "control" job as may_control %}`. A model goes by its label, such as "processes.job"."""
    asked = apps.get_model(subject) if isinstance(subject, str) else subject
    return permissions.may(context["request"].user, permissions.Permission(permission), asked)
