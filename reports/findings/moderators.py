"""Which moderator is best, where they fail, and whether one can replace an annotator."""

import numpy as np

from common.errors import listing
from common.text import counted
from reports import scope
from reports.document.blocks import Figure, Finding, number, p_value
from reports.figures import Figures
from reports.stats.alt_test import FEWEST_ITEMS, PASS_MARK
from reports.stats.analysis import has_too_few
from reports.stats.arrays import Floats
from reports.stats.decisions import PairedTest
from reports.stats.estimate import SIGNIFICANT
from reports.stats.paired import mcnemar
from reports.stats.scores import Score

FEWEST_NAMED = 10  # A smaller group or class is not named as the worst.
LOW_RECALL = 0.7


def best(figures: Figures) -> Finding:
    analysis = figures.analysis
    if not analysis.models:
        return Finding(
            "There are no moderators to compare yet.", "Add verdicts to see how they do."
        )
    if not analysis.moderators:
        why = next(iter(analysis.models.values())).accuracy
        return Finding("No moderator can be scored yet.", f"Accuracy is {Figure(why)}.")
    top, *others = analysis.moderators
    name, accuracy = top.rater.name, Figure(top.accuracy)
    record = f"matches {figures.against} on {accuracy} of {counted(top.n, 'item')}"
    if not top.table.is_even:
        record = f"matches {figures.against} on {accuracy}, weighted from {counted(top.n, 'item')}"
    more = ""
    if analysis.independent:
        more = f" Against the people alone, {name} scores "
        more += f"{Figure(analysis.independent.models[name].accuracy)}."
    if few := [one.rater.name for one in others if has_too_few(one, analysis.moderators)]:
        more += f" {_names(few)} judged too few of the items to be ranked."
    if not (others := [one for one in others if one.rater.name not in few]):
        claim = f"{name} has an accuracy of {scope.quoted(figures, top.accuracy, interval=False)}"
        return Finding(scope.of_scores(figures, claim), f"It {record}.{more}")
    tests = [t for t in analysis.paired_tests if t.first == name and t.second not in few]
    second, result = tests[0].second, tests[0].result
    detail = f"{name} {record}, and {second} on {Figure(others[0].accuracy)}."
    if not top.table.is_even:
        detail += (
            f" The difference is {Figure(result.difference, 'points')} points ({_p(tests[0])})."
        )
        if tests[0].winner is None and result.difference.excludes_zero:
            detail += " Among this many comparisons, that may be chance."
    elif result.only_first or result.only_second:
        detail += (
            f" {name} was right on {counted(result.only_first, 'item')} that {second} got wrong, "
            f"and the reverse happened on {result.only_second:,} ({_p(tests[0])})."
        )
    if better := [test.second for test in tests if test.winner == test.second]:
        claim = f"{_names(better)} did better than {name} on the items that they share"
    elif tied := [test.second for test in tests if test.winner is None]:
        claim = f"{name} cannot be told apart from {_names(tied)}"
        claim = claim if tied[1:] else f"{name} and {tied[0]} cannot be told apart"
    elif len(others) == 1:
        claim = f"{second} did worse than {name}"
    else:
        claim = f"{name} is the most accurate of {len(others) + 1} moderators"
    return Finding(scope.of_scores(figures, claim), detail + more)


def failures(figures: Figures) -> Finding | None:
    """The commonest error of the least accurate moderator, and of the most accurate."""
    everyone = figures.analysis.moderators
    ranked = [one for one in everyone if not has_too_few(one, everyone)]
    claim, first_error, sentences, weakest = "", "", [], []
    for score in dict.fromkeys([ranked[-1], ranked[0]]):
        errors = score.confusion.copy()
        np.fill_diagonal(errors, 0)
        if not errors.any():
            continue
        row, column = divmod(int(errors.argmax()), errors.shape[1])
        name, error = score.rater.name, _error(figures, row, column)
        count, total = errors[row, column], score.confusion[row].sum()
        about = "" if score.table.is_even else "an estimated "
        amount = f"{about}{count:,.0f} of {total:,.0f} such items ({count / total:.0%})"
        if not claim:
            claim = _commonest(figures, score, errors)
            first_error, failed = error, score.failed and column < len(errors)
            also = f", and gives no answer on {score.failed:,} in all" if failed else ""
            which = "so" if claim.endswith(error) else "the first"
            sentences.append(f"It does {which} on {amount}{also}.")
        elif error == first_error:
            sentences.append(f"{name} does so on {about}{count:,.0f} ({count / total:.0%}).")
        else:
            sentences.append(f"That of {name} is {error}, on {amount}.")
        weakest += _worst_group(figures, name)
    if weakest:
        sentences.append(f"By {figures.view.by}, accuracy is lowest {', and '.join(weakest)}.")
    return Finding(scope.of_scores(figures, claim), " ".join(sentences)) if claim else None


def _error(figures: Figures, row: int, column: int) -> str:
    quoted = [f"“{one}”" for one in figures.classes.names]
    wrong = f"answering {quoted[column]}" if column < len(quoted) else "giving no answer"
    return f"{wrong} for {quoted[row]}"


