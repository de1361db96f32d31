"""Ratings for tests of the statistics."""

import numpy as np

from reports.stats.design import Design
from reports.stats.finite import FiniteSet
from reports.stats.ratings import Rater, Ratings, Votes


def rater(name, codes, kind="human"):
    """`codes` has one entry an item, None where it is not rated."""
    items = np.array([n for n, code in enumerate(codes) if code is not None], int)
    return Rater(name, kind, items, np.array([codes[n] for n in items], int))


def ratings_of(rows, classes, *, scale=None, moderators=(), clusters=None):
    """`rows` is items × people. Each moderator is a list of codes."""
    people = [rater(f"h{n}", column) for n, column in enumerate(zip(*rows, strict=True))]
    models = [rater(f"m{n}", codes, "moderator") for n, codes in enumerate(moderators)]
    return Ratings(
        [f"c{n}" for n in range(classes)],
        people + models,
        Votes.of(people, len(rows), classes).majority(),
        Design.known(np.ones(len(rows), bool)),
        None if scale is None else np.array(scale, float),
        None if clusters is None else np.array(clusters),
    )


def corrected_rate(verdicts, answers):
    """The share of True, from each item's verdict and the people's answer or None."""
    groups = np.unique(verdicts, return_inverse=True)[1]
    design = Design.simple(np.array([one is not None for one in answers]))
    return FiniteSet(design, groups).share(np.array([one for one in answers if one is not None]))
