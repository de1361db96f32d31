"""Freezing a release, and attaching an audit's result to one as the next version."""

import secrets
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Max
from django.utils import timezone

from annotate.backlog import steady
from annotate.history import record
from annotate.locking import check_not_archived
from annotate.models import Member, Study
from annotate.rubric import Rubric, load_rubric
from common.db import snapshot, writing
from common.errors import UserError
from common.version import VERSION
from llm_moderators import held_out
from llm_moderators.models import Moderator
from llm_moderators.prompt_keys import HELD_OUT
from llm_moderators.verdict_counts import temperature_notes
from llm_moderators.verdicts import identity, moderators
from releases import audit_results, audits
from releases.archive import checksums, pack, unpack
from releases.certifying import write_placements
from releases.chat import select_chat
from releases.collecting import collect
from releases.contents import TrainingFile, choose_contents
from releases.evaluating import plan_tasks, write_tasks
from releases.format1.audit_sample import SAMPLE
from releases.format1.card import described
from releases.format1.data_files import json_line
from releases.format1.evidence import write_text
from releases.format1.manifest import MANIFEST, AuditSummary, Manifest, checksum
from releases.format2 import card as card2
from releases.format2 import manifest as format2
from releases.format2.mix import MIX
from releases.format2.options import Options
from releases.metadata import masked
from releases.models import Audit, Release
from releases.same_rows import audited_rows
from releases.splits import write_splits
from reports.selection import EVERYTHING, Selection
from reports.versions import version_notes

if TYPE_CHECKING:
    from releases.mixing import Mixer

Tell = Callable[[str], None]


def freeze(
    study: Study,
    options: Options,
    *,
    by: Member | None,
    training: TrainingFile | None = None,
    selection: Selection = EVERYTHING,
    mixer: "Mixer | None" = None,
    request: str = "",
    tell: Tell = lambda text: None,
) -> Release:
    """The study's next version, from one moment of its state. One `request` makes one release."""
    if request and (done := study.releases.filter(request=request).first()):
        return done
    with TemporaryDirectory(prefix="juryroom-release-") as scratch:
        folder = Path(scratch)
        manifest, scored = _build(folder, study, options, by, training, selection, mixer, tell)
        if scored:  # A release shows their scores on the held-out items.
            held_out.record_scoring(study, scored, by=by)
        tell("Storing the release")
        return _store_next_version(folder, manifest, study, by=by, request=request)


def _build(
    folder: Path,
    study: Study,
    options: Options,
    by: Member | None,
    training: TrainingFile | None,
    selection: Selection,
    mixer: "Mixer | None",
    tell: Tell,
) -> tuple[Manifest, list[Moderator]]:
    from releases import figures
    from releases.history import history_of, with_counts, write_rubrics
    from reports.human_sample import human_sample
    from reports.study_tuning import is_tuned, tuning_notes

    with steady(study):
        study.refresh_from_db()
        check_not_archived(study)
        tell("Choosing the items")
        contents = choose_contents(study, options, training, selection)
        chat = select_chat(contents, by=by)
        if problem := contents.problem or (chat and chat.problem):
            raise UserError(problem)
        tasks = plan_tasks(contents, by=by)
        mix = chat.blend(mixer) if chat and mixer else None
        for notice in [*contents.notices, *(mixer.notices if mixer else [])]:
            tell(notice)
        tell("Writing the data and its evidence")
        sample = human_sample(study, selection, [one.pk for one in contents.candidates])
        records = contents.records(sample.design)
        evidence = collect(study, records, versioned=True, rubric=contents.chooser.rubric)
        of_triage, placements = contents.triaged.prove(evidence, simulated=study.simulated)
        rows = write_splits(folder, contents, evidence)
        write_placements(folder, placements)
        if chat:
            chat.write(folder)
        if mixer and mixer.publish:
            mixer.write(folder / MIX)
        if tasks:
            write_tasks(folder, contents, tasks)
        metadata = [column.key for column in contents.columns if column.holds == "meta"]
        history = history_of(study, selection, metadata)
        write_rubrics(folder, study, history)
        judges = moderators(study)
        notes = [*version_notes(study, selection.items(study)), *tuning_notes(study, judges)]
        notes += temperature_notes(judges)
        versions = {
            judge.name: format2.Judge(model=model, version=version, revised=is_tuned(judge))
            for judge in judges
            for model, version in [identity(judge)]
        }
        shows_held_out = format2.scored_part(evidence.items) == HELD_OUT
        scored = held_out.with_held_out_verdicts(study, judges) if shows_held_out else []
        versions_scored = held_out.versions_scored(study, also=scored)
    evidence.write(folder / "audit")
    tell("Comparing the raters")
    caveats = list(dict.fromkeys([*study.caveats, *notes, *(chat.source.caveats if chat else [])]))
    conditions: dict[str, Any] = {
        "title": options.title or study.title,
        "simulated": study.simulated,
        "caveats": caveats,
        "sample_notes": sample.notes,
        "judges": versions,
        "versions_scored": versions_scored,
    }
    report = figures.report_of(evidence, selection=history.selection, **conditions)
    conditions["caveats"] = [*caveats, *report.panel_warnings, *report.quoting_warnings]
    write_text(folder / "report.html", [report.html()])
    published = [column.key for column in contents.columns]
    manifest = format2.Manifest(
        **conditions,
        **of_triage,
        hard_rows=format2.hard_rows(evidence.items),
        scored_on=report.judgements.tuning.part or None,
        juryroom=VERSION,
        study=study.slug,
        version=0,
        rows_of=0,
        created_at=timezone.now(),
        content_warning=study.content_warning,
        unanimous=study.unanimous,
        shown_columns=masked(study.shown_columns, published),
        options=_public(options, published),
        overlap=contents.overlap,
        columns=contents.columns,
        imported=len(evidence.items),
        left_out=contents.left_out,
        splits=contents.splits,
        rows=rows,
        tasks=tasks,
        mix=mix,
        labels_spared=format2.labels_spared(evidence.items),
        chat=chat.summary if chat else None,
        protocol=evidence.protocol(),
        history=with_counts(history, evidence),
        sample=format2.sample_of([*records.values()]),
        moderators=[judge.name for judge in evidence.panel.moderators],
        shares=figures.shares(report),
        agreement=figures.agreement(report),
        comparison=figures.comparison(report),
    )
    return manifest, scored


