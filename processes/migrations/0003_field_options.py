"""Gives fields a column for their further keys, and lets stored layouts keep reading values as they did."""

from typing import Any

from django.db import migrations

import exports.models.fields
from processes.definitions import upgrades


def keep_meanings(apps: Any, schema_editor: Any) -> None:
    layouts, projects, changes = (
        apps.get_model("processes", name).objects.using(schema_editor.connection.alias)
        for name in ("Layout", "Project", "Change")
    )
    of_queries = projects.exclude(input_query="").filter(layout__isnull=False, layout__name=None).values("layout")
    for layout in list(layouts.exclude(pk__in=of_queries)):
        layout.options = upgrades.upgraded_layout(layout.options | {"record_type": layout.record_type or None})
        del layout.options["record_type"]
        layout.save(update_fields=["options"])
    for project in list(projects.all()):
        if project.layout_id is None and (options := upgrades.layout_in_place_of_none(project.input_path)):
            project.layout = layouts.create(options=options)
        project.transform = project.transform and upgrades.upgraded_transform(project.transform)
        project.save(update_fields=["layout", "transform"])
    # Undo brings these back, and compares them with the definitions of today.
    for section, upgraded in (("layouts", upgrades.upgraded_layout), ("processes", upgrades.upgraded_process)):
        for pk in list(changes.filter(section=section).values_list("pk", flat=True)):
            change = changes.get(pk=pk)
            change.before, change.after = (data and upgraded(data) for data in (change.before, change.after))
            change.save(update_fields=["before", "after"])


class Migration(migrations.Migration):
    dependencies = [("processes", "0002_checkpoints")]

    operations = [
        migrations.AddField(
            model_name="field", name="options", field=exports.models.fields.DataField(blank=True, default=dict)
        ),
        migrations.RunPython(keep_meanings),
    ]
