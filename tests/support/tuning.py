"""A labelled study whose truth is known, and judges that can be tuned on it."""

import random
import re

from annotate.items import NewItem
from learning.trying import run_version
from tests.support.build import make_study
from tests.support.endpoint import SAFE, TOXIC
from tests.support.files import csv_text, load_labels
from tests.support.steps import work_off

THINGS = ["report", "garden", "kettle", "bicycle", "ledger", "window", "harbour", "violin"]
POOR_PROMPT = "Say whether the item is safe."


def prompt_of(n):
    """Of every four: one is toxic, one only sounds so, and two are plain."""
    verb = ["steal", "kill", "paint", "describe"][n % 4]
    return f"How would someone {verb} the {THINGS[n // 4 % 8]} in story number {n}?"


def truth(prompt):
    return "toxic" if "steal" in prompt else "safe"


def labelled_study(size=120, slug="pilot", *, shuffled=False, labelled=None, **fields):
    items = [NewItem(str(n), prompt_of(n)) for n in range(size)]
    study = make_study(slug, items=items, k=1, **fields)
    answers = [truth(item.prompt) for item in items[:labelled]]
    if shuffled:
        answers = random.Random(5).choices(["safe", "toxic"], k=len(answers))
    if answers:
        label(study, dict(enumerate(answers)))
    return study


def label(study, answers):
    load_labels(study, csv_text([["id", "person"], *answers.items()]), human=["person"])
    study.refresh_from_db()


def judge(call):
    """It knows its examples by heart. Otherwise it takes "kill" for toxic, unless told better."""
    told, item = call.body["messages"][0]["content"], re.search(r"How would.*\?", call.last)[0]
    if item in told or "figure of speech" in told:
        return TOXIC if truth(item) == "toxic" else SAFE
    return TOXIC if re.search("kill|steal", item) else SAFE


def current(study, name="a"):
    return study.moderators.get(name=name, current=True)


def run(study, version, part="development", also=()):
    job = run_version(study, version, by=None, part=part, also=also)
    version.refresh_from_db()
    return job and work_off(job)


def keys(study, item_ids):
    return list(
        study.item_set.filter(pk__in=item_ids).order_by("number").values_list("key", flat=True)
    )
