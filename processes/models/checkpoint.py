"""What a job needs to go on from where it was, after a wait, a failure or a crash.

A worker changes it in place, and its attempt stores it with the next write. Jobs under way must outlast an upgrade,
so any change but a new field with a default needs a new VERSION and a migration.
"""

from datetime import datetime

from msgspec import Struct, field

from processes.extract.counts import RowCounts
from processes.models.findings import ColumnChange, Finding
from processes.models.progress import Sighting
from processes.models.recipes import KeptFile, Recipe
from processes.models.runs import ROW_COUNTS
from processes.transform.balances import Balance

VERSION = 2

# By partition, the offset of the next message.
Offsets = dict[str, int]


class _Part(Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class StagedRows(_Part):
    # Below the job's staging folder.
    folder: str
    digest: str
    # What was kept so that these rows can be made again: see `Recipe`.
    as_read: list[KeptFile] = []
    references: list[list[KeptFile]] = []
    repairs: dict[int, int] = {}
    controls: dict[str, dict[str, str | None]] = {}


class FilesCheckpoint(_Part):
    # The numbers of the items in each part but the whole.
    members: dict[str, list[int]] = {}
    # The size check of files that changed after the run's own, by path.
    changing: dict[str, Sighting] = {}


class QueryCheckpoint(_Part):
    """For a query whose rows are items."""

    # Where the query's result waits, and whether it had to be asked for a second time.
    result_folder: str = ""
    is_read_again: bool = False
    # The attachment that lists the rows taken.
    row_list: str = ""
    whole_hash: str = ""
    # When a forced run began that leaves rows to later runs.
    forced_at: datetime | None = None


class TopicCheckpoint(_Part):
    starts: Offsets = {}
    ends: Offsets = {}
    # Stands for the messages that were quarantined when the job chose its own.
    quarantine: str = ""


class Copy(_Part):
    """What is settled once for all the batches of a project."""

    # New for each generation, so that the ledger table does not take new batches for old ones.
    id: str
    table: str
    # How each batch loads: append, update, upsert or replace. With overwrite, it appends to a staging table.
    mode: str
    # The query's Arrow schema, in hex.
    schema: str
    count: int = 0


class BatchesCheckpoint(_Part):
    copy: Copy | None = None
    # An earlier generation whose rows are yet to be taken back, and the column that finds them.
    obsolete: Copy | None = None
    old_column: str = ""
    # A table that the job made itself, so that `skip` and `fail` do not apply to it.
    own_table: str = ""
    # For the counts that last differed, how many releases the job had had by then.
    releases: dict[str, int] = {}


class ProjectCheckpoint(_Part):
    # In the order in which they come true.
    is_accepted: bool = False
    # The loads that it delivers, whether earlier jobs began some, and whether their rows fit every export.
    loads: list[int] = []
    has_taken_over: bool = False
    is_checked: bool = False
    # Lookups now name its items, so no other run takes them.
    is_remembering: bool = False
    is_delivered: bool = False
    is_done: bool = False
    # An export has refused its rows, so a restart looks whether the input was mended.
    was_refused: bool = False
    # For each export, the part of the items that it gets; None where it has them all.
    parts: dict[str, str | None] = {}
    # The parts that leave out the rows which earlier loads had.
    only_new: list[str] = []
    stages: dict[str, StagedRows] = {}
    counts: RowCounts | None = None
    exported: list[str] = []
    # By step, the job that runs its handler, and what the project's own handler gave.
    children: dict[str, int] = {}
    result: object = None
    files: FilesCheckpoint = field(default_factory=FilesCheckpoint)
    query: QueryCheckpoint = field(default_factory=QueryCheckpoint)
    topic: TopicCheckpoint = field(default_factory=TopicCheckpoint)
    batches: BatchesCheckpoint = field(default_factory=BatchesCheckpoint)

    def unaccepted(self) -> "ProjectCheckpoint":
        """Gives what is left once its items are free for other runs, and must be chosen again."""
        return ProjectCheckpoint(is_done=self.is_done, counts=self.counts, children=self.children, result=self.result)


class BatchCheckpoint(_Part):
    """For a job that is one batch."""

    order: int
    # Both are None for the rows that have no partition value.
    low: object
    high: object
    total: int
    # For a handler's batch: the items that are done.
    done: int = 0
    # For a project's batch: its partition column in the destination, and the counts that its parent has of it.
    column: str = ""
    rolled_up: dict[str, int] = {}


class Checkpoint(_Part, tag_field="version", tag=VERSION):
    # For a job that runs projects. There are several only with multiple_projects_per_job.
    projects: dict[str, ProjectCheckpoint] = {}
    has_worked: bool = False
    # Batches may have delivered rows.
    has_batches: bool = False
    # The claim whose failure has had its actions.
    failure_seen: int | None = None
    # The hash of the row that is `item_at_fault`.
    hash_at_fault: str = ""
    # Why its inputs are held, with any answers.
    findings: list[Finding] = []
    column_change: ColumnChange | None = None
    # How its files were read, if they had rejects or mends. Once it goes on with repairs, it reads those very bytes.
    rejected_in: Recipe | None = None
    is_repaired: bool = False
    # By project, how its reconciliation came out.
    balances: dict[str, Balance] = {}
    # The stopped jobs whose loads it has taken over or replaced.
    relieves: list[int] = []
    # For a handler's job: whether it has made its sub-tasks or batches, and the retry policy of its action.
    has_split: bool = False
    is_sub_task: bool = False
    retry: dict[str, object] | None = None
    # Its data, if that holds secrets: see definitions/secrets/job_data.py.
    data_parts: list[str] = []
    batch: BatchCheckpoint | None = None
    # For a job that tidies up: what another job has been made to forget, and is yet to be removed.
    drafts_to_remove: list[tuple[str, str]] = []
    copy_to_drop: Copy | None = None

    def of(self, project: str) -> ProjectCheckpoint:
        """Gives a project's part, for reading. It is empty if the project has not begun."""
        return self.projects.get(project) or ProjectCheckpoint()

    def row_columns(self) -> dict[str, int]:
        """Adds up its projects' counts, under the names of the job's columns."""
        total = RowCounts.total(project.counts for project in self.projects.values() if project.counts)
        return {f"rows_{name}": getattr(total, name) for name in ROW_COUNTS}
