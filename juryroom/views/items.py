"""The item browser, and one item with everything behind its answer."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.metadata import set_cells
from annotate.models import Item, Member, Purpose, RoundKind, Study, Track
from annotate.rounds.finding import visible_rounds
from annotate.rounds.known_items import Known, known_state, set_purpose
from annotate.views.known import SetAsideForm
from annotate.views.shared import MergingForm, errors_on, number_in, offer
from annotate.withdrawing import withdraw_items
from common.errors import UserError
from common.text import cell_text
from juryroom.browsing import evidence_for, find_items, item_rows, selection_from
from llm_moderators.views.parts import item_verdicts_context
from reports.conditions import STATES
from reports.selection import Selection

PAGE = 50
MOST_COUNTED = 1000


SHORTCUTS = {
    "people": "People disagreed",
    "moderators": "Moderators disagreed",
    "panel": "People against the panel",
}


class FilterForm(forms.Form):
    search = forms.CharField(
        required=False, widget=forms.SearchInput({"placeholder": "Text or id"})
    )
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *STATES.items()])
    round = forms.ChoiceField(required=False)
    column = forms.ChoiceField(required=False)
    value = forms.CharField(required=False, label="equals", widget=forms.TextInput({"size": 10}))
    conditions = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3, "class": "mono", "placeholder": "validated.safety=safe"}),
        help_text="One a line, as COL=VALUE or COL!=VALUE. COL is a metadata column, round, "
        "import, part, validated.KEY or ensemble.KEY.",
    )
    id_list = forms.CharField(
        required=False,
        label="Ids",
        widget=forms.Textarea({"rows": 3, "class": "mono"}),
        help_text="One a line.",
    )

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        drawn = visible_rounds(study).exclude(kind=RoundKind.MAIN)
        offer(self, "round", drawn.values_list("name", flat=True), blank="Any")
        offer(self, "column", study.columns, blank="Any")


def _lines(query: QueryDict, *names: str) -> list[str]:
    texts = [text for name in names for text in query.getlist(name)]
    return [line.strip() for text in texts for line in text.splitlines() if line.strip()]


@page(Rule.RESEARCHER)
def item_list(request: HttpRequest, member: Member) -> HttpResponse:
    study, query = member.study, request.GET.copy()
    where, ids = _lines(query, "where", "conditions"), _lines(query, "ids", "id_list")
    query["conditions"], query["id_list"] = "\n".join(where), "\n".join(ids)
    form = FilterForm(study, query)
    form.is_valid()
    kept = {name: query[name] for name in ("person", *SHORTCUTS) if query.get(name)}
    number = number_in(query, "page") or 1
    start, problem = (number - 1) * PAGE, ""
    try:
        selection = selection_from(
            study, {**form.cleaned_data, **kept, "where": where, "ids": ids or None}
        )
        items = find_items(study, selection)
    except UserError as error:
        selection, items, problem = Selection(), Item.objects.none(), str(error)
    # Counting every match would read the whole study, so it stops some way past this page.
    found = list(items.values_list("pk", flat=True)[start : start + MOST_COUNTED + 1])
    withdrawn = study.item_set.filter(withdrawn=True).count()
    context = {
        "form": form,
        "problem": problem,
        # By id alone: given the study too, SQLite walks all of its items in order.
        "rows": item_rows(study, list(Item.objects.filter(pk__in=found[:PAGE]).order_by("number"))),
        "found": start + min(len(found), MOST_COUNTED)
        if selection
        else study.item_count - withdrawn,
        "more": bool(selection) and len(found) > MOST_COUNTED,
        "selection": selection,
        "withdrawn": withdrawn,
        "shows_withdrawn": "withdrawn" in selection.values(study, "state"),
        "kept": kept,
        "shortcuts": [
            (title, name in kept, _toggled(request.GET, name)) for name, title in SHORTCUTS.items()
        ],
        "person": study.members.filter(number=number_in(query, "person") or 0).first(),
        "previous": number - 1,
        "next": number + 1 if len(found) > PAGE else None,
    }
    return render(request, "juryroom/items.html", context, status=400 if problem else 200)


def _toggled(query: QueryDict, name: str) -> str:
    query = query.copy()
    query.pop("page", None)
    if not query.pop(name, None):
        query[name] = "differ"
    return query.urlencode()


class MetadataForm(MergingForm, forms.Form):
    def __init__(self, item: Item, columns: list[str], data: Any) -> None:
        self.columns = {f"cell-{n}": column for n, column in enumerate(columns)}
        initial = {name: cell_text(item.meta.get(column)) for name, column in self.columns.items()}
        super().__init__(data, initial=initial, prefix="meta")
        for name, column in self.columns.items():
            widget = forms.Textarea({"rows": 3}) if "\n" in initial[name] else None
            self.fields[name] = forms.CharField(
                label=column, required=False, strip=False, widget=widget
            )

    def by_column(self, values: dict[str, Any]) -> dict[str, Any]:
        return {self.columns[name]: values[name] for name in values if name in self.columns}


@page(Rule.RESEARCHER, "GET", "POST")
def item(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study = member.study
    item = get_object_or_404(study.all_items(), number=number)
    [row] = item_rows(study, [item])
    action, this = request.POST.get("action"), study.item_set.filter(pk=item.pk)
    if action in ("withdraw", "bring back"):
        withdraw_items(study, this, by=member, undo=action != "withdraw")
        return redirect("item", study.slug, number)
    meta_form = MetadataForm(item, study.columns, request.POST if action == "metadata" else None)
    if meta_form.is_valid():
        with errors_on(meta_form):
            cells, seen = map(meta_form.by_column, (meta_form.edits, meta_form.seen))
            set_cells(study, this, cells, seen=seen, by=member)
            messages.success(request, "The metadata is saved.")
            return redirect("item", study.slug, number)
    form = SetAsideForm(
        study.rubric,
        None if action else request.POST or None,
        answers=item.expected or row.validated,
        initial={
            "explanation": item.explanation,
            "purpose": item.purpose,
            "seen": known_state(item),
        },
    )
    if "restore" in request.POST:
        set_purpose(study, Purpose.STUDY, [Known(item)], by=member)
        messages.success(request, "This is now a study item.")
        return redirect("item", study.slug, number)
    if form.is_valid():
        with errors_on(form):
            given, purpose = form.cleaned_data, form.cleaned_data["purpose"]
            known = Known(item, form.answers, given["explanation"], seen=given["seen"])
            set_purpose(study, purpose, [known], by=member)
            kind = "worked example" if purpose == Purpose.EXAMPLE else f"{purpose} item"
            messages.success(request, f"This is now a {kind}.")
            return redirect("item", study.slug, number)
    draws = item.draws.filter(round__cancelled=False).select_related("round")
    context = {
        "item": item,
        "row": row,
        "meta": [(name, item.meta[name]) for name in study.columns if name in item.meta],
        **evidence_for(item),
        **item_verdicts_context(study, item),
        "entry": item.entries.filter(track=Track.CROWD, withdrawn=False).first(),
        "draws": draws,
        "can_set_aside": not item.withdrawn
        and all(one.round.kind == RoundKind.PILOT for one in draws),
        "meta_form": meta_form,
        "withdrawn_imports": list(
            study.batches.filter(withdrawn=True).values_list("number", flat=True)
        ),
        "form": form,
    }
    return render(request, "juryroom/item.html", context)
