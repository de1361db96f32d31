"""What a report's figures are about, in words that go with them wherever they are quoted."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from common.errors import listing
from common.text import counted
from reports.document.blocks import Figure, number
from reports.document.files import variant_of
from reports.figures import ASSUMED_RANDOM, FEW_UNKNOWN, Figures
from reports.stats.analysis import Analysis
from reports.stats.estimate import Estimate
from reports.view import View

PROVISO = "if the labelled items were chosen at random"


def of_answers(figures: Figures, claim: str, *more: str) -> str:
    """A headline, with whatever makes its figure another than that of the plain report."""
    classes, parts = figures.classes, []
    if classes.ticked:
        parts.append(f"whether “{classes.ticked}” is ticked")
    elif classes.question != figures.judgements.rubric.with_options[0]:
        parts.append(f"on the question “{classes.question.key}”")
    parts += [f"with {' and '.join(keys)} merged" for keys in classes.merges.values()]
    parts += [f"only {figures.selection}"] if figures.selection else []
    said = "; ".join([*parts, *filter(None, more)])
    return f"{claim} ({said})." if said else f"{claim}."


def of_sample(figures: Figures, claim: str, *more: str) -> str:
    """The same, for a headline that rests on the sample's weights."""
    narrowed = f"on {covered(figures)}" * figures.is_narrowed
    return of_answers(figures, claim, *more, narrowed, proviso(figures))


def of_moderators(figures: Figures, claim: str, *more: str) -> str:
    """The same, for one that rests on the items that moderators may be scored on."""
    return of_sample(figures, claim, figures.judgements.tuning.on_part, *more, unquoted(figures))


def of_scores(figures: Figures, claim: str) -> str:
    """The same, for one that rests on the chosen reference too."""
    return of_moderators(figures, claim, against(figures))


def against(figures: Figures) -> str:
    return f"against {figures.against}" * (figures.view.reference != "humans")


def unquoted(figures: Figures, analysis: Analysis | None = None) -> str:
    scores = (analysis or figures.analysis).models.values()
    items = {n for one in scores if one.n for n in figures.quoted(one.rater, analysis).tolist()}
    return f"without {counted(len(items), 'item')} shown in a prompt" if items else ""


def proviso(figures: Figures) -> str:
    assumed = ASSUMED_RANDOM in figures.sample_notes and figures.analysis.reference.design.is_random
    return PROVISO * assumed


def covered(figures: Figures) -> str:
    """The items that the moderators' scores speak for."""
    reference = figures.analysis.reference
    design = reference.design
    items = counted(design.size - design.uncovered, "item")
    if not design.uncovered:
        return f"all {items}"
    if design.is_random:
        return f"the {items} that the sample covers"
    return f"the {items} that {reference.rater.name if reference.rater else 'people'} judged"


def moderator_version(model: str, version: int) -> str:
    return f"{model or 'imported'}, version {version}"


def conditions(figures: Figures) -> str:
    classes, versions = figures.classes, figures.judgements.versions
    said = [f"Question: {classes.title}."]
    said += [f"Merged: {' and '.join(keys)} as {name}." for name, keys in classes.merges.items()]
    said += [f"Selection: {figures.selection}."] if figures.selection else []
    said += [f"Reference: {figures.against}.", f"Weights: {_weights(figures)}."]
    if limits := ", ".join(filter(None, [figures.judgements.tuning.on_part, unquoted(figures)])):
        said.append(f"Moderators are scored {limits}.")
    if versions:
        named = (f"{name} ({moderator_version(*its)})" for name, its in versions.items())
        said.append(f"Moderators: {listing(named, most=12)}.")
    return " ".join(said)


def _weights(figures: Figures) -> str:
    design = figures.analysis.reference.design
    if not design.sampled.any():
        return "none"
    if not design.is_random:
        return f"none, on {covered(figures)}"
    sample = f"{int(design.sampled.sum()):,} sampled items for {covered(figures)}"
    assumed = ", assumed to be random" * (ASSUMED_RANDOM in figures.sample_notes)
    return f"{'equal' if design.is_even else 'by chance of being drawn'}, {sample}{assumed}"


def conditions_json(figures: Figures) -> dict[str, Any]:
    design = figures.analysis.reference.design
    return {
        "text": conditions(figures),
        "selection": figures.selection or None,
        "part": figures.judgements.tuning.part or None,
        "weighted": not design.is_even,
        "covered": design.size - design.uncovered,
        "picked_by_hand": figures.analysis.picked_by_hand,
        "moderators": versions_json(figures.judgements.versions),
    }


def versions_json(versions: Mapping[str, tuple[str, int]]) -> dict[str, Any]:
    return {name: {"model": model or None, "version": n} for name, (model, n) in versions.items()}


def variant(figures: Figures) -> str:
    usual, first = asdict(View()), figures.judgements.rubric.with_options[0].key
    chosen = {name: x for name, x in asdict(figures.view).items() if x != usual[name]}
    chosen.pop("by", None)  # It changes no figure, and its tables have keys of their own.
    if chosen.get("question") == first:
        del chosen["question"]
    return variant_of({"selection": figures.selection, **chosen})


def quoted(figures: Figures, estimate: Estimate, *, interval: bool) -> str:
    """A figure for a headline. Where many sampled items lack answers, it may be anywhere."""
    if figures.analysis.population.unknown > FEW_UNKNOWN:
        return f"between {number(estimate.low or 0)} and {number(estimate.high or 0)}"
    return str(Figure(estimate)) if interval else Figure(estimate).value
