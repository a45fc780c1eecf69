"""Gives each delivery's intent its kind. It was a bare mapping, whose keys told what it was."""

import json

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

AT_ONCE = 2000


def tagged(old: dict[str, object]) -> dict[str, object]:
    if "passages" in old:
        return {"kind": "move_files", "moves": old["passages"]}
    if "has_ledger" in old:
        return {"kind": "commit", **old}
    return {"kind": "append_to_file" if "offset" in old else "replace_file", "name": old.pop("draft"), **old}


def tag_intents(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    deliveries = apps.get_model("exports", "Delivery").objects.order_by("pk")
    deliveries.filter(intent="{}").update(intent=None)
    last = 0
    while rows := list(deliveries.filter(pk__gt=last, intent__isnull=False).values_list("pk", "intent")[:AT_ONCE]):
        with editor.connection.cursor() as cursor:
            values = [(json.dumps(tagged(json.loads(text))), pk) for pk, text in rows]
            cursor.executemany("UPDATE exports_delivery SET intent = %s WHERE id = %s", values)
        last = rows[-1][0]


class Migration(migrations.Migration):
    dependencies = [("exports", "0001_initial")]

    operations = [
        migrations.AlterField("delivery", "intent", models.TextField(null=True)),
        migrations.RunPython(tag_intents),
    ]
