"""What a project remembers about its items: which are quarantined, and which each export already has."""

from collections.abc import Mapping
from dataclasses import dataclass

from processes.definitions.macro_values import deciding_values
from processes.definitions.shapes import ExportDef, InputDef, ProjectDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.inputs import lookups
from processes.macros.naming import FIXED_MACROS, macros_in
from processes.models.items import DELIVERED, QUARANTINE

# Stands for the export of a project that has none, and only does actions.
NO_EXPORT = ""


@dataclass(frozen=True)
class ItemLookups:
    project: ProjectDef
    project_key: str
    # Each set of parameters' values has its own memory. The first is the run's, and any other is written along.
    variants: tuple[str, ...] = ("",)

    @classmethod
    def of(cls, snapshot: LoadedSnapshot, project: ProjectDef, parameters: Mapping[str, str]) -> "ItemLookups":
        """The defaults also use the memory that has no values, so adding or removing a parameter forgets nothing."""
        values, defaults = (deciding_values(snapshot.process, project, each) for each in (parameters, {}))
        own = "".join(f" {name}={value!r}" for name, value in values.items())
        return cls(project, snapshot.project_key(project), (own, "") if values and values == defaults else (own,))

    @property
    def source(self) -> InputDef:
        assert self.project.input is not None
        return self.project.input

    @property
    def quarantine_name(self) -> str:
        return self.source.quarantine_name or QUARANTINE + self.project_key

    @property
    def hash_name(self) -> str:
        """The name of the lookups of delivered items. It is empty if nothing is remembered."""
        split = self.source.items_per_run
        return self.source.hash_name or (DELIVERED + self.project_key if split and not split.disable_skip else "")

    @property
    def remembers(self) -> bool:
        """Whether delivered items are noted in lookups."""
        return bool(self.hash_name) and self.source.check_processed

    @property
    def skips(self) -> bool:
        """Whether items that are noted as delivered are passed over."""
        split = self.source.items_per_run
        return self.remembers and not (split and split.disable_skip)

    @property
    def export_names(self) -> list[str]:
        return [export.name for export in self.project.exports] or [NO_EXPORT]

    def key_for(self, item: str, export: str) -> str:
        return item + self.endings(export)[0]

    def endings(self, export: str) -> list[str]:
        """Gives what follows an item's name in the keys of its lookups. The first lookup that is there counts."""
        return [f" -> {self.project_key}/{export}{variant}" for variant in self.variants]

    def lacking(self, hashes: Mapping[str, str]) -> dict[str, set[str]]:
        """Gives, for each export, those of these items that it does not have with this hash."""
        lacking = {}
        for export in self.export_names:
            known: dict[str, str] = {}
            for ending in reversed(self.endings(export)):
                found = lookups.get_many(self.hash_name, (item + ending for item in hashes))
                known |= {key.removesuffix(ending): value for key, value in found.items()}
            lacking[export] = {item for item, value in hashes.items() if known.get(item) != value}
        return lacking

    def remember(self, export: str, hashes: Mapping[str, str]) -> None:
        for ending in self.endings(export):
            lookups.put_many(self.hash_name, {item + ending: value for item, value in hashes.items()})

    def needs_all_items(self, export: ExportDef) -> bool:
        """Whether the export overwrites one fixed target, which the changed items alone must not replace."""
        has_fixed_name = macros_in(export.destination) <= FIXED_MACROS
        return export.mode == "overwrite" and has_fixed_name and not self.source.items_per_run
