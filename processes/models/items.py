"""What is remembered about inputs."""

from django.db import models
from django.utils import timezone

from exports.locations import FileInfo

# Lookups of these names have a project's key as theirs: its input's columns, and the last job that took its items.
LAST_COLUMNS, LAST_JOB = BY_PROJECT_KEY = ("columns", "last job")
# Follows that key for the columns of the project's last file.
LAST_FILE = ", last file"
# With a project's key after them, these name its own lookups.
QUARANTINE, DELIVERED, OFFSETS = PROJECT_PREFIXES = ("quarantine/", "delivered/", "offsets/")


class Item(models.Model):
    """One input file of a run."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="items")
    job = models.ForeignKey("Job", models.CASCADE, null=True, related_name="items")
    project = models.CharField(max_length=100)
    path = models.TextField()
    size = models.BigIntegerField()
    modified_ns = models.BigIntegerField()
    tag = models.CharField(max_length=200, blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    # Why the run left it out; empty if it was taken.
    passed_over = models.TextField(blank=True)
    # The run that had delivered the same content.
    repeat_of = models.BigIntegerField(null=True)
    # Names the exports that never had its rows, since they are new or have a new target.
    never_had = models.TextField(blank=True)
    load = models.ForeignKey("Load", models.SET_NULL, null=True, related_name="items")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.path

    @property
    def file(self) -> FileInfo:
        return FileInfo(self.path, self.size, self.modified_ns, tag=self.tag)

    @file.setter
    def file(self, file: FileInfo) -> None:
        self.path, self.size, self.modified_ns, self.tag = file.path, file.size, file.modified_ns, file.tag


class Lookup(models.Model):
    name = models.CharField(max_length=255)
    key = models.TextField()
    # The key's hash: keys may be longer than an index allows.
    digest = models.CharField(max_length=32, editable=False)
    value = models.TextField(blank=True)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "digest"], name="one_lookup_per_key")]

    def __str__(self) -> str:
        return f"{self.name}: {self.key}"


class FileVersion(models.Model):
    """The file ledger: the versions that the monitor has noticed, and must not take again."""

    process = models.ForeignKey("Process", models.CASCADE, related_name="+")
    project_key = models.CharField(max_length=220)
    # Of the path and the version together.
    digest = models.CharField(max_length=32)
    path = models.TextField()
    delivered_at = models.DateTimeField(null=True)
    # Deleting the lookup deletes this row, which gives the file back to the monitor.
    quarantine = models.ForeignKey(Lookup, models.CASCADE, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project_key", "digest"], name="each_version_once")]

    def __str__(self) -> str:
        return self.path
