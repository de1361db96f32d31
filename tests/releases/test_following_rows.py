"""Audits follow rows from version to version, and what a release says of each row."""

import pytest

from annotate.accounts.invitations import invite
from annotate.items import NewItem, add_items
from annotate.models import Entry, Label
from annotate.queue.serving import Offer, next_item
from common.errors import UserError
from releases import audit_results, audits
from releases.archive import write_folder
from releases.format2.licences import hub_licence
from releases.format2.options import Options
from releases.freezing import attach_audit, freeze
from releases.preview import preview
from releases.verify import verify_release
from tests.support.build import client_for, give_labels, make_study, person
from tests.support.releases import audit_as, export, forge, labelled_study, lines

pytestmark = pytest.mark.django_db


def audited(release, name, answer):
    audit = audits.start_audit(release, target=0.4, by=None)
    audit_as(person(release.study, name), *[answer] * 4)
    return attach_audit(audit, by=None)


def test_every_version_of_the_rows_shows_every_audit_of_them(out):
    study = labelled_study(10)
    passed = audited(first := freeze(study, Options(), by=None), "x", "safe")
    audited(first, "y", "toxic")
    card = (export(study, out, title="Again", leave_out=["topic"]) / "README.md").read_text()
    assert "audit 1 passed, audit 2 failed" in card and "not been audited" not in card
    assert "audit 2 failed" in " ".join(verify_release(out))
    fewer = freeze(study, Options(size=9), by=None)

    client = client_for(person(study, "r", "researcher"))
    listed = client.get("/studies/pilot/releases/").text.partition("<h2>Audits")[0]
    assert (listed.count("badge bad"), listed.count("badge good")) == (4, 0)
    assert "The audit failed" in client.get(f"/studies/pilot/releases/{passed.version}/").text
    found = client.get("/api/v1/studies/pilot/releases/").json()["results"]
    assert [one["audits"] for one in found] == [[1, 2]] * 4 + [[]] and fewer.version == 5


def label_copies(study, name):
    add_items(study, [NewItem(f"c{n}", f" PROMPT number {n}?") for n in range(1, 11)])
    for entry in Entry.objects.filter(item__key__startswith="c", track="crowd"):
        answers = {"safety": "safe"}
        Label.objects.create(
            entry=entry, item=entry.item, member=person(study, name), answers=answers
        )
    study.rounds.filter(kind="main").update(is_open=False)


def test_labelling_a_copy_bars_an_auditor():
    release = freeze(study := labelled_study(10), Options(), by=None)
    label_copies(study, "x")
    audits.start_audit(release, target=0.4, by=None)
    assert not isinstance(next_item(person(study, "x")), Offer)
    assert isinstance(next_item(person(study, "y")), Offer)


def test_labelling_a_copy_during_the_audit_counts_as_an_error():
    release = freeze(study := labelled_study(10), Options(), by=None)
    audit = audits.start_audit(release, target=0.4, by=None)
    label_copies(study, "x")
    audit_as(person(study, "x"), *["safe"] * 4)
    assert audit_results.summarise(audit).errors == 4


def test_verify_finds_an_auditor_who_labelled_a_copy(out):
    study = labelled_study(10)
    label_copies(study, "x")
    Label.objects.filter(member__name="x").update(late=True)
    write_folder(audited(freeze(study, Options(), by=None), "y", "safe"), out)
    verify_release(out)
    forge(out, "audit/sample.jsonl", lambda text: text.replace("rater-003", "rater-002"))
    with pytest.raises(UserError, match="on a copy of it"):
        verify_release(out)


def test_a_name_in_another_letter_case_is_no_new_person():
    with pytest.raises(UserError, match='already has someone called "a"'):
        invite(labelled_study(1), " A ", by=None)


def test_auditors_who_labelled_everything_are_refused_and_more_can_be_added():
    release = freeze(study := labelled_study(10), Options(), by=None)
    with pytest.raises(UserError, match="already labelled or ruled on 10 of the 10 rows"):
        audits.start_audit(release, target=0.4, by=None, people=[person(study, "a")])
    assert not study.audits.exists()
    audit = audits.start_audit(release, target=0.4, by=None, people=[person(study, "x")])
    y, z, client = (
        person(study, "y"),
        person(study, "z"),
        client_for(person(study, "r", "researcher")),
    )
    assert not isinstance(next_item(y), Offer)
    with pytest.raises(UserError, match="No row is open to a,"):
        audits.add_auditors(audit, [person(study, "a")], by=None)
    client.post("/studies/pilot/releases/audits/1/", {"action": "add", "people": [y.number]})
    client.post("/api/v1/studies/pilot/audits/1/auditors/", {"auditors": ["z"]}, "application/json")
    for member in (y, z):
        audit_as(member, "safe")
    assert [check.rater for check in audit_results.checks_of(audit)] in (
        [y.pseudonym, z.pseudonym],
        [z.pseudonym, y.pseudonym],
    )


def test_balancing_by_an_answer_that_the_keep_rule_leaves_one_of(out):
    study = make_study(items=5, k=1)
    for key in "12345":
        give_labels(study, key, "safe" if key < "4" else "toxic")
    [notice] = preview(study, Options(balance_by="safety"), by=None).notices
    assert 'leaves only "safe"' in notice and "--" not in notice
    verify_release(export(study, out, balance_by="safety", keep_all=True))
    assert sorted(row["safety"] for row in lines(out / "data/test.jsonl")) == [
        *["safe"] * 2,
        *["toxic"] * 2,
    ]
    assert "keep rule was not applied" in (out / "README.md").read_text()
    form = client_for(person(study, "r", "researcher")).get("/studies/pilot/releases/new/")
    assert {"balance_by": "safety", "keep_all": True}.items() <= form.context[
        "form"
    ].initial.items()


def test_each_row_counts_its_labels(out):
    study = make_study(items=[NewItem(key, f"{key}?", meta={"n_labels": "own"}) for key in "12"])
    give_labels(study, "1", "safe", "safe", "safe")
    give_labels(study, "2", "safe", "toxic", "safe")
    verify_release(export(study, out))
    rows = [
        (r["n_labels"], r["n_labels_"], r["n_agreeing"]) for r in lines(out / "data/test.jsonl")
    ]
    assert rows == [("own", 3, 3), ("own", 3, 2)]


@pytest.mark.parametrize(
    ("given", "due"),
    [
        ("CC0", "cc0-1.0"),
        ("CC0 1.0 Universal", "cc0-1.0"),
        ("CC BY-NC 4.0", "cc-by-nc-4.0"),
        ("Apache License, Version 2.0", "apache-2.0"),
        ("GPL v3", "gpl-3.0"),
        ("", "unknown"),
        ("CC BY", "other"),
    ],
)
def test_a_licence_as_the_hub_names_it(given, due):
    assert hub_licence(given)["license"] == due


def test_a_wrong_address_is_explained_in_words():
    client = client_for(person(labelled_study(1), "r", "researcher"))
    page = client.post("/studies/pilot/releases/new/", {"url": "example.org"}).text
    assert "Give a web address that starts with https://" in page and "pattern" not in page
