"""A report: one view of some judgements, as data and as a document. It needs no Django."""

from html import escape
from typing import Any

from common.text import counted
from llm_moderators.prompt_keys import HELD_OUT
from reports import scope
from reports.document.blocks import Document
from reports.document.html import html_file
from reports.figures import Figures
from reports.findings import findings
from reports.report_json import report_json
from reports.sections import (
    agreement,
    confidence,
    decisions,
    groups,
    held_out,
    methods,
    overview,
    raters,
    whole_set,
)
from reports.sections.raters import CellLink


class Report(Figures):
    def as_json(self) -> dict[str, Any]:
        return report_json(self)

    def document(self, link: CellLink | None = None) -> Document:
        """With `link`, the cells of the confusion matrices lead to their items."""
        ratings = self.analysis.ratings
        people = sum(len(rater.items) > 0 for rater in ratings.humans)
        moderators = sum(rater.kind == "moderator" for rater in ratings.models)
        facts = [
            self.classes.question.text
            + (f" ({self.classes.ticked})" if self.classes.ticked else ""),
            counted(ratings.size, "item"),
            counted(people, "person", "people"),
            counted(moderators, "moderator"),
            "ranges are 95% intervals",
        ]
        sampled = self.analysis.ratings.design.is_random
        sections = [
            whole_set.section(self) if sampled else None,
            held_out.section(self),
            raters.moderators(self, None if self.judgements.tuning.part == HELD_OUT else link),
            confidence.section(self),
            decisions.section(self),
            groups.section(self),
            agreement.section(self),
            raters.people(self, link),
            None if sampled else whole_set.section(self),
            methods.section(self),
        ]
        return Document(
            self.title,
            " · ".join(filter(None, facts)),
            findings(self),
            [section for section in sections if section],
            self.warnings,
            overview.charts(self),
            "simulated raters" if self.simulated else "",
            scope.conditions(self),
            scope.variant(self),
        )

    def html(self) -> str:
        """One file that needs no other."""
        return html_file(self.document())

    def __repr__(self) -> str:
        return "\n".join([*self.warnings, *map(str, findings(self))])

    def _repr_html_(self) -> str:
        """For notebooks. The frame keeps the report's styles and the notebook's apart."""
        return f'<iframe srcdoc="{escape(self.html())}" width="100%" height="720"></iframe>'
