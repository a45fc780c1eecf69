"""What it takes to make an output's rows again, so that they can be found in their target and taken back.

This is stored, so a change to it needs a migration.
"""

import hashlib
from datetime import date

from msgspec import Struct

from processes.macros.naming import MacroValues


class KeptFile(Struct, array_like=True, frozen=True):
    name: str
    sha256: str


class OutputGroup(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """The group of a split export that an output is for."""

    # The text of each column of `split_by`. Empty where the output empties the place of a group that has vanished.
    key: tuple[str, ...]
    # The values of its &[group.COLUMN] macros.
    names: dict[str, str]

    @property
    def digest(self) -> str:
        """Tells its delivery from the others of its export."""
        return hashlib.sha256(ascii(self.key or self.names).encode()).hexdigest()[:32]


class Recipe(Struct, omit_defaults=True, forbid_unknown_fields=True):
    macros: MacroValues
    timezone: str
    # Of the staged rows, which must come out the same.
    digest: str
    # The loads that were read, in order.
    loads: list[int]
    # For files: the one that was read for each of those loads.
    files: list[KeptFile] = []
    # The rows that earlier loads already had were left out.
    is_only_new: bool = False
    # For a query or a topic, which cannot be asked again: the files of its stage as it was read.
    as_read: list[KeptFile] = []
    # For each join, and then for a reconciliation: its files, or those of its query's stage.
    references: list[list[KeptFile]] = []
    # The business date of each load's rows, unless all have that of `macros`.
    dates: list[date] = []
    # By load, the number of the last mend that was applied.
    repairs: dict[int, int] = {}
    # For rows that follow a delivered load: the numbers of the mends whose rows they are. All others were left out.
    follows: list[int] = []
    # Where there were rejects: by a check's `file` and an input's name, the control file's text.
    controls: dict[str, dict[str, str | None]] = {}
