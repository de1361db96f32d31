"""What becomes of a task, its lane and its job when an attempt ends."""

import json
import logging
import random
from collections import defaultdict
from typing import Any, NamedTuple

from django.db import OperationalError, transaction
from django.db.models import F
from django.utils import timezone

from common.errors import UserError
from common.outages import outage
from common.sql import update_rows
from common.text import storable
from jobs import sql
from jobs.control import add_tasks, jobs_lock
from jobs.models import UNFINISHED, Job, JobState, Lane, Part, Task, TaskState
from jobs.steps import Busy, Done, Pause, Retry, Step, Stopped

logger = logging.getLogger(__name__)

MOST_ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60
# A lane that has answered in this run is waited for this long; one that has not, for a few rests.
PATIENCE_SECONDS = 30 * 60
RESTS_BEFORE_FIRST_ANSWER = 5
# After so many tasks fail in a row, further trouble is taken for an outage; then the job pauses.
STREAK_OF_OUTAGE = 10
STREAK_TO_PAUSE = 100

_TASK_FIELDS = ["state", "until", "attempts", "result", "error", "cost", "shown"]
_PART_FIELDS = [
    *("done", "failed", "calls", "input_tokens", "output_tokens", "cost", "guessed"),
    *("streak", "rests", "resting_until", "answered_at", "trouble"),
]


class Attempt(NamedTuple):
    step: Step
    result: Any = None
    error: Exception | None = None


def record_attempts(attempts: list[Attempt], *, worker: str, now: float) -> None:
    """Record ended attempts. Call it under the workers' lock."""
    by_job: dict[int, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        by_job[attempt.step.job.pk].append(attempt)
    locked = {attempt.step.job.study_id for attempt in attempts if attempt.step.locks_study}
    for ended in by_job.values():
        job = ended[0].step.job
        with jobs_lock(job.study_id, study_too=job.study_id in locked):
            _record_for_job(job, ended, worker, now)


def _record_for_job(job: Job, attempts: list[Attempt], worker: str, now: float) -> None:
    parts = {part.pk: part for part in sql.parts_of([job.pk], only_running=False)}
    ids = [attempt.step.task.pk for attempt in attempts]
    found = {task.pk: (task.state, task.worker) for task in sql.tasks(ids)}
    changed = []
    for attempt in attempts:
        task = attempt.step.task
        if task.pk not in found:  # Its study was deleted.
            continue
        part = parts[task.part_id]
        _count_usage(part, attempt.step)
        # If our lease ran out, a good result is still kept, but a failure is for the new holder.
        state, holder = found[task.pk]
        ours = (state, holder) == (TaskState.RUNNING, worker)
        if ours or (state in (TaskState.RUNNING, TaskState.WAITING) and not attempt.error):
            outcome = _conclude(attempt, part, now)
            changed.append((*outcome, task.cost + attempt.step.usage.cost, task.shown, task.pk))
    update_rows(Task, _TASK_FIELDS, changed)
    touched = parts.keys() & {attempt.step.task.part_id for attempt in attempts}
    totals = [(*(getattr(parts[pk], name) for name in _PART_FIELDS), pk) for pk in touched]
    update_rows(Part, _PART_FIELDS, totals)
    if not any(part.left > 0 for part in parts.values()):  # Follow-up tasks may have come since.
        unfinished = Part.objects.filter(job=job, total__gt=F("done") + F("failed"))
        if not unfinished.exists():
            _end(job, JobState.DONE)


def _count_usage(part: Part, step: Step) -> None:
    part.calls += step.usage.calls
    part.input_tokens += step.usage.input_tokens
    part.output_tokens += step.usage.output_tokens
    part.cost += step.usage.cost
    part.guessed |= step.usage.guessed


def _conclude(attempt: Attempt, part: Part, now: float) -> tuple[Any, ...]:
    """The task's new state, until, attempts, result and error."""
    step, _, error = attempt
    task = step.task
    if isinstance(error, Retry) and part.streak >= STREAK_OF_OUTAGE and part.answered_at:
        error = Busy(str(error))
    if isinstance(error, Retry) and task.attempts + 1 < MOST_ATTEMPTS:
        part.trouble = storable(str(error))
        until = now + _backoff(task.attempts)
        return TaskState.WAITING, until, task.attempts + 1, None, part.trouble
    if isinstance(error, Busy):
        _rest(step.job, part, error, now)
    elif isinstance(error, Pause):
        _pause(step.job, str(error))
    elif error and (message := outage(error)):
        part.trouble = message
        return TaskState.WAITING, now + 5, task.attempts, None, message
    elif not isinstance(error, Stopped):
        done = _store(attempt)
        _count(step.job, part, done, now)
        state = TaskState.FAILED if done.failure else TaskState.DONE
        return state, None, task.attempts, done.result, storable(done.failure)
    return TaskState.WAITING, None, task.attempts, None, ""


def _store(attempt: Attempt) -> Done:
    step, result, error = attempt
    try:
        with transaction.atomic():
            done = step.give_up(_describe(error)) if error else step.store(result)
            json.dumps(done.result, allow_nan=False)
            add_tasks(step.job, done.then)
    except Exception as fault:
        # An outage, or a deadlock: the whole transaction is tried again.
        if outage(fault) or isinstance(fault, OperationalError):
            raise
        return Done(failure=_describe(fault))
    return done


def _describe(error: Exception) -> str:
    if isinstance(error, UserError | Retry):
        return str(error)
    logger.error("A task failed unexpectedly.", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}). The worker's log says where."


