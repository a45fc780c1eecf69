"""Filters of the lists of processes and exports."""

from typing import Any, TypeVar

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.db.models.fields.related import RelatedField
from django.http import HttpRequest

from processes.models import Process, RunState, Schedule
from processes.permissions import visible

M = TypeVar("M", bound=Model)


class TitledFilter(admin.ChoicesFieldListFilter):
    """Django's filter by choices, under the title that the pages use."""

    TITLES = {"export_behavior": "export behaviour", "if_exists": "mode"}

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.title = self.TITLES[self.field.name]


class NamedFilter(admin.RelatedFieldListFilter):
    """Offers the definitions that the user sees, without Django's last choice, a bare dash."""

    def field_choices(self, field: RelatedField, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[Any]:
        rows = visible(request.user, field.remote_field.model._default_manager.all())
        return [(row.pk, str(row)) for row in rows]

    @property
    def include_empty_choice(self) -> bool:
        return False


class LastRunFilter(admin.SimpleListFilter):
    title = "last run"
    parameter_name = "last_run"

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
        return [*RunState.choices, ("never", "Never run")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[M]) -> QuerySet[M]:
        if self.value() == "never":
            return queryset.filter(last_state=None)
        return queryset.filter(last_state=self.value()) if self.value() else queryset


class TriggerFilter(admin.SimpleListFilter):
    title = "trigger"
    parameter_name = "trigger"

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
        return [("schedule", "Schedule"), ("monitor", "Monitoring"), ("hand", "Only by hand"), ("off", "Disabled")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Process]) -> QuerySet[Process]:
        scheduled = Schedule.objects.values("process")
        return {
            "schedule": queryset.filter(enabled=True, pk__in=scheduled),
            "monitor": queryset.filter(enabled=True, monitoring=True),
            "hand": queryset.filter(enabled=True, monitoring=False).exclude(pk__in=scheduled),
            "off": queryset.filter(enabled=False),
        }.get(self.value() or "", queryset)
