"""The fast, numpy forms of the majority and the ensemble, held to the plain ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotate.majority import tally
from annotate.rubric import UNREAD, Rubric
from llm_moderators.ensemble import Ensemble
from overrefusal.scoring.rates import UNDECIDED, UNJUDGED
from overrefusal.scoring.responses import _majority
from reports.classes import Classes
from reports.judgements import Judgements, RaterAnswers
from reports.stats.ratings import ABSENT, FAILED, Rater, Votes
from reports.view import View

KEYS = ["a", "b", "c"]
RUBRIC = Rubric(questions=[{"key": "q", "text": "Which?", "options": KEYS}])
MULTIPLE = Rubric(questions=[{"key": "q", "text": "Which?", "type": "multiple", "options": KEYS}])


def ballots(vote, fewest=1):
    """A row for each of some items, with a vote from each of the same few voters."""
    rows = st.integers(fewest, 6).map(lambda n: st.lists(vote, min_size=n, max_size=n))
    return rows.flatmap(lambda row: st.lists(row, min_size=1, max_size=6))


def plain_majority(codes):
    votes = [{"q": KEYS[code]} if code >= 0 else None for code in codes if code != ABSENT]
    answer = tally(RUBRIC, votes).answers.get("q")
    return KEYS.index(answer) if answer else ABSENT


@given(ballots(st.sampled_from([0, 1, 2, FAILED, ABSENT])))
def test_the_reports_majority_with_and_without_each_voter(rows):
    everything = np.arange(len(rows))
    raters = [Rater("", "human", everything, codes).recoded(codes) for codes in np.array(rows).T]
    votes = Votes.of(raters, len(rows), len(KEYS))
    assert votes.majority().tolist() == [plain_majority(row) for row in rows]
    for n, rater in enumerate(raters):
        others = [rows[item][:n] + rows[item][n + 1 :] for item in rater.items]
        assert votes.majority_without(rater).tolist() == [plain_majority(row) for row in others]


@given(ballots(st.sampled_from([0, 1, UNDECIDED, UNJUDGED])))
def test_the_scoreboards_majority(rows):
    for row, found in zip(rows, _majority(np.array(rows).T), strict=True):
        plain = plain_majority([max(code, FAILED) for code in row])  # A gap is a missing vote.
        assert found == (UNJUDGED if {*row} == {UNJUDGED} else max(plain, UNDECIDED))


def judged(rubric, rows, kind, option=None, **settings):
    raters = [
        RaterAnswers(str(n), kind, {item: row[n] for item, row in enumerate(rows) if row[n] != {}})
        for n in range(len(rows[0]))
    ]
    classes = Classes.of(rubric, View(option=option))
    return Judgements(rubric, len(rows), raters, validated={}, **settings).ratings(classes), classes


@pytest.mark.parametrize("unanimous", [False, True])
@given(ballots(st.sampled_from([{}, *({"q": key} for key in KEYS)])))
def test_the_peoples_answer_in_a_file(unanimous, rows):
    ratings, classes = judged(RUBRIC, rows, "human", unanimous=unanimous)
    plain = [tally(RUBRIC, [*filter(None, row)], unanimous=unanimous) for row in rows]
    assert ratings.validated.tolist() == [classes.code(one.answers) for one in plain]


@given(ballots(st.sampled_from([{}, None, {"q": UNREAD}, *({"q": key} for key in KEYS)]), 2))
def test_the_ensemble_in_a_file(rows):
    ratings, classes = judged(RUBRIC, rows, "moderator")
    ensemble = Ensemble(RUBRIC, {str(n): True for n in range(len(rows[0]))})
    for row, found in zip(rows, ratings.panel_vote.dense(len(rows)), strict=True):
        plain = ensemble.of({str(n): vote for n, vote in enumerate(row) if vote != {}})
        assert found == (max(classes.code(plain.answers), FAILED) if plain else ABSENT)


@settings(max_examples=50)
@given(ballots(st.sets(st.sampled_from(KEYS)).map(lambda ticks: {"q": sorted(ticks)}), 2))
def test_each_option_of_a_multiple_choice_follows_the_whole_answer(rows):
    for option in KEYS:
        ratings, classes = judged(MULTIPLE, rows, "moderator", option)
        for row, found in zip(rows, ratings.panel_vote.codes, strict=True):
            if (plain := tally(MULTIPLE, row)).settled:
                assert found == classes.code(plain.answers)
