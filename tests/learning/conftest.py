import pytest

from endpoints import client
from jobs import outcomes
from tests.support.endpoint import FakeEndpoint
from tests.support.tuning import judge, labelled_study


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(outcomes, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(client, "_rejected", {})
    with FakeEndpoint(judge) as server:
        yield server


@pytest.fixture
def study(transactional_db):
    return labelled_study()
