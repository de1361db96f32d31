"""The rubric's editor, and its versions."""

from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Label, Member, Study
from annotate.questions.types import TYPES
from annotate.rubric import Rubric, built_in_names, load_rubric
from annotate.versions import revising
from annotate.versions.differences import differences
from annotate.views.shared import number_in
from common.errors import Conflict, UserError
from common.toml import parse_toml

EARLIER_ANSWERS = {
    "wording": "Only the wording changed",
    "stand": "The meaning changed, and earlier answers stand",
    "again": "The meaning changed, so ask again",
}


class RubricForm(forms.Form):
    rubric = forms.CharField(
        label="Rubric, in TOML",
        widget=forms.Textarea({"rows": 26, "class": "mono", "spellcheck": "false"}),
    )

    def shown_as(self) -> dict[str, str]:
        return {name: one.shown_as for name, one in TYPES.items()}

    def parsed(self) -> Rubric:
        return parse_toml(self.cleaned_data["rubric"], Rubric, source="The rubric")


class RevisionForm(RubricForm):
    earlier_answers = forms.ChoiceField(
        label="What about the answers so far?",
        choices=EARLIER_ANSWERS.items(),
        widget=forms.RadioSelect,
        error_messages={"required": "Say what this change means for the answers so far."},
        help_text="Labels that lack an answer to a new required question are asked again in any "
        "case. Asking again covers the questions that changed, or all if the guidelines did. "
        "Nothing is deleted, and you can change this choice later.",
    )


def built_in_rubrics() -> dict[str, dict[str, str]]:
    rubrics = {name: load_rubric(name) for name in built_in_names()}
    return {name: {"title": one.title, "toml": one.as_toml()} for name, one in rubrics.items()}


@page(Rule.RESEARCHER, "GET", "POST")
def rubric(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if version := number_in(request.POST, "version"):
        said = request.POST.get("earlier_answers", "")
        revising.set_earlier_answers(
            study, version, said, by=member, seen=request.POST.get("seen", "")
        )
        messages.success(request, " ".join(revising.state_of_answers(study)))
        return redirect("rubric", study.slug)
    start = study.versions().all.get(number_in(request.GET, "from") or 0, study)
    in_use = revising.keys_in_use(study)
    kind = RevisionForm if in_use else RubricForm
    form = kind(request.POST or None, initial={"rubric": start.rubric.asked.as_toml()})
    replaces, theirs = number_in(request.POST, "replaces"), None
    if form.is_valid():
        try:
            said = form.cleaned_data.get("earlier_answers", "stand")
            if revising.update_rubric(
                study, form.parsed(), by=member, earlier_answers=said, replaces=replaces
            ):
                messages.success(request, " ".join(["Saved.", *revising.state_of_answers(study)]))
            else:
                messages.info(request, "Nothing has changed, so there is no new version.")
            return redirect("rubric", study.slug)
        except UserError as error:
            form.add_error(None, str(error))
            if isinstance(error, Conflict):  # Once both are shown, saving again replaces theirs.
                then = study.versions().all.get(replaces or 0, study)
                theirs = {
                    "changes": differences(then.rubric, study.rubric),
                    "toml": study.rubric.asked.as_toml(),
                }
                replaces = None
    context = {
        "form": form,
        "built_in": {} if in_use else built_in_rubrics(),
        "replaces": replaces or study.rubric_version,
        "theirs": theirs,
        "start": start if start is not study else None,
        "versions": _versions(study),
        "choices": EARLIER_ANSWERS,
    }
    return render(request, "annotate/rubric.html", context)


def _versions(study: Study) -> list[dict[str, Any]]:
    """The newest first, each with what it changed and the labels that answered it."""
    if study.rubric_version == 1:
        return []
    labels = Label.objects.filter(member__study=study, current=True)
    counts = dict(labels.values_list("rubric_version").annotate(Count("pk")))
    versions = list(study.rubric_versions.select_related("by").order_by("number"))
    changes = [[], *(differences(old.rubric, new.rubric) for old, new in pairwise(versions))]
    return [
        {"version": version, "changes": its, "labels": counts.get(version.number, 0)}
        for version, its in zip(versions, changes, strict=True)
    ][::-1]
