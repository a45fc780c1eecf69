"""Tells the job's log what was odd about an input, and how its columns differ from the last one's."""

import json

from processes.inputs import lookups
from processes.models import Event
from processes.pipeline.context import ProjectContext
from processes.staging import Stage

LOOKUP = "columns"
MOST_NOTES = 50


def last_columns(context: ProjectContext) -> list[str] | None:
    known = lookups.get(LOOKUP, context.project_key)
    return json.loads(known) if known else None


def note_columns(context: ProjectContext, as_read: Stage) -> None:
    notes = [f"{file.name}: {note}" for file in as_read.files for note in file.notes]
    for note in notes[:MOST_NOTES]:
        context.log(note, Event.Level.WARNING)
    columns, known = as_read.schema.names, last_columns(context)
    before = columns if known is None else known
    for verb, names, others in (("New", columns, before), ("Gone", before, columns)):
        if changed := [name for name in names if name not in others]:
            context.log(f"{verb} since the last run: the column {', '.join(changed)}.", Event.Level.WARNING)
    if known != columns:
        with context.attempt.fenced():
            lookups.put(LOOKUP, context.project_key, json.dumps(columns))
