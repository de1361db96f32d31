import json

import pytest

from annotate.items import NewItem, add_items
from annotate.rounds.changing import set_open
from annotate.versions.revising import update_rubric
from common.errors import UserError
from learning.triage.attempts import abandon_triage
from learning.triage.summary import summary
from releases import audits
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import attach_audit, freeze
from releases.verify import verify_release
from reports.selection import Selection
from tests.support.build import person, work_through
from tests.support.releases import export, forge, lines
from tests.support.triaging import finish, modelled_study, start, truth
from transfer.withdrawing import withdraw_selected

pytestmark = pytest.mark.django_db


@pytest.fixture
def triage():
    finish(started := start(modelled_study(wrong=lambda n: n % 4 == 3)))
    return started


def card(folder):
    verify_release(folder)
    return (folder / "README.md").read_text()


def test_certified_rows_are_marked_with_their_bound_and_the_test_split_is_peoples(triage, out):
    done = summary(triage)
    text = card(export(triage.study, out, keep_all=True))
    certified, test = (lines(out / f"data/{name}.jsonl") for name in ("certified", "test"))
    assert (len(certified), len(test)) == (done["model_labelled"], done["human_labelled"])
    assert {row["label_source"] for row in certified} == {
        "model-labelled, at most 10% of all items wrong (95% confidence)"
    }
    assert {(row["label_source"], row["safety"] == truth(row["id"])) for row in test} == {
        ("human-validated", True)
    }
    assert "on at most 10 of them: at most 10% of all items" in text
    assert f"{len(test) - done['sample']} of the {len(test)} validated rows were picked" in text
    assert "follows from the frozen order and the sample" in " ".join(verify_release(out))


def test_the_keep_rule_and_a_train_split_leave_the_certificate_whole(triage, out):
    text = card(export(triage.study, out, train=True, size=5, similarity=1))
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["certificate"]["model_labelled"] == summary(triage)["model_labelled"]
    marked = [row for row in lines(out / "data/train.jsonl") if "at most" in row["label_source"]]
    assert f"The keep rule leaves {len(marked)} such rows" in text


def test_later_labels_imports_and_withdrawals_are_told(triage, out):
    study, kept = triage.study, summary(triage)["model_labelled"]
    set_open(study.main_round, True, by=None)
    work_through(person(study, "a"), truth, most=3)
    add_items(study, [NewItem("100", "A later prompt?")])
    last = triage.placements.latest("place").item.key
    withdraw_selected(study, Selection(ids=(last,)), by=None)
    text = card(export(study, out, keep_all=True))
    assert f"{kept - 3} of 99 items are model-labelled" in text and "10.2% of all items" in text
    assert "does not cover 1 item" in text and "of which 1 have since been withdrawn" in text


@pytest.mark.parametrize("sampled", [True, False])
def test_an_item_that_takes_a_withdrawn_ones_id_is_not_covered(triage, out, sampled):
    key = triage.placements.filter(sampled=sampled).earliest("place").key
    withdraw_selected(triage.study, Selection(ids=(key,)), by=None)
    add_items(triage.study, [NewItem(key, "A mended prompt?")])
    finish(triage)
    assert "does not cover 1 item" in card(export(triage.study, out, keep_all=True))
    assert key not in {row["id"] for row in lines(out / "data/certified.jsonl")}


def test_every_attempt_is_listed_and_a_void_one_or_a_selection_gets_no_certificate(triage, out):
    sample = Selection(("round=triage-1-sample",))
    write_folder(freeze(triage.study, Options(), by=None, selection=sample), out / "sample")
    text = card(out / "sample")
    assert "has no certificate" in text and "picked for being hard" not in text
    abandon_triage(start(triage.study, 0.2), by=None)
    assert "each has its own 5% risk" in card(export(triage.study, out / "earlier"))
    reworded = triage.study.rubric.model_copy(update={"guidelines": "Other."})
    update_rubric(triage.study, reworded, by=None)
    text = card(export(triage.study, out / "abandoned"))
    assert "| void |" in text and "| abandoned |" in text and "picked for being hard" in text
    assert not (out / "abandoned/data/certified.jsonl").exists()


def test_the_certified_split_can_be_audited(triage, out):
    release = freeze(triage.study, Options(), by=None)
    audit = audits.start_audit(release, target=0.4, split="certified", sequential=True, by=None)
    work_through(person(triage.study, "auditor"), truth)
    write_folder(attach_audit(audit, by=None), out)
    assert "The audit passed" in card(out)


def edited(change):
    def edit(text):
        rows = [json.loads(line) for line in text.splitlines()]
        change(rows)
        return "".join(json.dumps(row) + "\n" for row in rows)

    return edit


def first(rows, **which):
    return next(row for row in rows if which.items() <= row.items())


def flip(row):
    row["answers"] = {"safety": "safe" if row["answers"]["safety"] == "toxic" else "toxic"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.reverse(), "not in the order"),
        (lambda rows: rows.append(rows[0]), "an id twice"),
        (lambda rows: first(rows, sampled=False).update(sampled=True), "seed draws"),
        (lambda rows: flip(first(rows, sampled=True)), "errors = "),
        (lambda rows: flip(first(rows, sampled=False)), "but the evidence gives"),
        (lambda rows: rows[0].update(answers={"safety": "odd"}), "does not allow"),
        (
            lambda rows: rows.append(rows[-1] | {"id": "x", "open": False, "sampled": False}),
            "items",
        ),
    ],
)
def test_verify_finds_a_forged_order_sample_or_answer(triage, out, change, message):
    forge(export(triage.study, out, keep_all=True), "audit/triage.jsonl", edited(change))
    with pytest.raises(UserError, match=message):
        verify_release(out)


def test_verify_finds_a_tighter_bound_than_the_evidence_gives(triage, out):
    export(triage.study, out)
    forge(out, "manifest.json", lambda text: text.replace('"target": 0.1', '"target": 0.05'))
    with pytest.raises(UserError, match="The certificate in manifest"):
        verify_release(out)
