from django.db import models

from exports.models import DataField, Owned
from processes.extract import record_types
from processes.models.columns import Positioned, choices

# First those that an extension picks.
RECORD_TYPES = [
    (name, record_types.RECORD_TYPES[name].label)
    for name in sorted(record_types.RECORD_TYPES, key=lambda name: (name not in record_types.PICKED_BY_EXTENSION, name))
]
FIELD_TYPES = choices("text", "integer", "decimal", "float", "boolean", "date", "datetime", "time")


class Layout(Owned):
    # None for a layout that is written in place, and belongs to its one project.
    name = models.CharField(max_length=100, unique=True, null=True, blank=True)
    record_type = models.CharField(max_length=20, choices=RECORD_TYPES, blank=True)
    options = DataField(default=dict, blank=True)

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name or "The project's own layout"


class Field(Positioned):
    layout = models.ForeignKey(Layout, models.CASCADE, related_name="fields")
    name = models.CharField(max_length=1000)
    type = models.CharField(max_length=10, choices=FIELD_TYPES, default="text")
    source = models.CharField(max_length=1000, blank=True)
    required = models.BooleanField(default=False)
    scale = models.PositiveSmallIntegerField(null=True, blank=True)
    precision = models.PositiveSmallIntegerField(null=True, blank=True)
    decimal_separator = models.CharField(max_length=1, choices=[(".", "Point"), (",", "Comma")], blank=True)
    format = models.CharField(max_length=200, blank=True)
    timezone = models.CharField(max_length=64, blank=True)
    options = DataField(default=dict, blank=True)

    def __str__(self) -> str:
        return self.name
