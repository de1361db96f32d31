"""A study that is dumped and restored keeps its drafts and its targets."""

import pytest

from annotate.people.managing import account_of
from common.errors import UserError
from jobs.models import JobState
from overrefusal.drafting.funnel import Funnel
from overrefusal.drafting.runs import drafts_of, wind_up
from overrefusal.drafting.summary import as_document, as_json
from tests.support.build import client_for, make_study, person
from tests.support.drafts import draft
from tests.support.responses import ask, targets_data
from transfer.downloads import download_lines
from transfer.moving.restore import restore_study


@pytest.fixture
def move(tmp_path):
    """As to another site, where no study has its name."""

    def move(study):
        path = tmp_path / "full.jsonl"
        path.write_text("".join(download_lines(study, "full.jsonl")))
        study.slug = f"left-behind-{study.pk}"
        study.save(update_fields=["slug"])
        return restore_study(path)

    return move


def funnel_of(study):
    return as_json(Funnel(drafts_of(study).get())) | {"run": None}


def steps_of(study):
    account_of(lead := person(study, "lead", "researcher"))
    client, job = client_for(lead), drafts_of(study).get()
    assert client.get(f"/studies/{study.slug}/runs/{job.pk}/").status_code == 200
    assert client.get(job.link).status_code == 200
    return client.get(f"/api/v1/studies/{study.slug}/drafts/{job.pk}/steps/").json()["results"]


@pytest.mark.parametrize("method", ["rewrite", "refine"])
def test_a_finished_draft_survives_two_moves_and_is_not_paid_for_again(
    study, endpoint, move, method
):
    draft(study, endpoint, method)
    funnel, steps, paid = funnel_of(study), steps_of(study), len(endpoint.calls)
    for _ in range(2):
        study = move(study)
        assert funnel_of(study) == funnel and steps_of(study) == steps != []
    assert draft(study, endpoint, method) == drafts_of(study).get()
    assert len(endpoint.calls) == paid


def test_an_unfinished_draft_arrives_cancelled_with_its_calls(study, endpoint, move):
    assert draft(study, endpoint, "refine", budget=3).state == JobState.PAUSED
    steps = steps_of(study)
    job = drafts_of(study := move(study)).get()
    assert job.state == JobState.CANCELLED and "was moved" in job.message
    document = as_document(Funnel(job))
    assert "cannot be resumed" in document.warnings[0]
    assert document.findings[0].headline == "Nothing was added."
    with pytest.raises(UserError, match="This one has ended"):
        wind_up(study, job, by=None)
    assert steps_of(study) == steps != []


def test_a_targets_name_keeps_its_settings(transactional_db, endpoint, move):
    source = make_study(items=2)
    responses = move(ask(source, targets_data(endpoint, ["easy"]))[1])
    with pytest.raises(UserError, match='has responses from a "easy" with another model'):
        ask(source, targets_data(endpoint, ["easy"], temperature=1))
    assert ask(source, targets_data(endpoint, ["easy"]))[1] == responses
    assert len(endpoint.calls) == 2
