"""A paragraph for a paper's methods, with this report's numbers."""

from common.text import counted
from reports import scope
from reports.document.blocks import Figure, Section
from reports.figures import Figures


def section(figures: Figures) -> Section:
    return Section("methods", "Methods", [paragraph(figures)])


def paragraph(figures: Figures) -> str:
    parts = [_labels, _scores, _tests, _population, _intervals]
    return " ".join(sentence for part in parts for sentence in part(figures))


def _labels(figures: Figures) -> list[str]:
    ratings, measures, classes = (
        figures.analysis.ratings,
        figures.analysis.agreement,
        figures.classes,
    )
    voters = ratings.all_votes.voters[ratings.all_votes.pattern][ratings.labelled]
    if not len(voters):
        return [f"None of the {counted(ratings.size, 'item')} has a label from an annotator."]
    people = len({rater.name for rater in (*ratings.crowd, *ratings.further) if len(rater.items)})
    each = f"{voters.min()} to {voters.max()}" if voters.min() < voters.max() else voters.min()
    found = [
        f"{counted(people, 'simulated annotator' if figures.simulated else 'annotator')} gave "
        f"{counted(int(voters.sum()), 'label')} to {len(voters):,} of "
        f"{counted(ratings.size, 'item')} ({each} an item), in "
        f"{counted(len(classes.names), 'class', 'classes')}."
    ]
    found += [
        f'We merged {" and ".join(keys)} into "{name}".' for name, keys in classes.merges.items()
    ]
    if further := sum(len(rater.items) for rater in ratings.further):
        found.append(
            "An item got no more labels once they could not change its answers. So agreement and "
            "the annotators' scores rest on the labels that every item got, and leave out "
            f"{counted(further, 'further label')}."
        )
    if experts := len(ratings.humans) - len(ratings.crowd):
        found.append(f"{counted(experts, 'expert')} labelled items separately.")
    alpha, kappa, ac1 = (
        Figure(measures[key], "coefficient")
        for key in ("krippendorff_alpha", "fleiss_kappa", "gwet_ac1")
    )
    if alpha.estimate.undefined:
        return [*found, f"Krippendorff's α was {alpha}."]
    ordinal = measures.get("alpha_ordinal")
    return [
        *found,
        f"Before adjudication, pairwise agreement was {Figure(measures['pairwise'])}, nominal "
        f"Krippendorff's α {alpha}, "
        + (f"ordinal α {Figure(ordinal, 'coefficient')}, " if ordinal else "")
        + f"Fleiss' κ {kappa} and Gwet's AC1 {ac1}.",
    ]


def _scores(figures: Figures) -> list[str]:
    analysis = figures.analysis
    if not analysis.moderators:
        return []
    rule = "unanimous answer" if figures.judgements.unanimous else "strict majority"
    reference = f"the adjudicated answer, or else the annotators' {rule}"
    if analysis.reference.rater:
        reference = f"the answers of {analysis.reference.rater.name}"
    elif analysis.independent:
        reference = "the strict majority of the annotators and the panel itself"
    versions = figures.judgements.versions.items()
    named = {name: f"{name} ({scope.moderator_version(*its)})" for name, its in versions}
    weights = []
    if not analysis.reference.design.is_even:
        weights = [
            "We weighted each item by the inverse of its chance of being sampled, so the scores "
            f"are estimates for {scope.covered(figures)}."
        ]
    elif figures.is_narrowed:
        weights = [f"The scores speak only for {scope.covered(figures)}."]
    limits = [*filter(None, [figures.judgements.tuning.on_part, scope.unquoted(figures)])]
    results = "; ".join(
        f"{named.get(name, name)} {Figure(score.accuracy)}, "
        f"κ {Figure(score.cohen_kappa, 'coefficient').value}"
        for name, score in analysis.models.items()
        if score.n
    )
    return [
        f"We scored {'simulated ' * figures.simulated}moderators against {reference} "
        f"({counted(analysis.scored_items, 'item')}), counting a failure or a tie as wrong.",
        *([f"We did so {', '.join(limits)}."] if limits else []),
        *weights,
        f"Accuracy, and Cohen's κ on the answered items, were: {results}.",
    ]


def _tests(figures: Figures) -> list[str]:
    analysis, found = figures.analysis, []
    if analysis.paired_tests:
        found.append("We compared moderators by McNemar's exact test, with Holm's correction.")
    if tested := {n: one for n, one in analysis.replacements.items() if not one.test.undefined}:
        rates = "; ".join(f"{name} {one.test.winning_rate:.2f}" for name, one in tested.items())
        baseline = max(one.baseline.winning_rate or 0 for one in tested.values())
        found.append(
            "In the alternative annotator test (Calderon, Reichart and Dror 2025; "
            f"ε = {figures.view.epsilon:g}, Benjamini–Yekutieli at 0.05), the winning rates were: "
            f"{rates}; a constant answer {baseline:.2f}."
        )
    return found


def _population(figures: Figures) -> list[str]:
    population = figures.analysis.population
    if not population.sampled or not figures.analysis.ratings.design.is_random:
        return []
    vote = population.stratified_by
    return [
        f"We estimated class rates over all items from human answers on {population.sampled:,}, "
        + (f"post-stratified by the verdict of {vote} and " if vote else "")
        + "corrected for the finite number of items.",
        *figures.population_notes,
    ]


def _intervals(figures: Figures) -> list[str]:
    ratings = figures.analysis.ratings
    shares = "Wilson's" if ratings.design.is_even else "a weighted form of Wilson's"
    said = [
        f"Ranges are 95% intervals: {shares} for shares, and a Bayesian bootstrap for agreement."
    ]
    if ratings.clusters is not None:
        said.append("Agreement, scores and McNemar's tests allow for items that share a prompt.")
    return said
