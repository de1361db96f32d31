from django.db import migrations


class Migration(migrations.Migration):
    """The table stays, under the name that the `endpoints` app gives it."""

    dependencies = [("llm_moderators", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Endpoint", "endpoints_endpoint"),
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("Endpoint")]),
    ]
