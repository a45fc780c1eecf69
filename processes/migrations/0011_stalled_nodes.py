from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("processes", "0010_restores"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="is_stalled",
            field=models.BooleanField(default=False),
        ),
    ]
