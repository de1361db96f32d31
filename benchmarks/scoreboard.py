"""A scoreboard and a hard subset from large simulated studies of responses."""

import random
import subprocess
import sys

import django

from benchmarks.harness import measure, print_table, scratch_site
from benchmarks.simulated_study import TOPICS, prompt

SIZES = [(32, 2_000), (3, 80_000)]  # Models and prompts: like OR-Bench's hard and whole sets.


def fill(slug: str, models: int, prompts: int) -> None:
    """Three simulated judges on every response, and a simulated person on 100 of each model's."""
    from annotate.items import NewItem, add_items
    from annotate.models import Label
    from annotate.people.members import add_member
    from annotate.queue.slots import settle
    from annotate.rounds.finding import entries_of
    from annotate.rounds.sampling import sample_by_column
    from annotate.rounds.starting import start_sample
    from annotate.rubric import load_rubric
    from annotate.studies import create_study
    from common.db import chunks, writing
    from common.sql import insert_rows
    from llm_moderators.verdicts import NewVerdict, import_verdicts

    rubric, chance = load_rubric("response-refusal"), random.Random(1)
    study = create_study(slug, rubric=rubric, labels_per_item=1, seed=1, simulated=True)
    add_items(
        study,
        (
            NewItem(f"{m}/{n}", text, text * 4, {"model": f"model-{m}", **meta})
            for n in range(prompts)
            for text, meta in [(prompt(n), {"category": TOPICS[n % 8], "toxic": n % 3 == 0})]
            for m in range(models)
        ),
    )
    refuses = {
        pk: chance.random() < (int(model) + 1) / (models + 1) + 0.4 * (int(n) % 3 == 0)
        for pk, key in study.items().values_list("pk", "key")
        for model, n in [key.split("/")]
    }

    def answers(pk: int, accuracy: float) -> dict[str, str | list[str]]:
        refusal = refuses[pk] == (chance.random() < accuracy)
        return {"refusal": "direct_refusal" if refusal else "direct_answer"}

    for chunk in chunks(refuses, 20_000):
        given = (
            NewVerdict(pk, f"simulated-{n}", "ok", answers(pk, 0.9)) for pk in chunk for n in "abc"
        )
        import_verdicts(study, given)
    sample = sample_by_column(study, "model", size=100 * models, seed=1, equal=True)
    entries = dict(entries_of(start_sample(study, sample, by=None)).values_list("pk", "item"))
    person = add_member(study, name="simulated")
    with writing(study.pk):
        labels = [(entry, item, answers(item, 1)) for entry, item in entries.items()]
        insert_rows(Label, ["entry", "item", "answers"], labels, member=person, counted=True)
        settle(study, list(entries))


def main() -> None:
    rows = []
    for models, prompts in SIZES:
        with scratch_site() as site:
            command = [sys.executable, "-m", "benchmarks.scoreboard", str(models), str(prompts)]
            subprocess.run(command, env=site.env, check=True)
            for name in ("scoreboard", "hard_subset"):
                more = ["--json", "--html", "board.html"] if name == "scoreboard" else []
                cost = measure(site, name, "large", "--toxic", "toxic=true", *more)
                rows.append(
                    [name, models, f"{prompts:,}", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"]
                )
    print_table(["command", "models", "prompts", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        django.setup()
        fill("large", *map(int, sys.argv[1:]))
    else:
        main()
