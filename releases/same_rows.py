"""Which audits are of a release's rows. Freezing the same rows again changes nothing of that."""

from collections.abc import Sequence
from typing import Any

from annotate.models import Study
from common.errors import UserError
from releases.archive import release_rows
from releases.audit_results import summarise
from releases.format1.manifest import AuditSummary
from releases.format2.manifest import Manifest
from releases.format2.rows import row_mark, split_digest
from releases.models import Audit, Release

# By an archive's checksum and a split. Format 1 stores no digest, and a release never changes.
_worked_out: dict[tuple[str, str], str] = {}


def digest_of(release: Release, split: Any) -> str:
    manifest = release.manifest
    if isinstance(manifest, Manifest):
        return manifest.rows[split]
    if (key := (release.sha256, split)) not in _worked_out:
        try:
            marks = [row_mark(row, manifest.columns) for row in release_rows(release, split)]
        except UserError:  # Its archive is lost, so its rows are known only by their version.
            return f"{split} of version {manifest.rows_of}"
        _worked_out[key] = split_digest(marks)
    return _worked_out[key]


def audited_rows(study: Study) -> list[str]:
    """For each of the study's audits in order, the digest of the split that it checked."""
    audits = study.audits.order_by("number").select_related("release")
    return [digest_of(audit.release, audit.split) for audit in audits]


def audits_by_release(study: Study, releases: Sequence[Release]) -> list[list[AuditSummary]]:
    """For each of these releases, every audit of its rows, earlier or later."""
    audits = list(study.audits.order_by("number").select_related("release"))
    summaries = [summarise(audit) for audit in audits]
    return [
        [one for audit, one in zip(audits, summaries, strict=True) if _is_of(audit, release)]
        for release in releases
    ]


def audits_of(release: Release) -> list[AuditSummary]:
    return audits_by_release(release.study, [release])[0]


def _is_of(audit: Audit, release: Release) -> bool:
    return any(
        size == audit.population
        and digest_of(release, split) == digest_of(audit.release, audit.split)
        for split, size in release.manifest.splits.items()
    )


def deciding(audits: Sequence[AuditSummary]) -> AuditSummary | None:
    """The one that a badge stands for: a failure is never hidden by a pass."""
    order = ["failed", "passed", "unfinished", "void", "abandoned"]
    return min(audits, key=lambda a: (order.index(a.state), -(a.bound or 0)), default=None)
