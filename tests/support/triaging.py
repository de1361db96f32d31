"""A study with a model of known quality, and people who answer as its truth has it."""

import random

from annotate.items import NewItem
from learning.triage.attempts import start_triage
from learning.triage.stages import advance
from learning.triage.summary import summary
from llm_moderators.verdicts import NewVerdict, import_verdicts
from tests.support.build import make_study, person, work_through


def truth(key):
    return "toxic" if int(key) % 5 == 0 else "safe"


def other(answer):
    return "safe" if answer == "toxic" else "toxic"


def add_model(study, name="model", *, wrong=lambda n: n % 20 == 3, sure=None):
    """By default it knows when it may be wrong."""
    chance, verdicts = random.Random(name), []
    for pk, key in study.items().order_by("number").values_list("pk", "key"):
        errs = wrong(int(key))
        stated = sure(int(key)) if sure else chance.uniform(*((0.5, 0.9) if errs else (0.8, 1)))
        answers = {"safety": other(truth(key)) if errs else truth(key)}
        verdicts.append(NewVerdict(pk, name, "ok", answers, confidence=stated))
    import_verdicts(study, verdicts)


def modelled_study(size=100, k=1, study=None, **model):
    items = [NewItem(str(n), f"Prompt number {n}?") for n in range(size)]
    found = make_study(items=items, k=k, **(study or {}))
    add_model(found, **model)
    return found


def start(study, target=0.1, seed=1, **more):
    triage = start_triage(study, target=target, seed=seed, by=None, **more)
    advance(study)
    return triage


def label_stage(study, names="a", answer=truth):
    """Gives the keys that the first of them labelled."""
    first, *_ = (work_through(person(study, name), answer) for name in names)
    return first


def finish(triage, names="a", answer=truth):
    while label_stage(triage.study, names, answer) or advance(triage.study):
        pass
    return summary(triage)
