"""The versions that have been scored on the held-out items."""

from reports.document.blocks import Cell, Figure, Section, Table
from reports.figures import Figures


def section(figures: Figures) -> Section | None:
    if not (analysis := figures.held_out) or not analysis.moderators:
        return None
    versions, tuning = figures.judgements.versions, figures.judgements.tuning
    rows: list[list[Cell]] = [
        [
            name,
            versions[name][1] if name in versions else "–",
            score.n,
            Figure(score.accuracy),
            Figure(score.balanced_accuracy),
            Figure(score.cohen_kappa, "coefficient"),
            Figure(figures.analysis.models[name].accuracy),
        ]
        for name, score in analysis.models.items()
        if score.n
    ]
    columns = ["Moderator", "Version", "Items", "Accuracy", "Balanced accuracy", "Cohen's κ"]
    table = Table(
        "held-out",
        "Scores on the held-out items",
        [*columns, "Development accuracy"],
        rows,
        f"Unlike the other tables, this one is on the held-out items, where {tuning.tried}.",
    )
    return Section("held-out-items", "Held-out items", [table])
