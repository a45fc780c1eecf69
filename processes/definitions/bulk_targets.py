"""What a bulk edit would do at the exports' targets, which no single process's validation can see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User

from exports.common.endings import packing_of
from exports.common.errors import AutomatorError, SettingError
from exports.locations import clean_path
from exports.models import Location
from exports.writers.contract import DELIMITED
from exports.writers.existing_text import UNMARKED, Dialect, append_layout
from processes.definitions.macro_values import macros_now
from processes.definitions.places import root_of
from processes.definitions.shapes import ExportDef, ProcessDef
from processes.definitions.shapes.rules import DEFAULT
from processes.definitions.snapshots import LoadedSnapshot
from processes.macros.naming import FIXED_MACROS, INPUT_MACROS, example_macros, macros_in
from processes.models import Export, Process
from processes.permissions import visible

# The names of a process, a project and an export.
Names = tuple[str, str, str]
RELATED = ("project", "project__process", "location", "connection")
# Each setting that an existing text file has a say in, with its name in a Dialect and in words.
STYLES = {
    "delimiter": ("delimiter", "delimiter"),
    "line_ending": ("line_end", "line ends"),
    "encoding": ("encoding", "encoding"),
}


@dataclass(frozen=True)
class Remark:
    process: str
    error: SettingError
    # Otherwise it may well be meant, and is only told.
    is_refusal: bool


@dataclass(frozen=True)
class Writing:
    """Where an export writes, and whether it replaces what is there."""

    target: tuple[str, str]
    overwrites: bool
    is_named_after_input: bool


def stored_writings() -> dict[Names, Writing]:
    """Where each stored export writes."""
    roots = _roots()
    rows = Export.objects.select_related(*RELATED)
    rows = rows.only("name", "path", "table", "if_exists", *(f"{each}__name" for each in RELATED))
    stored = {(row.project.process.name, row.project.name, row.name): row for row in rows}
    return {names: _writing(names, row, roots) for names, row in stored.items()}


def shared_targets(before: dict[Names, Writing], changed: Sequence[ProcessDef], user: User | None) -> Iterator[Remark]:
    """Finds the exports that would come to share a target with any other, or to overwrite one that they share."""
    roots, after, places = _roots(), dict(before), {}
    for process in changed:
        for number, project in enumerate(process.projects):
            for index, export in enumerate(project.exports):
                names = process.name, project.name, export.name
                after[names] = _writing(names, export, roots)
                places[names] = "projects", number, "exports", index, "path" if export.path else "table"
    sharing: dict[tuple[str, str], list[Names]] = defaultdict(list)
    for names, writing in after.items():
        sharing[writing.target].append(names)
    processes = Process.objects.all()
    seen = set((visible(user, processes) if user else processes).values_list("name", flat=True))
    for names, place in places.items():
        old, new = before.get(names), after[names]
        if old is None or old == new:
            continue
        others = [
            other
            for other in sharing[new.target]
            if other != names and (before.get(other, new).target != old.target or new.overwrites > old.overwrites)
        ]
        if others:
            other = max(others, key=lambda each: after[each].overwrites)
            label = " › ".join(other) if other[0] in seen else "a process that you cannot see"
            yield _remark_on_sharing(names[0], place, label, new, after[other])


def ignored_styles(before: ProcessDef, snapshot: LoadedSnapshot) -> Iterator[Remark]:
    """Finds the changed settings that appending would ignore, since it follows the file that is there."""
    process = snapshot.process
    for number, (old_project, project) in enumerate(zip(before.projects, process.projects, strict=True)):
        for index, (old, export) in enumerate(zip(old_project.exports, project.exports, strict=True)):
            keys = [key for key in STYLES if getattr(old, key) != getattr(export, key)]
            if not keys or export.mode != "append" or export.kind not in DELIMITED or packing_of(export.path):
                continue
            try:
                path = clean_path(macros_now(snapshot, project.name).in_path(export.path))
            except AutomatorError:
                # Its name has a parameter that only a run gives a value.
                continue
            wanted, found = _dialects(snapshot, export, path)
            is_fixed = macros_in(export.path) <= FIXED_MACROS
            advice = "Move the file away first, or change the path too." if is_fixed else "New files get this setting."
            for key in keys:
                attribute, words = STYLES[key]
                if getattr(wanted, attribute) != getattr(found, attribute):
                    reason = f"Rows that are added to {path} keep that file's own {words}. {advice}"
                    yield Remark(
                        process.name, SettingError(reason, "projects", number, "exports", index, key), is_fixed
                    )


def _roots() -> dict[str, str]:
    return {row.name: root_of(row) for row in Location.objects.all()}


def _writing(names: Names, export: Export | ExportDef, roots: dict[str, str]) -> Writing:
    """Macros get values that are the same for two exports only where their jobs' values could be."""
    process, project, _ = names
    macros = example_macros(process, project)
    used = macros_in(f"{export.path} {export.table}")
    own = repr(names[:2]) if "job" in used else process if "run" in used else ""
    if export.connection:
        holder = f"connection {export.connection}"
    else:
        holder = Path(roots[str(export.location or DEFAULT)], clean_path(macros.in_path(export.path))).as_posix()
    target = holder + own, macros.in_text(export.table).casefold()
    return Writing(target, (export.if_exists or "overwrite") == "overwrite", bool(used & INPUT_MACROS))


def _remark_on_sharing(process: str, place: tuple[str | int, ...], label: str, one: Writing, other: Writing) -> Remark:
    overwrites = one.overwrites or other.overwrites
    reason = f"It would have the same target as {label}"
    reason += ", for input files of the same name" if one.is_named_after_input else ""
    reason += ", and one would overwrite the other's rows." if overwrites else "."
    return Remark(process, SettingError(reason, *place), overwrites and not one.is_named_after_input)


def _dialects(snapshot: LoadedSnapshot, export: ExportDef, path: str) -> tuple[Dialect, Dialect]:
    """How the export is set to write, and how it would. A file that cannot be read is left to its job to tell of."""
    from exports.writers.delimited import dialect_of

    wanted = dialect_of(export, export.kind)
    wanted = Dialect(wanted.delimiter, UNMARKED.get(wanted.encoding, wanted.encoding), wanted.line_end)
    try:
        with snapshot.open(export.location) as store:
            if store.stat(path):
                with store.fetch(path, settings.HOME) as file:
                    return wanted, append_layout(file, (), wanted, header=True).dialect
    except (AutomatorError, OSError):
        pass
    return wanted, wanted
