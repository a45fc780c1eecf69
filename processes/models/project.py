from django.db import models

from exports.models import Connection, DataField, Key, Location
from processes.models.columns import Positioned, RetryColumns, choices

FORMATS = [
    (name, name) for name in ("csv", "tsv", "jsonl", "parquet", "xlsx", "xlsm", "dbf", "mdb", "accdb", "fixed_width")
]
IF_EXISTS = choices("overwrite", "append", "update", "upsert", "replace", "skip", "fail")
ON_CORRECTION = choices("hold", "replace", "add_new", "deliver")
FILES = choices("input", "output")


class Project(Positioned, RetryColumns):
    process = models.ForeignKey("Process", models.CASCADE, related_name="projects")
    name = models.CharField(max_length=100, blank=True)
    input_path = models.CharField(max_length=1000, blank=True)
    input_location = models.ForeignKey(Location, models.PROTECT, null=True, blank=True, related_name="+")
    input_matcher = models.CharField(max_length=10, choices=choices("glob", "regex"), default="glob")
    input_sort = models.CharField(max_length=20, choices=choices("name", "modified", "name_timestamp"), default="name")
    input_sort_format = models.CharField(max_length=100, blank=True)
    input_each_file = models.BooleanField(default=False)
    input_required = models.BooleanField(default=True)
    input_decrypt_key = models.ForeignKey(Key, models.PROTECT, null=True, blank=True, related_name="+")
    input_decrypt_signed_by = models.ForeignKey(Key, models.PROTECT, null=True, blank=True, related_name="+")
    input_password = models.CharField(max_length=200, blank=True)
    input_member = models.CharField(max_length=1000, blank=True)
    input_connection = models.ForeignKey(Connection, models.PROTECT, null=True, blank=True, related_name="+")
    input_query = models.TextField(blank=True)
    input_key = DataField(default=list, blank=True)
    input_topic = models.CharField(max_length=255, blank=True)
    input_group = models.CharField(max_length=255, blank=True)
    input_filters = models.TextField(blank=True)
    input_quarantine_name = models.CharField(max_length=255, blank=True)
    input_hash_name = models.CharField(max_length=255, blank=True)
    input_check_processed = models.BooleanField(default=True)
    input_on_repeat = models.CharField(max_length=10, choices=choices("hold", "skip", "deliver"), default="hold")
    input_on_correction = models.CharField(max_length=10, choices=ON_CORRECTION, default="hold")
    input_on_column_change = models.CharField(max_length=10, choices=choices("hold", "accept"), default="hold")
    input_items_per_run_size = models.PositiveIntegerField(null=True, blank=True)
    input_items_per_run_queue_next_run = models.BooleanField(default=False)
    input_items_per_run_disable_skip = models.BooleanField(default=False)
    layout = models.ForeignKey("Layout", models.PROTECT, null=True, blank=True, related_name="projects")
    # It has `layout: none`.
    passes_files = models.BooleanField(default=False, editable=False)
    max_rejects = models.CharField(max_length=20, default="0")
    keep_inputs = models.CharField(max_length=30, blank=True)
    transform = DataField(null=True, blank=True)
    batches_size = models.PositiveIntegerField(null=True, blank=True)
    batches_partition_by = models.CharField(max_length=255, blank=True)
    batches_concurrency = models.PositiveIntegerField(null=True, blank=True)
    batches_test_every_row = models.TextField(blank=True)
    batches_stop_if_test_failed = models.BooleanField(default=False)
    handler = models.CharField(max_length=200, blank=True)
    data = DataField(null=True, blank=True)
    queue = models.ForeignKey("Queue", models.PROTECT, null=True, blank=True, related_name="+")

    # What the file ledger and lookups know it by. It is set once, so a rename takes no file a second time.
    key = models.CharField(max_length=220, blank=True, editable=False, db_index=True)

    class Meta(Positioned.Meta):
        pass

    def __str__(self) -> str:
        return self.name


