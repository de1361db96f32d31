"""How well people agree, with any number of labels on each item.

Every coefficient is a function of a few sums over the items' patterns of votes. So one matrix
product gives those sums for all the resamples, whatever the number of items.
"""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from reports.stats.arrays import Floats, Ints
from reports.stats.estimate import Estimate, Z
from reports.stats.intervals import design_effect, share
from reports.stats.ratings import Ratings, Votes

RESAMPLES = 2000
MOST_UNITS = 1000  # Beyond this, random batches of items are resampled.
MOST_SINGLES = 0.1  # Of the labelled items.

NOMINAL = ["unanimous", "pairwise", "fleiss_kappa", "krippendorff_alpha", "gwet_ac1"]
ORDERED = ["alpha_ordinal", "alpha_interval"]


def agreement(ratings: Ratings) -> dict[str, Estimate]:
    """The measures in NOMINAL, and for a scale those in ORDERED, over the crowd's labels."""
    votes, scale = ratings.votes, ratings.scale
    names = NOMINAL if scale is None else NOMINAL + ORDERED
    paired = votes.voters[votes.pattern] > 1
    if not (n := int(paired.sum())):
        return dict.fromkeys(names, Estimate.missing(_why_no_pairs(ratings)))

    # Gwet's forms also learn the prevalence from items with a single label. Many such items are
    # another sample, perhaps of another kind, and would decide what agreement by chance is.
    if n < (1 - MOST_SINGLES) * ratings.labelled.sum():
        votes = replace(
            votes,
            counts=votes.counts * (votes.voters > 1)[:, None],
            voters=votes.voters * (votes.voters > 1),
        )
    frequency = np.bincount(votes.pattern)
    totals = (frequency * (votes.voters > 1)) @ votes.counts
    positions = [] if scale is None else [np.cumsum(totals) - totals / 2, scale]
    positions = [(one - one.mean()) / (one.std() or 1) for one in positions]
    terms = _terms(votes.counts, positions)
    values = _coefficients((frequency @ terms)[None], len(totals))
    usual = round(totals.sum() / n)
    sums = _resampled(
        terms, _terms(_pseudo_items(totals, usual), positions), votes, ratings.clusters
    )
    drawn = _coefficients(sums, len(totals))

    alike = (votes.counts.max(axis=1) == votes.voters)[votes.pattern][paired]
    clusters = ratings.clusters_of(paired)
    found = {"unanimous": share(int(alike.sum()), n, effect=design_effect(alike, clusters))}
    tail = _tail(n if clusters is None else len(np.unique(clusters)))
    for name, value, draws in zip(names[1:], values, drawn, strict=True):
        seen = frequency @ votes.counts if name in ("fleiss_kappa", "gwet_ac1") else totals
        if name != "pairwise" and np.count_nonzero(seen) < 2:
            found[name] = Estimate.missing("people gave only one of the answers", n)
        else:
            low, high = np.quantile(draws[np.isfinite(draws)], [tail, 1 - tail])
            found[name] = Estimate.of(value[0], low, min(high, 1), n)
    return found


def prevalence(ratings: Ratings) -> list[int]:
    """How many of the crowd's labels each option has."""
    votes = ratings.votes
    return [int(n) for n in np.bincount(votes.pattern) @ votes.counts]


def _why_no_pairs(ratings: Ratings) -> str:
    people = sum(len(rater.items) > 0 for rater in ratings.crowd)
    reasons = ["there are no human labels", "only one person has labelled"]
    return reasons[people] if people < 2 else "no item has labels from two people"


def _tail(units: int) -> float:
    """A little under 2.5%: resamples of few units spread too little, by about Student's t / z."""
    freedom = max(units - 1, 1)
    return NormalDist().cdf(-(Z + (Z**3 + Z) / (4 * freedom)) * (1 + 2 / freedom) ** 0.5)


def _terms(counts: Ints, positions: list[Floats]) -> Floats:
    """What an item with each pattern adds to the sums that `_coefficients` takes."""
    labels = counts.sum(axis=1)
    paired, others = labels > 1, np.maximum(labels - 1, 1)
    matches = (counts * (counts - 1)).sum(axis=1) / others
    pairable = counts * paired[:, None]
    columns = [counts / np.maximum(labels, 1)[:, None], pairable, paired, matches]
    columns.append(matches / np.maximum(labels, 1))
    for position in positions:
        first, second = pairable @ position, pairable @ position**2
        columns += [first, second, (labels * second - first**2) / others]
    return np.column_stack(columns)


def _coefficients(sums: Floats, classes: int) -> list[Floats]:
    """For each row of sums: pairwise agreement, κ, α, AC1, and α for each set of positions."""
    shares, totals = sums[:, :classes], sums[:, classes : 2 * classes]
    items, matches, agreeing, *moments = sums[:, 2 * classes :].T
    n = totals.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = agreeing / items
        chance = ((shares / shares.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        gwet = (1 - chance) / (classes - 1)
        found = [
            observed,
            (observed - chance) / (1 - chance),
            1 - (n - 1) * (n - matches) / (n**2 - (totals**2).sum(axis=1)),
            (observed - gwet) / (1 - gwet),
        ]
        for first, second, within in zip(moments[::3], moments[1::3], moments[2::3], strict=True):
            found.append(1 - (n - 1) * within / (n * second - first**2))
    return found


def _pseudo_items(totals: Ints, labels: int) -> Ints:
    """For each class a unanimous pattern, and one with a single dissenter.

    Without them, a sample that happens to lack agreement on a rare class looks certain of it.
    """
    classes = np.eye(len(totals), dtype=np.int64)
    if np.count_nonzero(totals) > 1:
        classes = classes[totals > 0]
    return np.vstack([labels * classes, (labels - 1) * classes + np.roll(classes, -1, axis=0)])


def _resampled(terms: Floats, pseudo: Floats, votes: Votes, clusters: Ints | None) -> Floats:
    """The sums under Dirichlet weights on the items, or clusters, and on two pseudo-items."""
    chance = np.random.default_rng(0)
    rated = votes.voters[votes.pattern] > 0
    pattern = votes.pattern[rated]
    if clusters is None and len(terms) <= MOST_UNITS:
        shapes = np.bincount(pattern, minlength=len(terms)).astype(float)
    else:
        unit = np.arange(len(pattern)) if clusters is None else clusters[rated]
        unit = np.unique(unit, return_inverse=True)[1]
        batch = chance.permutation(int(unit.max()) + 1)[unit] % MOST_UNITS
        terms = np.column_stack([np.bincount(batch, term[pattern]) for term in terms.T.copy()])
        shapes = np.ones(len(terms))
    shapes = np.concatenate([shapes, np.full(len(pseudo), 2 / len(pseudo))])
    weights = chance.standard_gamma(shapes, (RESAMPLES, len(shapes)))
    # α depends on the number of items, which must not vary with the weights.
    weights *= shapes.sum() / weights.sum(axis=1, keepdims=True)
    sums: Floats = weights @ np.vstack([terms, pseudo])
    return sums
