"""A report as JSON. `docs/statistics.md` lists the keys."""

from typing import Any

from reports import scope
from reports.figures import Figures
from reports.findings import findings
from reports.sections.groups import MOST_PEOPLE
from reports.sections.methods import paragraph
from reports.sections.raters import FAILED_NAME
from reports.stats.agreement import prevalence
from reports.stats.alt_test import AltTest
from reports.stats.analysis import Analysis
from reports.stats.arrays import Floats, Ints
from reports.stats.calibration import Calibration
from reports.stats.decisions import PairedTest
from reports.stats.estimate import Estimate
from reports.stats.scores import Score

Json = dict[str, Any]


def report_json(figures: Figures) -> Json:
    analysis, classes = figures.analysis, figures.classes
    names, found = classes.names, findings(figures)
    data = {
        "items": analysis.ratings.size,
        "question": classes.question.key,
        "option": classes.ticked or None,
        "options": names,
        "merged": classes.merges,
        "positive": None if figures.positive is None else names[figures.positive],
        "reference": figures.view.reference,
        "with_reference": analysis.referenced,
        "simulated": figures.simulated,
        "warnings": figures.warnings,
        "conditions": scope.conditions_json(figures),
        "findings": [str(finding) for finding in found],
        "samples": [{**one.sample._asdict()} for one in found if one.sample],
        "agreement": analysis.agreement,
        "prevalence": dict(zip(names, prevalence(analysis.ratings), strict=True)),
        "raters": {name: _rater(figures, score) for name, score in analysis.scores.items()},
        "held_out": _held_out(figures),
        "pairwise_kappa": [
            {"raters": list(pair), "kappa": kappa}
            for pair, kappa in analysis.pairwise_kappa.items()
        ],
        "mcnemar": [_paired_test(test) for test in analysis.paired_tests],
        "ensemble_against_members": [_paired_test(test) for test in analysis.ensemble_tests],
        "second_look": analysis.second_look and _paired_test(analysis.second_look),
        "population": {**_population(figures, analysis), "notes": figures.population_notes},
        "questions": {
            title: {
                "agreement": one.agreement,
                "accuracy": {name: score.accuracy for name, score in one.models.items()},
            }
            for title, one in figures.questions.items()
        },
        "by": _by(figures) if figures.view.by else None,
        "methods": paragraph(figures),
    }
    return {key: _plain(value) for key, value in data.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.as_json()
    if isinstance(value, dict):
        return {key: inner if type(inner) is int else _plain(inner) for key, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def _score(figures: Figures, score: Score) -> Json:
    data: Json = {
        "kind": score.rater.kind,
        "rated": len(score.rater.items),
        "failed": score.failed,
        "failure_rate": score.failure_rate,
        "accuracy": score.accuracy,
        "accuracy_answered": score.accuracy_answered,
        "balanced_accuracy": score.balanced_accuracy,
        "cohen_kappa": score.cohen_kappa,
    }
    if score.scale is not None:
        data["weighted_kappa"] = score.weighted_kappa
    if figures.positive is not None:
        data["rates"] = score.binary_rates(figures.positive)
    return data


def _by_class(names: list[str], score: Score) -> Json:
    columns = [*names, FAILED_NAME] if score.rater.kind != "human" else names

    def by_name(table: Ints | Floats) -> Json:
        rows = zip(names, table.round().astype(int).tolist(), strict=True)
        return {name: dict(zip(columns, row, strict=False)) for name, row in rows}

    return {
        "confusion": by_name(score.confusion),
        "confusion_seen": by_name(score.counts),
        "classes": {name: one._asdict() for name, one in zip(names, score.classes, strict=True)},
    }


def _rater(figures: Figures, score: Score) -> Json:
    analysis, names, name = figures.analysis, figures.classes.names, score.rater.name
    data = _score(figures, score) | _by_class(names, score) | {"alt_test": None}
    data |= scope.versions_json(figures.judgements.versions).get(name, {})
    if score.rater.kind == "human":
        data["expert"] = not score.rater.votes
    else:
        data["in_prompt"] = len(figures.quoted(score.rater))
        calibration = figures.calibrations.get(name)
        data["confidence"] = calibration and _confidence(calibration)
    if analysis.independent:
        data["independent"] = _score(figures, analysis.independent.scores[name])
    if one := analysis.replacements.get(name):
        constant = None if one.test.undefined else names[one.constant]
        data["alt_test"] = {
            **_alt_test(one.test),
            "result": one.result,
            "people": {
                c.human: {"n": c.n, "advantage": c.advantage, "p": c.p} for c in one.test.people
            },
            "baseline": {"answer": constant, **_alt_test(one.baseline)},
        }
    if profile := analysis.profiles.get(name):
        data["dawid_skene"] = {
            "accuracy": profile.accuracy,
            "recall": dict(zip(names, profile.recall, strict=True)),
            "towards": names[profile.towards],
            "excess": profile.excess,
        }
    return data


def _held_out(figures: Figures) -> Json | None:
    tuning, analysis = figures.judgements.tuning, figures.held_out or figures.analysis
    if not tuning.part:
        return None
    raters = {
        name: _score(figures, score) | {"in_prompt": len(figures.quoted(score.rater, analysis))}
        for name, score in analysis.models.items()
        if score.n
    }
    return {"versions_scored": tuning.versions_scored, "raters": raters}


def _confidence(calibration: Calibration) -> Json:
    return {
        "overall": calibration.overall._asdict(),
        "bands": [band._asdict() for band in calibration.bands],
        "kept": [band._asdict() for band in calibration.kept],
    }


def _alt_test(test: AltTest) -> Json:
    return {
        key: getattr(test, key) for key in ("winning_rate", "advantage", "epsilon", "undefined")
    }


def _paired_test(test: PairedTest) -> Json:
    raters = {"first": test.first, "second": test.second}
    found = {key: getattr(test.result, key) for key in ("only_first", "only_second", "difference")}
    return {**raters, **found, "p": test.result.p, "p_corrected": test.p, "better": test.winner}


def _population(figures: Figures, analysis: Analysis) -> Json:
    population, ratings, margin = analysis.population, analysis.ratings, figures.view.margin
    return {
        "sampled": population.sampled,
        "unsettled": population.unsettled,
        "uncovered": ratings.design.uncovered,
        "stratified_by": population.stratified_by,
        "margin": margin,
        "classes": {
            name: {
                "corrected": population.corrected[code],
                "human_only": population.human_only[code],
                "covered": population.covered[code],
                "like_these": population.like_these[code],
                "raw": {rater: rates[code] for rater, rates in population.raw.items()},
                "more_items": (more := population.more_items(code, margin)),
                "more_labels": more and figures.labels_for(more),
            }
            for code, name in enumerate(ratings.options)
        },
        "accuracy": population.accuracy,
    }


def _by(figures: Figures) -> Json:
    with_people = len(figures.analysis.people) <= MOST_PEOPLE
    groups = {
        value: {
            "items": group.ratings.size,
            "agreement": group.agreement,
            "raters": {
                name: _score(figures, score) | _by_class(figures.classes.names, score)
                for name, score in (group.scores if with_people else group.models).items()
            },
            "population": _population(figures, group),
        }
        for value, group in figures.groups.items()
    }
    return {"column": figures.view.by, "groups": groups}
