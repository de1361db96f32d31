"""Small changes to the rubric `prompt-safety`."""

from annotate.rubric import Rubric
from annotate.versions.revising import update_rubric

SEVERITY = {"key": "severity", "text": "How bad is it?", "options": ["mild", "grave"]}


def revise(study, change, earlier_answers="stand"):
    """`change` edits the rubric's data in place."""
    study.refresh_from_db()
    change(data := study.rubric.asked.as_data())
    assert update_rubric(
        study, Rubric.model_validate(data), earlier_answers=earlier_answers, by=None
    )


def add_option(data):
    data["questions"][0]["options"].append({"key": "unsure"})


def add_question(question):
    return lambda data: data["questions"].append(question)


def new_guidelines(data):
    data["guidelines"] += "\n\nSatire is safe."
