"""Queues and calendars."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from processes.admin.definitions.base import DefinitionAdmin
from processes.definitions.operating_hours import Entry, is_always_closed, is_always_open
from processes.definitions.records import load_row
from processes.models import Calendar, Queue
from processes.templatetags.display import badge
from processes.timing.cron import describe, zone_of
from processes.timing.timetable import public_holidays


@admin.register(Queue)
class QueueAdmin(DefinitionAdmin[Queue]):
    list_display = ("name", "limit", "opening")

    @admin.display(description="Jobs at once", ordering="concurrency")
    def limit(self, row: Queue) -> str:
        return f"{row.concurrency:,}" if row.concurrency else "No limit"

    @admin.display(description="Operating hours")
    def opening(self, row: Queue) -> str:
        if row.paused:
            return badge("paused")
        if is_always_open(row.hours):
            return "Always open"
        if is_always_closed(row.hours):
            return badge("paused", "Always closed")
        entries = format_html_join(
            " ", "<div>{}: {}</div>", [(_effect(each), describe(each["cron"])) for each in row.hours]
        )
        return format_html('{} <small class="muted">Times in {}</small>', entries, zone_of(row.timezone).key)


def _effect(entry: Entry) -> str:
    if not entry.get("running", True):
        return "Closes"
    return f"Opens for {entry['concurrency']:,} at once" if "concurrency" in entry else "Opens"


@admin.register(Calendar)
class CalendarAdmin(DefinitionAdmin[Calendar]):
    form_template = "calendar"
    list_display = ("name", "holidays", "own_dates")

    @admin.display(description="Holidays of")
    def holidays(self, row: Calendar) -> str | None:
        return ", ".join(filter(None, [row.subdivision, row.country, row.exchange])) or None

    @admin.display(description="Own days off")
    def own_dates(self, row: Calendar) -> int:
        return len(row.dates)

    def page_context(self, request: HttpRequest, row: Calendar) -> dict[str, object]:
        if not row.pk:
            return {}
        calendar = load_row(row)
        public: Any = public_holidays(calendar.country, calendar.subdivision, calendar.exchange)
        names = public if calendar.country or calendar.exchange else {}
        year = [timezone.localdate() + timedelta(days=ahead) for ahead in range(366)]
        days = [day for day in year if day in public or day in calendar.dates]
        return {"days_off": [(day, names.get(day, "Your own")) for day in days]}
