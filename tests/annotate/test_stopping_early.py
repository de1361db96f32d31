import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotate.majority import is_decided, tally
from annotate.models import Assignment, Entry, Label
from annotate.people.managing import set_excluded
from annotate.people.workload import workloads
from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.rubric import Rubric
from annotate.studies import update_study
from common.errors import UserError
from juryroom.overview import overview
from llm_moderators.verdicts import NewVerdict, import_verdicts
from releases.verify import verify_release
from reports.study_report import study_report
from tests.support.build import (
    give_labels,
    let_holds_run_out,
    make_study,
    person,
    send,
    take,
    validated,
    work_through,
)
from tests.support.releases import export, forge
from transfer.dump import dump_lines

pytestmark = pytest.mark.django_db

SAFE, TOXIC = {"safety": "safe"}, {"safety": "toxic"}
RUBRIC = Rubric.model_validate(
    {
        "questions": [
            {"key": "kind", "text": "?", "options": ["a", "b", "c"]},
            {"key": "why", "text": "?", "type": "multiple", "options": ["x", "y"]}
            | {"when": {"kind": ["b"]}},
            {"key": "clear", "text": "?", "options": ["yes", "no"], "required": False},
        ]
    }
)
KINDS = [{"kind": "a"}, {"kind": "c"}]
KINDS += [{"kind": "b", "why": why} for why in ([], ["x"], ["y"], ["x", "y"])]
LABELS = [one | more for one in KINDS for more in ({}, {"clear": "yes"}, {"clear": "no"})]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LABELS), min_size=1, max_size=5), st.integers(1, 2), st.booleans())
def test_a_decided_item_has_the_answers_that_all_its_labels_would_give(votes, missing, unanimous):
    now = tally(RUBRIC, votes, unanimous=unanimous)
    if is_decided(RUBRIC, votes, wanted=len(votes) + missing, unanimous=unanimous):
        for rest in itertools.combinations_with_replacement(LABELS, missing):
            assert tally(RUBRIC, [*votes, *rest], unanimous=unanimous) == now


@pytest.mark.parametrize("unanimous", [False, True])
@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_the_queue_stops_at_the_answers_of_all_k_whoever_works_when(k, unanimous):
    study = make_study(items=12, k=k, rubric=RUBRIC, stop_early=True, unanimous=unanimous)
    people, chance = [person(study, name) for name in "abcde"[:k]], random.Random(k)
    would = {
        (str(n), one.pk): chance.choice(LABELS) if chance.random() < 0.3 else LABELS[n]
        for n in range(1, 13)
        for one in people
    }
    while offers := [(one, o) for one in people if isinstance(o := next_item(one), Offer)]:
        member, offer = chance.choice(offers)
        if chance.random() < 0.2:
            let_holds_run_out()
            next_item(chance.choice(people))
        submit_label(member, offer.assignment_id, answers=would[offer.item.key, member.pk])
    for entry in Entry.objects.select_related("item"):
        due = tally(RUBRIC, [would[entry.item.key, one.pk] for one in people], unanimous=unanimous)
        assert (entry.answers, entry.outcome == "agreed") == (due.answers, due.settled)
    assert (study.main_round.spared > 0) == (k > 2)


@pytest.fixture
def study():
    return make_study(items=1, stop_early=True)


def gets_an_item(study, name):
    return isinstance(next_item(person(study, name)), Offer)


def answer(study, name, answers):
    assignment, _ = take(member := person(study, name))
    submit_label(member, assignment, answers=answers)
    return assignment


def test_the_third_hold_is_handed_out_only_once_two_disagree(study):
    assert [gets_an_item(study, name) for name in "abc"] == [True, True, False]
    answer(study, "a", SAFE)
    assert not gets_an_item(study, "c")
    answer(study, "b", TOXIC)
    assert [gets_an_item(study, name) for name in "cd"] == [True, False]


def test_a_correction_reopens_the_item_and_taking_it_back_closes_it(study):
    answer(study, "a", SAFE)
    second = answer(study, "b", SAFE)
    shown = overview(study)
    assert (shown.labels_left, shown.whole.complete, study.main_round.spared) == (0, 1, 1)
    submit_label(person(study, "b"), second, answers=TOXIC)
    assert validated(study) == {}
    third, _ = take(person(study, "c"))
    submit_label(person(study, "b"), second, answers=SAFE)
    assert validated(study) == {"1": "safe"}
    assert Assignment.objects.get(pk=third).state == "expired"
    submit_label(person(study, "c"), third, answers=TOXIC)
    assert Label.objects.get(member__name="c").late and validated(study) == {"1": "safe"}


def test_an_exclusion_reopens_the_item(study):
    give_labels(study, "1", "safe", "safe")
    set_excluded(person(study, "a"), True, by=None)
    assert validated(study) == {} and gets_an_item(study, "c") and not gets_an_item(study, "d")


