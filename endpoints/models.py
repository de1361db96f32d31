"""An endpoint is a lane of the jobs, so its limits hold across all runs."""

import os

from django.db import models

from jobs.models import Lane


class Endpoint(Lane):
    """An address and the variable that holds its key. Only the operator pairs the two."""

    base_url = models.CharField(max_length=500)
    api_key_env = models.CharField(max_length=100, blank=True)

    @property
    def key_is_set(self) -> bool:
        return bool(os.environ.get(self.api_key_env))
