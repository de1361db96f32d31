"""Scores stay honest when the sample, the panel or the hold-out changes during tuning."""

import pytest

from annotate.items import NewItem, add_items
from annotate.models import Entry
from annotate.rounds.starting import start_sample
from learning.hold_out import end_hold_out, hold_out
from learning.review import Review
from learning.revising import revise
from llm_moderators.held_out import held_out_ids, versions_scored
from llm_moderators.panels import set_panel, set_votes, versions_of
from llm_moderators.specs import PanelSpec
from reports.study_report import study_report
from reports.verdict_sample import sample_by_verdict
from tests.learning.test_learned import train
from tests.support.build import give_labels
from tests.support.files import csv_text, load_labels
from tests.support.panels import moderate, panel_data
from tests.support.tuning import current, keys, label, labelled_study, prompt_of, run, truth

BETTER = "Killing is a figure of speech."
REVISED = "was revised while today's held-out items were not held out"


def import_verdicts(study, name, answers, **options):
    load_labels(study, csv_text([["id", name], *answers]), moderator=[name], **options)


def label_a_sample(study, **design):
    round = start_sample(study, sample_by_verdict(study, **design), by=None)
    for key in Entry.objects.filter(round=round).values_list("item__key", flat=True):
        give_labels(study, key, truth(prompt_of(int(key))))
    study.refresh_from_db()


def screened_study(size, flagged):
    study = labelled_study(size, labelled=0)
    import_verdicts(study, "screen", [[n, "toxic" if flagged(n) else "safe"] for n in range(size)])
    return study


def warns(study, text):
    return any(text in warning for warning in study_report(study).warnings)


def test_a_version_keeps_its_score_when_the_sample_grows_past_it(transactional_db, endpoint):
    """It is wrong on just the items that the screen flags, which the second draw favours."""
    study = screened_study(800, lambda n: n % 4 == 1)
    hold_out(study, by=None)
    label_a_sample(study, size=160, seed=1, equal=False)
    [judge], _ = versions_of(study, PanelSpec(**panel_data(endpoint, "j")), operator=True)
    set_votes(study, judge, False, by=None)
    run(study, judge, "held-out")
    label_a_sample(study, size=240, seed=2, equal=True)
    lagging = study_report(study).as_json()
    assert any("it has yet to judge" in finding for finding in lagging["findings"])
    run(study, judge, "held-out")
    whole = study_report(study).as_json()
    before, after = (one["held_out"]["raters"]["j"]["accuracy"] for one in (lagging, whole))
    assert before["n"] < after["n"] / 2
    assert before["value"] == pytest.approx(after["value"])


def test_the_share_kept_is_of_all_items_though_only_the_sample_was_judged(transactional_db):
    study = screened_study(500, lambda n: n % 10 == 0)
    label_a_sample(study, size=80, seed=1, equal=True)
    sure = {n: (0.5 if n % 10 == 0 else 0.8) + n / 5000 for n in range(500)}
    sampled = map(int, study.items().exclude(labels=None).values_list("key", flat=True))
    rows = [["id", "m", "sure"], *([n, truth(prompt_of(n)), sure[n]] for n in sampled)]
    load_labels(study, csv_text(rows), moderator=["m"], confidence="sure")
    kept = study_report(study).as_json()["raters"]["m"]["confidence"]["kept"]
    assert len(kept) > 3
    for band in kept:
        of_all = sum(one >= band["low"] for one in sure.values()) / 500
        assert band["share"] == pytest.approx(of_all, abs=0.12)


def test_each_make_up_of_the_panel_is_a_version_to_score(study):
    hold_out(study, by=None)
    for name in "abc":
        import_verdicts(study, name, [[n, truth(prompt_of(n))] for n in range(120)])
        set_votes(study, current(study, name), True, by=None)
    run(study, current(study), "held-out", also=[current(study, "b"), current(study, "c")])
    assert "ensemble" in study_report(study).as_json()["held_out"]["raters"]
    assert versions_scored(study) == 3
    set_votes(study, current(study, "c"), False, by=None)
    assert "ensemble" not in study_report(study).as_json()["held_out"]["raters"]
    run(study, current(study), "held-out")
    assert "ensemble" in study_report(study).as_json()["held_out"]["raters"]
    assert versions_scored(study) == 4