def _count(job: Job, part: Part, done: Done, now: float) -> None:
    if done.summary:
        Job.objects.filter(pk=job.pk).update(message=storable(done.summary))
    part.trouble = ""
    if not done.failure:
        part.done += 1
        part.streak = part.rests = 0
        part.answered_at = now
        return
    part.failed += 1
    part.streak += 1
    if part.lane_id is None:
        _end(job, JobState.FAILED, message=storable(done.failure))
    elif part.streak >= STREAK_TO_PAUSE:
        _pause(job, f"{part.name} failed {STREAK_TO_PAUSE} times in a row. {done.failure}")


def _rest(job: Job, part: Part, busy: Busy, now: float) -> None:
    part.trouble = storable(str(busy))
    if busy.seconds and busy.seconds > PATIENCE_SECONDS:
        _pause(job, f"{busy} It asks for a wait of {busy.seconds / 60:,.0f} minutes.")
        return
    # Calls that were in flight together meet the same trouble, and count as one rest.
    if now >= part.resting_until:
        part.rests += 1
    wait = max(busy.seconds, 0.1) if busy.seconds is not None else _backoff(part.rests - 1)
    part.resting_until = max(part.resting_until, now + wait)
    Lane.objects.filter(parts=part, next_at__lt=now + wait).update(next_at=now + wait)
    waited_out = now - part.answered_at > PATIENCE_SECONDS
    if waited_out and part.rests > RESTS_BEFORE_FIRST_ANSWER:
        _pause(job, str(busy))


def _backoff(earlier: int) -> float:
    doubled: float = FIRST_WAIT_SECONDS * 2 ** min(max(earlier, 0), 10)
    return min(doubled, LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)


def _pause(job: Job, message: str) -> None:
    running = Job.objects.filter(pk=job.pk, state=JobState.RUNNING)
    running.update(state=JobState.PAUSED, message=storable(message))


def _end(job: Job, state: JobState, **fields: str) -> None:
    unfinished = Job.objects.filter(pk=job.pk, state__in=UNFINISHED)
    unfinished.filter(state=JobState.PAUSED).update(message="")
    unfinished.update(state=state, finished_at=timezone.now(), activity=None, **fields)
