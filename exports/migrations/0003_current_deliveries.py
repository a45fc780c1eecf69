"""Lets a job that starts afresh keep its earlier deliveries on record."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0002_tagged_intents"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="delivery",
            name="one_delivery_per_step",
        ),
        migrations.AddField(
            model_name="delivery",
            name="is_current",
            field=models.BooleanField(default=True),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["job_number"], name="deliveries_by_job"),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_current", True)),
                fields=("job_number", "project", "moment", "name"),
                name="one_current_delivery_per_step",
            ),
        ),
    ]
