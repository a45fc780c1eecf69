from django.db import models
from django.utils import timezone

from exports.models import DataField
from exports.models.delivery import new_key


class Notice(models.Model):
    """One message of one alert, in the outbox. It is written in the same transaction as what it tells of."""

    # Its Message-ID or Idempotency-Key, which stays the same when it is sent again.
    key = models.CharField(max_length=32, default=new_key)
    process = models.ForeignKey("Process", models.CASCADE, related_name="notices")
    run = models.ForeignKey("Run", models.SET_NULL, null=True, related_name="notices")
    occasion = models.CharField(max_length=20)
    # One or the other.
    email = DataField(default=list)
    webhook = models.CharField(max_length=2000, blank=True)
    headers = DataField(default=dict, blank=True)
    # What a webhook is sent. Mail takes its subject and its text, and adds whom it has `reached` while others wait.
    content = DataField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    tries = models.PositiveIntegerField(default=0)
    # None once it is sent or given up.
    next_try_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    # The node that is sending it now.
    sender = models.ForeignKey(
        "Node", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.content["subject"]
