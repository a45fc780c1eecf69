import copy
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.utils import timezone

from exports.models import DataField, StructField
from processes.models.progress import ProjectProgress
from processes.models.states import ACTIVE_RUNS, RunState, Trigger

ROW_COUNTS = ("read", "filtered", "rejected", "staged")


class Work(models.Model):
    """What runs and jobs have in common."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    # While it waits: why, what wakes it, and when it is looked at again.
    reason = models.TextField(blank=True)
    waits_for = models.CharField(max_length=100, blank=True)
    next_check_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    rows_read = models.BigIntegerField(default=0)
    rows_filtered = models.BigIntegerField(default=0)
    rows_rejected = models.BigIntegerField(default=0)
    rows_staged = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def rows(self) -> dict[str, int]:
        return {name: getattr(self, f"rows_{name}") for name in ROW_COUNTS}


class Run(Work):
    process = models.ForeignKey("Process", models.CASCADE, related_name="runs", db_index=False)
    snapshot = models.ForeignKey("Snapshot", models.PROTECT, related_name="+")
    state = models.CharField(max_length=12, choices=RunState, default=RunState.WAITING)
    trigger = models.CharField(max_length=12, choices=Trigger)
    schedule = models.ForeignKey("Schedule", models.SET_NULL, null=True, related_name="+", db_index=False)
    slot = models.DateTimeField(null=True)
    # The run's own time, which naming macros show in `timezone`.
    as_of = models.DateTimeField()
    timezone = models.CharField(max_length=64)
    # A person or a program has named its date.
    is_dated = models.BooleanField(default=False)
    # None where it is the date of `as_of`.
    business_date = models.DateField(null=True)
    # As text, by name.
    parameters = DataField(default=dict)
    # It is for one date of a range. It lets every other run go first, and waits for nothing.
    is_backfill = models.BooleanField(default=False)
    # It sends no mail and calls no webhook.
    is_quiet = models.BooleanField(default=False)
    force = models.BooleanField(default=False)
    # It gives earlier loads to the exports that never had them.
    fills_new_exports = models.BooleanField(default=False)
    # Its items were chosen when it was started, and it takes no others.
    has_own_items = models.BooleanField(default=False)
    # For a run that takes a grown input again: the run that took its start. Its rows are as old as that one's.
    grown_from = models.BigIntegerField(null=True)
    idempotency_key = models.CharField(max_length=255, blank=True)
    # Only one run of a process goes on at a time.
    has_turn = models.BooleanField(default=False)
    # How far each project's prerequisites have come, by name.
    progress: StructField[dict[str, ProjectProgress]] = StructField(dict[str, ProjectProgress], dict)
    # The node that is testing its prerequisites now.
    checker = models.ForeignKey(
        "Node", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["schedule", "slot"], name="one_run_per_slot"),
            models.UniqueConstraint(fields=["process"], condition=models.Q(has_turn=True), name="runs_do_not_overlap"),
            models.UniqueConstraint(
                fields=["process", "idempotency_key"], condition=~models.Q(idempotency_key=""), name="one_run_per_key"
            ),
        ]
        indexes = [
            models.Index(fields=["process", "-id"], name="runs_by_process"),
            models.Index(fields=["state", "process", "id"], name="runs_by_state"),
            models.Index(fields=["next_check_at"], condition=models.Q(next_check_at__isnull=False), name="runs_due"),
            models.Index(fields=["finished_at"], name="runs_by_end"),
            models.Index(fields=["state", "-id"], name="runs_listed_by_state"),
            # A process that polls may have skipped many thousands of runs since it last did something.
            models.Index(
                fields=["process", "-id", "state"], condition=~models.Q(state=RunState.SKIPPED), name="runs_not_skipped"
            ),
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_RUNS

    @property
    def date(self) -> date:
        """Its business date."""
        return self.business_date or self.as_of.astimezone(ZoneInfo(self.timezone)).date()

    @property
    def is_for_the_past(self) -> bool:
        """Whether it is a backfill of an earlier day's run, whose success says nothing of today's."""
        zone = ZoneInfo(self.timezone)
        return self.is_backfill and self.as_of.astimezone(zone).date() < self.created_at.astimezone(zone).date()

    @property
    def handed_on(self) -> dict[str, Any]:
        """The fields that a run which goes on with this one's work gets from it."""
        names = ("timezone", "is_dated", "business_date", "parameters", "is_backfill", "is_quiet")
        return {name: getattr(self, name) for name in names}

    @property
    def has_job_per_file(self) -> bool:
        """Whether its files stand alone. Those that are taken again after growth belong together."""
        return self.has_own_items and self.trigger != Trigger.GROWTH

    def progress_of(self, project: str) -> ProjectProgress:
        """Gives a copy, which the caller may change."""
        return copy.copy(self.progress.get(project) or ProjectProgress())
