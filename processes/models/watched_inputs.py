"""Inputs that were moved or deleted, and whose upload may yet go on."""

from datetime import timedelta

from django.db import models

from exports.models import DataField

WATCHED_FOR = timedelta(days=1)


class WatchedInput(models.Model):
    """Where an input lies since an action took it away. It is recorded before the file gets there."""

    # It outlives its process, so that a file which was set aside is still removed.
    process = models.ForeignKey("Process", models.SET_NULL, null=True, related_name="+")
    project_key = models.CharField(max_length=220)
    # The run that took it, and that run's own time and values.
    run_number = models.BigIntegerField()
    as_of = models.DateTimeField()
    timezone = models.CharField(max_length=64)
    parameters = DataField(default=dict)
    # The action's delivery, and the file's position among the job's.
    delivery_key = models.CharField(max_length=32)
    position = models.PositiveIntegerField()

    # The file as it was read. Locations go by their numbers.
    origin_location = models.BigIntegerField()
    origin_path = models.TextField()
    size = models.BigIntegerField()
    modified_ns = models.BigIntegerField()
    # Empty if its job failed before reading it.
    sha256 = models.CharField(max_length=64, blank=True)

    location = models.BigIntegerField()
    path = models.TextField()
    # It has a hidden name, and is removed when its time is up.
    is_set_aside = models.BooleanField()
    until = models.DateTimeField()
    # Once it has grown: why it has not been taken again yet.
    reason = models.TextField(blank=True)
    # Set when a scheduler begins to put it back. No other does so before this time.
    claimed_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delivery_key", "position"], name="each_input_watched_once")]
        indexes = [
            models.Index(fields=["location", "until"], name="watched_by_location"),
            models.Index(fields=["id"], condition=~models.Q(reason=""), name="watched_and_grown"),
        ]

    def __str__(self) -> str:
        return self.origin_path

    def is_displaced(self) -> bool:
        """Whether another input has since been moved to its place, which was free again."""
        later = WatchedInput.objects.filter(location=self.location, path=self.path, pk__gt=self.pk)
        return not self.is_set_aside and later.exists()
