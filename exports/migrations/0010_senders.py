from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0009_ca_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="location",
            name="senders",
            field=models.TextField(blank=True),
        ),
    ]
