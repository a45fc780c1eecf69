from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from processes.definitions.upgrades import with_layout_renamed


def rename_the_layout_none(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """`layout: none` now means no layout. So one that was named so gets another name, wherever it is stored."""
    layouts, projects, snapshots, changes = (
        apps.get_model("processes", name).objects for name in ("Layout", "Project", "Snapshot", "Change")
    )
    new = "none-layout"
    while layouts.filter(name=new).exists():
        new += "-2"

    def renamed(data: Any) -> Any:
        return data and with_layout_renamed(data, "none", new)

    def with_name(layout: Any) -> Any:
        return layout | {"name": new} if layout and layout.get("name") == "none" else layout

    layouts.filter(name="none").update(name=new)
    for row in projects.exclude(transform=None):
        if renamed(row.transform) != row.transform:
            projects.filter(pk=row.pk).update(transform=renamed(row.transform))
    for row in snapshots.all():
        if "none" in row.identities.get("layouts", {}):
            row.identities["layouts"][new] = row.identities["layouts"].pop("none")
            row.definitions["layouts"] = list(map(with_name, row.definitions["layouts"]))
            row.definitions["processes"] = list(map(renamed, row.definitions["processes"]))
            row.save()
    for row in changes.filter(section__in=("layouts", "processes")):
        before, after = map(renamed if row.section == "processes" else with_name, (row.before, row.after))
        if (before, after) != (row.before, row.after):
            changes.filter(pk=row.pk).update(before=before, after=after)


class Migration(migrations.Migration):
    dependencies = [("processes", "0019_exchange")]

    operations = [migrations.RunPython(rename_the_layout_none, migrations.RunPython.noop)]
