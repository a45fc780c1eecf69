"""The queue's tables."""

from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from exports.models import DataField, StructField
from processes.models.checkpoint import Checkpoint
from processes.models.runs import Work
from processes.models.states import ACTIVE_JOBS, HeldFor, JobState


class NodeQuerySet(models.QuerySet["Node"]):
    def alive(self) -> "NodeQuerySet":
        return self.filter(lease_until__gt=Now())


class Node(models.Model):
    """A scheduler, or a sentinel with its workers. Its lease, by the database's clock, covers all its claims."""

    class Role(models.TextChoices):
        SCHEDULER = "scheduler"
        WORKERS = "workers"

    role = models.CharField(max_length=10, choices=Role)
    host = models.CharField(max_length=255)
    # Nodes with the same value can see each other's processes.
    machine = models.CharField(max_length=400)
    pid = models.IntegerField()
    # How many of its workers are ready or busy.
    workers = models.PositiveIntegerField(default=0)
    queues = DataField(default=list)
    # Started by a command, for that command's own work.
    is_temporary = models.BooleanField(default=False)
    # A scheduler that keeps its lease, but one of whose duties has had no good round for as long.
    is_stalled = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=timezone.now)
    lease_until = models.DateTimeField()

    objects = NodeQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class Job(Work):
    run = models.ForeignKey("Run", models.CASCADE, null=True, related_name="jobs", db_index=False)
    # The one that it is for, where it has no run to tell that, as an undo or a trace.
    process = models.ForeignKey(
        "Process", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    snapshot = models.ForeignKey("Snapshot", models.PROTECT, null=True, related_name="+")
    project = models.CharField(max_length=100, blank=True)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children", db_index=False)
    root = models.ForeignKey("self", models.CASCADE, null=True, related_name="descendants", db_index=False)
    handler = models.CharField(max_length=200)
    name = models.TextField()
    data = DataField(null=True)
    result = DataField(null=True)
    fingerprint = models.CharField(max_length=64, blank=True)

    state = models.CharField(max_length=12, choices=JobState, default=JobState.QUEUED)
    queue = models.ForeignKey("Queue", models.PROTECT, related_name="+", db_index=False)
    priority = models.PositiveSmallIntegerField(default=50)
    process_priority = models.PositiveSmallIntegerField(default=128)
    # How many of its children may be under way at once; None for all.
    concurrency = models.PositiveIntegerField(null=True)
    time_limit = models.DurationField(default=timedelta(hours=12))
    max_attempts = models.PositiveIntegerField(default=3)

    # Goes up with each claim. Every write by a worker is conditional on it.
    claim = models.PositiveIntegerField(default=0)
    # As people count them: going on after a wait is no new attempt.
    attempts = models.PositiveIntegerField(default=0)
    is_resuming = models.BooleanField(default=False)
    interruptions = models.PositiveIntegerField(default=0)
    # Retries used so far, by what was retried.
    retries = DataField(default=dict)
    node = models.ForeignKey(Node, models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False)
    worker = models.CharField(max_length=300, blank=True)
    deadline = models.DateTimeField(null=True)
    cancel_requested = models.BooleanField(default=False)
    stop_requested = models.BooleanField(default=False)

    phase = models.CharField(max_length=200, blank=True)
    checkpoint: StructField[Checkpoint] = StructField(Checkpoint, Checkpoint)
    progress_done = models.BigIntegerField(default=0)
    progress_total = models.BigIntegerField(null=True)
    # It succeeded, and there was nothing new to do.
    found_nothing = models.BooleanField(default=False)
    details = DataField(null=True)
    # Each with its label, whether it passed, and a message.
    checks = DataField(default=list)
    # The path or key of the item that caused its error, if one did.
    item_at_fault = models.TextField(blank=True)
    held_for = models.CharField(max_length=12, choices=HeldFor, blank=True)
    # The holds that a person has released.
    released = DataField(default=list)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["handler", "fingerprint"], condition=~models.Q(fingerprint=""), name="one_job_per_fingerprint"
            ),
            models.CheckConstraint(condition=models.Q(priority__lte=100), name="priority_is_0_to_100"),
        ]
        indexes = [
            models.Index(fields=["state", "queue", "-priority", "process_priority", "id"], name="jobs_in_claim_order"),
            models.Index(fields=["next_check_at"], condition=models.Q(next_check_at__isnull=False), name="jobs_due"),
            models.Index(fields=["run", "state", "id"], name="jobs_by_run"),
            # Partial, or SQLite would take "has no parent" for a way to find few rows.
            models.Index(
                fields=["parent", "state", "id"], condition=models.Q(parent__isnull=False), name="jobs_by_parent"
            ),
            models.Index(fields=["root"], condition=models.Q(root__isnull=False), name="jobs_by_root"),
            models.Index(fields=["state", "waits_for"], name="jobs_by_wait"),
        ]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    @property
    def process_number(self) -> int | None:
        return self.run.process_id if self.run else self.process_id

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_JOBS


class Hold(models.Model):
    """A target, or another resource, that one running job has to itself."""

    resource = models.CharField(max_length=100, primary_key=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="holds")

    def __str__(self) -> str:
        return self.resource


class Event(models.Model):
    """A line in the log of a run or a job. A transition has the new `state`."""

    class Level(models.TextChoices):
        INFO = "info"
        WARNING = "warning"
        ERROR = "error"

    run = models.ForeignKey("Run", models.CASCADE, null=True, related_name="events")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    level = models.CharField(max_length=10, choices=Level, default=Level.INFO)
    state = models.CharField(max_length=12, blank=True)
    message = models.TextField()
    # What Administrators see in its place: the message with a command's arguments.
    full_message = models.TextField(blank=True, default="")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.message


class Attachment(models.Model):
    """One compressed part of a job's rejects or unmatched rows. They are in the database, so any node can show them."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="attachments")
    name = models.CharField(max_length=255)
    content = models.BinaryField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name
