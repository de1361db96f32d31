"""Sequential audits: a likelihood-ratio test without replacement, looked at after every row.

If more rows are wrong than the target allows, the ratio is expected never to grow, so it reaches
20 at most one time in twenty, however long one waits (Ville's inequality).
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from pydantic import Field

from releases.format1.manifest import AuditSummary
from reports.stats.exact import RISK, tolerated

ROWS_AT_MOST = 25  # Divided by the target: 500 rows for 5%.
_ENOUGH = float(1 / RISK)


class SequentialAudit(AuditSummary):
    """Its `size` is the number of rows that it needs, given the errors so far."""

    most_rows: int = Field(ge=1, le=10**6)
    unused: int = Field(0, ge=0)  # Rows that were answered beyond `size`, before a correction.
    error_places: list[int] = []  # In the seed's order, from 0. Empty unless it passed or failed.


class Course(NamedTuple):
    rows: int
    passes: bool


def most_rows(*, population: int, target: float) -> int:
    return min(population, math.ceil(ROWS_AT_MOST / target))


def course(error_places: Collection[int], *, population: int, target: float, most: int) -> Course:
    """Where the audit ends, if just these rows are wrong.

    It fails at the error after which not even faultless rows could pass it in time.
    """
    limit, wrong = tolerated(population, target), set(error_places)

    def passes_at(rows: int, errors: int, ratio: float, wrong: set[int]) -> Course:
        while errors <= limit:
            # With the second condition, the target is met even if all the other rows are wrong.
            if rows and (ratio >= _ENOUGH or errors + population - rows <= limit):
                return Course(rows, True)
            if rows == most:
                break
            if_bad = (limit + 1 - errors) / (population - rows)
            if_good = min((errors + 0.5) / (rows + 50), 0.6 * if_bad)
            if rows in wrong:
                ratio, errors = ratio * if_good / if_bad, errors + 1
                if not passes_at(rows + 1, errors, ratio, set()).passes:
                    return Course(rows + 1, False)
            elif if_bad < 1:
                ratio *= (1 - if_good) / (1 - if_bad)
            rows += 1
        return Course(rows, False)

    return passes_at(0, 0, 1.0, wrong)


def with_outcome(audit: SequentialAudit, error_places: Collection[int]) -> SequentialAudit:
    """The outcome of a finished audit. A failed one bounds nothing, as its errors ended it."""
    rows, passes = course(
        error_places, population=audit.population, target=audit.target, most=audit.most_rows
    )
    places = sorted({place for place in error_places if 0 <= place < rows})
    outcome = {
        "size": rows,
        "state": "passed" if passes else "failed",
        "errors": len(places),
        "error_places": places,
        "most_wrong": tolerated(audit.population, audit.target) if passes else None,
    }
    return audit.model_copy(update=outcome)
