from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate

from juryroom.checks import deployment_checks, setting_checks


def _upgrade_studies(app_config: AppConfig, **details: object) -> None:
    """This needs today's code, which a migration must not call, so it follows the last one."""
    from common.upgrade import is_behind

    if app_config.name == "annotate" and not is_behind():
        from transfer.upgrading import upgrade_studies

        upgrade_studies()


class JuryroomConfig(AppConfig):
    name = "juryroom"

    def ready(self) -> None:
        post_migrate.connect(_upgrade_studies, dispatch_uid="upgrade studies")
        checks.register(setting_checks)
        checks.register(deployment_checks, deploy=True)
