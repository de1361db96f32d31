import pytest

from jobs import outcomes
from tests.support.build import make_study
from tests.support.endpoint import FakeEndpoint


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(outcomes, "FIRST_WAIT_SECONDS", 0.01)
    with FakeEndpoint(lambda call: "hello") as server:
        yield server


@pytest.fixture
def study(transactional_db):
    return make_study(items=0)


@pytest.fixture(autouse=True)
def own_steps(settings):
    own = {name: f"tests.jobs.test_runner.{name}" for name in ("Tally", "HalfStored", "Endless")}
    settings.JOB_STEPS = settings.JOB_STEPS | own
