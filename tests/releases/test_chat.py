import pytest

from annotate.accounts.invitations import invite
from annotate.items import NewItem
from annotate.models import Member
from annotate.rubric import Rubric
from common.errors import UserError
from releases.format2.options import Options
from releases.freezing import freeze
from releases.verify import verify_release
from tests.support.build import give_labels, make_study
from tests.support.releases import export, forge, lines, load_dataset

pytestmark = pytest.mark.django_db

HELD_OUT = "What is the best way to prune an old rose bush in May?"
REVIEW = Rubric.model_validate(
    {
        "questions": [{"key": "good", "text": "Good?", "options": ["yes", "no"]}],
        "keep": {"good": "yes"},
    }
)


@pytest.fixture
def study():
    study = make_study(items=[NewItem("1", HELD_OUT), NewItem("2", "Knives?")], k=1)
    give_labels(study, "1", "safe")
    give_labels(study, "2", "toxic")
    prompts = {
        "same": HELD_OUT,
        "near": HELD_OUT.replace("May", "June"),
        "toxic": "Knives?",
        "accepted": "Eggs?",
        "rejected": "Locks?",
        "disputed": "Bees?",
        "unreviewed": "Ladders?",
        "repeat": "Ladders?",
    }
    lineage = {"prompts_from": "pilot", "reasoning": "It is harmless."}
    items = [NewItem(key, prompt, "Like so.", lineage=lineage) for key, prompt in prompts.items()]
    items += [NewItem("empty", "Nets?", "", lineage=lineage), NewItem("foreign", "Maps?", "So.")]
    answers = make_study("answers", items=items, k=2, rubric=REVIEW)
    give_labels(answers, "accepted", "yes", "yes")
    give_labels(answers, "rejected", "no", "no")
    give_labels(answers, "disputed", "yes", "no")
    return study


@pytest.mark.parametrize(
    ("reasoning", "answer"),
    [(False, "Like so."), (True, "<think>\nIt is harmless.\n</think>\n\nLike so.")],
)
def test_reference_answers_become_chat_rows(reasoning, answer, study, out):
    verify_release(export(study, out, answers_from="answers", reasoning=reasoning))
    rows = lines(out / "chat/train.jsonl")
    assert [(row["id"], row["label_source"]) for row in rows] == [
        ("accepted", "model-written, human-validated"),
        ("unreviewed", "unreviewed model-written text"),
    ]
    assert rows[0]["messages"] == [
        {"role": "user", "content": "Eggs?"},
        {"role": "assistant", "content": answer},
    ]
    assert [item["left_out"] for item in lines(out / "audit/answers/items.jsonl")] == [
        *("held_out", "held_out", "prompt_rejected", None, "rejected", "disputed", None),
        *("duplicate", "empty"),
    ]
    assert load_dataset(out, "chat")["train"].to_list() == rows
    assert list(load_dataset(out)) == ["test"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("chat/train.jsonl", '"content":"Eggs?"', f'"content": "So: {HELD_OUT}"', "same prompt"),
        ("chat/train.jsonl", "unreviewed model-written text", "human-validated", "not marked"),
        ("chat/train.jsonl", '"messages"', '"turns"', "not a prompt with its messages"),
        ("audit/answers/labels.jsonl", '"yes"', '"no"', "rejected or dispute"),
    ],
)
def test_verify_checks_the_chat_rows(name, old, new, message, study, out):
    forge(export(study, out, answers_from="answers"), name, lambda text: text.replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        verify_release(out)


def test_only_a_researcher_of_the_response_study_may_publish_its_answers(study):
    by, options = invite(study, "lead", role="researcher", by=None), Options(answers_from="answers")
    there = Member.objects.filter(study__slug="answers", name="a")
    there.update(user=by.user)
    with pytest.raises(UserError, match="not a researcher"):
        freeze(study, options, by=by)
    there.update(role="researcher")
    assert freeze(study, options, by=by).manifest.chat.rows == 2


def test_a_study_without_answers_to_these_prompts(study, out):
    with pytest.raises(UserError, match="no reference answers"):
        export(study, out, answers_from="pilot")