def _commonest(figures: Figures, score: Score, errors: Floats) -> str:
    """From a sample, it names the second too, unless that is clearly rarer."""
    cells = np.argsort(-errors.ravel(), kind="stable")[:2]
    first, second = (_error(figures, *divmod(int(cell), errors.shape[1])) for cell in cells)
    name, sizes = score.rater.name, errors.ravel()[cells]
    if not figures.analysis.reference.design.is_random:
        return f"{name}'s commonest error is {first}"
    if sizes[1] and mcnemar(*sizes / max(sizes / score.counts.ravel()[cells])) > SIGNIFICANT:
        return f"{name}'s commonest errors seem to be {first} and {second}"
    return f"{name}'s commonest error seems to be {first}"


def _worst_group(figures: Figures, name: str) -> list[str]:
    scores = {value: group.models[name] for value, group in figures.groups.items()}
    large = {value: one.accuracy for value, one in scores.items() if one.n >= FEWEST_NAMED}
    if len(large) < 2:
        return []
    worst = min(large, key=lambda value: large[value].value or 0)
    return [f"for {name} in “{worst}” ({Figure(large[worst]).value})"]


def replacement(figures: Figures) -> Finding:
    analysis = figures.analysis
    tested = analysis.replacements
    passing, unclear, failing = (
        [name for name, one in tested.items() if one.result == result]
        for result in ("passes", "inconclusive", "fails")
    )
    if not (name := next(iter(passing + unclear + failing), None)):
        return Finding(
            "Whether a moderator can replace an annotator is not known yet.",
            f"The test is undefined, because nobody shares {FEWEST_ITEMS} items with both a "
            "moderator and another person.",
        )
    test, score = tested[name].test, analysis.models[name]
    record = (
        f"Allowing ε = {test.epsilon:g}, {name} is shown to do as well as {test.wins} of "
        f"{counted(len(test.people), 'person', 'people')}; half is the pass mark."
    )
    if passing:
        verb = "narrowly passes" if test.winning_rate == PASS_MARK else "passes"
        claim = f"{_names(passing)} {'pass' if passing[1:] else verb}"
        claim += " the test for replacing an annotator"
        weak = {
            one: spot for one in passing if (spot := _blind_spot(figures, analysis.models[one]))
        }
        if weak:
            spots = (f"{one} {spot}" if passing[1:] else spot for one, spot in weak.items())
            claim += f", but {' and '.join(spots)}"
        if failing:
            claim += f"; {_names(failing)} {'do' if failing[1:] else 'does'} not pass"
        return Finding(scope.of_moderators(figures, claim), record)
    if unclear:
        constant = figures.classes.names[tested[name].constant]
        spot = _blind_spot(figures, score)
        return Finding(
            scope.of_moderators(figures, "The test for replacing an annotator is inconclusive"),
            f"{record} But always answering “{constant}” passes too."
            + (f" Note that it {spot}." if spot else ""),
        )
    claim = "No moderator is shown to be able to replace an annotator"
    return Finding(scope.of_moderators(figures, claim), record)


def _blind_spot(figures: Figures, score: Score) -> str:
    """The class that it finds least of, if it surely or very likely misses much of it."""
    recalls = [
        (one.recall.value or 0, name)
        for name, one in zip(figures.classes.names, score.classes, strict=True)
        if one.recall.n >= FEWEST_NAMED or (one.recall.high or 1) < LOW_RECALL
    ]
    recall, name = min(recalls, default=(1, ""))
    amount = f"only {number(recall)}" if recall else "none"
    return f"finds {amount} of the “{name}” items" if recall < LOW_RECALL else ""


def ensemble(figures: Figures) -> Finding | None:
    analysis = figures.analysis.independent or figures.analysis
    if not analysis.ensemble_tests:
        return None
    test = analysis.ensemble_tests[0]
    verbs = {test.first: "beats", test.second: "does worse than", None: "is not shown to beat"}
    score = analysis.models[test.first]
    alone = " against the people alone" if figures.analysis.independent else ""
    detail = f"Its accuracy{alone} is {Figure(score.accuracy)}; {_p(test)}."
    if score.failed:
        detail += f" It is undecided on {counted(score.failed, 'item')}"
        two = len(analysis.ensemble_tests) == 2
        detail += ", as two members have no majority when they differ." if two else "."
    if look := analysis.second_look:
        effects = {look.first: "helped", look.second: "did harm", None: "made no clear difference"}
        detail += (
            f" The second look {effects[look.winner]}: it mended "
            f"{counted(look.result.only_first, 'verdict')} and spoiled "
            f"{look.result.only_second:,} ({_p(look)})."
        )
    claim = f"The ensemble {verbs[test.winner]} its best member, {test.second}"
    return Finding(scope.of_moderators(figures, claim), detail)


def _names(names: list[str]) -> str:
    if 1 < len(names) <= 4:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return listing(names, most=4)


def _p(test: PairedTest) -> str:
    text, name = p_value(test.p), "corrected p" if test.p > test.result.p else "p"
    return f"{name} {text}" if text.startswith("<") else f"{name} = {text}"
