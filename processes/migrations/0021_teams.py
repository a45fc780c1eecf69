import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def name_processes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Gives the jobs of undos, repairs and reviews their process."""
    jobs = apps.get_model("processes", "Job").objects
    for model, job, process in (
        ("Load", "undo_job", "process"),
        ("Repair", "job", "load__process"),
        ("Review", "job", "load__process"),
    ):
        rows = apps.get_model("processes", model).objects.exclude(**{job: None})
        for number, process_number in list(rows.values_list(job, process)):
            jobs.filter(pk=number).update(process=process_number)


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0011_teams"),
        ("processes", "0020_layout_none"),
    ]

    operations = [
        migrations.AddField(
            model_name="calendar",
            name="team",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.team"
            ),
        ),
        migrations.AddField(
            model_name="change",
            name="team",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="exports.team",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="process",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="processes.process",
            ),
        ),
        migrations.AddField(
            model_name="layout",
            name="team",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.team"
            ),
        ),
        migrations.AddField(
            model_name="process",
            name="keep_runs",
            field=models.DurationField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="process",
            name="team",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.team"
            ),
        ),
        migrations.RunPython(name_processes, migrations.RunPython.noop),
    ]
