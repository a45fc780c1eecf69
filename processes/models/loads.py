"""Loads: what each project has taken, and where it went. These outlive the runs and jobs that made them."""

from collections.abc import Mapping
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from exports.models import DataField, Delivery, DeliveryState, StructField
from processes.models.recipes import KeptFile, OutputGroup, Recipe


class LoadState(models.TextChoices):
    # Its job has stopped, with nothing delivered, and needs a person.
    HELD = "held"
    # It is being delivered or taken back, or was cut short at that.
    PARTIAL = "partial"
    DELIVERED = "delivered"
    REPLACED = "replaced"
    UNDONE = "undone"
    # These two are not listed: it has not been judged yet, or its job has let it go with nothing delivered.
    READING = "reading"
    DROPPED = "dropped"


# How far back an input is compared with every load.
RECENT = timedelta(days=35)
LISTED_LOADS = (LoadState.HELD, LoadState.PARTIAL, LoadState.DELIVERED, LoadState.REPLACED, LoadState.UNDONE)
UNDELIVERED_LOADS = (LoadState.READING, LoadState.HELD, LoadState.DROPPED)
# The loads that a new input is compared with: those that have rows in a destination, or are delivering them.
COUNTING = Q(state__in=(LoadState.PARTIAL, LoadState.DELIVERED), has_rows=True, replaced_by=None, undone_at=None)


class Load(models.Model):
    """One input that a project accepted: a version of a file, or one take of a query or a topic."""

    process = models.ForeignKey("Process", models.CASCADE, related_name="loads", db_index=False)
    project_key = models.CharField(max_length=220)
    project = models.CharField(max_length=100)
    # The path in the input's location. Empty for a query or a topic.
    file = models.TextField(blank=True)
    # The hash of the path, or of the query with its parameters.
    origin = models.CharField(max_length=32)
    # Its business date.
    date = models.DateField()
    # The values of the parameters that decide the project's rows or targets.
    parameters = DataField(default=dict)
    state = models.CharField(max_length=10, choices=LoadState, default=LoadState.READING)
    run_number = models.BigIntegerField()
    # The job that delivers it, or last did. Another job may take it over.
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="loads")
    created_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(null=True)
    # Its place among the project's loads, given when it is accepted.
    sequence = models.BigIntegerField(null=True)

    sha256 = models.CharField(max_length=64, blank=True)
    size = models.BigIntegerField(default=0)
    # The hash of its longest start whose length is among `head_lengths`: a file that begins with this one shares it.
    head = models.CharField(max_length=64, blank=True)
    # The hash of its rows as read, in any order, and how many have hashes of their own stored.
    rows_digest = models.CharField(max_length=32, blank=True)
    hashed = models.BigIntegerField(null=True)

    # The rows that went on to the exports. None for a load from before loads were recorded.
    rows = models.BigIntegerField(null=True)
    rejected = models.BigIntegerField(default=0)
    # With add_new: the rows that it left out, and the loads that had them. A keyed correction has its versions here.
    left_out = models.BigIntegerField(default=0)
    built_on = DataField(default=list)
    # For `near_usual`: each total of the rows as read, by its expression.
    totals = DataField(default=dict)
    has_rows = models.BooleanField(default=False)
    # Of the records that were rejected, those that people have made rows of, and those that they have dismissed.
    repaired = models.BigIntegerField(default=0)
    dismissed = models.BigIntegerField(default=0)
    # The number of its last mend that counts, and of the last whose rows are being sent after it. 0 for none.
    repaired_to = models.BigIntegerField(default=0)
    repairing_to = models.BigIntegerField(default=0)

    # These two are set when the taking back begins, and `state` follows when it is done.
    replaced_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replaces")
    undone_at = models.DateTimeField(null=True)
    undo_job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="undoes")
    undone_by = models.CharField(max_length=150, blank=True)
    undo_reason = models.TextField(blank=True)
    # When a person said that it may stay partial.
    dismissed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["process", "-id"], name="loads_by_process"),
            models.Index(fields=["state", "project_key"], name="loads_by_state"),
            models.Index(fields=["project_key", "sequence"], name="loads_in_order"),
            models.Index(fields=["project_key", "date"], name="loads_by_date"),
            models.Index(fields=["origin", "project_key", "-id"], name="loads_by_origin"),
            models.Index(fields=["sha256", "project_key"], name="loads_by_bytes"),
            models.Index(fields=["head", "project_key"], name="loads_by_head"),
            models.Index(fields=["rows_digest", "project_key"], name="loads_by_rows"),
            models.Index(fields=["project_key", "hashed"], name="loads_by_size"),
        ]

    def __str__(self) -> str:
        return f"Load {self.pk}"

    @property
    def input_name(self) -> str:
        """What a page calls its input."""
        return self.file or f"The rows of {self.project}"

    def is_for(self, parameters: Mapping[str, str]) -> bool:
        """Whether it has these values. One that it lacks fits, so that adding a parameter makes no old input new."""
        return all(self.parameters.get(name, value) == value for name, value in parameters.items())

    @property
    def is_listed(self) -> bool:
        return self.state in LISTED_LOADS

    @property
    def counts(self) -> bool:
        """Whether it is among the COUNTING."""
        is_taken = self.state in (LoadState.PARTIAL, LoadState.DELIVERED)
        return is_taken and self.has_rows and not (self.replaced_by_id or self.undone_at)


