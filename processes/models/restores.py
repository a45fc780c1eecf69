"""What it takes to notice that the database was restored, and what it then does not know."""

from django.db import models
from django.utils import timezone


class Installation(models.Model):
    """The one row that says where the database was when it was last opened."""

    # Stands for the very file, or the very tables, so that a copy has another. `restore` leaves it empty.
    database = models.CharField(max_length=100, blank=True)
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.database


class Home(models.Model):
    """A home that works with this database, and the number of the last entry that its journal was given."""

    key = models.CharField(max_length=32, primary_key=True)
    serial = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class Gap(models.Model):
    """Up to this time, these processes may have delivered what the database does not know of."""

    until = models.DateTimeField()
    first_process = models.BigIntegerField(default=0)
    last_process = models.BigIntegerField(null=True)
    # The home whose journal would close it, if there is one.
    home = models.CharField(max_length=32, blank=True)

    def __str__(self) -> str:
        return f"Gap until {self.until}"
