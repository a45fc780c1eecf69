"""Turns each job's `saved`, a bare mapping, into version 2 of the checkpoint."""

import json
from collections.abc import Iterable
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

AT_ONCE = 2000
Stored = dict[str, Any]


def picked(old: Stored, same: Iterable[str], **renamed: str) -> Stored:
    """Gives those of these keys that hold something. `renamed` has the old name of each new one."""
    names = {name: name for name in same} | renamed
    return {new: old[name] for new, name in names.items() if old.get(name) is not None}


def project_checkpoint(old: Stored) -> Stored:
    flags = ("is_accepted", "is_remembering", "is_delivered", "is_done")
    files = picked(old, ["members"])
    if old.get("size_checks_left"):
        # No file has this version, so its size check starts again.
        files["changing"] = {old["changing"]: [""]}
    return picked(old, [*flags, "parts", "stages", "counts", "exported", "children", "result"]) | {
        "files": files,
        "query": picked(old, ["result_folder", "is_read_again", "whole_hash", "forced_at"], row_list="list"),
        "topic": picked(old, ["starts", "ends", "quarantine"]),
        "batches": picked(old, ["copy", "obsolete", "old_column", "own_table", "releases"]),
    }


def checkpoint(old: Stored) -> Stored:
    same = ("has_worked", "has_batches", "failure_seen", "hash_at_fault", "is_sub_task", "retry")
    new: Stored = {"version": 2} | picked(old, same, drafts_to_remove="drafts", copy_to_drop="copy")
    new["has_split"] = bool(old.get("has_split") or old.get("is_generated"))
    new["projects"] = {name: project_checkpoint(each) for name, each in old.get("projects", {}).items()}
    if batch := old.get("batch"):
        new["batch"] = {"order": batch["order"], "low": batch["from"], "high": batch["to"], "total": batch["total"]}
        new["batch"] |= picked(old, ["done", "column", "rolled_up"])
    return new


def convert(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    jobs, last = apps.get_model("processes", "Job").objects.order_by("pk"), 0
    while rows := list(jobs.filter(pk__gt=last).values_list("pk", "checkpoint")[:AT_ONCE]):
        with editor.connection.cursor() as cursor:
            values = [(json.dumps(checkpoint(json.loads(text))), pk) for pk, text in rows]
            cursor.executemany("UPDATE processes_job SET checkpoint = %s WHERE id = %s", values)
        last = rows[-1][0]


class Migration(migrations.Migration):
    dependencies = [("processes", "0001_initial")]

    operations = [
        migrations.RenameField("job", "saved", "checkpoint"),
        migrations.RenameField("run", "turns", "progress"),
        # Both columns are text already.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("job", "checkpoint", models.TextField()),
                migrations.AlterField("run", "progress", models.TextField()),
            ]
        ),
        migrations.RunPython(convert),
    ]
