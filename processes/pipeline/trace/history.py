"""Who had a hand in a row: the author of its definition, and whoever repaired it."""

from exports.common.errors import SettingError
from exports.common.shapes import dump, load
from processes.definitions.records import SECTIONS, SHAPES
from processes.models import Change, Mend, Repair, Revision
from processes.pipeline.trace.makings import Making
from processes.pipeline.trace.report import RepairChange, RowRepair, TracedRow, Version

# A run keeps its definition while others are saved. It is looked for among so many.
MOST_EDITS = 50


def version_of(making: Making) -> Version | None:
    """Finds the last edit that gave the process, or a layout of the project, the form that it had for these rows."""
    output, snapshot, project = next(iter(making.outputs)), making.snapshot, making.project
    layouts = (project.layout, *(step.layout for step in project.references.values()))
    parts: list[tuple[str, int, object]] = [("processes", output.process_id, snapshot.process)]
    parts += [
        ("layouts", snapshot.identities["layouts"][name], snapshot.layout(name))
        for name in layouts
        if isinstance(name, str)
    ]
    revisions: list[Revision] = []
    for section, pk, definition in parts:
        earlier = Change.objects.filter(section=section, object_id=pk, revision__at__lte=output.written_at)
        changes = list(earlier.select_related("revision").defer("before").order_by("-pk")[:MOST_EDITS])
        # None is equal where something that it names has been renamed since, or an upgrade has rewritten it.
        revisions += [each.revision for each in [*(each for each in changes if _gave(each, definition)), *changes][:1]]
    last = max(revisions, key=lambda revision: revision.pk, default=None)
    return Version(last.pk, last.author, last.at.isoformat(), last.source) if last else None


def repair_of(making: Making, row: TracedRow) -> RowRepair | None:
    if not (cut := making.recipe.repairs.get(row.load)):
        return None
    file = making.recipe.files[making.recipe.loads.index(row.load)].name
    at_place = Mend.objects.filter(load=row.load, position=row.line or 0, member=(row.file or "").removeprefix(file))
    mends = [mend for mend in at_place.filter(pk__lte=cut) if mend.record == row.raw]
    if not (mends and mends[-1].edit):
        return None
    changes = [RepairChange(*change, mend.by, mend.at.isoformat()) for mend in mends for change in mend.changes]  # type: ignore[call-arg]
    last = Repair.objects.filter(load=row.load, last_mend__gte=mends[-1].pk).first() or mends[-1]
    return RowRepair(mends[0].fault, changes, last.by, last.at.isoformat(), last.reason)


def _gave(change: Change, definition: object) -> bool:
    # A snapshot keeps a layout without its team.
    after = change.after and change.after | {"team": getattr(definition, "team", None)}
    try:
        return bool(after) and dump(load(SHAPES[SECTIONS[change.section]], after)) == dump(definition)
    except SettingError:
        return False
