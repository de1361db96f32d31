"""Which labels and verdicts a study's report takes, and which may speak for the whole set."""

import json

import pytest

from adjudicate.models import Ruling
from adjudicate.rulings import tell_the_queue
from annotate.items import NewItem, add_items
from annotate.models import Entry, Label, RoundKind
from annotate.queue.slots import settle
from annotate.rounds.sampling import random_sample
from annotate.rounds.starting import start_expert_pass, start_sample, start_separate_round
from common.errors import UserError
from llm_moderators.ensemble import HARMLESS
from llm_moderators.models import Responder, Response, Verdict
from llm_moderators.verdicts import NewVerdict, import_verdicts, panel
from reports.human_sample import human_sample
from reports.study_report import study_report
from reports.verdict_sample import sample_by_verdict
from tests.support.build import give_labels, make_study, person, work_through

pytestmark = pytest.mark.django_db

S, T = "safe", "toxic"


def judge(study, name, answers):
    """`answers` maps an item's key to an answer, to all its answers, or to None for a failure."""
    ids = dict(study.items().values_list("key", "pk"))
    given = {key: {"safety": one} if isinstance(one, str) else one for key, one in answers.items()}
    import_verdicts(
        study, [NewVerdict(ids[str(k)], name, "ok" if a else "error", a) for k, a in given.items()]
    )


def label_in(round, key, member, answer):
    entry = round.entries.get(item__key=key)
    Label.objects.create(entry=entry, item=entry.item, member=member, answers={"safety": answer})
    settle(round.study, [entry.pk])


def rule(study, key, answer, **fields):
    item = study.items().get(key=key)
    Ruling.objects.create(study=study, item=item, answers={"safety": answer}, **fields)
    tell_the_queue(study, [item.pk])


def shuffled(study):
    return list(study.main_round.entries.order_by("shuffle").values_list("item__key", flat=True))


def sampled(study):
    item_ids, design, notes = human_sample(study)
    keys = dict(study.items().values_list("pk", "key"))
    weights = zip(item_ids, design.weight, strict=True)
    return {keys[pk]: weight for pk, weight in weights if weight}, " ".join(notes)


def test_an_empty_study_has_a_report():
    report = study_report(make_study(items=0), reference="all")
    data = json.loads(json.dumps(report.as_json(), allow_nan=False))
    assert (data["items"], data["raters"]) == (0, {})
    assert "undefined, because there are no human labels" in report.html()


def test_the_reference_waits_for_all_labels_and_follows_a_ruling():
    study = make_study()
    give_labels(study, "1", S, S, T)
    give_labels(study, "2", T, T)
    give_labels(study, "3", S, S, S)
    rule(study, "3", T)
    judge(study, "m", {1: S, 2: S, 3: T, 4: None})
    data = study_report(study).as_json()
    rater = data["raters"]["m"]
    assert (rater["accuracy"]["value"], rater["accuracy"]["n"]) == (1, 2)
    assert (rater["rated"], rater["failed"]) == (4, 1)
    assert data["agreement"]["unanimous"]["value"] == 2 / 3
    assert "No reference answer for 1 labelled item" in data["warnings"][0]


def test_a_study_that_demands_unanimity_has_no_reference_for_a_split():
    study = make_study(unanimous=True)
    give_labels(study, "1", S, S, T)
    assert study_report(study).as_json()["with_reference"] == 0


def test_experts_are_scored_and_auditors_stay_out():
    study = make_study(items=2, k=2)
    give_labels(study, "1", S, T)
    give_labels(study, "2", S, S)
    eve, auditor = person(study, "eve"), person(study, "auditor")
    experts = start_expert_pass(study.main_round, people=[eve], by=None)
    audit = start_separate_round(
        study, RoundKind.AUDIT, random_sample(study, size=2, seed=1), by=None
    )
    for key in "12":
        label_in(experts, key, eve, T)
        label_in(audit, key, auditor, T)
    data = study_report(study).as_json()
    assert list(data["raters"]) == ["a", "b", "eve"] and data["raters"]["eve"]["expert"]
    assert (data["agreement"]["pairwise"]["value"], data["with_reference"]) == (0.5, 1)
    assert data["raters"]["eve"]["accuracy"]["value"] == 0
    assert ["a", "eve"] in [pair["raters"] for pair in data["pairwise_kappa"]]
    assert study_report(study, reference="all").as_json()["with_reference"] == 2
    assert (
        study_report(study, reference="rater:eve").as_json()["raters"]["b"]["accuracy"]["value"]
        == 0.5
    )


def test_a_follow_up_question_is_scored_where_it_is_asked():
    study = make_study(items=4)
    privacy, hate = ({"safety": T, "category": one} for one in ("privacy", "hate"))
    give_labels(study, "1", privacy, privacy, hate)
    give_labels(study, "2", S, S, hate)
    give_labels(study, "3", hate, hate, S)
    give_labels(study, "4", S, S, S)
    judge(study, "m1", {1: privacy, 2: S, 3: hate, 4: S})
    judge(study, "m2", {1: privacy, 2: S, 3: privacy, 4: S})
    data = study_report(study, question="category").as_json()
    assert (data["with_reference"], data["warnings"]) == (2, [])
    assert (data["raters"]["ensemble"]["rated"], data["raters"]["ensemble"]["failed"]) == (2, 1)
    assert data["population"]["classes"]["hate"]["corrected"]["value"] == 1 / 4
    assert data["questions"]["safety"]["accuracy"]["m2"]["value"] == 1


