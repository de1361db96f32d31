"""What people would say of all items, as far as the sample speaks for them."""

from common.text import counted
from reports import scope
from reports.document.blocks import Figure, Finding, SamplePlan
from reports.figures import ASSUMED_RANDOM, FEW_UNCOVERED, SELECTED_BY_LABELS, Figures
from reports.findings.plans import UNCOVERED, amount, size_to_cover, with_plan


def whole_set(figures: Figures) -> Finding | None:
    ratings, population = figures.analysis.ratings, figures.analysis.population
    design = ratings.design
    if population.is_census or not population.sampled or SELECTED_BY_LABELS in figures.sample_notes:
        return None
    if design.uncovered <= FEW_UNCOVERED * design.size:
        return _estimate(figures, narrowed=False)
    size = size_to_cover(design.uncovered, design.size)
    plan = SamplePlan(size, figures.labels_for(size), UNCOVERED)
    rest = (
        f"No random sample covers the other {design.uncovered:,}. A sample of "
        f"{amount(plan)} from those would give an estimate for all."
    )
    if design.is_random:
        found = _estimate(figures, narrowed=True)
        return with_plan(figures, found._replace(detail=f"{found.detail} {rest}"), plan)
    headline = f"There is no estimate for all {design.size:,} items yet"
    judged = f"The answers on {counted(population.sampled, 'item')} speak only for those."
    judged = " ".join([judged, *figures.sample_notes])
    return with_plan(
        figures, Finding(scope.of_answers(figures, headline), f"{judged} {rest}"), plan
    )


def _estimate(figures: Figures, *, narrowed: bool) -> Finding:
    ratings, population = figures.analysis.ratings, figures.analysis.population
    design, rates = ratings.design, population.covered if narrowed else population.corrected
    code = figures.positive
    if code is None:
        code = max(range(len(rates)), key=lambda n: rates[n].value or 0)
    items = f"all {design.size:,} items"
    if narrowed:
        items = f"the {design.size - design.uncovered:,} items that the sample covers"
    detail = f"That is estimated from the {population.sampled:,} that they judged."
    if voter := population.stratified_by:
        detail += f" Uncorrected, {voter} gives {Figure(population.raw[voter][code]).value}"
        detail += " of all that it judged." if narrowed else "."
    if population.unsettled:
        detail += f" The interval allows for {counted(population.unsettled, 'unsettled item')}."
    assumed = ASSUMED_RANDOM in figures.sample_notes
    if len(figures.sample_notes) > assumed:
        detail += " “The whole set” says what the estimate assumes."
    share = scope.quoted(figures, rates[code], interval=True)
    claim = f"People would call {share} of {items} “{ratings.options[code]}”"
    return Finding(scope.of_answers(figures, claim, scope.PROVISO * assumed), detail)
