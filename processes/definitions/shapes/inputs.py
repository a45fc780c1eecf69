"""A project's input: files, a query or a topic."""

from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import MACROS, SECRETS, setting
from processes.definitions.shapes.keys import Decrypt, check_whole_secret
from processes.definitions.shapes.rules import DEFAULT, LARGEST, at, check_keys_apply, check_pattern, one_of, require
from processes.macros.naming import check_macros
from processes.matching.filters import parse_filter
from processes.matching.order import timestamp_pattern

FILES = ("path",)
ITEMS = ("path", "query")


@dataclass(frozen=True, kw_only=True)
class ItemsPerRun:
    shorthand = "size"

    size: int = setting(help="The most items that one run takes.", minimum=1, maximum=LARGEST)
    queue_next_run: bool = setting(False, help="Start the next run until no item is left.")
    disable_skip: bool = setting(False, help="The input itself yields only what is left, so remember nothing.")


@dataclass(frozen=True, kw_only=True)
class InputDef:
    """Files, a query or a topic. `only` names the kinds that a key is for."""

    shorthand = "path"

    path: str = setting(
        "", help="The files to read, such as inbox/orders_*.csv; ** goes into sub-folders.", fills=MACROS
    )
    location: str = setting(DEFAULT, help="The location that holds them.", only=FILES)
    matcher: Literal["glob", "regex"] = setting("glob", help="How the path is matched.", only=FILES)
    sort: Literal["name", "modified", "name_timestamp"] = setting("name", help="The order of the files.", only=FILES)
    sort_format: str = setting("", help="The timestamp in their names, such as %d%m%Y.", only=FILES)
    each_file: bool = setting(False, help="One job for each file, in order.", only=FILES)
    required: bool = setting(True, help="Untick to skip the project when there is no file.", only=FILES)
    decrypt: Decrypt | None = setting(None, help="For files that are encrypted with OpenPGP.", only=FILES)
    password: str = setting(
        "", help="What opens a zip: ${secrets.NAME}, or text, which moves into a secret.", only=FILES, fills=SECRETS
    )
    member: str = setting("", help="The files to read in a zip, such as orders*.csv; if empty, all.", only=FILES)

    connection: str | None = setting(None, help="The database or broker to read from.", only=("query", "topic"))
    query: str = setting("", help="Or the SELECT statement that gives the rows.", fills=MACROS)
    key: tuple[str, ...] = setting((), help="The columns that identify a row.", only=("query",))
    topic: str = setting("", help="Or the Kafka topic to read.")
    group: str = setting("", help="The consumer group that remembers the place.", only=("topic",))

    filters: str = setting("", help="What to leave out, such as extractItem.name=in|draft.", only=ITEMS)
    quarantine_name: str = setting("", help="The lookup name for quarantined items; if empty, the project's own.")
    hash_name: str = setting("", help="Pass over items that are unchanged, remembered under this name.", only=ITEMS)
    check_processed: bool = setting(True, help="Untick to take every item, and leave the choice to a handler.")
    on_repeat: Literal["hold", "skip", "deliver"] = setting(
        "hold", help="What to do when the rows of an earlier load arrive again.", only=ITEMS
    )
    on_correction: Literal["hold", "replace", "add_new", "deliver"] = setting(
        "hold",
        help="What to do when rows overlap an earlier load; add_new suits month-to-date files.",
        only=ITEMS,
    )
    on_column_change: Literal["hold", "accept"] = setting(
        "hold", help="What to do when a file lacks a column that the last one had.", only=FILES
    )
    items_per_run: ItemsPerRun | None = setting(None, help="Split a large input over several runs.", only=ITEMS)

    def __post_init__(self) -> None:
        check_keys_apply(self, one_of(self, "path", "query", "topic"))
        if self.path:
            self._check_files()
        else:
            require(self, "connection", reason="Say which connection to read from.")
        if self.topic:
            require(self, "group", reason="A topic needs a consumer group.")
        if self.query:
            check_macros(self.query, "query")
        if self.query and (self.hash_name or (self.items_per_run and not self.items_per_run.disable_skip)):
            require(self, "key", reason="Name the columns that identify a row, so that it can be remembered.")
        if self.filters:
            with at("filters"):
                parsed = parse_filter(self.filters)
                if self.path:
                    parsed.check_file_attributes()

    @property
    def is_sealed(self) -> bool:
        """Whether its files are encrypted, so that no plain copy of them may stay."""
        return bool(self.decrypt or self.password)

    def _check_files(self) -> None:
        check_whole_secret(self.password, "password")
        check_pattern(self.path, self.matcher, "path")
        if self.sort == "name_timestamp":
            with at("sort_format"):
                timestamp_pattern(self.sort_format)
        elif self.sort_format:
            raise SettingError("This is for sort: name_timestamp.", "sort_format")
