"""The operator's page of endpoints."""

from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.views.shared import errors_on
from endpoints.models import Endpoint
from endpoints.pairing import remove_endpoint, save_endpoint
from llm_moderators.forms import EndpointForm


@page(Rule.OPERATOR, "GET", "POST")
def endpoints(request: HttpRequest, endpoint: int | None = None) -> HttpResponse:
    chosen = None if endpoint is None else get_object_or_404(Endpoint, pk=endpoint)
    if chosen and "remove" in request.POST:
        remove_endpoint(chosen)
        messages.success(request, f"{chosen.name} is removed.")
        return redirect("endpoints")
    form = EndpointForm(request.POST or None, initial=model_to_dict(chosen) if chosen else {})
    form.fields["name"].disabled = bool(chosen)
    if form.is_valid():
        with errors_on(form):
            saved = save_endpoint(**form.cleaned_data, new=not chosen)
            messages.success(request, f"{saved.name} is saved.")
            return redirect("endpoints")
    context = {"endpoints": Endpoint.objects.order_by("name"), "chosen": chosen, "form": form}
    return render(request, "moderators/endpoints.html", context)
