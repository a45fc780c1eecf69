from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0007_split_exports"),
    ]

    operations = [
        migrations.CreateModel(
            name="Key",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("file", models.CharField(blank=True, max_length=1000)),
                ("secret", models.CharField(blank=True, max_length=200)),
                ("passphrase", models.CharField(blank=True, max_length=200)),
                ("allow_weak", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
