"""A rubric's questions as form fields, for rulings and for known answers."""

import json
from typing import Any

from django import forms

from annotate.questions.base import Answers, Question
from annotate.rubric import Rubric

PREFIX = "answer-"


class AnswersForm(forms.Form):
    """The questions come first, then a subclass's fields. `answers` goes to `Rubric.clean`."""

    def __init__(
        self, rubric: Rubric, data: Any = None, *, answers: Answers | None = None, **kwargs: Any
    ) -> None:
        super().__init__(data, **kwargs)
        self.rubric = rubric = rubric.asked
        asked = {PREFIX + question.key: _field(question) for question in rubric.questions}
        self.fields = asked | self.fields
        self.initial.update({PREFIX + key: answer for key, answer in (answers or {}).items()})

    @property
    def answers(self) -> Answers:
        """Without those to questions that turned out not to apply."""
        answers: Answers = {}
        for question in self.rubric.questions:
            value = self.cleaned_data[PREFIX + question.key]
            if question.applies(answers) and (value or (value == [] and question.required)):
                answers[question.key] = value
        return answers


def _field(question: Question) -> forms.Field:
    rule = {PREFIX + key: allowed for key, allowed in question.when.items()}
    attrs = {"data-when": json.dumps(rule)} if rule else {}
    label = question.text if question.required else f"{question.text} (optional)"
    shared: dict[str, Any] = {"label": label, "required": False}
    choices = [(option.key, option.title) for option in question.options]
    match question.shown_as:
        case "text":
            return forms.CharField(widget=forms.Textarea({**attrs, "rows": 2}), **shared)
        case "multiple":
            widget = forms.CheckboxSelectMultiple(attrs)
            return forms.MultipleChoiceField(choices=choices, widget=widget, **shared)
        case "single" | "scale":
            shared["required"] = question.required and not rule
            return forms.ChoiceField(choices=choices, widget=forms.RadioSelect(attrs), **shared)
