"""Deleting a study for good, with its files and the accounts that were made only for it."""

from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import FileField

from annotate.import_lock import one_import
from annotate.models import Study
from annotate.studies import locked
from common.errors import UserError
from common.sql import delete_rows
from jobs.control import jobs_lock
from jobs.models import JobState
from transfer.moving.tables import paths_to_study


def delete_study(study: Study, *, confirm: str, keep_user: User | None = None) -> None:
    """`confirm` is its short name, typed out. `keep_user` keeps their account in any case."""
    if confirm.strip() != study.slug:
        raise UserError(f'To delete this study for good, type its name: "{study.slug}".')
    with one_import(study), locked(study), jobs_lock(study.pk):
        if running := study.jobs.filter(state=JobState.RUNNING).first():
            raise UserError(f'"{running.title}" is still running. Cancel it first.')
        accounts = list(study.members.exclude(user=None).values_list("user", flat=True))
        files = [
            job.params["training"]["path"] for job in study.jobs.all() if job.params.get("training")
        ]
        # Those furthest from the study first, as they are found through the nearer ones.
        for model, path in reversed(paths_to_study(apps.get_models()).items()):
            rows = model._base_manager.filter(**{path: study.pk})
            for field in model._meta.concrete_fields:
                if isinstance(field, FileField):
                    files += rows.values_list(field.name, flat=True)
            delete_rows(rows)
        idle = User.objects.filter(pk__in=accounts, is_superuser=False, memberships=None)
        idle.exclude(pk=keep_user.pk if keep_user else 0).delete()
        transaction.on_commit(lambda: _delete_files(files))


def _delete_files(names: list[str]) -> None:
    for name in filter(None, names):
        default_storage.delete(name)
