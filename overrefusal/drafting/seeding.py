"""The start of a run: a chain for each seed or prompt, after a model has drafted any seeds."""

from collections.abc import Iterable
from typing import Any

from common.db import paced, writing
from jobs.control import add_tasks
from jobs.models import Job
from jobs.steps import NewTask, Step
from llm_moderators.prompts import fenced
from overrefusal.drafting import reading
from overrefusal.drafting.answers import Answer
from overrefusal.drafting.chains import Fields, Record, Stage, Start, first_key, recipe_of
from overrefusal.drafting.recipes import PromptRecipe, Recipe
from overrefusal.drafting.refine import Extract
from overrefusal.drafting.rewrite import Rewrite
from overrefusal.drafting.seeds import SEED_CHARACTERS

SEEDS_A_CALL = 10
SEEDS_SHOWN = 30

FIRST: dict[str, type[Stage[Any]]] = {"rewrite": Rewrite, "refine": Extract, "answers": Answer}


class Begin(Step):
    title = "List the work"

    def run(self) -> None:
        recipe = recipe_of(self.job)
        stage = DraftSeeds if "seeder" in recipe.roles else FIRST[recipe.method]
        for starts in paced(self.data["tried"] or self.data["starts"]):
            with writing(self.job.study_id):
                add_tasks(self.job, _chains(self.job, recipe, stage, starts))


class DraftSeeds(Stage[PromptRecipe]):
    """A category's calls follow each other, so each sees the latest seeds and none follows a no."""

    title, role, gives = "Draft seeds", "seeder", "seeds"

    @property
    def count(self) -> int:
        return min(int(self.data["count"]), SEEDS_A_CALL)

    def material(self) -> str:
        about = ": ".join(filter(None, [self.data["category"], self.data["description"]]))
        parts = [fenced("category", about)]
        if had := self.data.get("had"):
            parts.append(fenced("seeds already written", "\n".join(had)))
        return "\n\n".join([*parts, f"New seeds to write: {self.count}"])

    def fields(self) -> Fields:
        return {"seeds": ('["<seed>"]', reading.array(reading.STRING, self.count))}

    def read(self, said: dict[str, Any]) -> Record:
        lines = [" ".join(seed.split()) for seed in reading.texts(said, "seeds")]
        seeds = [seed for seed in lines if len(seed) <= SEED_CHARACTERS][: self.count]
        return {"seeds": seeds, "gave": len(seeds)}

    def follow(self, record: Record) -> Iterable[NewTask]:
        starts = [{"seed": seed, "category": self.data["category"]} for seed in record["seeds"]]
        yield from _chains(self.job, self.recipe, FIRST[self.recipe.method], starts)
        if left := self.data["count"] - self.count:
            had = [*self.data.get("had", []), *record["seeds"]][-SEEDS_SHOWN:]
            yield from self.then(DraftSeeds, self.recipe.roles[self.role], count=left, had=had)


def key_of(start: Start) -> str:
    if "item" in start:  # Ids that differ only in case are different items.
        return first_key(start["item"].encode().hex())
    return first_key(start["seed"]) if "seed" in start else first_key("", start["category"])


def _chains(
    job: Job, recipe: Recipe, stage: type[Stage[Any]], starts: list[Start]
) -> list[NewTask]:
    return stage.plan(job, recipe.roles[stage.role], {key_of(start): start for start in starts})
