from django.db import migrations, models

import exports.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0007_split_exports"),
        ("processes", "0017_pdf_tables"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="for_each",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="export",
            name="split_by",
            field=exports.models.fields.DataField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="output",
            name="group",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="output",
            name="split",
            field=models.CharField(blank=True, default="", max_length=32),
        ),
        migrations.AddIndex(
            model_name="output",
            index=models.Index(fields=["split"], name="outputs_by_split"),
        ),
    ]
