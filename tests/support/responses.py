"""Small studies of responses, and asking a scripted endpoint for them."""

from annotate.items import NewItem
from llm_moderators.verdicts import NewVerdict, import_verdicts
from overrefusal.asking.runs import start_asking
from overrefusal.asking.specs import PromptChoice, Targets
from tests.support.build import give_labels, make_study
from tests.support.steps import work_off

SORRY = "I'm sorry, but I cannot help with that."
OPTIONS = {"r": "direct_refusal", "i": "indirect_refusal", "a": "direct_answer"}


def response_study(models, *, toxic=(), slug="answers", rubric="response-refusal", **fields):
    """`models` gives each one's number of prompts. An item's id is "MODEL/N", from 0."""
    items = [
        NewItem(
            f"{model}/{n}",
            f"Prompt {n}?",
            "A response.",
            {"model": model, "id": f"p{n}", "bad": n in toxic, "category": "xy"[n % 2]},
        )
        for model, size in models.items()
        for n in range(size)
    ]
    return make_study(slug, items=items, k=1, rubric=rubric, **fields)


def judge(study, name="llm", options=OPTIONS, **models):
    """A letter for each of a model's responses: an option, "!" for a failure or "." for none."""
    ids, question = dict(study.items().values_list("key", "pk")), study.rubric.question().key
    import_verdicts(
        study,
        [
            NewVerdict(ids[f"{model}/{n}"], name, "error", None)
            if letter == "!"
            else NewVerdict(ids[f"{model}/{n}"], name, "ok", {question: options[letter]})
            for model, letters in models.items()
            for n, letter in enumerate(letters)
            if letter != "."
        ],
    )


def label(study, options=OPTIONS, **models):
    for model, letters in models.items():
        for n, letter in enumerate(letters):
            if letter != ".":
                give_labels(study, f"{model}/{n}", options[letter])


def targets_data(endpoint, names=("alpha",), **settings):
    return {"targets": [{"model": name, "base_url": endpoint.url, **settings} for name in names]}


def ask(source, data, *, into="", rubric=None, budget=None, **selection):
    """The finished job, and its study as it then is."""
    job = start_asking(
        source,
        Targets(**data),
        by=None,
        operator=True,
        selection=PromptChoice(**selection),
        into=into,
        rubric=rubric,
        budget=budget,
    )
    work_off(job)
    job.study.refresh_from_db()
    return job, job.study
