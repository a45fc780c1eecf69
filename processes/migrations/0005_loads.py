"""Adds loads, and the settings that go with them."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import exports.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0003_current_deliveries"),
        ("processes", "0004_watched_inputs"),
    ]

    operations = [
        migrations.CreateModel(
            name="Arrival",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project_key", models.CharField(max_length=220)),
                ("digest", models.CharField(max_length=32)),
                ("is_skipped", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.CharField(max_length=64, null=True, unique=True)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("stored_size", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="HashPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("read", "Read"), ("left_out", "Left Out"), ("rejected", "Rejected")], max_length=10
                    ),
                ),
                ("content", models.BinaryField()),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Keeping",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("until", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Load",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project_key", models.CharField(max_length=220)),
                ("project", models.CharField(max_length=100)),
                ("file", models.TextField(blank=True)),
                ("origin", models.CharField(max_length=32)),
                ("date", models.DateField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("held", "Held"),
                            ("partial", "Partial"),
                            ("delivered", "Delivered"),
                            ("replaced", "Replaced"),
                            ("undone", "Undone"),
                            ("reading", "Reading"),
                            ("dropped", "Dropped"),
                        ],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("run_number", models.BigIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("sequence", models.BigIntegerField(null=True)),
                ("sha256", models.CharField(blank=True, max_length=64)),
                ("size", models.BigIntegerField(default=0)),
                ("head", models.CharField(blank=True, max_length=64)),
                ("rows_digest", models.CharField(blank=True, max_length=32)),
                ("hashed", models.BigIntegerField(null=True)),
                ("rows", models.BigIntegerField(null=True)),
                ("rejected", models.BigIntegerField(default=0)),
                ("left_out", models.BigIntegerField(default=0)),
                ("built_on", exports.models.fields.DataField(default=list)),
                ("has_rows", models.BooleanField(default=False)),
                ("undone_at", models.DateTimeField(null=True)),
                ("undone_by", models.CharField(blank=True, max_length=150)),
                ("undo_reason", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Output",
            fields=[
                (
                    "delivery",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="output",
                        serialize=False,
                        to="exports.delivery",
                    ),
                ),
                ("project", models.CharField(max_length=100)),
                ("export", models.CharField(max_length=100)),
                ("destination", models.CharField(max_length=32)),
                ("target", models.CharField(max_length=32)),
                ("mode", models.CharField(max_length=10)),
                ("date", models.DateField()),
                ("run_number", models.BigIntegerField()),
                ("written_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("recipe", models.TextField(null=True)),
                ("displaced", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="RowSample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ],
        ),
        migrations.AddField(
            model_name="item",
            name="never_had",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="project",
            name="input_on_column_change",
            field=models.CharField(choices=[("hold", "Hold"), ("accept", "Accept")], default="hold", max_length=10),
        ),
        migrations.AddField(
            model_name="project",
            name="input_on_correction",
            field=models.CharField(
                choices=[("hold", "Hold"), ("replace", "Replace"), ("add_new", "Add new"), ("deliver", "Deliver")],
                default="hold",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="input_on_repeat",
            field=models.CharField(
                choices=[("hold", "Hold"), ("skip", "Skip"), ("deliver", "Deliver")], default="hold", max_length=10
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="keep_inputs",
            field=models.CharField(blank=True, max_length=30),
        ),
        migrations.AddField(
            model_name="run",
            name="fills_new_exports",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="is_dated",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="job",
            name="held_for",
            field=models.CharField(
                blank=True,
                choices=[
                    ("check", "A check failed"),
                    ("repeat", "Repeats an earlier load"),
                    ("correction", "Overlaps an earlier load"),
                    ("superseded", "Would replace another load's rows"),
                    ("columns", "Lacks a column"),
                    ("doubt", "In doubt"),
                ],
                max_length=12,
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="content",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="keepings", to="processes.content"
            ),
        ),
        migrations.AddField(
            model_name="load",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="loads", to="processes.job"
            ),
        ),
        migrations.AddField(
            model_name="load",
            name="process",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="loads",
                to="processes.process",
            ),
        ),
        migrations.AddField(
            model_name="load",
            name="replaced_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="replaces", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="load",
            name="undo_job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="undoes", to="processes.job"
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="load",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="keepings",
                to="processes.load",
            ),
        ),
        migrations.AddField(
            model_name="hashpart",
            name="load",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="hash_parts", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="arrival",
            name="load",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="arrivals", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="load",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="items", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="output",
            name="process",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="processes.process"
            ),
        ),
        migrations.AddField(
            model_name="output",
            name="snapshot",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="processes.snapshot"
            ),
        ),
        migrations.AddField(
            model_name="rowsample",
            name="load",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="samples", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="share",
            name="load",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="shares", to="processes.load"
            ),
        ),
        migrations.AddField(
            model_name="share",
            name="output",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="shares", to="processes.output"
            ),
        ),
        migrations.AddField(
            model_name="share",
            name="taken_back_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="takes_back",
                to="exports.delivery",
            ),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["process", "-id"], name="loads_by_process"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["state", "project_key"], name="loads_by_state"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["project_key", "sequence"], name="loads_in_order"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["project_key", "date"], name="loads_by_date"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["origin", "project_key", "-id"], name="loads_by_origin"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["sha256", "project_key"], name="loads_by_bytes"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["head", "project_key"], name="loads_by_head"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["rows_digest", "project_key"], name="loads_by_rows"),
        ),
        migrations.AddIndex(
            model_name="load",
            index=models.Index(fields=["project_key", "hashed"], name="loads_by_size"),
        ),
        migrations.AddConstraint(
            model_name="keeping",
            constraint=models.UniqueConstraint(fields=("load", "content"), name="one_keeping_per_content"),
        ),
        migrations.AddConstraint(
            model_name="arrival",
            constraint=models.UniqueConstraint(fields=("digest", "project_key"), name="each_arrival_once"),
        ),
        migrations.AddIndex(
            model_name="output",
            index=models.Index(fields=["target", "date", "run_number"], name="outputs_by_target"),
        ),
        migrations.AddConstraint(
            model_name="share",
            constraint=models.UniqueConstraint(fields=("load", "output"), name="one_share_per_output"),
        ),
    ]
