"""Lets a location or a connection name the secret that is its password."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0005_passphrases"),
    ]

    operations = [
        migrations.AddField(model_name=model, name="password", field=models.CharField(blank=True, max_length=200))
        for model in ("connection", "location")
    ]
