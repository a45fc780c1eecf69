from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0008_keys"),
    ]

    operations = [
        migrations.AddField(
            model_name="location",
            name="ca_file",
            field=models.CharField(blank=True, max_length=1000),
        ),
    ]
