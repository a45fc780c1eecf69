from processes.models.history import Change, Revision, Snapshot
from processes.models.items import FileVersion, Item, Lookup, Receipt
from processes.models.jobs import Attachment, Event, Hold, Job, Node
from processes.models.layout import Field, Layout
from processes.models.outbox import Notice
from processes.models.process import Alert, Process, Schedule, Status
from processes.models.project import Action, Check, Export, Prerequisite, Project
from processes.models.runs import Run
from processes.models.states import HeldFor, JobState, RunState, Trigger, WaitsFor
from processes.models.times import Calendar, OperatingHours, Queue
from processes.models.watched_inputs import WatchedInput

__all__ = [
    "Action",
    "Alert",
    "Attachment",
    "Calendar",
    "Change",
    "Check",
    "Event",
    "Export",
    "Field",
    "FileVersion",
    "HeldFor",
    "Hold",
    "Item",
    "Job",
    "JobState",
    "Layout",
    "Lookup",
    "Node",
    "Notice",
    "OperatingHours",
    "Prerequisite",
    "Process",
    "Project",
    "Queue",
    "Receipt",
    "Revision",
    "Run",
    "RunState",
    "Schedule",
    "Snapshot",
    "Status",
    "Trigger",
    "WaitsFor",
    "WatchedInput",
]
