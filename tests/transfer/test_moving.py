"""`dump --full` and `restore_study`."""

import gzip
import json

import pytest
from django.apps import apps
from django.db.models import AutoField

from adjudicate.rulings import rule
from annotate.accounts.credentials import issue_token
from annotate.models import ApiToken, Entry, Item, Study
from annotate.people import managing
from annotate.people.joining import create_link
from annotate.queue import serving
from annotate.queue.labels import submit_label
from annotate.rounds.pilots import adopt
from annotate.rounds.starting import start_expert_pass
from annotate.versions.revising import set_earlier_answers
from annotate.withdrawing import withdraw_items
from common.errors import UserError
from releases.archive import release_rows
from releases.audits import start_audit
from releases.format2.options import Options
from releases.freezing import freeze
from tests.support.build import give_labels, make_study, person, send, validated, work_through
from tests.support.files import load_labels
from tests.support.forked import ForkedSite
from tests.support.revising import new_guidelines, revise
from transfer.downloads import download_lines
from transfer.moving.restore import restore_study
from transfer.moving.tables import is_left, moved
from transfer.withdrawing import undo_adoption


def test_every_model_is_moved_or_deliberately_left():
    models = apps.get_models(include_auto_created=True)
    assert [m._meta.label for m in models if m not in moved() and not is_left(m)] == []


def test_what_moves_needs_nothing_that_stays():
    for model in moved():
        assert isinstance(model._meta.pk, AutoField), model
        for field in model._meta.concrete_fields:
            assert not field.is_relation or field.null or field.related_model in moved(), field


@pytest.fixture
def study(db):
    give_labels(make_study("other"), "1", "safe", "toxic")  # So that no id starts at 1.
    study = make_study(items=12, k=2)
    for key in range(1, 11):
        give_labels(study, str(key), "safe", "safe" if key > 1 else "toxic")
    judge = person(study, "judge", "adjudicator")
    rule(study.items().get(key="1"), answers={"safety": "safe"}, reason="Mild.", by=judge)
    load_labels(study, "id,bot\n1,safe\n2,Sorry.\n", moderator=["bot"])
    start_audit(freeze(study, Options(), by=judge), target=0.3, by=judge)
    start_expert_pass(study.main_round, people=[person(study, "expert")], by=judge)
    serving.next_item(person(study, "expert"))
    return study


def test_a_changed_study_moves_and_its_changes_can_still_be_undone(db, tmp_path):
    give_labels(make_study("other"), "1", "safe")
    study = make_study(k=1)
    pilot = send(study, "123", pilot=True)
    work_through(person(study, "a"))
    adopt(pilot, by=None)
    withdraw_items(study, study.item_set.filter(key="1"), by=None)
    revise(study, new_guidelines, "again")
    moved_study = restore_study(saved(study, tmp_path), slug="moved")
    assert validated(moved_study) == {}
    set_earlier_answers(moved_study, 2, "stand", by=None)
    withdraw_items(moved_study, moved_study.item_set.all(), undo=True, by=None)
    assert validated(moved_study) == dict.fromkeys("123", "safe")
    undo_adoption(moved_study.rounds.get(kind="pilot"), by=None)
    assert validated(moved_study) == validated(study) == {}


def saved(study, folder):
    path = folder / f"{study.slug}.jsonl"
    path.write_text("".join(download_lines(study, "full.jsonl")))
    return path


def tables(text):
    """A dump's rows by table, without what a restore changes: the name and one event."""
    found, rows = {}, None
    for line in map(json.loads, text.splitlines()[1:-1]):
        if isinstance(line, dict) and "table" in line:
            rows = found[line["table"]] = []
        elif "restored the study from a dump" not in line:
            rows.append(line)
    del found["annotate.Study"][0][1]
    return found


def test_a_restored_study_is_the_same_and_carries_on(study, tmp_path):
    path = saved(study, tmp_path)
    copy = restore_study(path, slug="copy")
    assert tables(saved(copy, tmp_path).read_text()) == tables(path.read_text())
    assert not copy.members.exclude(user=None).exists()

    expert = copy.members.get(name="expert")
    experts = copy.rounds.get(kind="expert")
    assert (experts.people, list(expert.cursors)) == ([expert.pk], [str(experts.pk)])
    barred = {pk for e in Entry.objects.filter(item__study=copy) for pk in e.barred or []}
    assert barred >= set(copy.members.filter(name__in="ab").values_list("pk", flat=True))
    assert barred <= set(copy.members.values_list("pk", flat=True))

    release = copy.releases.get()
    assert release.archive.name != study.releases.get().archive.name
    assert list(release_rows(release)) == list(release_rows(study.releases.get()))
    managing.account_of(expert)
    offer = serving.next_item(expert)
    assert submit_label(expert, offer.assignment_id, answers={"safety": "safe"}).created
    assert make_study("later").items().count() == 5


def test_no_secrets_and_no_unfinished_import(study, tmp_path):
    member = person(study, "a")
    member.user.set_password("a long pass phrase")
    member.user.save()
    member.link = create_link(study, cap=1, by=None)
    member.save()
    token = issue_token(member.user, name="test")
    Item.objects.create(study=study, number=13, key="hidden", prompt="Half imported")
    text = saved(study, tmp_path).read_text()
    digest = ApiToken.objects.get().digest
    for secret in (token, digest, member.link.code, member.user.password, "Half imported"):
        assert secret not in text


@pytest.mark.parametrize(
    "resave", [gzip.compress, lambda data: data.decode().replace("\n", "\r\n").encode("utf-16")]
)
def test_however_it_was_saved(db, tmp_path, resave):
    path = saved(make_study(), tmp_path)
    path.write_bytes(resave(path.read_bytes()))
    assert restore_study(path, slug="copy").items().count() == 5


@pytest.mark.parametrize(
    ("damage", "slug", "message"),
    [
        (lambda text: text[: len(text) // 2], "copy", "cut off or changed"),
        (lambda text: text.replace("number 3", "number 4"), "copy", "cut off or changed"),
        (lambda text: '{"id": "1"}', "copy", "is not the output of"),
        (lambda text: text, "", 'already a study called "pilot"'),
        (lambda text: text, "a b", "cannot name a study"),
    ],
)
def test_refused(db, tmp_path, damage, slug, message):
    path = saved(make_study(), tmp_path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(UserError, match=message):
        restore_study(path, slug=slug)
    assert Study.objects.count() == 1


def test_from_this_database_to_sqlite_to_postgresql(study, tmp_path, postgresql):
    path = saved(study, tmp_path)
    before, lines = tables(path.read_text()), "".join(download_lines(study, "dump.jsonl"))
    for site in (
        ForkedSite(tmp_path / "sqlite"),
        ForkedSite(tmp_path / "postgresql", postgresql.url),
    ):
        if site.env["DATABASE_URL"]:
            site.run("migrate")
        assert "Restored pilot with 12 items" in site.run("restore_study", path).stdout
        path.write_text(site.run("dump", "pilot", "--full").stdout)
        assert tables(path.read_text()) == before
    assert site.dump("pilot") == list(map(json.loads, lines.splitlines()))
