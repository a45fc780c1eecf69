"""Removes the memories that loads have replaced."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("processes", "0006_loads_of_receipts")]

    operations = [
        migrations.RemoveIndex(
            model_name="fileversion",
            name="versions_by_likeness",
        ),
        migrations.RemoveField(
            model_name="fileversion",
            name="likeness",
        ),
        migrations.RemoveField(
            model_name="fileversion",
            name="sha256",
        ),
        migrations.DeleteModel(
            name="Receipt",
        ),
    ]
