"""What a project remembers about its items: which are quarantined, and which each export already has."""

from collections.abc import Mapping
from dataclasses import dataclass

from processes.definitions.shapes import ExportDef, InputDef, ProjectDef
from processes.inputs import lookups
from processes.macros.naming import FIXED_MACROS, macros_in

# Stands for the export of a project that has none, and only does actions.
NO_EXPORT = ""


@dataclass(frozen=True)
class ItemLookups:
    project: ProjectDef
    project_key: str

    @property
    def source(self) -> InputDef:
        assert self.project.input is not None
        return self.project.input

    @property
    def quarantine_name(self) -> str:
        return self.source.quarantine_name or f"quarantine/{self.project_key}"

    @property
    def hash_name(self) -> str:
        """The name of the lookups of delivered items. It is empty if nothing is remembered."""
        split = self.source.items_per_run
        return self.source.hash_name or (f"delivered/{self.project_key}" if split and not split.disable_skip else "")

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
        return f"{item} -> {self.project_key}/{export}"

    def lacking(self, hashes: Mapping[str, str]) -> dict[str, set[str]]:
        """Gives, for each export, those of these items that it does not have with this hash."""
        lacking = {}
        for export in self.export_names:
            known = lookups.get_many(self.hash_name, (self.key_for(item, export) for item in hashes))
            lacking[export] = {item for item, value in hashes.items() if known.get(self.key_for(item, export)) != value}
        return lacking

    def remember(self, export: str, hashes: Mapping[str, str]) -> None:
        lookups.put_many(self.hash_name, {self.key_for(item, export): value for item, value in hashes.items()})

    def needs_all_items(self, export: ExportDef) -> bool:
        """Whether the export overwrites one fixed target, which the changed items alone must not replace."""
        has_fixed_name = macros_in(export.destination) <= FIXED_MACROS
        return export.mode == "overwrite" and has_fixed_name and not self.source.items_per_run
