from django.db import models

from exports.models import DataField, Owned
from processes.models.columns import DayRuleColumns, Positioned


class Calendar(Owned, DayRuleColumns):
    name = models.CharField(max_length=100, unique=True)
    country = models.CharField(max_length=10, blank=True)
    subdivision = models.CharField(max_length=100, blank=True)
    exchange = models.CharField(max_length=20, blank=True)
    dates = DataField(default=list, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Queue(models.Model):
    name = models.CharField(max_length=100, unique=True)
    concurrency = models.PositiveIntegerField(null=True, blank=True)
    paused = models.BooleanField(default=False)
    timezone = models.CharField(max_length=64, blank=True)
    # Its hours as validated, so that a claim needs no second query.
    hours = DataField(default=list, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class OperatingHours(Positioned):
    queue = models.ForeignKey(Queue, models.CASCADE, related_name="operating_hours")
    cron = models.CharField(max_length=200)
    running = models.BooleanField(default=True)
    concurrency = models.PositiveIntegerField(null=True, blank=True)

    class Meta(Positioned.Meta):
        verbose_name_plural = "operating hours"

    def __str__(self) -> str:
        return self.cron
