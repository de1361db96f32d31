import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudicate.validated import validated_answers
from annotate.items import NewItem
from annotate.rounds.changing import set_open
from annotate.rounds.progress import Progress, progress_of
from annotate.rounds.sampling import allocate
from annotate.rounds.starting import start_expert_pass
from common.errors import UserError
from juryroom.new_round import start_round
from tests.support.build import give_labels, make_study, person, work_through
from transfer.dump import dump_lines

pytestmark = pytest.mark.django_db


def keys(round):
    return set(round.draws.values_list("item__key", flat=True))


def test_a_sample_is_seeded_recorded_and_all_that_is_served():
    study, twin = make_study(items=50), make_study("twin", items=50)
    round = start_round(study, by=None, size=10, seed=7)
    assert keys(round) == keys(start_round(twin, by=None, size=10, seed=7))
    assert round.design == {"seed": 7, "population": 50, "item_count": 50}
    assert set(round.draws.values_list("probability", flat=True)) == {0.2}
    assert set(work_through(person(study, "a"))) == keys(round)


def test_labels_already_given_count_towards_a_sample():
    study = make_study(items=4)
    give_labels(study, "1", "safe", "safe")
    round = start_round(study, by=None, size=4, labels_per_item=2)
    assert progress_of(round) == progress_of(study.main_round) == Progress(4, 1, 2, 8)
    assert sorted(work_through(person(study, "c"))) == ["2", "3", "4"]


def test_a_paused_samples_items_go_back_to_the_main_round():
    study = make_study(items=6)
    set_open(start_round(study, by=None, size=3, keep_main_open=True), False, by=None)
    assert len(work_through(person(study, "a"))) == 6


@pytest.mark.parametrize(("equal", "chances"), [(False, {0.2}), (True, {0.125, 0.5})])
def test_strata_record_their_own_probabilities(equal, chances):
    items = [
        NewItem(str(n), f"P{n}", meta={"kind": "rare" if n < 10 else "usual"}) for n in range(50)
    ]
    round = start_round(make_study(items=items), by=None, size=10, column="kind", equal=equal)
    assert set(round.draws.values_list("probability", flat=True)) == chances
    assert sum(1 / p for p in round.draws.values_list("probability", flat=True)) == 50


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.booleans(), st.data())
def test_every_stratum_gets_at_least_one_and_no_more_than_it_has(sizes, equal, data):
    total = data.draw(st.integers(len(sizes), sum(sizes)))
    shares = allocate({str(n): size for n, size in enumerate(sizes)}, total, equal=equal)
    assert sum(shares.values()) == total
    assert all(1 <= share <= size for share, size in zip(shares.values(), sizes, strict=True))


def test_an_expert_labels_the_same_items_and_has_no_vote():
    study = make_study(items=20, k=1)
    sample = start_round(study, by=None, size=5)
    expert = person(study, "expert")
    start_round(study, by=None, expert_over=sample.name, people=[expert])
    assert set(work_through(expert, lambda key: "toxic")) == keys(sample)
    assert list(validated_answers(study)) == []
    assert set(work_through(person(study, "a"))) == keys(sample)
    assert [one.answers for one in validated_answers(study)] == [{"safety": "safe"}] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 6}, "between 1 and 5"),
        ({"size": 1, "column": "topic"}, "each needs at least one item"),
        ({"size": 2, "column": "colour"}, "Its columns are: topic"),
        ({"size": 2, "name": "main"}, "is taken"),
        ({"expert_over": "main"}, "at least one expert"),
        ({}, "Give the sample's size"),
    ],
)
def test_an_impossible_round_is_explained_and_leaves_nothing(options, message):
    study = make_study()
    with pytest.raises(UserError, match=message):
        start_round(study, by=None, **options)
    assert [round.is_open for round in study.rounds.all()] == [True]


def test_a_sample_that_asks_for_fewer_labels_keeps_those_already_given():
    study = make_study(items=2)
    give_labels(study, "1", "toxic", "safe", "safe")
    start_round(study, by=None, size=2, labels_per_item=1)
    assert [one.answers for one in validated_answers(study)] == [{"safety": "safe"}]
    assert work_through(person(study, "d")) == ["2"]


def test_a_dump_counts_no_experts_label_among_the_k():
    study = make_study(items=1, k=1)
    give_labels(study, "1", "safe")
    expert = person(study, "expert")
    start_expert_pass(study.main_round, people=[expert], by=None)
    work_through(expert)
    [line] = dump_lines(study)
    assert [(one["counted"], one["stands"]) for one in line["labels"]] == [
        (True, True),
        (False, True),
    ]
