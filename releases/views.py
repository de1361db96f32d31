"""The researcher's pages for releases and their audits."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member, Study
from annotate.views.shared import errors_on, number_in, page_of
from common.errors import UserError
from jobs.models import UNFINISHED, Job
from jobs.progress import progress_of, with_parts
from releases import audit_results, audits, tasks
from releases.archive import open_archive
from releases.changes import compare
from releases.format1 import wording
from releases.format1.funnel import REASONS
from releases.format2 import wording as wording2
from releases.format2.history_card import sentences
from releases.format2.manifest import Manifest
from releases.format2.options import Options
from releases.forms import AuditForm, AuditorsForm, ReleaseForm
from releases.models import Release
from releases.preview import LeftOut, left_out_of, with_reason
from releases.same_rows import audits_by_release, audits_of, deciding
from reports.selection import Selection


def job_of(study: Study, job: int | str) -> Job:
    return get_object_or_404(study.jobs, pk=job, kind__in=[tasks.PREVIEW, tasks.RELEASE])


def archive_response(release: Release) -> FileResponse:
    return FileResponse(open_archive(release), as_attachment=True, filename=f"{release.name}.zip")


@page(Rule.RESEARCHER)
def release_list(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    jobs = with_parts(study.jobs.filter(kind=tasks.RELEASE, state__in=UNFINISHED))
    shown = page_of(request, study.releases.order_by("-version"))
    of_rows = zip(shown, audits_by_release(study, list(shown)), strict=True)
    context = {
        "page": shown,
        "rows": [(release, its, deciding(its)) for release, its in of_rows],
        "audits": audit_results.summaries(study)[::-1],
        "running": [progress_of(job) for job in jobs],
    }
    return render(request, "releases/list.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def new_release(request: HttpRequest, member: Member) -> HttpResponse:
    """Starts from a preview's choices, else from those of the last release."""
    study, start, stored, doubted = member.study, Options(), None, []
    selection = Selection.from_query(request.GET)
    if earlier := study.jobs.filter(
        kind=tasks.PREVIEW, pk=number_in(request.GET, "from") or 0
    ).first():
        start, stored = Options(**earlier.params["options"]), earlier.params["training"]
        selection = Selection.of(earlier.params)
        if found := tasks.preview_of(earlier):
            doubted = [c for c in study.columns if c not in (*found.metadata, *start.leave_out)]
    elif last := study.releases.order_by("version").last():
        start = _as_last_time(study, last)
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = ReleaseForm(member, *data, start=start, stored=stored, doubted=doubted)
    if form.is_valid():
        with errors_on(form):
            job = tasks.start_preview(
                form.options, by=member, training=form.training_file, selection=selection
            )
            return redirect(job.link)
    return render(request, "releases/new.html", {"form": form, "selection": selection})


def _as_last_time(study: Study, last: Release) -> Options:
    published = [column.key for column in last.manifest.columns if column.holds == "meta"]
    chosen = last.manifest.options.model_dump()
    for name in ("balance_by", "model_column"):  # A release does not name a withheld column.
        if chosen[name] not in (*published, *(one.key for one in study.rubric.questions)):
            del chosen[name]
    withheld = [c for c in study.columns if c not in (*published, chosen.get("balance_by"))]
    return Options(**chosen | {"leave_out": withheld})


@page(Rule.RESEARCHER, "GET", "POST")
def release_job(request: HttpRequest, member: Member, job: int) -> HttpResponse:
    """A job's progress; then its preview, or the release that it made."""
    study = member.study
    found = job_of(study, job)
    release, preview = tasks.release_of(found), tasks.preview_of(found)
    if release and (found.kind == tasks.RELEASE or request.method == "POST"):
        return redirect("release", study.slug, release.version)
    if preview is None:
        return render(request, "releases/job.html", {"progress": progress_of(found)})
    if request.method == "POST":
        return redirect(tasks.freeze_previewed(found, by=member).link)
    context = {"job": found, "preview": preview, "release": release}
    context["selection"] = Selection.of(found.params)
    return render(
        request, "releases/preview.html", context | _left_out(request, study, preview.items)
    )


