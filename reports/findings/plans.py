"""Saying which sample would settle a question."""

import math

from common.text import counted
from reports.document.blocks import Finding, SamplePlan
from reports.figures import Figures
from reports.stats.estimate import Z

ROUGH = 0.05  # A share that is known no better than ± this settles little.
SMALLEST = 30
UNCOVERED = ("study.covered=no",)


def size_to_cover(uncovered: int, items: int) -> int:
    """A sample of the uncovered items that leaves their part of any rate within ± ROUGH."""
    needed = 1 / (1 / uncovered + (2 * ROUGH * items / uncovered / Z) ** 2)
    return min(max(math.ceil(needed), SMALLEST), uncovered)


def amount(plan: SamplePlan) -> str:
    return f"{counted(plan.size, 'item')} ({counted(plan.labels, 'label')})"


def with_plan(figures: Figures, finding: Finding, plan: SamplePlan) -> Finding:
    """While one sample is being labelled, another is not offered."""
    if not figures.under_way:
        return finding._replace(sample=plan)
    said = f"{finding.detail} First let people finish the round “{figures.under_way}”."
    return finding._replace(detail=said)