class Arrival(models.Model):
    """Which load a version of a file is, so that a file that still lies there is told from one that is sent again."""

    project_key = models.CharField(max_length=220)
    # Of its path, size, time and bytes.
    digest = models.CharField(max_length=32)
    load = models.ForeignKey(Load, models.CASCADE, related_name="arrivals")
    # A person or a setting has said to skip it, so no export gets it.
    is_skipped = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "project_key"], name="each_arrival_once")]

    def __str__(self) -> str:
        return self.digest


class Output(models.Model):
    """What one export was given by one job. Its delivery has the target, and how far it got."""

    delivery = models.OneToOneField(Delivery, models.CASCADE, primary_key=True, related_name="output")
    process = models.ForeignKey("Process", models.CASCADE, related_name="+")
    snapshot = models.ForeignKey("Snapshot", models.PROTECT, related_name="+")
    # The names of the project and the export in that snapshot.
    project = models.CharField(max_length=100)
    export = models.CharField(max_length=100)
    # Stands for the export's destination as it is written, macros and all. It stays the same through renames.
    destination = models.CharField(max_length=32)
    # Stands for the file, sheet or table that it led to.
    target = models.CharField(max_length=32)
    mode = models.CharField(max_length=10)
    # With the run's number, it says which of two outputs is the newer.
    date = models.DateField()
    run_number = models.BigIntegerField()
    # When a job last set out to write it.
    written_at = models.DateTimeField(default=timezone.now)
    # None where its rows cannot be made again.
    recipe: StructField[Recipe | None] = StructField(Recipe, lambda: None, null=True)
    # The rows that a keyed mode changed or deleted, in parts, by the position of each part's first delivered row.
    displaced: StructField[dict[int, KeptFile]] = StructField(dict[int, KeptFile], dict)
    # For a split export: stands for the targets of all its groups, which an overwrite replaces together.
    split = models.CharField(max_length=32, blank=True, default="")
    group: StructField[OutputGroup | None] = StructField(OutputGroup, lambda: None, null=True)

    class Meta:
        indexes = [
            models.Index(fields=["target", "date", "run_number"], name="outputs_by_target"),
            models.Index(fields=["split"], name="outputs_by_split"),
            models.Index(fields=["target", "written_at"], condition=models.Q(mode="overwrite"), name="overwrites"),
        ]

    def __str__(self) -> str:
        return str(self.delivery)

    @property
    def is_tally(self) -> bool:
        """Whether it only records that every group of a split export has been delivered. It is in no file."""
        return bool(self.split) and self.group is None


class ShareQuerySet(models.QuerySet["Share"]):
    def in_place(self) -> "ShareQuerySet":
        """Those whose rows have reached their target, or may have, and have not been taken back."""
        begun = self.exclude(output__delivery__state=DeliveryState.PENDING)
        return begun.exclude(taken_back_by__state=DeliveryState.DONE)


class Share(models.Model):
    """One load's part in one output."""

    load = models.ForeignKey(Load, models.CASCADE, related_name="shares", db_index=False)
    output = models.ForeignKey(Output, models.CASCADE, related_name="shares")
    # It is taken back at the very moment at which this delivery is done.
    taken_back_by = models.ForeignKey(Delivery, models.SET_NULL, null=True, related_name="takes_back")

    objects = ShareQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["load", "output"], name="one_share_per_output")]

    def __str__(self) -> str:
        return f"Load {self.load_id} in output {self.output_id}"


class HashPart(models.Model):
    """Some of the sorted hashes of a load's rows, 8 bytes each."""

    class Kind(models.TextChoices):
        READ = "read"
        # The rows that were read and not delivered: add_new left them out, or the transform rejected them.
        LEFT_OUT = "left_out"
        REJECTED = "rejected"
        # Those of the rows read that people have mended.
        REPAIRED = "repaired"

    load = models.ForeignKey(Load, models.CASCADE, related_name="hash_parts")
    kind = models.CharField(max_length=10, choices=Kind)
    content = models.BinaryField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Hashes of load {self.load_id}"


class RowSample(models.Model):
    """One of a few of a load's row hashes, by which loads that overlap an input are found without reading them all."""

    load = models.ForeignKey(Load, models.CASCADE, related_name="samples")
    # The hash, mixed with the project's key.
    key = models.BigIntegerField(db_index=True)

    def __str__(self) -> str:
        return str(self.key)


class Content(models.Model):
    """Bytes that are kept, compressed, once however many loads need them."""

    # None once it is being dropped. The same bytes then get a new row and a new file.
    sha256 = models.CharField(max_length=64, unique=True, null=True)  # noqa: DJ001
    name = models.CharField(max_length=100, unique=True)
    stored_size = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Keeping(models.Model):
    """A load's need of a content: its input, a reference file that it joined, or rows that it displaced."""

    load = models.ForeignKey(Load, models.CASCADE, related_name="keepings", db_index=False)
    content = models.ForeignKey(Content, models.CASCADE, related_name="keepings")
    until = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["load", "content"], name="one_keeping_per_content")]

    def __str__(self) -> str:
        return f"Load {self.load_id} keeps content {self.content_id}"
