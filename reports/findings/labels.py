"""How well people agree, and whether there are enough labels."""

import math
from dataclasses import replace

from common.text import counted
from reports import scope
from reports.document.blocks import Figure, Finding, SamplePlan, number
from reports.figures import Figures
from reports.findings.plans import ROUGH, amount, with_plan
from reports.stats.estimate import Estimate
from reports.stats.population import more_needed

RELIABLE, TENTATIVE = 0.8, 0.667  # Krippendorff's thresholds for α.
ROUGH_RECALL = 0.1
FOR_EACH_VERDICT = 100  # So many items of a class give its recall to within that.
MOST_CLASSES = 6  # Among more, some are always rare.


def agreement(figures: Figures) -> Finding:
    measures = figures.analysis.agreement
    alpha = measures.get("alpha_ordinal", measures["krippendorff_alpha"])
    unanimous, kind = measures["unanimous"], "ordinal " if "alpha_ordinal" in measures else ""
    detail = f"Krippendorff's {kind}α is {Figure(alpha, 'coefficient')}."
    if unanimous.value is not None:
        detail += f" They all agree on {number(unanimous.value)} of {counted(unanimous.n, 'item')}."
    if alpha.value is None or alpha.low is None or alpha.high is None:
        return Finding("Agreement among people cannot be measured yet.", detail)
    grade = ["poorly", "moderately", "well"][(alpha.value >= TENTATIVE) + (alpha.value >= RELIABLE)]
    claim = f"People agree {grade}"
    if alpha.low < TENTATIVE and alpha.high >= RELIABLE:
        claim = f"People seem to agree {grade}, but it is too early to say"
    elif alpha.value < TENTATIVE and (measures["gwet_ac1"].value or 0) >= RELIABLE:
        claim = "People agree on the common answer, but poorly on rare ones"
    analysis = figures.analysis
    partial = analysis.uneven or analysis.picked_by_hand or figures.is_narrowed
    among = f"on the {counted(alpha.n, 'item')} that they shared" if partial else ""
    return Finding(scope.of_answers(figures, claim, among), detail)


def enough(figures: Figures) -> Finding:
    """Of the best moderator's accuracy, and then of its recall of the rarest class."""
    analysis, margin = figures.analysis, figures.view.margin
    score, design = analysis.moderators[0], analysis.ratings.design
    accuracy, left = score.accuracy, design.size - int(design.sampled.sum())
    detail = f"The best accuracy is known to within ±{100 * accuracy.margin:.1f} points."
    settled = replace(score, extremes=[]).accuracy
    if accuracy.margin > max(1.2 * settled.margin, margin):
        open_ones = counted(len(analysis.reference.unsettled), "unsettled item")
        detail += f" Rulings on the {open_ones} would make that ±{100 * settled.margin:.1f}."
    plan, more, on = None, more_needed(settled, margin=margin), ""
    part = analysis.ratings.in_part
    scored = 1 if part is None else part.mean()  # The share of a new sample that would be scored.
    if design.is_random and settled.n < (items := round(scored * (design.size - design.uncovered))):
        # For these very items, each one that is judged leaves one fewer to guess at.
        narrower = settled.margin * math.sqrt(1 - settled.n / items)
        finite = Estimate.of(0, -narrower, narrower, settled.n)
        more, on = (
            min(more_needed(finite, margin=margin, items=items) or 0, left),
            " for these items",
        )
    if more:
        more = min(math.ceil(more / scored), left) if on else math.ceil(more / scored)
        labels = counted(figures.labels_for(more), "more label")
        detail += (
            f" ±{100 * margin:g}{on} would take about {labels}, on {counted(more, 'item')}"
            + ("." if more <= left else ": more than are left.")
        )
        plan = _random_plan(figures, min(more, left), left)
    claim = "There are enough labels for these conclusions"
    if accuracy.margin > ROUGH:
        claim = "There are too few labels for firm conclusions"
    elif more or (accuracy.margin > margin and len(analysis.reference.unsettled)):
        claim = f"More {'labels' if more else 'rulings'} would sharpen these figures"
    elif accuracy.margin > margin:
        claim = "There are enough labels for conclusions about these items"
    if (code := _rare_class(figures)) is not None:
        recall, name = score.classes[code].recall, figures.classes.names[code]
        detail += f" Its recall of “{name}” rests on {counted(recall.n, 'item')}."
        if accuracy.margin <= ROUGH:
            claim = f"There are too few “{name}” items to say how well moderators find them"
            is_first = figures.classes.question == figures.judgements.rubric.with_options[0]
            if left and is_first and analysis.population.vote and not analysis.uneven:
                size = min(FOR_EACH_VERDICT * len(figures.classes.names), design.size)
                plan = SamplePlan(size, figures.labels_for(size), by_verdict=True)
                detail += f" A sample of {amount(plan)}, as many of each verdict, would have more."
    found = Finding(scope.of_scores(figures, claim), detail)
    # Where a part is not covered at all, the first finding offers the sample that comes first.
    return with_plan(figures, found, plan) if plan and not figures.is_narrowed else found


def _random_plan(figures: Figures, more: int, left: int) -> SamplePlan | None:
    """A new sample is drawn from all items, and some of those have their labels already."""
    if not more:
        return None
    items = figures.analysis.ratings.size
    return SamplePlan(min(math.ceil(more * items / left), items), figures.labels_for(more))


def _rare_class(figures: Figures) -> int | None:
    """The class whose recall is known least well, if that is only roughly."""
    score = replace(figures.analysis.moderators[0], extremes=[])
    if len(score.classes) > MOST_CLASSES:
        return None
    # A class that neither side has used may not occur at all, unless it is the only other one.
    margins = {
        code: one.recall.margin if one.recall.n else 0.5
        for code, one in enumerate(score.classes)
        if one.f1.n or len(score.classes) == 2
    }
    code = max(margins, key=margins.__getitem__)
    return code if margins[code] > ROUGH_RECALL else None
