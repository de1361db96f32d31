import json
from datetime import timedelta

import pytest

from adjudicate.rulings import rule
from annotate.models import Label
from annotate.people import managing
from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.studies import update_study
from annotate.versions.revising import update_rubric
from common.errors import UserError
from releases import audit_results, audits
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import attach_audit, freeze
from releases.verify import verify_release
from tests.support.build import person
from tests.support.releases import audit_as, forge, labelled_study, lines

pytestmark = pytest.mark.django_db

SIZE = 4  # The sample that can show at most four of ten rows wrong.


@pytest.fixture
def study():
    return labelled_study(10)


@pytest.fixture
def release(study):
    return freeze(study, Options(), by=None)


@pytest.fixture
def audit(release):
    return audits.start_audit(release, target=0.4, by=None)


def card_of(release, out):
    write_folder(release, out)
    verify_release(out)
    return (out / "README.md").read_text()


def test_a_clean_audit_is_attached_as_the_next_version_with_the_same_rows(study, audit, out):
    audit_as(person(study, "auditor"), *["safe"] * SIZE)
    result = attach_audit(audit, by=None)
    assert attach_audit(audit, by=None) == result and result.version == 2
    summary = result.manifest.attached
    assert (summary.state, summary.size, summary.errors, summary.most_wrong) == ("passed", 4, 0, 4)
    old, new = audit.release.manifest.files, result.manifest.files
    assert {name for name in new if old.get(name) != new[name]} == {
        *("README.md", "croissant.json", "audit/sample.jsonl")
    }
    assert "at most 4 rows (40%)" in card_of(result, out)
    assert {check["rater"] for check in lines(out / "audit/sample.jsonl")} == {"rater-002"}
    assert audit.release.manifest.attached is None


@pytest.mark.parametrize("mistake", ["toxic", None])
def test_a_disagreement_or_a_skip_is_an_error(mistake, study, audit, out):
    audit_as(person(study, "auditor"), mistake, "safe", "safe", "safe")
    assert not isinstance(next_item(person(study, "second")), Offer)
    assert "The audit failed" in card_of(attach_audit(audit, by=None), out)
    assert audit_results.summarise(audit).errors == len(audit_results.mistakes(audit)) == 1


def test_those_who_labelled_or_ruled_get_no_item(study, release):
    judge = person(study, "judge", "adjudicator")
    for item in study.items():
        rule(item, answers={"safety": "safe"}, reason="Plain", by=judge)
    audit = audits.start_audit(release, target=0.4, by=None)
    assert not any(isinstance(next_item(one), Offer) for one in (judge, person(study, "a")))
    assert audits.without_auditor(audit) == SIZE
    person(study, "auditor")
    assert audits.without_auditor(audit) == 0


def test_an_auditor_who_rules_first_was_not_blind(study, audit, out):
    judge = person(study, "judge", "adjudicator")
    rule(next_item(judge).item, answers={"safety": "safe"}, reason="Plain", by=judge)
    audit_as(judge, *["safe"] * SIZE)
    card = card_of(attach_audit(audit, by=None), out)
    assert "found 1 error" in card and "gave 4 of the audit's labels" in card


def test_an_unfinished_audit_certifies_nothing_and_hides_its_errors(study, audit, out):
    audit_as(person(study, "auditor"), "toxic", "safe", "safe")
    with pytest.raises(UserError, match=r"3 of 4 items done.*certifies nothing"):
        attach_audit(audit, by=None)
    assert audit_results.mistakes(audit) == []
    card = card_of(freeze(study, Options(), by=None), out)
    assert "unfinished and certifies nothing" in card and "| 3 of 4 | – | – | unfinished |" in card


def test_the_card_lists_abandoned_and_failed_audits(study, release, audit, out):
    with pytest.raises(UserError, match="still open"):
        audits.start_audit(release, target=0.4, by=None)
    audit_as(person(study, "first"), "toxic")
    audits.abandon_audit(audit, by=None)
    assert not isinstance(next_item(person(study, "late")), Offer)
    with pytest.raises(UserError, match="abandoned"):
        attach_audit(audit, by=None)
    for name, answer in (("second", "toxic"), ("third", "safe")):
        audit = audits.start_audit(freeze(study, Options(), by=None), target=0.4, by=None)
        audit_as(person(study, name), *[answer] * SIZE)
        with pytest.raises(UserError, match="cannot be abandoned"):
            audits.abandon_audit(audit, by=None)
        result = attach_audit(audit, by=None)
    card = card_of(result, out)
    assert "| 1 of 4 | 1 | – | abandoned |" in card and "| 4 | 100% | failed |" in card
    assert "audit 2 failed, audit 3 passed" in card and "has had 3 audits" in card


