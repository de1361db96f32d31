"""The one loop that drains leased tasks, whether a command, a thread or Celery runs it.

Slow work happens in a thread for each task. The loop alone touches the rows of jobs: one
transaction stores all that has ended and leases what may start, so a task holds its place in its
lane until its result is on disk, and a crash repeats only what was in flight.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection, connections
from django.db.models import QuerySet

from common.db import writing
from common.errors import UserError
from common.outages import outage
from common.threads import in_thread
from jobs.claims import claim, release_expired, reserve
from jobs.models import Job, JobState, Task, TaskState
from jobs.outcomes import Attempt, record_attempts
from jobs.progress import progress_of
from jobs.steps import Step, step_named

logger = logging.getLogger(__name__)

WORKERS_LOCK = -1  # Taken before any study's lock, and never after one.
MOST_CALLS = 256
MOST_LOCAL = 2
MOST_CRASHES = 8
BEAT_SECONDS = min(2, settings.LEASE_SECONDS / 7)  # How often leases are renewed.
PACE_SAMPLES = 30
# The wait between transactions. It is long enough to let annotators take the write lock, and
# short enough to notice soon what other workers have done.
LEAST_GAP_SECONDS = 0.002
MOST_GAP_SECONDS = 0.25
GRACE_SECONDS = 10


class Runner:
    def __init__(self, job: Job | None = None) -> None:
        """A runner that keeps one job to itself, or one for all the rest."""
        self.name = uuid.uuid4().hex
        self.own = job
        self.jobs: dict[int, Job] = {}
        self.steps: dict[int, Step] = {}  # By task, from its lease until its end is stored.
        self.ended: list[Attempt] = []
        self.news = threading.Event()
        self.read_at = self.beat_at = self.held_up_at = 0.0
        self.trouble = ""

    def drain(self, *, stop: Callable[[], bool] = lambda: False) -> None:
        """Work until no job is running, or until `stop` says so and the calls in flight end."""
        while not stop() and self._turn(claiming=True):
            pass
        self._wind_down()
        if self.own and not self.trouble:
            with writing(WORKERS_LOCK):
                reserve(self.own, seconds=0)

    def _wind_down(self) -> None:
        """Wait a little for what is paid for already, then hand the rest to other workers."""
        for step in self.steps.values():
            step.stopping = True
        deadline = time.monotonic() + GRACE_SECONDS
        while self.steps and time.monotonic() < deadline:
            self._turn(claiming=False)
        if self.steps and not self.trouble:
            with writing(WORKERS_LOCK):
                self._leased().update(state=TaskState.WAITING, until=None)

    def _turn(self, *, claiming: bool) -> bool:
        """One transaction, and the wait for the next. False if there is nothing left to do."""
        self.news.clear()
        try:
            tasks, next_due = self._exchange(claiming)
        except (OSError, DatabaseError, InterfaceError) as error:
            self._wait_out(error)
            return True
        if self.trouble:
            logger.warning("The database answers again, and work goes on.")
            self.trouble = ""
        for task in tasks:
            self._start(task)
        if not self.jobs and not self.steps:
            return False
        time.sleep(LEAST_GAP_SECONDS)
        self.news.wait(min(next_due - time.time(), MOST_GAP_SECONDS))
        return True

    def _exchange(self, claiming: bool) -> tuple[list[Task], float]:
        asked_at = time.time()
        with writing(WORKERS_LOCK):
            ended = self.ended[:]
            record_attempts(ended, worker=self.name, now=time.time())
            now = time.time()
            if now - asked_at > BEAT_SECONDS:
                self.held_up_at = now
            over = {attempt.step.task.pk for attempt in ended}
            going = [step for pk, step in self.steps.items() if pk not in over]
            if not going or now - self.read_at > MOST_GAP_SECONDS:
                self._read_jobs(going, now)
            if now - self.beat_at > BEAT_SECONDS:
                self._beat(going, now)
            local = sum(step.task.part.lane_id is None for step in going)
            claimed = claim(
                self.jobs if claiming else {},
                worker=self.name,
                now=now,
                calls=MOST_CALLS - len(going),
                local=MOST_LOCAL - local,
            )
        # Only now that they are on disk. Had the transaction failed, they would be stored later.
        del self.ended[: len(ended)]
        self.steps = {step.task.pk: step for step in going}
        return claimed

    def _read_jobs(self, going: list[Step], now: float) -> None:
        self.read_at = now
        running = Job.objects.filter(state=JobState.RUNNING).select_related("study")
        ours = (
            running.filter(pk=self.own.pk) if self.own else running.filter(reserved_until__lt=now)
        )
        self.jobs = {job.pk: job for job in ours}
        for step in going:
            step.stopping |= step.job.pk not in self.jobs

    def _beat(self, going: list[Step], now: float) -> None:
        """Renew our leases, free those of dead workers, and note each job's pace."""
        self.beat_at = now
        self._leased().filter(pk__in=self.steps).update(until=now + settings.LEASE_SECONDS)
        # If we could not reach the database just now, live workers could not renew their leases.
        if now - self.held_up_at > 2 * BEAT_SECONDS:
            release_expired(now)
        if self.own:
            reserve(self.own)
        activities = {step.job.pk: step.activity for step in going if step.activity}
        for job in self.jobs.values():
            job.activity = activities.get(job.pk)
            recent = [sample for sample in job.pace if now - sample[0] < 120][-PACE_SAMPLES:]
            pace = [*recent, [now, progress_of(job).finished]]
            Job.objects.filter(pk=job.pk).update(pace=pace, activity=job.activity)

    def _leased(self) -> QuerySet[Task]:
        return Task.objects.filter(until__gt=0, state=TaskState.RUNNING, worker=self.name)

    def _wait_out(self, error: Exception) -> None:
        message = outage(error) or f"The database refused a change ({type(error).__name__})."
        if message != self.trouble:
            logger.error("%s Background work waits, and goes on by itself.", message)
        self.trouble = message
        connection.close()
        time.sleep(1)
        self.held_up_at = time.time()

    def _start(self, task: Task) -> None:
        if task.pk in self.steps:  # Our lease ran out and came back to us: it is running still.
            return
        step = self.steps[task.pk] = step_named(task.part.step)(task)
        try:
            if task.attempts >= MOST_CRASHES:
                raise UserError("Its worker died each time. Check the worker's memory and log.")
            step.load()
        except Exception as error:
            self._end(Attempt(step, error=error))
        else:
            in_thread(partial(self._run, step))

    def _run(self, step: Step) -> None:
        try:
            attempt = Attempt(step, step.run())
        except Exception as error:
            attempt = Attempt(step, error=error)
        connections.close_all()
        self._end(attempt)

    def _end(self, attempt: Attempt) -> None:
        self.ended.append(attempt)
        self.news.set()
