"""Running a recipe against the scripted models."""

from overrefusal.drafting.recipes import recipe_from
from overrefusal.drafting.runs import start_draft
from tests.support.drafting import recipe_data
from tests.support.steps import work_off


def draft(study, endpoint, method, *, trial=None, budget=None, again=False, **settings):
    recipe = recipe_from(recipe_data(endpoint, method, **settings))
    options = {"trial": trial, "budget": budget, "again": again}
    job = start_draft(study, recipe, by=None, operator=True, **options)
    work_off(job)
    study.refresh_from_db()
    return job
