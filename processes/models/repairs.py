"""Repairs: what people have made of a load's rejects. They outlive runs and jobs, as their loads do."""

from django.db import models
from django.utils import timezone

from exports.models import DataField, StructField
from processes.extract.mends import Edit, Place
from processes.models.findings import Survey
from processes.models.loads import Load


class Mend(models.Model):
    """One person's change to one rejected record. None is ever altered: a record's newest says how it is read.

    It counts once the load's `repaired_to` has reached its number. Text from the input is JSON, as it may hold NUL.
    """

    load = models.ForeignKey(Load, models.CASCADE, related_name="mends", db_index=False)
    # See `Place`.
    member = models.TextField(blank=True)
    position = models.BigIntegerField()
    nth = models.IntegerField(default=0)
    unit = models.CharField(max_length=10)
    # The record as it arrived, and the column and the reason for which it was rejected.
    record = DataField(default=str)
    fault = DataField(default=list)

    # See `Edit`.
    raw = DataField(null=True)
    values = DataField(default=dict)
    is_dismissed = models.BooleanField(default=False)

    # What this person changed: a column, its value before and its value now. The record's text has the empty name.
    changes = DataField(default=list)
    # Why it is dismissed, or was changed by a file or a program.
    reason = models.TextField(blank=True)
    # A user's name. Empty for a command on the server.
    by = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["load", "position"], name="mends_by_place")]

    def __str__(self) -> str:
        return f"Mend {self.pk}"

    @property
    def place(self) -> Place:
        return Place(self.member, self.position, self.nth)

    @property
    def edit(self) -> Edit | None:
        """None if it puts the record back as it arrived."""
        is_changed = self.raw is not None or self.values or self.is_dismissed
        return Edit(self.pk, self.record, self.raw, self.values, self.is_dismissed) if is_changed else None


class Repair(models.Model):
    """A person's word to deliver a load's mends, up to `last_mend`."""

    load = models.ForeignKey(Load, models.CASCADE, related_name="repairs")
    last_mend = models.BigIntegerField()
    reason = models.TextField()
    by = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)
    # The job that sends the rows after a delivered load. A held load goes on in its own job.
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="repair")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Repair {self.pk}"


class Review(models.Model):
    """What came of last reading a load with its mends. It can be made again, and goes when the input does."""

    load = models.OneToOneField(Load, models.CASCADE, primary_key=True, related_name="review")
    survey: StructField[Survey | None] = StructField(Survey, lambda: None, null=True)
    # The job that last read a large input for it.
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Review of load {self.pk}"