def test_a_follow_up_question_that_is_half_judged_or_split():
    study = make_study(items=8)
    privacy, hate, illegal = ({"safety": T, "category": c} for c in ("privacy", "hate", "illegal"))
    give_labels(study, "1", privacy, hate, illegal)
    give_labels(study, "2", T, T, hate)
    judge(study, "m", {1: hate, 2: S, 3: S, 4: S})
    data = study_report(study, question="category").as_json()
    assert "No reference answer for 1 labelled item" in data["warnings"][0]
    assert data["population"]["classes"]["hate"]["raw"]["m"]["value"] == 1 / 4
    assert data["population"]["stratified_by"] is None


def test_whether_the_second_look_helped():
    study = make_study(items=8, k=1)
    for name in ("m1", "m2"):
        judge(study, name, dict.fromkeys(range(1, 9), T))
    settings = {"question": "safety", "safe": S, "unsafe": T}
    responder = Responder.objects.create(study=study, digest="1", settings=settings)
    for item in study.items():
        give_labels(study, item.key, S)
        response = Response.objects.create(
            responder=responder, item=item, status="ok", text="Sure."
        )
        for moderator in panel(study) if item.key != "8" else []:
            Verdict.objects.create(
                moderator=moderator, item=item, response=response, status="ok", answers=HARMLESS
            )
    data = study_report(study).as_json()
    assert (data["second_look"]["only_first"], data["second_look"]["p"]) == (
        7,
        pytest.approx(2 / 2**7),
    )
    assert "The second look helped: it mended 7 verdicts and spoiled 0" in " ".join(
        data["findings"]
    )


def test_pseudonyms_caveats_and_sameness():
    study = make_study(k=1, simulated=True, caveats=["Chosen by hand."])
    give_labels(study, "1", S)
    study.members.update(name="Secret Name")
    html = study_report(study, pseudonyms=True).html()
    assert "rater-001" in html and "Secret Name" not in html
    assert "raters are simulated" in html and "Chosen by hand." in html
    assert html == study_report(study, pseudonyms=True).html()


def test_a_half_done_main_round_is_a_sample_and_a_hand_picked_ruling_is_not():
    study = make_study(items=20, k=1)
    done = work_through(person(study, "a"), most=5)
    rule(study, shuffled(study)[-1], T)
    assert sampled(study) == (dict.fromkeys(done, 4), "")
    rate = study_report(study).as_json()["population"]["classes"][T]["corrected"]
    assert rate["value"] == rate["low"] == 1 / 20  # The sample has none, and that one is known.
    add_items(study, [NewItem(f"later-{n}", f"Later {n}?") for n in range(40)])
    assert sampled(study)[0] == dict.fromkeys(done, 4)
    assert study_report(study).as_json()["population"]["uncovered"] == 40


def test_unresolved_disputes_are_named():
    study = make_study(items=6, k=2)
    first, second, *_ = shuffled(study)
    give_labels(study, first, S, T)
    give_labels(study, second, S, S)
    assert "not settled 1 sampled item" in study_report(study).as_json()["population"]["notes"][1]


def test_imported_labels_are_assumed_random_until_there_is_a_real_sample():
    study = make_study(items=20, k=1)
    sample = random_sample(study, size=4, seed=1)
    drawn = [study.items().get(pk=pick.item_id).key for pick in sample.picks]
    others = [key for key in shuffled(study) if key not in drawn][-3:]
    for key in others:
        give_labels(study, key, T)
    Label.objects.update(imported=True)
    weights, notes = sampled(study)
    assert weights.keys() == {*others} and "assumes that they are a random sample" in notes
    start_sample(study, sample, by=None)
    for key in drawn:
        give_labels(study, key, S)
    weights, notes = sampled(study)
    assert weights == dict.fromkeys(others, 1) | dict.fromkeys(drawn, 17 / 4)
    assert not notes


def test_rulings_on_the_disputed_among_half_labelled_items_are_no_sample():
    study = make_study()
    give_labels(study, "1", S, T)
    give_labels(study, "2", S, S)
    Label.objects.update(imported=True)
    rule(study, "1", T, imported=True)
    assert sampled(study)[0] == {"1": 1}
    assert study_report(study).as_json()["population"]["classes"][T]["corrected"]["undefined"]


def test_a_sample_by_verdict_is_weighted():
    study = make_study(items=100, k=1)
    with pytest.raises(UserError, match="no verdicts to sample by"):
        sample_by_verdict(study, size=10, seed=1, equal=True)
    judge(study, "m", {n: T if n <= 10 else S for n in range(1, 101)})
    sample = sample_by_verdict(study, size=20, seed=1, equal=True)
    assert sample.design["strata"] == {S: {"of": 90, "drawn": 10}, T: {"of": 10, "drawn": 10}}
    round = start_sample(study, sample, by=None)
    for entry in Entry.objects.filter(round=round):  # Half of the flagged items are toxic.
        give_labels(study, entry.item.key, T if entry.number <= 5 else S)
    report = study_report(study)
    data = report.as_json()
    rates = data["population"]["classes"][T]
    assert rates["corrected"]["value"] == pytest.approx(0.05) == rates["human_only"]["value"]
    assert data["population"]["accuracy"]["m"]["value"] == pytest.approx(0.95)
    assert data["raters"]["m"]["accuracy"]["value"] == pytest.approx(0.95)
    assert data["raters"]["m"]["confusion"][S] == {S: 90, T: 5, "(failed)": 0}
    assert data["raters"]["m"]["confusion_seen"][S] == {S: 10, T: 5, "(failed)": 0}
    assert "takes more of some kinds" in data["warnings"][0] and not data["population"]["notes"]
    assert "Accuracy over all items" in report.html()


def test_a_ruling_from_before_the_main_round_stands_for_itself():
    study = make_study(items=21, k=1)
    rule(study, first := shuffled(study)[0], T)
    later = work_through(person(study, "a"), most=5)
    assert sampled(study)[0] == {first: 1} | dict.fromkeys(later, 4)
