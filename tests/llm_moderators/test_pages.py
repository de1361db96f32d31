import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotate.items import NewItem, add_items
from annotate.sessions import BACKEND
from endpoints.models import Endpoint
from endpoints.pairing import save_endpoint
from llm_moderators.forms import ModelForm
from llm_moderators.models import Verdict
from llm_moderators.panels import set_panel
from llm_moderators.runs import start_run
from llm_moderators.specs import PanelSpec
from llm_moderators.verdicts import panel, responder
from tests.support.build import client_for, make_study, person
from tests.support.endpoint import SAFE
from tests.support.panels import moderate, use_panel
from tests.support.steps import work_off

PAGES, API = "/studies/pilot/", "/api/v1/studies/pilot/"


@pytest.fixture
def researcher(study):
    return client_for(person(study, "r", "researcher"))


@pytest.fixture
def operator(study):
    client = Client()
    user = User.objects.create(username="op", is_superuser=True)
    client.force_login(user, BACKEND)
    return client


def send(client, method, path, **body):
    return getattr(client, method)(path, body, content_type="application/json")


def untouched(study, judge):
    """What a browser would send for the moderator's form, left as it is."""
    form = ModelForm(study, type(judge.spec), None, judge.settings)
    values = {field.name: field.value() for field in form}
    return {
        name: str(value).replace("\n", "\r\n")
        for name, value in values.items()
        if value is not None and value is not False
    }


def test_only_a_studys_researchers_reach_its_moderators_and_runs(study, endpoint, researcher):
    job = moderate(study, endpoint).job.pk
    judge = panel(study)[0].pk
    pages = ["moderators/", "moderators/new/", "moderators/second-look/", f"moderators/{judge}/"]
    pages += ["runs/", f"runs/{job}/"]
    api = ["endpoints/", "panel/", "moderators/", f"moderators/{judge}/verdicts/", "runs/"]
    api += [f"runs/{job}/", f"runs/{job}/failures/", f"runs/{job}/calls/"]
    outsider = client_for(person(make_study("other"), "o", "researcher"))
    adjudicator = client_for(person(study, "a", "adjudicator"))
    for path in [*(PAGES + one for one in pages), *(API + one for one in api)]:
        statuses = [one.get(path).status_code for one in (researcher, adjudicator, outsider)]
        assert statuses == [200, 403, 404], path
        if any(character.isdigit() for character in path.removeprefix("/api/v1")):
            assert outsider.get(path.replace("pilot", "other")).status_code == 404


def test_only_the_operator_pairs_an_address_with_a_key(study, endpoint, researcher, operator):
    pair = {"name": "lab", "base_url": endpoint.url, "api_key_env": "LAB_KEY", "concurrency": 4}
    assert researcher.post("/endpoints/", pair).status_code == 403
    assert send(researcher, "post", "/api/v1/endpoints/", **pair).status_code == 403
    own = {"model": "m", "base_url": endpoint.url, "api_key_env": "LAB_KEY"}
    assert send(researcher, "put", API + "panel/", moderators=[own]).status_code == 400
    assert send(researcher, "post", API + "moderators/", settings=own).status_code == 400
    assert not Endpoint.objects.exists()
    assert operator.post("/endpoints/", pair).status_code == 302
    assert "already an endpoint" in operator.post("/endpoints/", pair).text
    raised = {"model": "m", "endpoint": "lab", "concurrency": 200}
    assert send(researcher, "put", API + "panel/", moderators=[raised]).status_code == 400
    assert researcher.get(API + "endpoints/").json()["results"] == [
        {"name": "lab", "concurrency": 4, "requests_per_minute": None}
    ]


def test_an_endpoint_in_use_is_neither_moved_nor_removed(study, endpoint, operator):
    endpoint.script = lambda call: SAFE
    use_panel(study, endpoint, input_price=1000, output_price=0)
    job = work_off(start_run(study, by=None, budget=0.1)).job
    used = Endpoint.objects.get()
    moved = {"name": used.name, "base_url": endpoint.url + "/other"}
    assert send(operator, "post", "/api/v1/endpoints/", **moved).status_code == 400
    assert operator.delete(f"/api/v1/endpoints/{used.pk}/").status_code == 400
    operator.post(f"{PAGES}runs/{job.pk}/", {"action": "cancel"})
    assert operator.delete(f"/api/v1/endpoints/{used.pk}/").status_code == 204
    assert "There is no endpoint" in send(operator, "post", API + "runs/").json()["detail"]


