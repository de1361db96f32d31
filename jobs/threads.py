"""Waiting for work at next to no cost, and draining it in this process."""

import logging
import threading
from collections.abc import Callable

from django.db import DatabaseError, InterfaceError, connection

from common.outages import outage
from jobs.models import Job, JobState
from jobs.runner import Runner

logger = logging.getLogger(__name__)


def work_until(stop: threading.Event) -> None:
    """Run every study's jobs as they come."""
    watch(stop, lambda: Runner().drain(stop=stop.is_set), every=0.5)


def watch(stop: threading.Event, act: Callable[[], None], *, every: float) -> None:
    """Call `act` whenever a job is running. Otherwise this costs one indexed read each time."""
    trouble = None
    while not stop.is_set():
        try:
            found = Job.objects.filter(state=JobState.RUNNING).exists()
            trouble = None
            if found:
                act()
        except (OSError, DatabaseError, InterfaceError) as error:
            message = outage(error) or f"The database cannot be read ({type(error).__name__})."
            if message != trouble:
                logger.error("%s Background work waits, and goes on by itself.", message)
            trouble = message
            connection.close()
        stop.wait(every)
    connection.close()
