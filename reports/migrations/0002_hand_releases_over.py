from django.db import migrations


class Migration(migrations.Migration):
    """The tables stay, under the names that the `releases` app gives them."""

    dependencies = [("reports", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Release", "releases_release"),
        migrations.AlterModelTable("Audit", "releases_audit"),
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel("Audit"), migrations.DeleteModel("Release")]
        ),
    ]
