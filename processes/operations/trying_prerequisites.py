"""Test prerequisites: looks, with no run, for all that a project waits for and every other file that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from exports.common.errors import AutomatorError
from exports.locations import FileInfo, clean_path
from processes.definitions.macro_values import macros_now
from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.macros.naming import INPUT_MACROS, MacroValues, macros_in
from processes.matching.patterns import pattern_for
from processes.runs import prerequisites
from processes.runs.prerequisites import Finding

# Of files that are named after an input file, this many are looked for.
MOST_INPUTS = 200


def try_prerequisites(snapshot: LoadedSnapshot, process_id: int, project: ProjectDef) -> list[Finding]:
    macros = macros_now(snapshot, project.name)
    try:
        found = prerequisites.look(snapshot, process_id, project, macros)
        others = [_look_for(snapshot, *each, macros, found.inputs) for each in _other_files(project)]
        return [*found.all, *filter(None, others), *prerequisites.try_commands(snapshot, project, macros)]
    except AutomatorError as error:
        return [Finding(False, str(error))]


def _other_files(project: ProjectDef) -> Iterator[tuple[str, str, str]]:
    """What each file is to the job, its location and its path."""
    for source in (step.input for step in project.references.values() if step.input.path):
        yield "reference file", source.location, source.path
    for path in dict.fromkeys(check.equals.file for check in project.checks if check.equals):
        if path and project.input:
            yield "control file", project.input.location, path
    for export in project.exports:
        if export.template:
            yield "template", export.location, export.template


def _look_for(
    snapshot: LoadedSnapshot, noun: str, location: str, path: str, macros: MacroValues, inputs: Sequence[FileInfo]
) -> Finding | None:
    """Names the first file that is missing. One that is named after an input cannot be looked for without any."""
    names = [file.path for file in inputs[:MOST_INPUTS]] if macros_in(path) & INPUT_MACROS else [""]
    finding = None
    with snapshot.open(location) as store:
        for values in (replace(macros, input=name) for name in names):
            wanted = clean_path(values.in_path(path))
            is_there = bool(store.stat(wanted) or pattern_for(path, "glob", values).find(store))
            finding = Finding(is_there, f"the {noun} {wanted} in the location {location}")
            if not is_there:
                break
    return finding
