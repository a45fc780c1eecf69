"""What every installation has from its first start."""

from pathlib import Path

from django.conf import settings

from exports.locations import is_remote
from exports.models import Location
from processes.definitions.shapes.rules import DEFAULT
from processes.models import Queue


def create_defaults(**signal: object) -> None:
    Location.objects.get_or_create(name=DEFAULT, defaults={"root": "files"})
    Queue.objects.get_or_create(name=DEFAULT)


def working_folder() -> Path:
    """The folder in which users' programs run: that of the default location."""
    root = Location.objects.values_list("root", flat=True).get(name=DEFAULT)
    return settings.HOME / ("files" if is_remote(root) else Path(root).expanduser())
