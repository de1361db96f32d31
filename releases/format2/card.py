"""The Hugging Face card, written from the manifest and the rubric's versions alone."""

from collections.abc import Iterator, Mapping

from annotate.rubric import Rubric
from releases.format1 import card as format1
from releases.format1.card import table, text
from releases.format1.croissant import croissant
from releases.format1.manifest import percent
from releases.format1.wording import STATISTICS, asked, figure
from releases.format2 import certificate, history_card, tasks, wording
from releases.format2.licences import hub_licence
from releases.format2.manifest import Manifest
from releases.format2.mix import MIX
from releases.format2.rows import COUNTS
from releases.format2.sequential import SequentialAudit


def described(manifest: Manifest, rubric: Rubric, rubrics: Mapping[int, Rubric]) -> dict[str, str]:
    """The files that only restate the manifest."""
    history = manifest.history
    *choice, _ = format1.choice(manifest)
    body = [
        *format1.opening(manifest),
        *_triage(manifest),
        *_audits(manifest),
        *format1.protocol(manifest, rubric),
        text(wording.early_stops(manifest)),
        *([] if history.is_plain else history_card.section(history, rubric, rubrics)),
        *choice,
        text(wording.choice(manifest)),
        *_shares(manifest),
        *_agreement(manifest),
        *_moderators(manifest),
        *_tasks(manifest),
        *_mix(manifest),
        *format1.closing(manifest, format1.HOLDS | COUNTS),
    ]
    front = format1.front_matter(manifest) | hub_licence(manifest.options.licence)
    return {
        "README.md": format1.markdown(front, body),
        "croissant.json": croissant(
            manifest, [*wording.triage_result(manifest), *wording.audit_result(manifest)]
        ),
    }


def _tasks(manifest: Manifest) -> Iterator[str]:
    if not manifest.tasks:
        return
    yield "## Evaluating a model"
    yield "`tasks/` has the test split as a task for each of three tools. From this folder:"
    yield tasks.commands(manifest.study, manifest.tasks)
    if judge := manifest.tasks.judge:
        yield text(judge.sentences())


def _mix(manifest: Manifest) -> Iterator[str]:
    if not (mix := manifest.mix):
        return
    yield "## Training mix"
    yield text([*mix.sentences(), f"Rows were drawn with the seed {manifest.options.seed}."])
    yield table(
        ["File", "SHA-256"], [("The general data", mix.sha256), ("The mix", mix.blend.sha256)]
    )
    if mix.published:
        yield f"It is in `{MIX}`. Its general rows were not reviewed, and keep their own licence."
    else:
        yield "It is not published. `juryroom finetune --mix FILE` makes it again from that file."


def _triage(manifest: Manifest) -> Iterator[str]:
    if not manifest.triages:
        return
    yield "## Certificate" if manifest.certificate else "## Triage"
    yield text(wording.triage_result(manifest))
    if (found := manifest.certificate) and found.model_labelled:
        yield text(certificate.method(found, manifest.triages[found.attempt - 1]))
        yield (
            "A certified row has its bound in `label_source`. `audit/triage.jsonl` has the order "
            "and the sample."
        )
    if len(manifest.triages) > 1 or not found:
        yield table(
            ["Triage", "Target", "Answers of", "Outcome"],
            [(a.number, percent(a.target), a.judges, a.state) for a in manifest.triages],
        )


def _audits(manifest: Manifest) -> Iterator[str]:
    yield "## Audit"
    yield text(wording.audit_result(manifest))
    bounded = [audit for audit in manifest.audits_of_rows if audit.most_wrong is not None]
    if any(isinstance(audit, SequentialAudit) for audit in bounded):
        yield (
            "Each audit's rule for stopping was fixed beforehand, and its bound allows for that. "
            "Auditors had neither labelled nor ruled on their items, or on copies of them. The "
            "bound is on disagreement with these auditors, not with other people or the truth."
        )
    elif bounded:
        yield (
            "Each sample's size was fixed beforehand, and auditors had neither labelled nor ruled "
            "on their items, or on copies of them. The bound is exact (hypergeometric). It is on "
            "disagreement with these auditors, not with other people or the truth."
        )
    if manifest.audits:
        yield "Every audit of this study up to this version:"
        names = ["Audit", "Version", "These rows", "Split"]
        yield table(
            [*names, "Target", "Checked", "Errors", "Bound", "Outcome"],
            [
                (
                    *(a.number, a.release, "yes" if a in manifest.audits_of_rows else "no"),
                    *(a.split, a.target_text, f"{a.done:,} of {a.size:,}"),
                    *("–" if a.errors is None else a.errors, a.bound_text, a.state),
                )
                for a in manifest.audits
            ],
        )


def _shares(manifest: Manifest) -> Iterator[str]:
    if manifest.shares:
        yield "## The whole set"
        intervals = "The 95% intervals are for these very items, and allow for unsettled ones."
        notes = manifest.sample_notes
        yield text([wording.scope(manifest), intervals, *notes])
        rows = [(asked(row), row.answer, figure(row.share)) for row in manifest.shares]
        yield table(["Question", "Answer", "Share"], rows)


def _agreement(manifest: Manifest) -> Iterator[str]:
    yield "## Agreement among the raters"
    rows = [
        (asked(row), title, figure(row.figures[name]))
        for row in manifest.agreement
        for name, title in STATISTICS.items()
        if row.figures[name].n
    ]
    if not rows:
        yield "No item has labels from two raters, so agreement is not known."
        return
    yield (
        "On the items with two or more labels, released or not, unweighted and before any ruling, "
        "with 95% intervals."
    )
    yield table(["Question", "Statistic", "Value"], rows)


def _part(manifest: Manifest) -> Iterator[str]:
    if manifest.scored_on == "held-out":
        yield (
            "Moderators are scored on the held-out items alone. Versions that had been scored "
            f"there by this release, these included: {manifest.versions_scored}."
        )
    elif manifest.scored_on:
        yield "These are development items, on which the moderators may have been tuned."


def _moderators(manifest: Manifest) -> Iterator[str]:
    yield "## Moderators against the raters"
    if not manifest.comparison:
        yield "No moderator judged this study."
        return
    yield text(
        [
            "Against the ruling, else the raters' majority.",
            wording.scope(manifest),
            *_part(manifest),
            "The 95% intervals are for items like these. Accuracy counts a failed verdict as "
            "wrong; κ is over the answered items. Failures are counted on all items.",
        ]
    )
    answered = wording.answered_questions(manifest)
    yield table(
        ["Question", "Moderator", "Accuracy", "Cohen's κ", "Failed", "Model"],
        [
            (
                *(asked(row), row.moderator, figure(row.accuracy), figure(row.cohen_kappa)),
                *(row.failed, wording.judge(manifest.judges.get(row.moderator))),
            )
            for row in manifest.comparison
            if asked(row) in answered
        ],
    )
