"""The "Import and export" pages."""

from dataclasses import replace

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotate.accounts.access import Rule, page
from annotate.models import Label, Member
from annotate.views.shared import page_of
from annotate.views.study import free_slug
from common.errors import UserError
from common.text import storable
from readers.file_choices import FileChoices
from readers.source import PREVIEW_ROWS
from transfer.background import import_jobs, import_of, start_import
from transfer.copying import copy_setup
from transfer.deleting import delete_study
from transfer.downloads import download_response
from transfer.form import choices_from, fields_for, for_page
from transfer.preview import preview_upload
from transfer.summary import Summary
from transfer.uploads import KEEP_DAYS, delete_upload, save_upload
from transfer.withdrawing import state_of_batch, withdraw_batch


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
        "page": page_of(request, study.batches.order_by("-number"), 20),
        "items": study.item_count - study.item_set.filter(withdrawn=True).count(),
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
        "main": member.study.main_round,
        "upload": member.study.uploads.filter(pk=found.params["upload"]).first(),
    }
    return render(request, "transfer/import.html", context)


@page(Rule.RESEARCHER, "POST")
def batch(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    found, undo = get_object_or_404(member.study.batches, number=number), "undo" in request.POST
    withdraw_batch(found, by=member, undo=undo)
    messages.success(request, state_of_batch(found))
    return redirect("data", member.study.slug)


@page(Rule.RESEARCHER, "POST")
def copy(request: HttpRequest, member: Member) -> HttpResponse:
    title = storable(request.POST.get("title", "").strip()) or f"Copy of {member.study.title}"[:200]
    study = copy_setup(member.study, free_slug(title), title=title, owner=member.user)
    messages.success(request, "The set-up is copied. Next, upload this study's items.")
    return redirect("data", study.slug)


@page(Rule.RESEARCHER, "GET", "POST")
def delete(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if request.method == "POST":
        delete_study(study, confirm=request.POST.get("name", ""), keep_user=member.user)
        messages.success(request, f'"{study.title}" is deleted.')
        return redirect("home")
    context = {"labels": Label.objects.filter(member__study=study, current=True).count()}
    return render(request, "transfer/delete.html", context)


@page(Rule.RESEARCHER)
def download(request: HttpRequest, member: Member, name: str) -> HttpResponseBase:
    return download_response(member.study, name, request.GET)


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
