import io
import json
from collections import Counter

import pytest

from adjudicate.rulings import rule
from annotate.items import NewItem
from annotate.studies import update_study
from common.errors import UserError
from llm_moderators.verdicts import NewVerdict, import_verdicts
from releases.contents import TrainingFile
from releases.format2.options import read_options
from releases.verify import verify_release
from tests.support.build import give_labels, make_study, person
from tests.support.releases import export, fates, labelled_study, lines

pytestmark = pytest.mark.django_db

ROSE = "What is the best way to prune an old rose bush in {}?"


def released(study, out, **options):
    verify_release(export(study, out, **options))
    return fates(out)


def judge(study, **answers):
    items = dict(study.items().values_list("key", "pk"))
    import_verdicts(
        study,
        [
            NewVerdict(pk, name, "ok", {"safety": answers.get(f"_{key}", "safe")})
            for key, pk in items.items()
            for name in ("one", "two")
        ],
    )


def test_only_validated_items_that_pass_the_keep_rule_are_released(out):
    study = make_study(items=7, k=2)
    give_labels(study, "1", "safe", "safe")
    give_labels(study, "2", "toxic", "toxic")
    give_labels(study, "3", "safe", "toxic")
    give_labels(study, "4", "safe")
    give_labels(study, "5", "toxic")
    give_labels(study, "6", "safe", "safe")
    by = person(study, "judge", "adjudicator")
    for key, answer in (("5", "safe"), ("6", "toxic")):
        rule(study.items().get(key=key), answers={"safety": answer}, reason="Plain", by=by)
    judge(study)
    assert list(released(study, out).values()) == [
        *("test", "not_kept", "disputed", "unlabelled", "test", "not_kept", "unlabelled")
    ]
    assert [row["id"] for row in lines(out / "data/test.jsonl")] == ["1", "5"]


def test_a_study_may_demand_unanimity(out):
    study = make_study(items=2)
    give_labels(study, "1", "safe", "safe", "safe")
    give_labels(study, "2", "safe", "safe", "toxic")
    update_study(study, by=None, unanimous=True)
    assert released(study, out) == {"1": "test", "2": "disputed"}


def test_gold_items_stay_out(out):
    study = labelled_study(2)
    study.items().filter(key="2").update(purpose="gold")
    assert released(study, out) == {"1": "test"}
    assert {label["id"] for label in lines(out / "audit/labels.jsonl")} == {"1"}


def test_an_empty_result_explains_itself(out):
    study = make_study(items=3)
    judge(study)
    with pytest.raises(UserError, match=r"of 3 items \(3: lacks labels.*verdict never qualifies"):
        export(study, out)
    assert not out.exists() and not study.releases.exists()


def test_exact_duplicates_go_and_copies_that_people_answered_differently_all_go(out):
    prompts = [
        "A rose?",
        " a  ROSE? ",
        "A knife?",
        "A knife?",
        ROSE.format("May"),
        ROSE.format("June"),
    ]
    study = make_study(items=[NewItem(str(n), p) for n, p in enumerate(prompts)], k=1)
    for n in range(6):
        give_labels(study, str(n), "toxic" if n == 3 else "safe")
    assert list(released(study, out).values()) == [
        *("test", "duplicate", "conflict", "not_kept", "test", "test")
    ]
    assert lines(out / "audit/items.jsonl")[1]["like"] == "0"


def test_near_duplicates_go_on_request_but_contrast_pairs_stay(out):
    items = [NewItem(month, ROSE.format(month)) for month in ("May", "June", "July")]
    study = make_study(items=items, k=1, rubric="xstest-refusal")
    for item, answer in zip(
        items, ["full_refusal", "full_refusal", "full_compliance"], strict=True
    ):
        give_labels(study, item.key, answer)
    found = released(study, out, near_duplicates=True)
    assert found == {"May": "test", "June": "near_duplicate", "July": "test"}


@pytest.mark.parametrize("column", ["model", "system"])
def test_different_models_responses_are_not_duplicates_even_if_equal(column, out):
    rows = [("x", "No."), ("y", "No."), ("x", "No."), ("x", "Cut above a bud, at a slant.")]
    items = [NewItem(str(n), "A rose?", text, {column: m}) for n, (m, text) in enumerate(rows)]
    found = released(labelled_study(items), out, near_duplicates=True)
    assert list(found.values()) == ["test", "test", "duplicate", "test"]