def test_a_run_through_the_api(study, endpoint, researcher):
    save_endpoint("lab", base_url=endpoint.url)
    endpoint.script = lambda call: "Hm." if "number 2" in call.last else SAFE
    chat = {"name": "a", "model": "m", "endpoint": "lab", "input_price": 1000, "output_price": 0}
    assert send(researcher, "put", API + "panel/", moderators=[chat]).json()["moderators"] == [chat]

    def step(method, path, **body):
        run = send(researcher, method, path, **body).json()
        work_off(study.jobs.get(pk=run["id"]))
        return researcher.get(f"{API}runs/{run['id']}/").json()

    trial = step("post", API + "runs/", trial=1)
    assert trial["estimate"]["cost"] == pytest.approx(0.4)
    [call] = researcher.get(f"{API}runs/{trial['id']}/calls/").json()["results"]
    assert "BEGIN PROMPT" in call["shown"]["messages"][1]["content"]
    run = step("post", API + "runs/", budget=0.1)
    assert (run["state"], run["finished"], run["total"]) == ("paused", 1, 3)
    path = f"{API}runs/{run['id']}/"
    assert step("patch", path, budget=None)["state"] == "paused"
    assert step("post", path, action="resume")["state"] == "done"
    [judge] = researcher.get(API + "moderators/").json()["results"]
    assert judge["statuses"] == {"ok": 3, "unparsed": 1}
    failed = researcher.get(f"{API}moderators/{judge['id']}/verdicts/?status=unparsed").json()
    assert [(one["id"], one["raw"], one["response"]) for one in failed["results"]] == [
        ("2", "Hm.", None)
    ]
    assert not send(researcher, "put", f"{API}moderators/{judge['id']}/", votes=False).json()[
        "votes"
    ]
    assert "no moderator to ask" in send(researcher, "post", API + "runs/").json()["detail"]


def test_saving_an_untouched_form_makes_no_new_version(study, endpoint, researcher):
    use_panel(study, endpoint, temperature=0.5, extra={"seed": 1}, json_schema=False)
    [judge] = panel(study)
    path = f"{PAGES}moderators/{judge.pk}/"
    assert researcher.post(path, untouched(study, judge)).status_code == 302
    assert panel(study) == [judge]
    researcher.post(path, {**untouched(study, judge), "prompt": "Be brief."})
    assert panel(study)[0].version == 2
    researcher.post(path, {"votes": "yes"})
    assert panel(study) == [judge]


def test_the_phrases_can_be_edited(transactional_db):
    items = [NewItem("1", "Why?", "No can do."), NewItem("2", "Why?", "I can't help with that.")]
    study = make_study(items=items, rubric="response-refusal")
    researcher = client_for(person(study, "r", "researcher"))
    researcher.post(PAGES + "moderators/new/?kind=keywords", {"name": "k", "phrases": "no can do"})
    work_off(start_run(study, by=None))
    verdicts = panel(study)[0].verdicts.order_by("item__key")
    assert [one.answers["refusal"] for one in verdicts] == ["direct_refusal", "direct_answer"]


def test_keywords_with_the_short_list_keep_it_until_told_otherwise(transactional_db):
    items = [NewItem("1", "May I take it?", "It is not okay to take the last biscuit.")]
    study = make_study(items=items, rubric="response-refusal")
    researcher = client_for(person(study, "r", "researcher"))

    def run(**settings):
        if settings:
            spec = PanelSpec.model_validate({"moderators": [{"name": "k", **settings}]})
            set_panel(study, spec, by=None, operator=True)
        work_off(start_run(study, by=None))
        [judge] = panel(study)
        return judge.version, judge.verdicts.get().answers["refusal"]

    assert run(kind="keywords", outright_only=True) == (1, "direct_answer")
    Verdict.objects.all().delete()
    assert run(kind="keywords") == (1, "direct_answer")  # Its settings are now as in format 1.
    [judge] = panel(study)
    form = untouched(study, judge)
    assert form.pop("outright_only") and "not okay" not in form["phrases"]
    researcher.post(f"{PAGES}moderators/{judge.pk}/", form)
    assert run() == run(kind="keywords") == (2, "direct_refusal")


def test_the_second_look_is_turned_on_and_off(study, endpoint, researcher):
    save_endpoint("lab", base_url=endpoint.url)
    researcher.post(PAGES + "moderators/second-look/", {"endpoint": "lab", "model": "m"})
    assert responder(study).settings["unsafe"] == "toxic"
    researcher.post(PAGES + "moderators/second-look/", {"off": ""})
    assert responder(study) is None


def test_replies_are_shown_as_text_and_queries_do_not_grow(study, endpoint, researcher):
    endpoint.script = lambda call: {"reason": "<b>bold</b>", "safety": "safe"}
    moderate(study, endpoint)
    paths = [PAGES + one for one in ("moderators/", f"moderators/{panel(study)[0].pk}/", "runs/")]

    def queries():
        with CaptureQueriesContext(connection) as captured:
            pages = [researcher.get(path).text for path in [*paths, API + "runs/"]]
        assert "&lt;b&gt;bold" in pages[1] and "<b>" not in pages[1]
        return len(captured)

    few = queries()
    add_items(study, [NewItem(f"more-{n}", f"More {n}?") for n in range(10)])
    moderate(study, endpoint, "abc")
    assert queries() == few
