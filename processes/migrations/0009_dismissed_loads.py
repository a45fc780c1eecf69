"""Lets a person say that a load may stay partial."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("processes", "0008_grown_from"),
    ]

    operations = [
        migrations.AddField(
            model_name="load",
            name="dismissed_at",
            field=models.DateTimeField(null=True),
        ),
    ]