def _left_out(request: HttpRequest, study: Study, items: Iterable[LeftOut]) -> dict[str, Any]:
    reason = request.GET.get("reason", "")
    shown = page_of(request, with_reason(items, reason), 25)
    rows = (
        study.all_items().filter(key__in=[one.id for one in shown]).only("key", "number", "prompt")
    )
    by_key = {item.key: item for item in rows}
    return {
        "page": shown,
        "rows": [(one, by_key[one.id]) for one in shown],
        "reason": REASONS.get(reason),
    }


@page(Rule.RESEARCHER, "GET", "POST")
def release(request: HttpRequest, member: Member, version: int) -> HttpResponse:
    study = member.study
    found = get_object_or_404(study.releases, version=version)
    form, size, most = AuditForm(found, request.POST or None), None, None
    if form.is_valid():
        with errors_on(form):
            size = audits.plan_audit(found, **form.design)
            if (design := form.design)["sequential"]:
                most = audits.most_rows(found, target=design["target"], split=design["split"])
            # Only the size that the researcher has seen is started.
            if request.POST.get("start") == str(size):
                people = list(form.cleaned_data["people"])
                audit = audits.start_audit(found, by=member, people=people, **form.design)
                return redirect("audit", study.slug, audit.number)
    manifest, of_rows = found.manifest, audits_of(found)
    results = dict(study.audits.values_list("number", "result__version"))
    context = {
        "release": found,
        "manifest": manifest,
        "form": form,
        "size": size,
        "most": most,
        "open_audit": audits.open_audit(study),
        "audits": [(a, wording2.outcome(a, manifest), results.get(a.number)) for a in of_rows],
        "deciding": deciding(of_rows),
        "on_audits": wording2.repeated(len(results))
        if of_rows
        else [wording2.not_audited(manifest)],
        "protocol": [
            wording.protocol(manifest),
            wording2.early_stops(manifest),
            wording2.choice(manifest),
            wording.chat(manifest),
        ],
        "triage": wording2.triage_result(manifest),
        "history": sentences(manifest.history) if isinstance(manifest, Manifest) else [],
        "scope": wording2.scope(manifest) if isinstance(manifest, Manifest) else "",
        "figures": wording2.figure_rows(manifest),
    }
    return render(request, "releases/release.html", context)


@page(Rule.RESEARCHER)
def left_out(request: HttpRequest, member: Member, version: int) -> HttpResponse:
    found = get_object_or_404(member.study.releases, version=version)
    context = _left_out(request, member.study, left_out_of(found))
    return render(request, "releases/left_out.html", {**context, "release": found})


@page(Rule.RESEARCHER)
def download(request: HttpRequest, member: Member, version: int) -> FileResponse:
    return archive_response(get_object_or_404(member.study.releases, version=version))


@page(Rule.RESEARCHER)
def changes(request: HttpRequest, member: Member) -> HttpResponse:
    releases = member.study.releases
    old, new = (
        get_object_or_404(releases, version=number_in(request.GET, n) or 0) for n in ("old", "new")
    )
    found = compare(old, new)
    context = {
        "old": old,
        "new": new,
        "versions": releases.order_by("-version").values_list("version", flat=True),
        "summary": found.summary,
        "page": page_of(request, found.rows),
    }
    return render(request, "releases/changes.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def audit(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study = member.study
    found = get_object_or_404(study.audits, number=number)
    if request.method == "POST":
        if request.POST.get("action") == "attach":
            return redirect(tasks.start_attaching(found, by=member).link)
        if request.POST.get("action") == "add":
            if not (form := AuditorsForm(study, request.POST)).is_valid():
                raise UserError("Someone whom you ticked can no longer audit. Reload the page.")
            audits.add_auditors(found, list(form.cleaned_data["people"]), by=member)
            messages.success(request, "The auditors are added.")
            return redirect("audit", study.slug, number)
        if request.POST.get("action") != "abandon":
            raise UserError("Choose an action.")
        audits.abandon_audit(found, by=member)
        messages.success(request, "The audit is abandoned. Every later card will list it.")
        return redirect("audit", study.slug, number)
    summary = audit_results.summarise(found)
    context = {
        "audit": found,
        "summary": summary,
        "stuck": summary.state == "unfinished" and audits.without_auditor(found),
        "adding": summary.state == "unfinished"
        and found.round.people
        and AuditorsForm(study, None, besides=found.round.people),
        "mistakes": page_of(request, audit_results.mistakes(found)),
    }
    return render(request, "releases/audit.html", context)
