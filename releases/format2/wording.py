"""A release's claims about its audits and its figures, as plain sentences."""

from collections.abc import Sequence

from common.text import counted
from releases.format1 import wording as format1
from releases.format1.manifest import AuditSummary
from releases.format1.manifest import Manifest as AnyManifest
from releases.format2 import certificate
from releases.format2.manifest import Judge, Manifest
from releases.format2.sequential import SequentialAudit


def not_audited(manifest: AnyManifest) -> str:
    certified = isinstance(manifest, Manifest) and manifest.certificate
    whose = "the raters'" if certified else "its"
    return f"This release has not been audited, so it has no bound on {whose} wrong answers."


def audit_result(manifest: AnyManifest, audits: Sequence[AuditSummary] | None = None) -> list[str]:
    """`audits` are those of its rows. By default they are the ones that it knew of when frozen."""
    if audits is None and isinstance(manifest, Manifest):
        audits = manifest.audits_of_rows
    elif audits is None:
        audits = [one for one in manifest.audits if one.release == manifest.rows_of]
    if not audits:
        return [not_audited(manifest)]
    if len(audits) == 1:
        return [*outcome(audits[0], manifest), *repeated(len(manifest.audits))]
    outcomes = ", ".join(f"audit {one.number} {_verb(one)}" for one in audits)
    return [
        f"These rows have had {len(audits)} audits: {outcomes}.",
        *(said for one in audits for said in outcome(one, manifest, numbered=True)[1:]),
        *repeated(max(len(manifest.audits), len(audits))),
    ]


def repeated(audits: int) -> list[str]:
    said = (
        f"The study has had {audits} audits. Each has up to a 5% chance of passing a split that "
        "misses its target, so read them together."
    )
    return [said] * (audits > 1)


def _verb(audit: AuditSummary) -> str:
    return audit.state if audit.state in ("passed", "failed") else f"is {audit.state}"


def outcome(audit: AuditSummary, manifest: AnyManifest, *, numbered: bool = False) -> list[str]:
    name = f"Audit {audit.number}" if numbered else "The audit"
    if audit.state not in ("passed", "failed"):
        why = ": the rubric was changed while it ran" * (audit.state == "void")
        return [f"{name} of these rows is {audit.state} and certifies nothing{why}."]
    said = [
        f"{name} {audit.state}: its target was at most {audit.target_text} wrong.",
        f"In a random sample of {audit.size:,} of the {audit.split} split's "
        f"{counted(audit.population, 'row')}, {name.lower() if numbered else 'it'} "
        f"found {counted(audit.errors or 0, 'error')}"
        + (f", counting {counted(audit.skips, 'skip')}." if audit.skips else "."),
    ]
    if isinstance(audit, SequentialAudit):
        said.append(
            "It was sequential, and stopped once "
            + (
                "the evidence sufficed."
                if audit.state == "passed"
                else f"it could no longer pass within {counted(audit.most_rows, 'row')}. It gives "
                "no bound."
            )
        )
        if audit.unused:
            said.append(
                f"Auditors had answered {counted(audit.unused, 'row')} beyond that point, which "
                "the rule does not count."
            )
    if audit.most_wrong is not None:
        said.append(
            f"With 95% confidence, these auditors would differ on at most "
            f"{counted(audit.most_wrong, 'row')} ({audit.bound_text}); other people might on more."
        )
    if audit.release != manifest.rows_of:
        said.append(f"It checked these same rows in version {audit.release}.")
    if audit.by_insiders:
        said.append(
            f"Researchers or adjudicators, who can look up others' labels, gave "
            f"{audit.by_insiders:,} of the audit's labels."
        )
    if names := audit.shown_columns:
        said.append(f"Auditors could see the column{'s' * (len(names) > 1)} {', '.join(names)}.")
    return said


def choice(manifest: AnyManifest) -> list[str]:
    keep_all = isinstance(manifest, Manifest) and manifest.options.keep_all
    apart = {split: size for split, size in manifest.splits.items() if split != "certified"}
    said = format1.choice(manifest.model_copy(update={"splits": apart}))
    if apart != manifest.splits:
        said.append("The certified split is the rest of the set, and may share prompts with any.")
    return ["The study's keep rule was not applied."] * keep_all + said


def triage_result(manifest: AnyManifest) -> list[str]:
    """What its certificate says, and what a triage has done to the test split."""
    if not isinstance(manifest, Manifest):
        return []
    said, attempts = [], manifest.triages
    if found := manifest.certificate:
        raters = "simulated raters" if manifest.simulated else "people"
        attempt = attempts[found.attempt - 1]
        said = certificate.claims(found, attempt, rows=manifest.certified_rows, raters=raters)
        if uncovered := manifest.imported - found.covered:
            said.append(f"It does not cover {counted(uncovered, 'item')} that came later.")
    elif attempts:
        said = ["The study has had a triage, but this release has no certificate."]
    if len(attempts) > 1:
        said.append(f"The study has had {len(attempts)} triages, and each has its own 5% risk.")
    return said + certificate.on_hard_rows(manifest.hard_rows, manifest.validated)


def early_stops(manifest: AnyManifest) -> list[str]:
    if not (isinstance(manifest, Manifest) and manifest.labels_spared):
        return []
    return [
        "An item got no more labels once they could not change its answers, which spared "
        f"{counted(manifest.labels_spared, 'label')}.",
        "Agreement rests on the labels that every item got, and not on the further ones.",
    ]


def scope(manifest: Manifest) -> str:
    """Which items the moderators' scores and the shares speak for, and how."""
    sample = manifest.sample
    whole = "selected items" if manifest.history.selection else "study's items"
    items = f"all {manifest.imported:,} of the {whole}"
    if sample.covered < manifest.imported:
        items = f"only {sample.covered:,} of the {manifest.imported:,} {whole.split(' ', 1)[-1]}"
    if not sample.random:
        return f"These are for {items}, which the raters judged, released or not."
    return (
        f"These are estimates for {items}, released or not, from a sample of {sample.sampled:,}. "
        "Each sampled item is weighted by its chance of being drawn."
    )


def judge(found: Judge | None) -> str:
    return f"{found.model or 'imported'}, version {found.version}" if found else "–"


def figure_rows(manifest: AnyManifest) -> list[tuple[str, str, str, str]]:
    """Each figure's question, raters, name and value, for the questions that were answered."""
    if not isinstance(manifest, Manifest):
        return format1.figure_rows(manifest)
    raters = "Simulated" if manifest.simulated else "People"
    shares = [
        (format1.asked(row), raters, f"Share of “{row.answer}”", format1.figure(row.share))
        for row in manifest.shares
    ]
    paired = [row for row in manifest.agreement if row.figures["pairwise"].n]
    scored = [row for row in manifest.comparison if row.accuracy.n]
    known = manifest.model_copy(update={"agreement": paired, "comparison": scored})
    return [*shares, *format1.figure_rows(known)]


def answered_questions(manifest: Manifest) -> set[str]:
    paired = [row for row in manifest.agreement if row.figures["pairwise"].n]
    scored = [row for row in manifest.comparison if row.accuracy.n]
    return {format1.asked(row) for rows in (paired, scored) for row in rows}
