import django.db.models.deletion
from django.db import migrations, models

import exports.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("processes", "0013_secrets_of_definitions"),
    ]

    operations = [
        migrations.AddField(
            model_name="check",
            name="by",
            field=exports.models.fields.DataField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="check",
            name="equals_header",
            field=models.CharField(blank=True, max_length=1000),
        ),
        migrations.AddField(
            model_name="check",
            name="near_usual",
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.AddField(
            model_name="check",
            name="value",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="load",
            name="parameters",
            field=exports.models.fields.DataField(default=dict),
        ),
        migrations.AddField(
            model_name="load",
            name="totals",
            field=exports.models.fields.DataField(default=dict),
        ),
        migrations.AddField(
            model_name="process",
            name="business_date_calendar",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="processes.calendar",
            ),
        ),
        migrations.AddField(
            model_name="process",
            name="business_date_from_name",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="process",
            name="business_date_offset",
            field=models.SmallIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="process",
            name="parameters",
            field=exports.models.fields.DataField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="business_date",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="is_backfill",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="is_quiet",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="parameters",
            field=exports.models.fields.DataField(default=dict),
        ),
        migrations.AddField(
            model_name="watchedinput",
            name="parameters",
            field=exports.models.fields.DataField(default=dict),
        ),
        migrations.AlterField(
            model_name="run",
            name="trigger",
            field=models.CharField(
                choices=[
                    ("manual", "Manual"),
                    ("api", "API"),
                    ("schedule", "Schedule"),
                    ("monitor", "Monitor"),
                    ("continuation", "Continuation"),
                    ("growth", "Growth"),
                    ("backfill", "Backfill"),
                ],
                max_length=12,
            ),
        ),
    ]
