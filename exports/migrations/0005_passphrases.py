"""Lets a location name the secret that opens its private key."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0004_secrets"),
    ]

    operations = [
        migrations.AddField(
            model_name="location",
            name="passphrase",
            field=models.CharField(blank=True, max_length=200),
        ),
    ]