def test_switching_it_off_asks_for_the_spared_labels_and_on_again_does_not(study):
    give_labels(study, "1", "safe", "safe")
    update_study(study, by=None, stop_early=False)
    assert validated(study) == {} and gets_an_item(study, "c")
    update_study(study, by=None, stop_early=True)
    assert validated(study) == {"1": "safe"} and not gets_an_item(study, "c")


def test_a_sample_that_asks_for_more_keeps_the_answer_meanwhile(study, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path
    give_labels(study, "1", "safe", "safe")
    send(study, ["1"], labels_per_item=5)
    assert validated(study) == {"1": "safe"}
    assert verify_release(export(study, tmp_path / "out"))
    answer(study, "c", SAFE)
    assert not gets_an_item(study, "d")


def split_study(**fields):
    """People split on half of the items, and a third label then settles those."""
    study = make_study(items=8, **fields)
    for n in range(1, 9):
        usual, other = ("safe", "toxic") if n % 2 else ("toxic", "safe")
        give_labels(study, str(n), *([usual, other, usual] if n > 4 else [usual] * 2))
    return study


def test_figures_about_people_rest_on_the_labels_that_every_item_gets(tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path
    study = split_study(stop_early=True)
    report = study_report(study)
    assert report.analysis.agreement["pairwise"].value == 0.5
    assert [one.accuracy.value for one in report.analysis.people.values()] == [0.5, 0.5, None]
    assert report.analysis.referenced == 8 and "leave out 4 further labels" in report.html()
    loads = [(one.labels, *one.agreement) for one in workloads(study)]
    assert loads == [(8, 4, 8), (8, 4, 8), (4, 0, 0)]
    further = [x["rater"] for line in dump_lines(study) for x in line["labels"] if "further" in x]
    assert further == ["c"] * 4
    folder = export(study, tmp_path / "out")
    assert "No item stopped early while" in " ".join(verify_release(folder))
    card = (folder / "README.md").read_text()
    assert "spared 4 labels" in card and "| Pairwise | 0.500" in card
    update_study(study, by=None, stop_early=False)
    assert study_report(study).analysis.agreement["pairwise"].value == 0.5
    work_through(person(study, "c"), lambda key: "safe" if int(key) % 2 else "toxic")
    assert study_report(study).analysis.agreement["pairwise"].value == pytest.approx(2 / 3)


def test_with_five_labels_a_person_is_compared_with_the_further_ones_too():
    """Against "b" and "c" alone, "a" would only tie with the moderator."""
    study = make_study(items=30, k=5, stop_early=True)
    for n in range(1, 31):
        give_labels(study, str(n), "safe", "safe", "toxic", "safe")
    ids = study.items().values_list("pk", flat=True)
    import_verdicts(study, [NewVerdict(pk, "judge", "ok", TOXIC) for pk in ids])
    people = study_report(study).analysis.replacements["judge"].test.people
    assert {one.human: one.advantage for one in people} == {"a": 0, "b": 0, "c": 1}


def test_verify_finds_an_item_that_stopped_too_soon(study, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path
    give_labels(study, "1", "safe", "safe")
    folder = export(study, tmp_path / "out")
    forge(folder, "audit/items.jsonl", lambda text: text.replace('planned":3', 'planned":5'))
    forge(folder, "manifest.json", lambda text: text.replace('spared": 1', 'spared": 3'))
    forge(folder, "README.md", lambda text: text.replace("spared 1 label", "spared 3 labels"))
    with pytest.raises(UserError, match="more labels could change it"):
        verify_release(folder)


def test_items_that_await_a_third_label_stay_in_the_estimates_as_open_questions():
    study = make_study(items=60, stop_early=True)
    work_through(person(study, "a"), most=30)
    work_through(person(study, "b"), lambda key: "toxic" if int(key) % 2 else "safe", most=30)
    safe, _ = study_report(study).analysis.population.covered
    assert safe.low < 0.5 and set(validated(study).values()) == {"safe"}


def test_a_budget_counts_holds_and_not_corrections_and_can_be_raised():
    study = make_study(items=5, k=1)
    first = answer(study, "a", SAFE)
    update_study(study, by=None, label_budget=3)
    assert [gets_an_item(study, name) for name in "abc"] == [True, True, False]
    submit_label(person(study, "a"), first, answers=TOXIC)
    assert [len(work_through(person(study, name))) for name in "abc"] == [1, 1, 0]
    study.refresh_from_db()
    assert study.labels_spent == 3 and "budget is spent" in overview(study).next_step.advice
    update_study(study, by=None, label_budget=None)
    assert len(work_through(person(study, "c"))) == 2