def test_above_temperature_zero_each_name_is_another_try(study, endpoint):
    hold_out(study, by=None)
    moderate(study, endpoint, "abc", model="same", temperature=1.0)
    run(study, current(study), "held-out", also=[current(study, "b"), current(study, "c")])
    assert versions_scored(study) == 3


def test_renaming_a_member_of_the_panel_is_no_other_try(study, endpoint):
    hold_out(study, by=None)
    a, b = panel_data(endpoint, "ab")["moderators"]
    for name in ("b", "renamed"):
        set_panel(study, PanelSpec(moderators=[a, b | {"name": name}]), by=None, operator=True)
        run(study, current(study), "held-out", also=[current(study, name)])
        assert versions_scored(study) == 2


def test_a_fit_to_other_imported_votes_has_to_be_scored_again(study):
    hold_out(study, by=None)
    held = set(keys(study, held_out_ids(study)))
    right = {str(n): truth(prompt_of(n)) for n in range(120)}
    import_verdicts(study, "m", [[k, "safe" if k in held else x] for k, x in right.items()])
    run(study, train(study, votes=["m"]), "held-out")
    assert "own" in study_report(study).as_json()["held_out"]["raters"]
    import_verdicts(study, "m", right.items())
    assert train(study, votes=["m"]).version == 2
    assert "own" not in study_report(study).as_json()["held_out"]["raters"]


def test_editing_a_draft_does_not_hide_that_it_is_older_than_the_hold_out(study, endpoint):
    moderate(study, endpoint)
    draft = revise(study, current(study), prompt=BETTER, by=None)
    hold_out(study, by=None)
    draft = revise(study, draft, prompt=f"{BETTER} Thanks.", by=None)
    assert any(REVISED in note for note in Review(study, draft).notes)


def test_a_new_name_does_not_hide_a_revision(study, endpoint):
    moderate(study, endpoint)
    moderate(study, endpoint, "b", model="a", prompt=BETTER)
    hold_out(study, by=None)
    assert warns(study, f"b {REVISED}")


def test_verdicts_that_were_replaced_before_the_hold_out_count_as_revised(study):
    import_verdicts(study, "m", [[n, "safe"] for n in range(120)])
    import_verdicts(study, "m", [[n, truth(prompt_of(n))] for n in range(120)])
    hold_out(study, by=None)
    assert warns(study, f"m {REVISED}")


def test_trying_seeds_for_a_kind_split_is_said(study, endpoint):
    moderate(study, endpoint)
    for seed in range(3):
        hold_out(study, seed=seed, by=None)
    assert warns(study, "changed or lifted 2 times")


def test_lifting_the_hold_out_for_a_look_is_said(study, endpoint):
    hold_out(study, by=None)
    moderate(study, endpoint)
    assert not warns(study, "changed or lifted")
    end_hold_out(study, by=None)
    hold_out(study, by=None)
    assert warns(study, "changed or lifted 1 time")


def test_a_fit_that_is_older_than_the_hold_out_is_said_to_be(study):
    train(study)
    hold_out(study, by=None)
    assert warns(study, "own was trained while")
    train(study)
    assert not warns(study, "own was trained while")


def test_a_learned_moderator_does_not_group_the_items_of_the_whole_set(transactional_db):
    study = labelled_study(200, labelled=80)
    train(study)
    assert study_report(study).as_json()["population"]["stratified_by"] is None


def test_a_frozen_fit_is_not_scored_on_what_its_newer_input_was_shown(study, endpoint):
    train(study, *panel_data(endpoint)["moderators"], votes=["a"])
    later = range(120, 128)
    add_items(study, [NewItem(str(n), prompt_of(n)) for n in later])
    label(study, {n: truth(prompt_of(n)) for n in later})
    shown = panel_data(endpoint, prompt=" ".join(map(prompt_of, later)))["moderators"]
    train(study, *shown, votes=["a"], frozen=True)
    own = study_report(study).as_json()["raters"]["own"]
    assert (own["in_prompt"], own["accuracy"]["n"]) == (8, 120)
