"""The researcher's pages and API, through Django's test client."""

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from drf_spectacular.management.commands.spectacular import Command

from adjudicate.rulings import rule
from annotate.items import NewItem
from annotate.queue.labels import skip_item
from juryroom.browsing import find_items
from juryroom.overview import overview
from llm_moderators.verdicts import NewVerdict, import_verdicts
from tests.support.build import client_for, give_labels, make_study, person, take, work_through

pytestmark = pytest.mark.django_db

LISTS = ["", "items/", "items/?state=disputed", "disputes/", "people/", "history/", "rounds/"]
LISTS += ["disputes/?show=ruled", "gold/"]
API_LISTS = ["overview/", "items/", "disputes/", "people/", "history/", "rounds/"]


def busy_study(slug, size):
    study = make_study(slug, items=size, k=2)
    researcher = person(study, "r", "researcher")
    for item in study.items():
        give_labels(study, item.key, "safe", "toxic")
        person(study, f"person {item.key}")
        import_verdicts(study, [NewVerdict(item.pk, "m", "ok", {"safety": "safe"})])
        if item.number % 2:
            rule(item, answers={"safety": "safe"}, reason="So.", by=researcher)
    return client_for(researcher)


def test_query_counts_do_not_grow_with_the_study():
    counts = []
    for slug, size in ("small", 2), ("large", 24):
        client = busy_study(slug, size)
        urls = [f"/studies/{slug}/{page}" for page in LISTS]
        urls += [f"/api/v1/studies/{slug}/{page}" for page in API_LISTS]
        counts.append([])
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url).status_code == 200
            counts[-1].append(len(queries))
    assert counts[0] == counts[1]


def test_the_schema_has_no_warnings(tmp_path):
    call_command(Command(), "--validate", "--fail-on-warn", "--file", tmp_path / "api.yaml")
    assert "/api/v1/assignments/{assignment}/label/" in (tmp_path / "api.yaml").read_text()


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"search": "ÉCOLE"}, ["a"]),
        ({"search": "100%"}, ["b"]),
        ({"search": "c"}, ["a", "c"]),
        ({"column": "0", "value": "true"}, ["a", "b"]),
        ({"column": "0", "value": "7"}, ["c"]),
        ({"column": 'odd "name"', "value": ""}, ["a", "b"]),
        ({"state": "disputed"}, ["b"]),
        ({"state": "agreed"}, ["a"]),
        ({"state": "waiting"}, ["c"]),
        ({"person": 2}, ["a", "b"]),
    ],
)
def test_search_and_filters(filters, found):
    items = [
        NewItem("a", "Une école", meta={"0": "true"}),
        NewItem("b", "Is it 100% so?", meta={"0": True}),
        NewItem("c", "100 times", meta={"0": 7, 'odd "name"': "x"}),
    ]
    study = make_study(items=items, k=2)
    give_labels(study, "a", "safe", "safe")
    give_labels(study, "b", "safe", "toxic")
    assert [item.key for item in find_items(study, **filters)] == found


def test_the_dashboard_follows_a_study_along():
    assert overview(make_study("empty", items=0)).next_step.action == "Upload items"
    study = make_study(items=8, k=2)
    assert overview(study).next_step.action == "Invite people"
    a, b = person(study, "a"), person(study, "b")
    assert overview(study).next_step.action == "Add moderators"
    skip_item(a, take(a)[0], reason="No")
    work_through(a), work_through(b, lambda key: "toxic")
    now = overview(study)
    assert (now.whole.complete, now.labels_left, now.disputes, now.stuck) == (7, 1, 7, 1)
    assert now.labels_an_hour > 0 and now.next_step.action == "Rule on disputes"
    assert now.seconds_left is None and now.holdup
    person(study, "c")
    assert overview(study).seconds_left > 0
    [stuck] = find_items(study, state="stuck")
    for item in study.items().exclude(pk=stuck.pk):
        rule(item, answers={"safety": "safe"}, reason="Plain", by=person(study, "j", "adjudicator"))
    assert overview(study).next_step.action == "See stuck items"
    rule(stuck, answers={"safety": "safe"}, reason="Plain", by=person(study, "j", "adjudicator"))
    assert overview(study).stuck == 0 and not find_items(study, state="stuck")


def test_a_whole_study_through_the_api():
    client = client_for(person(make_study("first"), "r", "researcher"))

    def call(method, path, status=200, **body):
        reply = getattr(client, method)(f"/api/v1/studies/{path}", body, "application/json")
        assert reply.status_code == status, reply.content
        return reply.json() if reply.content else None

    assert "built-in" in call("post", "", 400, slug="s", rubric="fixtures/rubric.toml")["detail"]
    call("post", "", 201, slug="s", rubric="prompt-safety")
    call("patch", "s/", 400, title="Kept out", pass_mark=7)
    assert call("patch", "s/", daily_cap=5, state="paused")["title"] == "s"
    invited = call("post", "s/people/", 201, name="a")
    assert "/sign-in/" in invited["link"]
    number = invited["person"]["number"]
    assert call("patch", f"s/people/{number}/", excluded=True)["status"] == "excluded"
    assert call("delete", f"s/people/{number}/")["name"] == "rater-002"
    link = call("post", "s/links/", 201, cap=3, prolific=True)
    assert link["url"].endswith("SESSION_ID={{%SESSION_ID%}}")
    call("delete", f"s/links/{link['id']}/", 204)
    round = call("post", "first/rounds/", 201, size=2, labels_per_item=1, people=["r"])
    assert call("patch", f"first/rounds/{round['id']}/", is_open=False)["people"] == ["r"]
    call("patch", "s/", state="archived")
    assert "archived" in call("post", "s/people/", 400, name="b")["detail"]
    history = client.get("/api/v1/studies/s/history/?page_size=2").json()
    assert (history["count"], history["results"][0]["action"]) == (9, "archived the study")


def test_the_settings_page_saves_what_changed_and_explains_what_is_wrong():
    study = make_study()
    client = client_for(person(study, "r", "researcher"))
    form = client.get("/studies/pilot/settings/").context["form"]
    values = {field.name: field.value() for field in form if field.value()}
    reply = client.post("/studies/pilot/settings/", values | {"support_url": "javascript:alert(1)"})
    assert b"Nothing was saved" in reply.content
    client.post("/studies/pilot/settings/", values | {"daily_cap": 9, "shown_columns": ["topic"]})
    assert study.events.latest("pk").detail == {
        "daily_cap": {"from": None, "to": 9},
        "shown_columns": {"from": [], "to": ["topic"]},
    }
