from typing import Any

from django import forms

from annotate.views.shared import offer
from endpoints.pairing import endpoint_names


class HoldOutForm(forms.Form):
    share = forms.FloatField(
        label="Share to hold out, in percent",
        min_value=1,
        max_value=99,
        help_text="More makes the final score tighter, and leaves fewer errors to learn from.",
    )
    seed = forms.IntegerField(min_value=0, help_text="The same seed gives the same split.")


class SuggestionForm(forms.Form):
    endpoint = forms.ChoiceField()
    model = forms.CharField(max_length=200, help_text="A stronger model writes a better prompt.")

    def __init__(self, data: Any, settings: dict[str, Any]) -> None:
        super().__init__(data, initial={name: settings.get(name) for name in self.base_fields})
        offer(self, "endpoint", endpoint_names())