def _public(options: Options, published: list[str]) -> Options:
    """Without the names of columns that are not published, which may be people's."""
    named = {name: getattr(options, name) for name in ("balance_by", "model_column")}
    changes = {name: masked([column], published)[0] for name, column in named.items() if column}
    return options.model_copy(update={**changes, "leave_out": [], "publish": []})


def attach_audit(audit: Audit, *, by: Member | None) -> Release:
    """Freeze a complete audit's result, good or bad, as a new version with the same rows."""
    study = audit.study
    with steady(audit.study):
        audit.refresh_from_db(fields=["summary", "result"])
        if audit.result:
            return audit.result
        check_not_archived(study)
        checks = audit_results.checks_of(audit)
        summary = audit_results.summarise(audit, checks)
    audits.check_complete(summary)
    manifest = audit.release.manifest.model_copy(update={"audit": audit.number})
    with TemporaryDirectory(prefix="juryroom-release-") as scratch:
        folder = Path(scratch)
        renewed = ("README.md", "croissant.json", SAMPLE)
        unpack(audit.release, folder, [name for name in manifest.files if name not in renewed])
        write_text(folder / SAMPLE, (json_line(check.model_dump()) for check in checks))
        request = audits.request_of(audit)
        return _store_next_version(
            folder, manifest, study, by=by, request=request, closing=(audit, summary)
        )


def _store_next_version(
    folder: Path,
    draft: Manifest,
    study: Study,
    *,
    by: Member | None,
    request: str,
    closing: tuple[Audit, AuditSummary] | None = None,
) -> Release:
    """Number, describe and store the folder. Storage may be slow, so no lock is held meanwhile."""
    request = request or secrets.token_hex(16)
    rubric, files = load_rubric(str(folder / "audit/rubric.toml")), checksums(folder)
    while not (release := study.releases.filter(request=request).first()):
        with snapshot():
            version, known = _next_numbers(study), audit_results.summaries(study)
        if closing:
            known = [closing[1] if one.number == draft.audit else one for one in known]
        changes = {"version": version[0], "rows_of": draft.rows_of or version[0], "audits": known}
        now = timezone.now().replace(microsecond=0)
        if isinstance(draft, format2.Manifest):
            changes["audited_rows"] = audited_rows(study)[: len(known)]
        manifest = draft.model_copy(update={**changes, "files": files, "created_at": now})
        new = _store(folder, manifest, rubric, study)
        new.by, new.request = by, request
        try:
            with writing(study.pk):
                # Otherwise another release or audit came first, and the card would be out of date.
                if _next_numbers(study) == version:
                    new.save()
                    record(study, f"froze release {new.version}", by=by)
                    if closing:
                        audits.close(*closing, new, by)
        finally:
            if not Release.objects.filter(study=study, archive=new.archive.name).exists():
                new.archive.delete(save=False)
    return release


def _next_numbers(study: Study) -> tuple[int, int]:
    """The next version, and how many audits there have been."""
    last = study.releases.aggregate(last=Max("version"))["last"] or 0
    return last + 1, study.audits.count()


def _store(folder: Path, manifest: Manifest, rubric: Rubric, study: Study) -> Release:
    if isinstance(manifest, format2.Manifest):
        numbers = [version.number for version in manifest.history.versions]
        rubrics = {n: load_rubric(str(folder / format2.rubric_file(n))) for n in numbers}
        texts = card2.described(manifest, rubric, rubrics)
    else:
        texts = described(manifest, rubric)
    files = {name: checksum(BytesIO(text.encode())) for name, text in texts.items()}
    files = dict(sorted((manifest.files | files).items()))
    texts[MANIFEST] = manifest.model_copy(update={"files": files}).model_dump_json(indent=2) + "\n"
    with TemporaryFile() as archive:
        pack(archive, folder, texts)
        archive.seek(0)
        whole = checksum(archive)
        archive.seek(0)
        wish = f"releases/{study.slug}/v{manifest.version}-{secrets.token_hex(4)}.zip"
        try:
            name = default_storage.save(wish, File(archive))
        except OSError:
            default_storage.delete(wish)
            raise
    return Release(
        study=study,
        version=manifest.version,
        archive=name,
        bytes=whole.bytes,
        sha256=whole.sha256,
        manifest_json=texts[MANIFEST],
    )
