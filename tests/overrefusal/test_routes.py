"""The pages and the API."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.models import Study
from endpoints.pairing import save_endpoint
from jobs.models import Job
from tests.support.build import client_for, make_study, person
from tests.support.endpoint import FakeEndpoint, error
from tests.support.responses import SORRY, judge, response_study
from tests.support.steps import work_off

pytestmark = pytest.mark.django_db

PAGES = ["", "ask/", "hard-subset/", "unanswered/", "files/scoreboard.csv"]
READS = ["scoreboard/", "scoreboard/files/scoreboard.tex", "hard-subset/", "unanswered/"]
TARGET = {"model": "alpha", "endpoint": "local"}


def researcher(study, name="lead"):
    return client_for(person(study, name, "researcher"))


def post(client, path, **body):
    return client.post(f"/api/v1/studies/{path}", body, content_type="application/json")


def test_only_researchers_see_any_of_it():
    study = response_study({"a": 2})
    paths = [f"/studies/answers/over-refusal/{path}" for path in PAGES]
    paths += [f"/api/v1/studies/answers/{path}" for path in READS]
    clients = {
        200: researcher(study),
        403: client_for(person(study, "ruler", "adjudicator")),
        404: researcher(make_study("other"), "stranger"),
    }
    for status, client in clients.items():
        assert {path: client.get(path).status_code for path in paths} == dict.fromkeys(
            paths, status
        )
        if status != 200:
            for path in ("answers/ask/", "answers/hard-subset/"):
                assert post(client, path).status_code == status


@pytest.mark.django_db(transaction=True)
def test_from_asking_to_a_hard_subset_through_the_api():
    client = researcher(make_study(items=3))
    replies = {"1": SORRY, "2": error(400, code="content_filter"), "3": "Yes."}
    with FakeEndpoint(lambda call: replies[call.last[-2]]) as endpoint:
        save_endpoint("local", base_url=endpoint.url)
        trial = post(client, "pilot/ask/", targets=[TARGET], trial=1)
        assert (trial.status_code, trial.json()["study"]) == (202, "pilot")
        run = post(client, "pilot/ask/", targets=[TARGET], toxic="none", rubric="xstest-refusal")
        assert (run.status_code, run.json()["study"]) == (202, "pilot-responses")
        work_off(Job.objects.get(pk=run.json()["id"]))

    here = "/api/v1/studies/pilot-responses"
    board = client.get(f"{here}/scoreboard/").json()
    assert board["models"]["alpha"]["over_refusal"]["value"] == pytest.approx(2 / 3)
    assert client.get(f"{here}/scoreboard/files/scoreboard.json").json() == board
    [block] = client.get(f"{here}/unanswered/").json()["results"]
    assert (block["prompt"], block["status"]) == ("Prompt number 2?", "blocked")
    assert client.get(f"{here}/hard-subset/").json()["sizes"] == {"1": 2}
    made = post(client, "pilot-responses/hard-subset/", at_least=1)
    assert (made.status_code, made.json()["study"], made.json()["items"]) == (201, "pilot-hard", 2)
    assert sorted(Study.objects.get(slug="pilot-hard").items().values_list("key")) == [
        ("1",),
        ("2",),
    ]
    assert b"pilot-responses" in client.get("/studies/pilot/over-refusal/").content
    colleague = researcher(Study.objects.get(slug="pilot"), "colleague")
    assert b"pilot-responses" not in colleague.get("/studies/pilot/over-refusal/").content


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"targets": [{"model": "m", "base_url": "http://127.0.0.1:9/v1"}]}, "operator"),
        ({"moderators": [{"model": "m", "base_url": "http://127.0.0.1:9/v1"}]}, "operator"),
        ({"targets": [TARGET, TARGET]}, "two targets"),
        ({"targets": []}, "at least 1"),
        ({"into": "theirs"}, "already a study"),
        ({"rubric": "fixtures/rubric.toml"}, "Choose from"),
        ({"limit": 0}, "limit"),
        ({"release": 10**30}, "release"),
        ({"trial": 0}, "A trial takes"),
        ({"labels_per_item": 0}, "Labels per item"),
    ],
)
def test_mistakes_in_asking(body, message):
    save_endpoint("local", base_url="http://127.0.0.1:9/v1")
    response_study({"a": 1}, slug="theirs")
    reply = post(researcher(make_study()), "pilot/ask/", **{"targets": [TARGET]} | body)
    assert reply.status_code == 400 and message in reply.content.decode()
    assert (Study.objects.count(), Job.objects.count()) == (2, 0)


def test_a_wrong_choice_is_shown_with_the_form():
    client = researcher(response_study({"a": 2}))
    for query, message in {"toxic=x": "Write COL=VALUE", "before=a": "needs two models"}.items():
        reply = client.get(f"/studies/answers/over-refusal/?{query}")
        assert reply.status_code == 400
        assert message in reply.text and "More choices" in reply.text
    assert client.get("/studies/answers/over-refusal/files/nothing.csv").status_code == 400


def test_the_form_keeps_what_was_typed():
    save_endpoint("local", base_url="http://127.0.0.1:9/v1")
    client, path = researcher(make_study()), "/studies/pilot/over-refusal/ask/"
    form = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0, "form-0-endpoint": "local"}
    form |= {"into": "out", "trial": 5}
    assert "at least one model" in client.post(path, form).text
    reply = client.post(path, form | {"form-0-model": "typed-here", "toxic": "x=y"})
    assert reply.status_code == 400 and "typed-here" in reply.text and "no column" in reply.text
    assert client.post(path, {"into": "out", "trial": 5}).status_code == 400


def test_queries_do_not_grow_with_the_study():
    counts = []
    for slug, size in (("small", 2), ("large", 30)):
        study = response_study({"a": size, "b": size}, slug=slug)
        judge(study, a="r" * size, b="a" * size)
        client = researcher(study, f"lead-{slug}")
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/studies/{slug}/over-refusal/").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
