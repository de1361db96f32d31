"""The "Import and export" pages."""

from dataclasses import replace

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotate.accounts.access import Rule, page
from annotate.models import Member
from common.errors import UserError
from readers.file_choices import FileChoices
from readers.source import PREVIEW_ROWS
from transfer.background import import_jobs, import_of, start_import
from transfer.downloads import download_response
from transfer.form import choices_from, fields_for, for_page
from transfer.preview import preview_upload
from transfer.summary import Summary
from transfer.uploads import KEEP_DAYS, delete_upload, save_upload


@page(Rule.RESEARCHER, "GET", "POST")
def data(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if request.method == "POST":
        if not (files := request.FILES.getlist("file")):
            raise UserError("Choose a file first.")
        saved = save_upload(study, files[0], by=member)
        return redirect(f"{reverse('upload', args=[study.slug, saved.pk])}?what={_what(request)}")
    context = {
        "imports": import_jobs(study)[:10],
        "uploads": study.uploads.order_by("-pk")[:10],
        "keep_days": KEEP_DAYS,
        "most_bytes": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, "transfer/data.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def upload(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    study, what, action = member.study, _what(request), request.POST.get("action")
    file = get_object_or_404(study.uploads, pk=upload)
    if action == "remove":
        delete_upload(file, by=member)
        messages.success(request, f"Removed {file.name}. What was imported from it stays.")
        return redirect("data", study.slug)
    choices, unmatched = choices_from(request.POST), {}
    if action in ("import", "check"):
        job = start_import(file, what=what, choices=choices, by=member, dry_run=action == "check")
        return redirect("import", study.slug, job.pk)
    if (after := request.GET.get("after", "")[:18]).isdecimal():
        job = get_object_or_404(import_jobs(study), pk=after)
        unmatched = import_of(job).unmatched
        if request.method == "GET":
            choices = FileChoices.from_options(job.params["choices"])
            if job.params["what"] != what:
                choices = choices.without_columns()
    preview = preview_upload(file, what=what, choices=choices)
    preview.unmatched = unmatched | preview.unmatched
    context = {
        "upload": file,
        "what": what,
        "preview": preview,
        "choices": preview.choices,
        "problem": for_page(preview.problem),
        "summary": _for_page(preview.summary),
        "preview_rows": PREVIEW_ROWS,
        "question": study.rubric.question(preview.choices.question),
    }
    return render(request, "transfer/upload.html", context | fields_for(preview))


@page(Rule.RESEARCHER)
def import_page(request: HttpRequest, member: Member, job: int) -> HttpResponse:
    found = get_object_or_404(import_jobs(member.study), pk=job)
    outcome = import_of(found)
    context = {
        "job": found,
        "progress": outcome.progress,
        "summary": _for_page(outcome.summary),
        "problem": for_page(found.message),
        "upload": member.study.uploads.filter(pk=found.params["upload"]).first(),
    }
    return render(request, "transfer/import.html", context)


@page(Rule.RESEARCHER)
def download(request: HttpRequest, member: Member, name: str) -> HttpResponseBase:
    return download_response(member.study, name)


def _what(request: HttpRequest) -> str:
    return (
        "labels" if (request.POST.get("what") or request.GET.get("what")) == "labels" else "items"
    )


def _for_page(summary: Summary | None) -> Summary | None:
    return summary and replace(
        summary,
        notices=[for_page(notice) for notice in summary.notices],
        warnings=[for_page(warning) for warning in summary.warnings],
    )
