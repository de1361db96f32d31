"""What an auditor found for one item, and what an audit's findings come to."""

from annotate.majority import contradict
from annotate.questions.base import Answers
from annotate.rubric import Rubric
from releases.format1.bound import most_wrong
from releases.format1.manifest import AuditSummary, Record
from reports.stats.exact import tolerated

SAMPLE = "audit/sample.jsonl"


class Check(Record):
    """A line of `audit/sample.jsonl`."""

    id: str
    skipped: bool = False
    rater: str | None = None
    answers: Answers | None = None
    had_ruled: bool = False  # The auditor ruled on it after the audit began, and so was not blind.
    insider: bool = False  # A researcher or an adjudicator.

    def is_error(self, rubric: Rubric, released: Answers) -> bool:
        if self.skipped or self.had_ruled or self.answers is None:
            return True
        return contradict(rubric, released, self.answers)


def with_outcome(audit: AuditSummary, errors: int) -> AuditSummary:
    """The outcome of a finished audit."""
    wrong = most_wrong(population=audit.population, size=audit.size, errors=errors)
    state = "passed" if wrong <= tolerated(audit.population, audit.target) else "failed"
    return audit.model_copy(update={"state": state, "errors": errors, "most_wrong": wrong})
