"""Starting any kind of round, for the page, the API and the `sample` command."""

import secrets
from collections.abc import Sequence

from annotate.models import Member, Round, Study
from annotate.rounds import sampling, starting
from annotate.rounds.finding import find_round
from common.errors import UserError


def start_round(
    study: Study,
    *,
    by: Member | None,
    size: int | None = None,
    seed: int | None = None,
    column: str = "",
    by_verdict: bool = False,
    equal: bool = False,
    expert_over: str = "",
    name: str = "",
    labels_per_item: int | None = None,
    people: Sequence[Member] = (),
    keep_main_open: bool = False,
) -> Round:
    if expert_over:
        if size or column or by_verdict:
            raise UserError("An expert's pass takes another round's items, so it draws no sample.")
        over = find_round(study, expert_over)
        return starting.start_expert_pass(
            over, people=people, by=by, name=name, labels_per_item=labels_per_item
        )
    if size is None:
        raise UserError("Give the sample's size.")
    if column and by_verdict:
        raise UserError("Stratify by a column or by the verdict, not by both.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    if by_verdict:
        from reports.verdict_sample import sample_by_verdict

        sample = sample_by_verdict(study, size=size, seed=seed, equal=equal)
    elif column:
        sample = sampling.sample_by_column(study, column, size=size, seed=seed, equal=equal)
    else:
        sample = sampling.random_sample(study, size=size, seed=seed)
    return starting.start_sample(
        study,
        sample,
        by=by,
        name=name,
        labels_per_item=labels_per_item,
        people=people,
        pause_main=not keep_main_open,
    )
