import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import exports.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("processes", "0014_business_dates"),
    ]

    operations = [
        migrations.AddField(
            model_name="load",
            name="dismissed",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="load",
            name="repaired",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="load",
            name="repaired_to",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="load",
            name="repairing_to",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="hashpart",
            name="kind",
            field=models.CharField(
                choices=[
                    ("read", "Read"),
                    ("left_out", "Left Out"),
                    ("rejected", "Rejected"),
                    ("repaired", "Repaired"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("last_mend", models.BigIntegerField()),
                ("reason", models.TextField()),
                ("by", models.CharField(blank=True, max_length=150)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="repair",
                        to="processes.job",
                    ),
                ),
                (
                    "load",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="repairs", to="processes.load"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "load",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="review",
                        serialize=False,
                        to="processes.load",
                    ),
                ),
                ("survey", models.TextField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="processes.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("member", models.TextField(blank=True)),
                ("position", models.BigIntegerField()),
                ("nth", models.IntegerField(default=0)),
                ("unit", models.CharField(max_length=10)),
                ("record", exports.models.fields.DataField(default=str)),
                ("fault", exports.models.fields.DataField(default=list)),
                ("raw", exports.models.fields.DataField(null=True)),
                ("values", exports.models.fields.DataField(default=dict)),
                ("is_dismissed", models.BooleanField(default=False)),
                ("changes", exports.models.fields.DataField(default=list)),
                ("reason", models.TextField(blank=True)),
                ("by", models.CharField(blank=True, max_length=150)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "load",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mends",
                        to="processes.load",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [models.Index(fields=["load", "position"], name="mends_by_place")],
            },
        ),
    ]