class Export(Positioned):
    project = models.ForeignKey(Project, models.CASCADE, related_name="exports")
    name = models.CharField(max_length=100, blank=True)
    path = models.CharField(max_length=1000, blank=True)
    location = models.ForeignKey(Location, models.PROTECT, null=True, blank=True, related_name="+")
    format = models.CharField(max_length=20, choices=FORMATS, blank=True)
    layout = models.ForeignKey("Layout", models.PROTECT, null=True, blank=True, related_name="+")
    connection = models.ForeignKey(Connection, models.PROTECT, null=True, blank=True, related_name="+")
    table = models.CharField(max_length=500, blank=True)
    if_exists = models.CharField(max_length=10, choices=IF_EXISTS, blank=True)
    keys = DataField(default=list, blank=True)
    allow_empty = models.BooleanField(default=False)
    template = models.CharField(max_length=1000, blank=True)
    encrypt_to = models.ForeignKey(Key, models.PROTECT, null=True, blank=True, related_name="+")
    encrypt_sign_with = models.ForeignKey(Key, models.PROTECT, null=True, blank=True, related_name="+")
    encrypt_armor = models.BooleanField(default=False)
    password = models.CharField(max_length=200, blank=True)
    columns = DataField(default=list, blank=True)
    where = models.TextField(blank=True)
    summary = DataField(null=True, blank=True)
    split_by = DataField(default=list, blank=True)
    queue = models.ForeignKey("Queue", models.PROTECT, null=True, blank=True, related_name="+")
    # The keys that have no column: those of the format.
    options = DataField(default=dict, blank=True)

    def __str__(self) -> str:
        return self.name or self.path or self.table


class Prerequisite(Positioned):
    project = models.ForeignKey(Project, models.CASCADE, related_name="prerequisites")
    file = models.CharField(max_length=1000, blank=True)
    location = models.ForeignKey(Location, models.PROTECT, null=True, blank=True, related_name="+")
    command = DataField(default=list, blank=True)
    success_code = models.IntegerField(default=0)
    process = models.ForeignKey("Process", models.RESTRICT, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return self.file or " ".join(self.command[:1]) or str(self.process)


class Check(Positioned):
    project = models.ForeignKey(Project, models.CASCADE, related_name="checks")
    total = models.TextField(blank=True)
    value = models.TextField(blank=True)
    by = DataField(default=list, blank=True)
    near_usual = models.CharField(max_length=20, blank=True)
    equals_header = models.CharField(max_length=1000, blank=True)
    equals_value = models.CharField(max_length=200, blank=True)
    equals_trailer = models.CharField(max_length=1000, blank=True)
    equals_file = models.CharField(max_length=1000, blank=True)
    equals_pattern = models.CharField(max_length=1000, blank=True)
    equals_trailer_column = models.CharField(max_length=255, blank=True)
    equals_header_column = models.CharField(max_length=255, blank=True)
    at_least = models.CharField(max_length=100, blank=True)
    at_most = models.CharField(max_length=100, blank=True)
    every_row = models.TextField(blank=True)
    unique = DataField(default=list, blank=True)

    def __str__(self) -> str:
        return self.total or self.value or self.every_row or f"unique: {', '.join(self.unique)}"


class Action(Positioned, RetryColumns):
    project = models.ForeignKey(Project, models.CASCADE, related_name="actions")
    moment = models.CharField(max_length=10, choices=choices("before", "after", "on_failure"), default="after")
    name = models.CharField(max_length=100, blank=True)
    move = models.CharField(max_length=10, choices=FILES, blank=True)
    copy = models.CharField(max_length=10, choices=FILES, blank=True)
    # Django's models have a method of that name.
    delete_files = models.CharField(max_length=10, choices=FILES, blank=True)
    to = models.CharField(max_length=1000, blank=True)
    location = models.ForeignKey(Location, models.PROTECT, null=True, blank=True, related_name="+")
    email = DataField(default=list, blank=True)
    subject = models.CharField(max_length=1000, blank=True)
    body = models.TextField(blank=True)
    for_each = models.CharField(max_length=100, blank=True)
    attach = models.CharField(max_length=10, choices=FILES, blank=True)
    sql = models.TextField(blank=True)
    connection = models.ForeignKey(Connection, models.PROTECT, null=True, blank=True, related_name="+")
    per_row = models.BooleanField(default=False)
    command = DataField(default=list, blank=True)
    webhook = models.CharField(max_length=2000, blank=True)
    headers = DataField(default=dict, blank=True)
    handler = models.CharField(max_length=200, blank=True)
    data = DataField(null=True, blank=True)

    class Meta(Positioned.Meta):
        pass

    def __str__(self) -> str:
        return self.name
