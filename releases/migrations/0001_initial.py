import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    """Takes over tables that the `reports` app made, so it creates none."""

    initial = False

    dependencies = [
        ("reports", "0002_hand_releases_over"),
        ("annotate", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Release",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        ("version", models.PositiveIntegerField()),
                        ("request", models.CharField(max_length=32)),
                        ("archive", models.FileField(max_length=300, upload_to="")),
                        ("bytes", models.BigIntegerField()),
                        ("sha256", models.CharField(max_length=64)),
                        ("manifest_json", models.TextField()),
                        (
                            "by",
                            models.ForeignKey(
                                null=True,
                                on_delete=django.db.models.deletion.SET_NULL,
                                related_name="+",
                                to="annotate.member",
                            ),
                        ),
                        (
                            "study",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="releases",
                                to="annotate.study",
                            ),
                        ),
                    ],
                ),
                migrations.CreateModel(
                    name="Audit",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        ("number", models.PositiveIntegerField()),
                        ("split", models.CharField(max_length=10)),
                        ("target", models.FloatField()),
                        ("population", models.PositiveIntegerField()),
                        ("seed", models.BigIntegerField()),
                        ("expected", models.JSONField()),
                        ("shown_columns", models.JSONField(default=list)),
                        ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("summary", models.JSONField(null=True)),
                        (
                            "round",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="audit",
                                to="annotate.round",
                            ),
                        ),
                        (
                            "study",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="audits",
                                to="annotate.study",
                            ),
                        ),
                        (
                            "release",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="audits",
                                to="releases.release",
                            ),
                        ),
                        (
                            "result",
                            models.OneToOneField(
                                null=True,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="releases.release",
                            ),
                        ),
                    ],
                ),
                migrations.AddConstraint(
                    model_name="release",
                    constraint=models.UniqueConstraint(
                        fields=("study", "version"), name="release_version"
                    ),
                ),
                migrations.AddConstraint(
                    model_name="release",
                    constraint=models.UniqueConstraint(
                        fields=("study", "request"), name="release_request"
                    ),
                ),
                migrations.AddConstraint(
                    model_name="audit",
                    constraint=models.UniqueConstraint(
                        fields=("study", "number"), name="audit_number"
                    ),
                ),
                migrations.AddConstraint(
                    model_name="audit",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("summary__isnull", True)),
                        fields=("study",),
                        name="one_open_audit",
                    ),
                ),
            ]
        )
    ]
