import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    """Takes over tables that the `llm_moderators` app made, so it creates none."""

    initial = False

    dependencies = [
        ("llm_moderators", "0002_hand_endpoints_over"),
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Endpoint",
                    fields=[
                        (
                            "lane_ptr",
                            models.OneToOneField(
                                auto_created=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                parent_link=True,
                                primary_key=True,
                                serialize=False,
                                to="jobs.lane",
                            ),
                        ),
                        ("base_url", models.CharField(max_length=500)),
                        ("api_key_env", models.CharField(blank=True, max_length=100)),
                    ],
                    bases=("jobs.lane",),
                ),
            ]
        )
    ]
