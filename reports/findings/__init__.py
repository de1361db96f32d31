"""The report's opening sentences, made from its figures."""

from reports.document.blocks import Finding
from reports.figures import Figures
from reports.findings.held_out import held_out
from reports.findings.labels import agreement, enough
from reports.findings.moderators import best, ensemble, failures, replacement
from reports.findings.whole_set import whole_set


def findings(figures: Figures) -> list[Finding]:
    parts = [whole_set, held_out, best, failures, replacement, agreement, ensemble, enough]
    if not figures.analysis.moderators:
        parts = [whole_set, held_out, agreement, best]
    return [finding for part in parts if (finding := part(figures))]