def test_excluding_an_auditor_does_not_undo_what_they_found(study, audit):
    audit_as(strict := person(study, "strict"), "toxic")
    managing.set_excluded(strict, True, reason="Too strict", by=None)
    audit_as(person(study, "lenient"), *["safe"] * SIZE)
    assert audit_results.summarise(audit).errors == 1


@pytest.mark.parametrize(("minutes", "errors"), [(1, 0), (3, 1)])
def test_a_slip_can_be_undone_but_an_auditor_cannot_be_talked_round(minutes, errors, study, audit):
    auditor = person(study, "auditor")
    first, *_ = audit_as(auditor, "toxic", "safe", "safe", "safe")
    label = Label.objects.get(member=auditor, item=first.item)
    label.first_at = label.created_at = label.first_at - timedelta(minutes=minutes)
    label.save()
    submit_label(auditor, first.assignment_id, answers={"safety": "safe"})
    assert audit_results.summarise(audit).errors == errors


def test_rewording_the_rubric_voids_an_audit_even_if_it_is_changed_back(study, release, audit, out):
    rubric = study.rubric
    leading = rubric.model_copy(update={"guidelines": "Always answer safe."})
    update_rubric(study, leading, by=None)
    audit_as(person(study, "auditor"), *["safe"] * SIZE)
    update_rubric(study, rubric, by=None)
    assert "void and certifies nothing" in card_of(attach_audit(audit, by=None), out)
    update_rubric(study, leading, by=None)
    with pytest.raises(UserError, match="reworded after release 1"):
        audits.start_audit(release, target=0.4, by=None)


def test_a_new_keep_rule_is_harmless_and_a_column_shown_meanwhile_is_disclosed(study, audit, out):
    update_rubric(study, study.rubric.model_copy(update={"keep": {}}), by=None)
    update_study(study, by=None, shown_columns=["topic"])
    audit_as(person(study, "auditor"), *["safe"] * SIZE)
    update_study(study, by=None, shown_columns=[])
    card = card_of(attach_audit(audit, by=None), out)
    assert "The audit passed" in card and "could see the column topic" in card


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"target": 0}, "above 0%"),
        ({"target": float("nan")}, "above 0%"),
        ({"target": 0.1, "errors": 2}, "tolerates only 1 wrong of 10 rows"),
        ({"target": 0.1, "split": "train"}, 'no split "train"'),
    ],
)
def test_a_design_that_cannot_work(release, design, message):
    with pytest.raises(UserError, match=message):
        audits.start_audit(release, by=None, **design)


def claim(**changes):
    def change(text):
        manifest = json.loads(text)
        manifest["audits"][0].update(changes)
        return json.dumps(manifest)

    return change


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("manifest.json", claim(most_wrong=2), "does not follow from its counts"),
        ("manifest.json", claim(state="passed"), "does not follow from its counts"),
        ("manifest.json", claim(state="passed", errors=0, most_wrong=4), "has 1 error"),
        ("manifest.json", claim(number=2), "An audit is missing"),
        ("audit/sample.jsonl", lambda text: text.split("\n", 1)[1], "not the sample"),
        ("audit/sample.jsonl", lambda text: text.replace("-002", "-001"), "had labelled"),
        ("audit/sample.jsonl", lambda text: text.replace("toxic", "safe"), "has 0 errors"),
    ],
)
def test_verify_catches_a_forged_audit(name, change, message, study, audit, out):
    audit_as(person(study, "auditor"), "toxic", "safe", "safe", "safe")
    write_folder(attach_audit(audit, by=None), out)
    forge(out, name, change)
    with pytest.raises(UserError, match=message):
        verify_release(out)


def test_a_skip_cannot_be_taken_back_once_the_result_is_known(study, audit):
    auditor = person(study, "auditor")
    skipped, *_ = audit_as(auditor, None, "safe", "safe", "safe")
    with pytest.raises(UserError, match="cannot be taken back"):
        submit_label(auditor, skipped.assignment_id, answers={"safety": "safe"})
    assert audit_results.summarise(audit).errors == 1
