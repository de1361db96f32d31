"""One model call as a durable task.

    class Summarise(ModelCall):
        title = "Summarise"

        def request(self) -> Request:
            return Request([{"role": "user", "content": f"Summarise: {self.data['text']}"}])

        def keep(self, reply: Reply) -> Done:
            return Done(reply.text, failure=reply.problem)

    tasks = [call_tasks(Summarise, model)("1", {"text": "…"})]

The job gives it limits, retries, pausing, usage, a budget, trials, and resuming after a crash.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from common.errors import UserError
from common.sql import by_id
from endpoints.client import Request, ask
from endpoints.models import Endpoint
from endpoints.pairing import find_endpoint
from endpoints.replies import Reply, Status
from endpoints.specs import ModelSpec
from jobs.steps import Done, NewTask, Pause, Step


class ModelCall(Step):
    _request: Request | None = None

    @abstractmethod
    def request(self) -> Request | None:
        """What to send, or None if there is no need any more. It may read the database briefly."""

    @abstractmethod
    def keep(self, reply: Reply) -> Done:
        """Store the reply, good or bad, in the transaction that ends the task.

        An error comes here only when retries are spent. The same task can come again if it
        returned a failure and someone retries the failures.
        """

    @cached_property
    def model(self) -> ModelSpec:
        return ModelSpec.model_validate(self.settings["model"])

    def load(self) -> None:
        if not (lane := self.task.part.lane):
            raise UserError(f'The endpoint "{self.model.endpoint}" was removed. Start a new run.')
        if self.job.study.is_archived:
            raise Pause("The study is archived.")
        if self.job.budget is not None and not self.model.priced:
            raise Pause(f"{self.model.title} has no prices, so the budget cannot be kept.")
        self._endpoint = by_id(Endpoint, lane.pk)
        self._request = self.request()

    def run(self) -> Reply | None:
        return self._request and ask(self._endpoint, self.model, self._request, self.usage)

    def store(self, result: Reply | None) -> Done:
        if result is None:
            return Done()
        if self.job.scale is not None and self._request:
            self.task.shown = {
                "messages": self._request.messages,
                "status": result.status,
                "reply": result.raw or result.problem,
            }
        return self.keep(result)

    def give_up(self, message: str) -> Done:
        if self._request is None:
            return Done(failure=message)
        return self.store(Reply(Status.ERROR, problem=message))


def call_tasks(
    step: type[ModelCall], model: ModelSpec, *, part: str = "", **settings: Any
) -> Callable[[str, Any], NewTask]:
    """A function from a key and data to a task, for a model from `endpoints.resolve`.

    The run's page counts progress and cost by `part`, which is by default the step and the model's
    name. Two settings of one model need different names or parts.
    """
    shared = {name: getattr(model, name) for name in ModelSpec.model_fields}
    return partial(
        NewTask,
        step,
        part=part or f"{step.title}: {model.title}",
        settings={**settings, "model": ModelSpec(**shared).as_data()},
        lane_id=find_endpoint(model.endpoint).pk,
    )
