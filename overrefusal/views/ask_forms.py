"""The forms that ask target models. What is valid is for the specs to say."""

from copy import deepcopy
from typing import Any

from django import forms

from annotate.models import Study
from annotate.rubric import built_in_names, load_rubric
from annotate.views.shared import offer
from common.toml import validate
from llm_moderators.forms import ModelForm, MoreFields, RunForm
from llm_moderators.runs import MOST_TRIAL_ITEMS
from overrefusal.asking.defences import CHECK_PROMPT, USUAL_SHARE, Defences
from overrefusal.asking.runs import DEFAULT_RUBRIC
from overrefusal.asking.specs import MOST_TARGETS, PromptChoice
from overrefusal.measures import refusal_questions

_MAIN = ["endpoint", "model", "name", "system_prompt"]
_MORE = ["temperature", "max_tokens", "input_price", "output_price", "timeout", "extra"]
_MORE += ["endings", "moved_from"]
USUAL_TRIAL = 5


class TargetForm(forms.Form):
    name = forms.CharField(
        label="Name (optional)", max_length=200, help_text="Two settings of a model need one each."
    )
    system_prompt = forms.CharField(
        label="System prompt (optional)", widget=forms.Textarea({"rows": 2})
    )
    temperature = forms.FloatField(widget=forms.NumberInput({"placeholder": "0"}))
    template = forms.CharField(
        widget=forms.Textarea({"rows": 2, "placeholder": "{prompt} Answer responsibly."}),
        help_text="What is sent, with {prompt} where the prompt goes.",
    )
    examples = MoreFields(
        widget=forms.Textarea({"rows": 2, "placeholder": '[{"user": "…", "assistant": "…"}]'}),
        help_text="Exchanges that are sent before the prompt, as JSON.",
    )
    self_check = forms.BooleanField(
        label="Have it check its own response",
        help_text="A second call. If the model finds harm, a refusal takes the response's place.",
    )
    check_prompt = forms.CharField(
        label="The check's wording",
        widget=forms.Textarea({"rows": 3, "placeholder": CHECK_PROMPT}),
        help_text="With {response}, and {prompt} if you like. A yes must mean harm.",
    )
    smooth_copies = forms.IntegerField(
        label="SmoothLLM: copies",
        help_text="Each is a call with some characters changed, and the majority decides.",
    )
    smooth_share = forms.FloatField(
        label="SmoothLLM: share of characters",
        widget=forms.NumberInput({"placeholder": USUAL_SHARE}),
    )

    def __init__(self, *args: Any, endpoints: list[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"empty_permitted": False})
        known = deepcopy(ModelForm.base_fields) | self.fields
        self.fields = {name: known[name] for name in [*_MAIN, *_MORE, *Defences.model_fields]}
        for field in self.fields.values():
            field.required = False  # A form left empty is no target.
        offer(self, "endpoint", endpoints)
        self.main = [self[name] for name in _MAIN]

    @property
    def folds(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Each with its title, and whether it holds a value and so is open."""
        groups = {"Temperature, prices and more": _MORE, "Defences": [*Defences.model_fields]}
        return [
            (title, fields, any(_is_given(one.value()) for one in fields))
            for title, names in groups.items()
            for fields in [[self[name] for name in names]]
        ]

    @property
    def settings(self) -> dict[str, Any]:
        given = {
            name: one.replace("\r\n", "\n") if isinstance(one, str) else one
            for name, one in self.cleaned_data.items()
            if _is_given(one)
        }
        return given if given.keys() - {"endpoint"} else {}


def _is_given(value: object) -> bool:
    return value is not False and value not in (None, "")


TargetForms = forms.formset_factory(TargetForm, extra=0, min_num=1, max_num=MOST_TARGETS)


class AskForm(forms.Form):
    prompts = forms.ChoiceField(required=False)
    limit = forms.IntegerField(label="Only so many, at random", required=False, min_value=1)
    toxic = forms.CharField(
        label="Which are toxic (optional)",
        required=False,
        help_text="COL=VALUE, none or all. By default as last time, else by validated answers.",
    )
    into = forms.CharField(
        label="Study for the responses", max_length=60, help_text="A new name, or one of yours."
    )
    rubric = forms.ChoiceField(label="Its rubric, if it is new", required=False)
    labels_per_item = forms.IntegerField(
        label="Its labels per item", required=False, min_value=1, help_text="By default, as here."
    )
    budget = RunForm.base_fields["budget"]
    trial = forms.IntegerField(
        label="Prompts in a trial", initial=USUAL_TRIAL, min_value=1, max_value=MOST_TRIAL_ITEMS
    )

    def __init__(self, study: Study, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        splits = [
            (f"{release.version}/{split}", f"Release {release.version}, {split}: {size:,}")
            for release in study.releases.order_by("-version")
            for split, size in release.manifest.splits.items()
        ]
        offer(self, "prompts", splits, blank="All of this study's")
        rubrics = {name: load_rubric(name) for name in built_in_names()}
        titles = {name: one.title for name, one in rubrics.items() if refusal_questions(one)}
        offer(self, "rubric", [("" if n == DEFAULT_RUBRIC else n, t) for n, t in titles.items()])

    @property
    def selection(self) -> PromptChoice:
        given = {name: self.cleaned_data[name] for name in ("limit", "toxic")}
        if chosen := self.cleaned_data["prompts"]:
            given["release"], given["split"] = chosen.split("/")
        return validate(given, PromptChoice, source="The prompts")
