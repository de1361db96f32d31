from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("llm_moderators", "0002_hand_endpoints_over"),
    ]

    operations = [
        migrations.AlterField(
            model_name="moderator",
            name="kind",
            field=models.CharField(max_length=40),
        ),
    ]
