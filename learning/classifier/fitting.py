"""Logistic regression, with its settings and its calibration chosen by cross-validation."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from learning.classifier.features import Matrix
from reports.stats.arrays import Floats, Ints

FOLDS = 5
ALL = FOLDS  # The number of the fit to every item. Each of the others leaves one fold out.

_UNSEEN = -20.0  # The score of a class that a fit has no item of.
# C is the inverse of the penalty, "discriminant" weighs `_discriminant`, and the others weigh a
# group of columns. Each starts at its first value. They are tried one after another, each with the
# best of those before it.
_SETTINGS = {
    "prompt": (0.3, 1.0),
    "encoder": (1.0, 0.3, 2.0),
    "C": (100.0, 10.0, 1.0),
    "discriminant": (0.0, 0.5, 1.0),
}


class Head(NamedTuple):
    """The fits for one question."""

    weights: Floats  # Fits × classes × columns, the last of which is the intercept.
    settings: dict[str, float]

    def chances(self, rows: Matrix, fits: Ints) -> Floats:
        """Of each class for each row, by the fit that `fits` names for it."""
        found: Floats = softmax(_scores(self.weights, rows, fits), axis=1)
        return found


class _Trial(NamedTuple):
    loss: float
    sharpness: float
    weights: Floats
    settings: dict[str, float]


def fit_head(
    rows: Matrix,
    groups: Sequence[str],
    answers: Ints,
    folds: Ints,
    tell: Callable[[], None] = lambda: None,
) -> Head:
    """`answers` are classes from 0, `groups` has one entry a column, and `folds` one a row."""
    vector = np.flatnonzero(np.array(groups) == "encoder")

    def fitted(settings: dict[str, float], chosen: Ints) -> Floats:
        tell()
        scale = np.array([settings.get(group, 1.0) for group in groups])
        scaled = rows[chosen] @ sparse.diags(scale)
        weights = _regression(scaled, answers[chosen], answers.max() + 1, settings["C"])
        unscaled: Floats = weights * np.append(scale, 1)
        if say := settings.get("discriminant"):
            unscaled += say * _discriminant(rows[chosen], vector, answers[chosen], unscaled)
        return unscaled

    def tried(settings: dict[str, float]) -> _Trial:
        weights = np.array([fitted(settings, np.flatnonzero(folds != n)) for n in range(FOLDS)])
        return _Trial(*_calibrated(_scores(weights, rows, folds), answers), weights, settings)

    usable = {*groups, "C", *(["discriminant"] if len(vector) else [])}
    choices = {name: its for name, its in _SETTINGS.items() if name in usable}
    if "response" not in groups:  # Then the prompt is what the others are weighed against.
        choices.pop("prompt", None)
    best = tried({name: values[0] for name, values in choices.items()})
    for name, values in choices.items():
        others = [tried(best.settings | {name: value}) for value in values[1:]]
        best = min([best, *others], key=lambda trial: trial.loss)
    whole = fitted(best.settings, np.arange(len(answers)))
    weights = best.sharpness * np.concatenate([best.weights, [whole]])
    return Head(weights.round(4), best.settings | {"sharpness": round(best.sharpness, 4)})


def _regression(rows: Matrix, answers: Ints, classes: int, strength: float) -> Floats:
    weights = np.zeros((classes, rows.shape[1] + 1))
    weights[:, -1] = _UNSEEN
    if len(seen := np.unique(answers)) == 1:
        weights[seen, -1] = 0
        return weights
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=strength, solver="newton-cg", max_iter=30).fit(rows, answers)
    weights[seen] = _weights_of(model)
    return weights


def _discriminant(rows: Matrix, columns: Ints, answers: Ints, beside: Floats) -> Floats:
    """Weights from the classes' mean vectors, whose scores spread as far as those of `beside`.

    With few items a class, they err in other places than a regression, and the sum errs less.
    """
    weights, seen = np.zeros_like(beside), np.unique(answers)
    if not 1 < len(seen) < len(answers):
        return weights
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A class of one item.
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
        model.fit(rows[:, columns].toarray(), answers)
    weights[np.ix_(seen, np.append(columns, -1))] = _weights_of(model)
    own, wanted = ((rows @ one[seen, :-1].T + one[seen, -1]).std() for one in (weights, beside))
    return weights * float(wanted / own if own else 0)


def _weights_of(model: LogisticRegression | LinearDiscriminantAnalysis) -> Floats:
    """A row for each class. They add up to zero, which changes no class's chance."""
    found: Floats = np.column_stack([model.coef_, model.intercept_])
    if len(found) == 1:  # Of two classes, scikit-learn gives the second one's weights alone.
        found = np.concatenate([np.zeros_like(found), found])
    centred: Floats = found - found.mean(axis=0)
    return centred


def _scores(weights: Floats, rows: Matrix, fits: Ints) -> Floats:
    scores = np.zeros((rows.shape[0], weights.shape[1]))
    for fit in np.unique(fits):
        scores[fits == fit] = rows[fits == fit] @ weights[fit, :, :-1].T + weights[fit, :, -1]
    return scores


def _calibrated(scores: Floats, answers: Ints) -> tuple[float, float]:
    """The least log loss that a common factor of the scores gives, and that factor.

    As in Platt's scaling, each answer is taken for a little less than certain. Otherwise a few
    items without an error would make every confidence 1.
    """
    items, classes = scores.shape
    targets = (items * np.eye(classes)[answers] + 1) / (items + classes)

    def loss(factor: float) -> float:
        # The floor keeps an item of a class that its fit never saw from deciding the factor.
        logs = np.maximum(log_softmax(factor * scores, axis=1), -np.log(100 * items))
        return float(-(targets * logs).sum() / items)

    best = minimize_scalar(loss, bounds=(0.01, 10), method="bounded")
    return float(best.fun), float(best.x)
