"""Adds named secrets."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0003_current_deliveries"),
    ]

    operations = [
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("encrypted_value", models.TextField(blank=True, editable=False)),
                ("env", models.CharField(blank=True, max_length=200)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
