import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from exports.common.errors import SettingError
from exports.common.rows import IfExists
from exports.common.shapes import MACROS, setting
from exports.writers import FORMATS, FormatOptions, format_for
from processes.definitions.shapes.rules import (
    DEFAULT,
    check_keys_apply,
    check_name,
    check_path,
    is_given,
    one_of,
    require,
)
from processes.macros.naming import MACRO, check_macros, example_macros
from processes.transform.settings import Summary

KEYED_MODES = ("update", "upsert", "replace")
ACCESS = ("mdb", "accdb")
WORKBOOKS = ("xlsx", "xlsm")
DATABASE = "database"


@dataclass(frozen=True, kw_only=True)
class ExportDef(FormatOptions):
    shorthand = "path"

    name: str = setting("", help="Optional; made from the destination if empty.")
    path: str = setting("", help="The file to write, such as out/orders_&[yyyy]&[mm]&[dd].xlsx.", fills=MACROS)
    location: str = setting(DEFAULT, help="The location that holds the file.")
    format: Literal["csv", "tsv", "jsonl", "parquet", "xlsx", "xlsm", "dbf", "mdb", "accdb"] | None = setting(
        None, help="If empty, the path's extension decides."
    )
    connection: str | None = setting(None, help="Or the database to load.")
    table: str = setting(
        "", help="The table, or a workbook's sheet.", only=(DATABASE, *ACCESS, *WORKBOOKS), fills=MACROS
    )
    if_exists: IfExists | None = setting(None, help="What happens to rows that are already there.")
    keys: tuple[str, ...] = setting((), help="The columns that update, upsert and replace match on.")
    allow_empty: bool = setting(False, help="Let a run with no rows overwrite data.")
    template: str = setting(
        "", help="A workbook in the same location, whose copy takes the rows.", only=WORKBOOKS, fills=MACROS
    )
    columns: tuple[str | dict[str, str], ...] | dict[str, str] = setting(
        (), help="Only these columns, in this order; write old: new to rename one."
    )
    where: str | None = setting(None, help="Only rows for which this is true.")
    summary: Summary | None = setting(None, help="Totals in place of the rows.")
    queue: str | None = setting(None, help="The queue in which this export is delivered.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.name:
            check_name(self.name, in_address=False)
        if one_of(self, "path", "connection") == "path":
            self._check_file()
        else:
            require(self, "table", reason="Name the table to load.")
            for key in ("location", "format"):
                if is_given(self, key):
                    raise SettingError("This is for files, not for a database.", key)
        check_keys_apply(self, self.kind)
        check_macros(self.table, "table")
        if self.kind in (DATABASE, *ACCESS):
            require(self, "if_exists", reason="Choose: overwrite, append, update, upsert, replace, skip or fail.")
        if bool(self.keys) != (self.mode in KEYED_MODES):
            raise SettingError("Update, upsert and replace need keys, and the other modes take none.", "keys")
        if len(self.renames) != len(self._column_pairs):
            raise SettingError("Two columns would have the same name.", "columns")

    def _check_file(self) -> None:
        check_path(self.path, "path")
        check_path(self.template, "template")
        if self.path.endswith(("/", "\\")):
            raise SettingError("Name a file, not only a folder.", "path")
        file_format = FORMATS[self.kind]
        if self.mode not in file_format.modes:
            raise SettingError(f"A {file_format.name} file takes {', '.join(file_format.modes)}.", "if_exists")

    @property
    def kind(self) -> str:
        """Its format, or DATABASE. One named after its input counts as CSV, since only the job knows that name."""
        return DATABASE if self.connection else format_for(example_macros().in_path(self.path), self.format).name

    @property
    def mode(self) -> IfExists:
        return self.if_exists or "overwrite"

    @property
    def destination(self) -> str:
        """The text that tells this export's target from others, macros and all."""
        return f"{self.path} {self.table}".strip()

    @property
    def renames(self) -> dict[str, str]:
        """The source of each output column."""
        return {new: old for old, new in self._column_pairs}

    @property
    def _column_pairs(self) -> list[tuple[str, str]]:
        entries = (self.columns,) if isinstance(self.columns, dict) else self.columns
        return [pair for entry in entries for pair in ({entry: entry} if isinstance(entry, str) else entry).items()]

    def proposed_name(self) -> str:
        file_name = re.sub(r"[-_ .]+\.", ".", PurePosixPath(MACRO.sub("", self.path)).name)
        return " ".join(filter(None, [self.connection or file_name.strip("._- "), self.table])) or self.kind
