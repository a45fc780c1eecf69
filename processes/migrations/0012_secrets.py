"""Gives webhooks their headers, the history a secret's earlier value, and the log its lines for Administrators."""

from django.db import migrations, models

import exports.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("processes", "0011_stalled_nodes"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="headers",
            field=exports.models.fields.DataField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="alert",
            name="headers",
            field=exports.models.fields.DataField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="change",
            name="earlier_value",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="event",
            name="full_message",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="notice",
            name="headers",
            field=exports.models.fields.DataField(blank=True, default=dict),
        ),
    ]
