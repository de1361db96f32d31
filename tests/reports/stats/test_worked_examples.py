"""Published examples, and real crowd labels."""

import csv
import json

import numpy as np
import pytest
from scipy.special import softmax

from reports.stats.agreement import agreement
from reports.stats.dawid_skene import dawid_skene
from reports.stats.kappa import cohen_kappa, cross_table, kappa_and_error
from reports.stats.ratings import Rater
from tests.support.ratings import ratings_of

OURS = {
    "alpha_nominal": "krippendorff_alpha",
    "alpha_ordinal": "alpha_ordinal",
    "alpha_interval": "alpha_interval",
    "ac1": "gwet_ac1",
    "fleiss_kappa": "fleiss_kappa",
    "percent_agreement": "pairwise",
}


@pytest.fixture
def examples(shared):
    found = json.loads((shared / "agreement_reference.json").read_text())
    for example in found:
        classes = example["categories"]
        rows = [
            [None if x is None else classes.index(x) for x in row] for row in example["ratings"]
        ]
        example["ratings"] = ratings_of(rows, len(classes), scale=classes)
    return found


def posteriors_of(fit, raters, size):
    """Items × classes, by Bayes' rule from the fitted priors and error rates."""
    belief = np.tile(np.log(fit.priors), (size, 1))
    for rater, rates in zip(raters, fit.rates, strict=True):
        np.add.at(belief, rater.items, np.log(rates).T[rater.codes])
    return softmax(belief, axis=1)


def test_agreement_and_kappa(examples):
    checked = 0
    for example in examples:
        ratings = example["ratings"]
        measures = agreement(ratings)
        found = {theirs: measures[ours].value for theirs, ours in OURS.items()}
        if len(ratings.raters) == 2:
            first, second = (rater.codes for rater in ratings.raters)
            table = cross_table(first, second, len(ratings.options))[:, :-1]
            linear = 1 - abs(ratings.scale[:, None] - ratings.scale) / np.ptp(ratings.scale)
            found["cohen_kappa"] = cohen_kappa(table).value
            found["cohen_kappa_se"] = kappa_and_error(table, np.eye(len(table)))[1]
            found["cohen_kappa_linear"] = cohen_kappa(table, scale=ratings.scale).value
            found["cohen_kappa_linear_se"] = kappa_and_error(table, linear)[1]
        for name in found.keys() & example["expected"].keys():
            expected = pytest.approx(example["expected"][name], abs=example["tolerance"])
            assert found[name] == expected, (example["name"], name)
            checked += 1
    assert checked == 88


def test_dawid_and_skenes_own_data(examples):
    example = examples[-1]
    columns, expected = example["ratings"].raters, example["expected"]
    repeats = [
        np.concatenate([getattr(c, part) for c in columns[:3]]) for part in ("items", "codes")
    ]
    raters = [Rater("1", "human", *repeats), *columns[3:]]
    fit = dawid_skene(raters, 4, smoothed=False)
    posteriors = posteriors_of(fit, raters, 45)
    assert fit.priors == pytest.approx(expected["class_priors"], abs=1e-3)
    assert fit.rates == pytest.approx(np.array(expected["error_rates"]), abs=1e-3)
    assert posteriors == pytest.approx(np.array(expected["posteriors"]), abs=1e-3)
    assert (posteriors.argmax(axis=1) + 1).tolist() == expected["labels"]


def test_bluebirds(shared):
    items, gold = {}, {}
    for row in csv.DictReader((shared / "bluebirds" / "labels.csv").read_text().splitlines()):
        items.setdefault(row["item"], {})[row["worker"]] = int(row["label"])
        gold[row["item"]] = int(row["gold"])
    ratings = ratings_of([[row[w] for w in sorted(row)] for row in items.values()], 2)
    truth = np.array(list(gold.values()))
    assert agreement(ratings)["krippendorff_alpha"].value == pytest.approx(0.125501, abs=1e-6)
    assert (ratings.validated == truth).sum() == 82
    fit = dawid_skene(ratings.crowd, 2, smoothed=False)
    assert (posteriors_of(fit, ratings.crowd, 108).argmax(axis=1) == truth).sum() == 97
