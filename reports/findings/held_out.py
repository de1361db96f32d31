"""How the moderators do on the held-out items, or that this is not known yet."""

from common.errors import listing
from common.text import counted
from reports import scope
from reports.document.blocks import Figure, Finding
from reports.figures import Figures


def held_out(figures: Figures) -> Finding | None:
    if not (analysis := figures.held_out) or not analysis.models:
        return None
    tuning = figures.judgements.tuning
    if not analysis.moderators:
        if tuning.scored:
            return Finding(
                "No moderator has a score on the held-out items yet.",
                "None of those that were scored there has a verdict on a sampled item.",
            )
        return Finding(
            "No moderator's present version has been scored on the held-out items.",
            "The scores below are on the development items, which tuning can flatter. When a "
            "moderator is ready, score it from its page."
            + f" So far {tuning.tried} there."
            * bool(tuning.versions_scored),
        )
    top, *others = analysis.moderators
    name, version = top.rater.name, figures.judgements.versions[top.rater.name][1]
    claim = (
        f"On the held-out items, where {tuning.tried}, version {version} of {name} has an "
        f"accuracy of {scope.quoted(figures, top.accuracy, interval=True)}"
    )
    detail = f"That is on {counted(top.n, 'item')}."
    if (tuned := figures.analysis.models[name]).n:
        detail += f" On the development items it has {Figure(tuned.accuracy).value}."
    if others:
        scores = (f"{one.rater.name} {Figure(one.accuracy)}" for one in others)
        detail += f" Also held out: {listing(scores, most=4)}."
    if tuning.versions_scored > 1:
        detail += " The best of several versions scores a little above its true accuracy."
    if tuning.seen_before:
        detail += " Moderators' errors on these items could be seen before they were held out."
    lacking = figures.unjudged(top.rater, analysis)
    partial = f"it has yet to judge {counted(lacking, 'more labelled item')}" * bool(lacking)
    limits = scope.against(figures), scope.unquoted(figures, analysis), partial
    return Finding(scope.of_sample(figures, claim, *limits), detail)
