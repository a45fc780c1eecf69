from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0006_password_references"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="delivery",
            name="one_current_delivery_per_step",
        ),
        migrations.AddField(
            model_name="delivery",
            name="group",
            field=models.CharField(blank=True, default="", max_length=32),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_current", True)),
                fields=("job_number", "project", "moment", "name", "group"),
                name="one_current_delivery_per_step",
            ),
        ),
    ]
