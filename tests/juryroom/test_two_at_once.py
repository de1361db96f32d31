"""A save from a stale page never silently undoes another person's."""

import html
import re

import pytest

from adjudicate.models import Ruling
from annotate.models import Study
from annotate.rounds.known_items import write_known
from annotate.withdrawing import withdraw_items
from tests.support.build import client_for, give_labels, make_study, person, validated
from tests.support.revising import new_guidelines, revise

pytestmark = pytest.mark.django_db

SITE, API = "/studies/pilot/", "/api/v1/studies/pilot/"


@pytest.fixture
def study():
    study = make_study(items=3, k=2)
    for key in "12":
        give_labels(study, key, "safe", "toxic")
    return study


@pytest.fixture
def both(study):
    return [client_for(person(study, name, "researcher")) for name in ("first", "second")]


def filled_in(page):
    """What a browser would send of the page's form, untouched."""
    form = page.context["form"]
    sent = {field.html_name: field.value() for field in form}
    if hasattr(form, "seen_field"):
        sent["seen"] = html.unescape(re.search('value="(.*)"', form.seen_field())[1])
    return {name: value for name, value in sent.items() if value is not None and value is not False}


def test_settings_are_merged_or_refused_with_both_shown(both):
    url = f"{SITE}settings/"
    first, second = both
    opened = filled_in(first.get(url))
    first.post(url, opened | {"title": "Theirs", "hold_minutes": 5})
    second.post(url, opened | {"blur": "on"})
    stored = Study.objects.values_list("title", "hold_minutes", "blur")
    assert stored.get() == ("Theirs", 5, True)
    refused = second.post(url, opened | {"title": "Mine"})
    assert "Theirs" in refused.text and "Mine" in refused.text and stored.get()[0] == "Theirs"
    second.post(url, filled_in(refused))
    assert stored.get() == ("Mine", 5, True)


def test_a_rounds_k_is_not_undone_by_a_change_of_its_people(study, both):
    url = f"{SITE}rounds/{study.main_round.pk}/"
    opened, people = filled_in(both[0].get(url)), list(study.members.values_list("pk", flat=True))
    both[0].post(url, opened | {"labels_per_item": 3})
    both[1].post(url, opened | {"people": people})
    assert (study.main_round.labels_per_item, sorted(study.main_round.people)) == (
        3,
        sorted(people),
    )


def test_a_stale_rubric_is_refused_with_both_shown(study, both):
    def save(client, word, replaces):
        text = study.rubric.as_toml().replace("Decide what", f"{word} what")
        form = {"rubric": text, "earlier_answers": "wording", "replaces": replaces}
        return client.post(f"{SITE}rubric/", form)

    save(both[0], "Ponder", 1)
    refused = save(both[1], "Consider", 1)
    assert "Ponder what" in refused.text and "Consider what" in refused.text
    assert Study.objects.get().rubric.guidelines.startswith("Ponder")
    save(both[1], "Consider", refused.context["replaces"])
    assert Study.objects.get().rubric_version == 3


def test_two_adjudicators_get_different_disputes(both):
    urls = [client.get(f"{SITE}disputes/?after=0").url for client in both]
    assert urls == [f"{SITE}disputes/1/", f"{SITE}disputes/2/"]


def test_a_stale_ruling_is_refused_until_the_other_was_seen(study, both):
    url = f"{SITE}disputes/1/"
    opened = filled_in(both[0].get(url))
    both[0].post(url, opened | {"answer-safety": "safe", "reason": "Theirs"})
    refused = both[1].post(url, opened | {"answer-safety": "toxic", "reason": "Mine"})
    assert "Theirs" in refused.text and validated(study) == {"1": "safe"}
    both[1].post(url, filled_in(refused))
    assert validated(study) == {"1": "toxic"} and Ruling.objects.count() == 2
    assert both[0].post(url, {"take_back": "", "replaces": 1}, follow=True)
    assert validated(study) == {"1": "toxic"}
    both[0].post(url, {"take_back": "", "replaces": 2})
    assert validated(study) == {}


def test_a_ruling_on_an_item_that_is_gone_gives_its_reason_back(study, both):
    opened = filled_in(both[0].get(url := f"{SITE}disputes/1/"))
    withdraw_items(study, study.item_set.filter(key="1"), by=None)
    reply = both[0].post(
        url, opened | {"answer-safety": "safe", "reason": "Thought out"}, follow=True
    )
    assert "Yours was not saved" in reply.text and "Thought out" in reply.text


def test_a_stale_edit_of_a_gold_item_is_refused(study, both):
    item = write_known(study, "gold", prompt="Gold?", answers={"safety": "toxic"}, by=None)
    opened = filled_in(both[0].get(url := f"{SITE}gold/{item.number}/"))
    both[0].post(url, opened | {"answer-safety": "safe"})
    assert "Someone else" in both[1].post(url, opened | {"explanation": "Plain."}).text
    assert study.item_set.get(purpose="gold").expected == {"safety": "safe"}


def test_a_stale_choice_for_earlier_answers_is_refused(study, both):
    revise(study, new_guidelines)
    for client, choice in zip(both, ["again", "wording"], strict=True):
        client.post(f"{SITE}rubric/", {"version": 2, "earlier_answers": choice, "seen": "stand"})
    assert study.versions().current.earlier_answers == "again"


def test_the_api_answers_409_and_changes_nothing(study, both):
    def send(method, path, **body):
        return getattr(both[0], method)(API + path, body, "application/json").status_code

    ruling = {"answers": {"safety": "safe"}, "replaces": 0}
    assert [send("post", "disputes/1/", reason=r, **ruling) for r in "aab"] == [201, 200, 409]
    assert [send("patch", "", title=t, seen={"title": "pilot"}) for t in "aab"] == [200, 200, 409]
    rubrics = [study.rubric.as_data() | {"guidelines": text} for text in "aab"]
    saves = [send("patch", "", rubric=one, seen={"rubric_version": 1}) for one in rubrics]
    assert saves == [200, 200, 409]
    assert send("patch", "", rubric=rubrics[2], seen={"rubric_verison": 1}) == 400
    main, seen = f"rounds/{study.main_round.pk}/", {"labels_per_item": 2, "people": []}
    raised = both[0].patch(API + main, {"labels_per_item": 3, "seen": seen}, "application/json")
    assert raised.json()["progress"]["complete"] == 1  # The one that is ruled on.
    assert send("patch", main, labels_per_item=4, seen=seen) == 409
    cell = {"ids": ["1"], "seen": {"topic": "garden"}}
    assert [send("post", "items/metadata/", meta={"topic": t}, **cell) for t in "ab"] == [200, 409]
    stored = Study.objects.get()
    assert (stored.title, stored.rubric.guidelines, Ruling.objects.get().reason) == ("a", "a", "a")