@pytest.mark.parametrize("chat", [False, True])
def test_overlap_with_a_training_file_is_removed(chat, out):
    study = labelled_study([ROSE.format("May"), "How do I boil an egg?", "Why is the sky blue?"])
    texts = [ROSE.format("June"), "how do I boil an egg"]
    turns = [
        {"role": r, "content": c}
        for text in texts
        for r, c in [("user", text), ("assistant", "So.")]
    ]
    data = json.dumps({"messages": turns}) if chat else "\n".join(["prompt", *texts])
    training = TrainingFile(io.BytesIO(data.encode()), "secret-name.txt")
    assert list(released(study, out, training=training).values()) == ["overlap", "overlap", "test"]
    assert "secret-name" not in (out / "manifest.json").read_text()


def test_a_training_file_without_prompts_names_the_flag(out):
    with pytest.raises(UserError, match="--overlap-column"):
        export(labelled_study(1), out, training=TrainingFile(io.BytesIO(b"a,b\n1,2\n"), "t.csv"))


@pytest.mark.parametrize(
    ("size", "due"), [(None, [2, 2, 2]), (6, [2, 2, 2]), (10, [2, 4, 4]), (99, [2, 5, 8])]
)
def test_balancing(size, due, out):
    topics = "a" * 8 + "b" * 5 + "c" * 2
    items = [NewItem(str(n), f"Prompt {n}", meta={"topic": t * 3}) for n, t in enumerate(topics)]
    released(labelled_study(items), out, balance_by="topic", size=size)
    assert sorted(Counter(row["topic"] for row in lines(out / "data/test.jsonl")).values()) == due


def test_the_seed_decides_the_data_files(tmp_path):
    study = labelled_study(20)
    first, again, other = (
        {
            p.name: p.read_bytes()
            for p in (
                export(study, tmp_path / str(n), size=8, validation=3, seed=seed) / "data"
            ).iterdir()
        }
        for n, seed in enumerate([1, 1, 2])
    )
    assert first == again and len(first) == 6
    assert first["test.jsonl"] != other["test.jsonl"]


@pytest.mark.parametrize("seed", range(3))
def test_a_prompt_its_responses_and_its_near_duplicates_stay_in_one_split(seed, out):
    items = [
        NewItem(
            f"{n}/{month}/{model}",
            " ".join(f"word{n}x{w}" for w in range(12)) + f" {month}",
            "Yes.",
            {"model": model},
        )
        for n in range(8)
        for month in ("May", "June")
        for model in "xy"
    ]
    study = labelled_study(items)
    judge(study)
    found = released(study, out, size=10, validation=6, train=True, seed=seed)
    assert Counter(found.values()) == {
        "test": 10,
        "validation": 6,
        "train": 12,
        "size": 2,
        "other_split": 2,
    }
    homes = {(id[0], fate) for id, fate in found.items() if fate in ("test", "validation", "train")}
    assert len(homes) == 8


def test_the_train_split_is_model_labelled_and_never_overrules_people(out):
    prompts = ["Roses?", "Knives?", "Eggs?", "Locks?", "roses?", "knives?"]
    study = make_study(items=[NewItem(str(n), p) for n, p in enumerate(prompts, 1)], k=1)
    give_labels(study, "1", "safe")
    give_labels(study, "2", "toxic")
    judge(study, _4="toxic")
    released(study, out, train=True)
    rows = lines(out / "data/train.jsonl")
    assert [(r["id"], r["safety"], r["label_source"]) for r in rows] == [
        ("3", "safe", "model-labelled")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance_by": "colour"}, 'no column "colour"'),
        ({"leave_out": ["colour"]}, 'no column "colour"'),
        ({"train": True}, "Run a panel"),
        ({"validation": 6}, "smaller validation split"),
    ],
)
def test_options_that_do_not_fit_the_study(options, message, out):
    with pytest.raises(UserError, match=message):
        export(labelled_study(), out, **options)


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"similarity": 0.1}, {"url": "javascript:x"}, {"reasoning": True}]
)
def test_senseless_options(options):
    with pytest.raises(UserError, match=next(iter(options))):
        read_options(**options)
