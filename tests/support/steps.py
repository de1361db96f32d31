"""Small steps for tests of jobs, and a way to work a job off."""

from common.errors import UserError
from endpoints.calls import ModelCall, call_tasks
from endpoints.client import Request
from endpoints.pairing import resolve
from endpoints.specs import ModelSpec
from jobs.control import start_job
from jobs.progress import progress_of
from jobs.runner import Runner
from jobs.steps import Done, NewTask, Step


def work_off(job):
    """Run the job until it ends or pauses. The test needs `django_db(transaction=True)`."""
    Runner(job).drain()
    job.refresh_from_db()
    return progress_of(job)


class Say(ModelCall):
    title = "Say"

    def request(self):
        return Request([{"role": "user", "content": self.data}])

    def keep(self, reply):
        return Done([reply.status, reply.text], failure=reply.problem)


class CountDown(Step):
    title = "Count down"

    def run(self):
        if self.data < 0:
            raise UserError("Cannot count down from below zero.")
        return self.data

    def store(self, result):
        then = [NewTask(CountDown, str(result - 1), result - 1)] if result else []
        return Done(result, then=then)


def say_job(study, endpoint, count=1, *, budget=None, scale=None, also=(), **model):
    [spec] = resolve([ModelSpec(model="m", base_url=endpoint.url, **model)], operator=True)
    task = call_tasks(Say, spec)
    tasks = [*(task(str(n), f"text {n}") for n in range(count)), *also]
    return start_job(study.pk, kind="test", title="Say", tasks=tasks, budget=budget, scale=scale)
