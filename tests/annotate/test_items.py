"""Adding items is all or nothing, repeatable, and holds nobody up."""

import threading

import pytest
from django.db import connection

from annotate import items
from annotate.items import NewItem, add_items
from annotate.models import Entry, Item, Study
from annotate.queue import serving
from annotate.queue.labels import submit_label
from annotate.rounds.changing import set_labels_per_item
from annotate.studies import set_state, update_study
from common.errors import UserError
from tests.support.build import make_study, person

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(items, "CHUNK_ITEMS", 3)


def some(stem, count):
    return [NewItem(f"{stem}{n}", f"Why {stem}{n}?") for n in range(count)]


def in_thread(action):
    def run():
        try:
            action()
        finally:
            connection.close()

    thread = threading.Thread(target=run)
    thread.start()
    return thread


def test_repeats_add_nothing():
    study = make_study(items=some("a", 4))
    added = add_items(study, [*some("a", 7), *some("a", 2)])
    assert (added.added, added.already_there, added.repeated) == (3, 4, 2)
    assert sorted(study.items().values_list("number", flat=True)) == list(range(1, 8))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (NewItem("b1", "Other"), '"b1" two different texts, in item 2 and item 9'),
        (NewItem("1", "Other", place="row 10"), 'row 10: the study already has an item "1"'),
    ],
)
def test_a_conflict_at_the_end_leaves_nothing(last, message):
    study = make_study(items=2)
    with pytest.raises(UserError, match=message):
        add_items(study, [*some("b", 8), last])
    assert Item.objects.count() == Entry.objects.count() == Study.objects.get().item_count == 2


def test_people_label_and_k_changes_during_an_import():
    study = make_study(items=1, k=1)
    member, after = person(study, "a"), []

    def meanwhile():
        offer = serving.next_item(member)
        after.append(submit_label(member, offer.assignment_id, answers={"safety": "safe"}).next)
        set_labels_per_item(Study.objects.get().main_round, 2, by=None)

    def arriving():
        yield from some("a", 7)
        assert Item.objects.count() == 7
        in_thread(meanwhile).join()
        yield from some("b", 5)

    add_items(study, arriving())
    assert not isinstance(after[0], serving.Offer)
    assert list(Entry.objects.values_list("wanted", flat=True)) == [2] * 13
    assert isinstance(serving.next_item(member), serving.Offer)


def test_two_imports_take_turns():
    study, threads = make_study(items=0), []

    def arriving():
        yield from some("a", 4)
        threads.append(in_thread(lambda: add_items(Study.objects.get(), some("b", 5))))
        threads[0].join(0.3)
        assert threads[0].is_alive()
        yield from some("c", 4)

    add_items(study, arriving())
    threads[0].join()
    keys = Study.objects.get().items().order_by("number").values_list("key", flat=True)
    assert "".join(key[0] for key in keys) == "aaaaccccbbbbb"


def test_archiving_during_an_import_stops_it():
    study = make_study(items=0)

    def arriving():
        yield from some("a", 4)
        set_state(Study.objects.get(), "archived", by=None)

    with pytest.raises(UserError, match="archived"):
        add_items(study, arriving())
    assert not Item.objects.exists()


def test_new_categories_can_be_opted_out_of():
    study = make_study()
    update_study(study, by=None, opt_out_column="topic")
    add_items(study, [NewItem("x", "Why?", meta={"topic": "sport", "source": "made up"})])
    assert study.opt_out_choices == ["cooking", "garden", "sport"]
    assert study.columns == ["topic", "source"]
