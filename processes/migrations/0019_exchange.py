import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0008_keys"),
        ("processes", "0018_split_exports"),
    ]

    operations = [
        migrations.AddField(
            model_name="export",
            name="encrypt_armor",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="export",
            name="encrypt_sign_with",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.key"
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="encrypt_to",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.key"
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="password",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="project",
            name="input_decrypt_key",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.key"
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="input_decrypt_signed_by",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="exports.key"
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="input_member",
            field=models.CharField(blank=True, max_length=1000),
        ),
        migrations.AddField(
            model_name="project",
            name="input_password",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="project",
            name="passes_files",
            field=models.BooleanField(default=False, editable=False),
        ),
    ]
