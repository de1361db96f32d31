import itertools
import random

import pytest

from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.rounds.progress import progress_of
from common.errors import UserError
from releases import audits
from releases.archive import write_folder
from releases.audit_results import summarise
from releases.format2.options import Options
from releases.format2.sequential import course, most_rows
from releases.freezing import attach_audit, freeze
from releases.verify import verify_release
from tests.support.build import person, work_through
from tests.support.releases import audit_as, forge, labelled_study


def ends(places, population, target):
    most = most_rows(population=population, target=target)
    return course(places, population=population, target=target, most=most)


@pytest.mark.parametrize(("population", "target"), [(12, 0.25), (20, 0.1), (16, 0.3), (30, 0.05)])
def test_of_all_orders_of_a_split_that_just_misses_at_most_one_in_twenty_passes(population, target):
    orders = list(itertools.combinations(range(population), int(population * target) + 1))
    assert 20 * sum(ends(places, population, target).passes for places in orders) <= len(orders)


def test_a_split_with_few_errors_passes_nearly_always():
    chance = random.Random(0)
    assert ends([], 1000, 0.05) == (64, True)
    assert sum(ends(chance.sample(range(1000), 10), 1000, 0.05).passes for _ in range(300)) >= 297


@pytest.fixture
def audit(db):
    release = freeze(labelled_study(60), Options(), by=None)
    return audits.start_audit(release, target=0.2, by=None, sequential=True)


def card_of(audit, out):
    write_folder(attach_audit(audit, by=None), out)
    verify_release(out)
    return (out / "README.md").read_text()


def test_an_error_asks_for_more_rows_and_nobody_gets_a_row_that_is_not_needed(audit, out):
    clean, auditor = summarise(audit).size, person(audit.study, "auditor")
    assert progress_of(audit.round).items == clean == ends([], 60, 0.2).rows
    audit_as(auditor, "safe", None)
    assert len(work_through(auditor)) + 2 == ends([1], 60, 0.2).rows > clean
    assert not isinstance(next_item(person(audit.study, "other")), Offer)
    card = card_of(audit, out)
    assert "The audit passed" in card and "at most 12 rows (20%)" in card and "sequential" in card
    forge(out, "manifest.json", lambda text: text.replace("[\n        1\n", "[\n        0\n"))
    with pytest.raises(UserError, match=r"manifest.json has them|does not follow from its counts"):
        verify_release(out)


def test_correcting_a_slip_takes_the_further_rows_back(audit):
    clean, auditor = summarise(audit).size, person(audit.study, "auditor")
    [slip] = audit_as(auditor, "toxic")
    assert summarise(audit).size > clean
    submit_label(auditor, slip.assignment_id, answers={"safety": "safe"})
    assert len(work_through(auditor)) + 1 == clean and summarise(audit).state == "passed"


def test_the_card_tells_of_rows_that_a_late_correction_made_needless(audit, out):
    clean, auditor = summarise(audit).size, person(audit.study, "auditor")
    [slip] = audit_as(auditor, "toxic")
    beyond = len(work_through(auditor)) + 1 - clean
    submit_label(auditor, slip.assignment_id, answers={"safety": "safe"})
    assert f"had answered {beyond} rows beyond that point" in card_of(audit, out)


def test_rows_count_in_the_seeds_order_whatever_order_they_come_in(audit):
    slow = next_item(person(audit.study, "slow"))
    work_through(person(audit.study, "quick"))
    assert summarise(audit).state == "unfinished"
    submit_label(person(audit.study, "slow"), slow.assignment_id, answers={"safety": "toxic"})
    assert work_through(person(audit.study, "slow")) and summarise(audit).error_places == [0]


def test_a_hopeless_audit_fails_early_and_claims_no_bound(audit, out):
    assert len(work_through(person(audit.study, "auditor"), lambda key: "toxic")) <= 13
    card = card_of(audit, out)
    assert "The audit failed" in card and "It gives no bound" in card


def test_it_takes_no_allowance_for_errors(audit):
    with pytest.raises(UserError, match="its own room"):
        audits.plan_audit(audit.release, target=0.2, errors=1, sequential=True)
