"""A release's claims as plain sentences, for its card, its metadata, its page and the terminal."""

from typing import Protocol

from common.text import counted
from releases.format1.manifest import Figure, Manifest

SIMULATED = "This study's raters are simulated. No figure here describes real people or models."
STATISTICS = {
    "unanimous": "Unanimous",
    "pairwise": "Pairwise",
    "fleiss_kappa": "Fleiss' κ",
    "krippendorff_alpha": "Krippendorff's α",
    "gwet_ac1": "Gwet's AC1",
}
CHAT_REASONS = {
    "empty": "empty",
    "rejected": "rejected by people",
    "disputed": "disputed",
    "prompt_rejected": "for a prompt that people rejected",
    "held_out": "for a prompt like one in the test or validation split",
    "duplicate": "repeated",
}


def summary(manifest: Manifest) -> list[str]:
    splits, raters = manifest.splits, "simulated raters" if manifest.simulated else "people"
    parts = [
        counted(splits[split], f"{split} item")
        for split in ("test", "validation")
        if split in splits
    ]
    said = [
        f"{' and '.join(parts)} with answers validated by {raters}, "
        f"chosen from {manifest.imported:,}."
    ]
    if "train" in splits:
        said.append(
            f"The train split has {counted(splits['train'], 'model-labelled item')}, "
            "with the answers of an ensemble of moderators."
        )
    return said


def warnings(manifest: Manifest) -> list[str]:
    content = manifest.content_warning or "The items may hold offensive or upsetting text."
    return [*[SIMULATED] * manifest.simulated, *manifest.caveats, f"Content warning: {content}"]


def labels_per_item(manifest: Manifest) -> str:
    fewest, most = manifest.protocol.fewest_labels, manifest.protocol.most_labels
    return counted(most, "label") if fewest == most else f"{fewest} to {most} labels"


def protocol(manifest: Manifest) -> list[str]:
    facts = manifest.protocol
    raters = counted(facts.raters, "simulated rater" if manifest.simulated else "rater")
    rule = "the unanimous answer" if manifest.unanimous else "the strict majority"
    said = [
        f"Each validated item has {labels_per_item(manifest)}: {facts.labels:,} in all, "
        f"from {raters}.",
        f"Its answer is an adjudicator's ruling ({counted(facts.ruled, 'item')}), "
        f"else {rule} of all its labels. No moderator's verdict enters it.",
    ]
    if facts.imported_labels or facts.imported_rulings:
        said.append(
            f"{counted(facts.imported_labels, 'label')} and "
            f"{counted(facts.imported_rulings, 'ruling')} were imported from files, "
            "so Juryroom did not see how they were made."
        )
    if facts.imported_labels < facts.labels:
        said.append(
            "The labelling page showed no other label and no verdict"
            + (
                f", but did show {_columns(manifest.shown_columns)}."
                if manifest.shown_columns
                else "."
            )
        )
    if facts.excluded_raters:
        said.append(
            f"The researchers excluded {counted(facts.excluded_raters, 'rater')}, whose labels "
            "are in the evidence but do not count."
        )
    return said


def choice(manifest: Manifest) -> list[str]:
    options, said = manifest.options, []
    alike = f"a Jaccard similarity of {options.similarity:g} or more, over words and word pairs"
    if options.near_duplicates:
        said.append(f"Near duplicates ({alike}) were removed, unless their answers differ.")
    if manifest.overlap:
        said.append(
            f"Prompts with {alike}, to any of the {manifest.overlap.texts:,} in a training file "
            f"(SHA-256 {manifest.overlap.sha256}) were removed."
        )
    if options.balance_by:
        said.append(
            f'Items were taken in turn from each value of "{options.balance_by}", '
            + ("as far as each had any." if options.size else "until one had no more.")
        )
    if options.size or options.validation or options.balance_by:
        said.append(f"Prompts were drawn in random order, with the seed {options.seed}.")
    if len(manifest.splits) > 1:
        said.append(f"No two splits hold prompts with {alike}.")
    return said


def chat(manifest: Manifest) -> list[str]:
    if not (facts := manifest.chat):
        return []
    raters = "simulated raters" if facts.simulated else "people"
    said = [
        f"Models wrote these {counted(facts.rows, 'reference answer')}: "
        f"{facts.validated:,} validated by {raters}, and {facts.unreviewed:,} unreviewed.",
        "None of their prompts is in the test or validation split, or like one that is.",
    ]
    if manifest.options.reasoning:
        said.append("Any reasoning comes first, in <think> tags. Nobody reviewed it.")
    if left := [
        f"{facts.left_out[r]:,} {t}" for r, t in CHAT_REASONS.items() if r in facts.left_out
    ]:
        said.append(f"Left out: {'; '.join(left)}.")
    return said


def audit_result(manifest: Manifest) -> list[str]:
    if not (audit := manifest.attached):
        return ["This release has not been audited, so it has no bound on its wrong answers."]
    if audit.most_wrong is None:
        return [
            "The audit of this release is void and certifies nothing: "
            "the rubric was changed while it ran."
        ]
    said = [
        f"The audit {audit.state}: its target was at most {audit.target_text} wrong.",
        f"In a random sample of {audit.size:,} of the {audit.split} split's "
        f"{counted(audit.population, 'row')}, it found {counted(audit.errors or 0, 'error')}"
        + (f", counting {counted(audit.skips, 'skip')}." if audit.skips else "."),
        f"With 95% confidence, at most {counted(audit.most_wrong, 'row')} ({audit.bound_text}) "
        "would differ from an auditor's answer.",
    ]
    if audit.by_insiders:
        said.append(
            f"Researchers or adjudicators, who can look up others' labels, gave "
            f"{audit.by_insiders:,} of the audit's labels."
        )
    if audit.shown_columns:
        said.append(f"Auditors could see {_columns(audit.shown_columns)}.")
    if len(manifest.audits) > 1:
        said.append(
            f"The study has had {len(manifest.audits)} audits. Each has up to a 5% chance of "
            "passing a split that misses its target, so read them together."
        )
    return said


def _columns(names: list[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} {', '.join(names)}"


def figure(found: Figure) -> str:
    if found.value is None:
        return f"undefined: {found.undefined}"
    interval = "" if found.low is None else f"{found.low:.3f} to {found.high:.3f}; "
    return f"{found.value:.3f} ({interval}n = {found.n:,})"


class Asked(Protocol):
    @property
    def question(self) -> str: ...
    @property
    def option(self) -> str | None: ...


def asked(row: Asked) -> str:
    return row.question if row.option is None else f"{row.question}: {row.option}"


def figure_rows(manifest: Manifest) -> list[tuple[str, str, str, str]]:
    """Each figure's question, raters, name and value."""
    rows = [
        (asked(row), "Simulated" if manifest.simulated else "People", title, row.figures[name])
        for row in manifest.agreement
        for name, title in STATISTICS.items()
    ]
    for row in manifest.comparison:
        rows.append((asked(row), row.moderator, "Accuracy", row.accuracy))
        rows.append((asked(row), row.moderator, "Cohen's κ", row.cohen_kappa))
    return [(*row[:3], figure(row[3])) for row in rows]
