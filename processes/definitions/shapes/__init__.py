"""Every key of the definition file. The admin, snapshots and `apply` all go through these shapes."""

from processes.definitions.shapes.actions import ActionDef
from processes.definitions.shapes.document import Definitions, NamedLayout
from processes.definitions.shapes.exports import ExportDef
from processes.definitions.shapes.inputs import InputDef, ItemsPerRun
from processes.definitions.shapes.keys import Decrypt, Encrypt, KeyDef
from processes.definitions.shapes.places import ConnectionDef, LocationDef
from processes.definitions.shapes.policies import ExportRetry, PrerequisiteRetry, Retry, SizeCheck
from processes.definitions.shapes.process import PRIORITIES, AlertDef, ProcessDef
from processes.definitions.shapes.project import Batches, BatchTest, PrerequisiteDef, ProjectDef
from processes.definitions.shapes.secrets import SecretDef
from processes.definitions.shapes.teams import TeamDef
from processes.definitions.shapes.times import CalendarDef, DueBy, OperatingHoursDef, QueueDef, ScheduleDef, Timing

__all__ = [
    "PRIORITIES",
    "ActionDef",
    "AlertDef",
    "BatchTest",
    "Batches",
    "CalendarDef",
    "ConnectionDef",
    "Decrypt",
    "Definitions",
    "DueBy",
    "Encrypt",
    "ExportDef",
    "ExportRetry",
    "InputDef",
    "ItemsPerRun",
    "KeyDef",
    "LocationDef",
    "NamedLayout",
    "OperatingHoursDef",
    "PrerequisiteDef",
    "PrerequisiteRetry",
    "ProcessDef",
    "ProjectDef",
    "QueueDef",
    "Retry",
    "ScheduleDef",
    "SecretDef",
    "SizeCheck",
    "TeamDef",
    "Timing",
]
