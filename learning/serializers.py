"""What the API of `learning` takes and gives."""

from typing import Any

from rest_framework import serializers as s

from jobs.serializers import RunSerializer
from llm_moderators.prompt_keys import DEVELOPMENT, PARTS


class NewHoldOut(s.Serializer[Any]):
    share = s.FloatField(default=None, help_text="Between 0 and 1. At first 0.5.")
    seed = s.IntegerField(default=None, help_text="At first the study's own.")


class PartSize(s.Serializer[Any]):
    items = s.IntegerField()
    labelled = s.IntegerField(help_text="Those with a validated answer.")


class ScoredVersion(s.Serializer[Any]):
    moderator = s.CharField()
    version = s.IntegerField()
    at = s.DateTimeField()


class HoldOutSummary(s.Serializer[Any]):
    share = s.FloatField()
    seed = s.IntegerField()
    development = PartSize()
    held_out = PartSize()
    versions_scored = s.IntegerField()
    scorings = ScoredVersion(many=True)


class ReviewQuery(s.Serializer[Any]):
    against = s.IntegerField(required=False, help_text="A version's id. By default the one in use.")
    question = s.CharField(required=False)
    option = s.CharField(required=False, help_text="Of a multiple choice.")


class ReviewItemsQuery(ReviewQuery):
    show = s.ChoiceField(["errors", "fixed", "broke"], default="errors")


class NewRevision(s.Serializer[Any]):
    prompt = s.CharField(default=None, allow_blank=True, trim_whitespace=False)
    seen_prompt = s.CharField(
        default=None,
        allow_blank=True,
        trim_whitespace=False,
        help_text="The prompt that was edited. If a draft has another by now, the reply is 409.",
    )
    add = s.ListField(
        child=s.CharField(trim_whitespace=False),
        default=[],
        help_text="Items' ids, to be examples.",
    )
    remove = s.ListField(
        child=s.CharField(trim_whitespace=False),
        default=[],
        help_text="Items' ids, to be examples no more.",
    )


class NewSuggestion(s.Serializer[Any]):
    model = s.CharField(max_length=200)
    endpoint = s.CharField(default="", help_text="By default the moderator's own.")
    question = s.CharField(default=None, help_text="Whose errors it reads.")


class RunCost(s.Serializer[Any]):
    labelled = s.IntegerField(help_text="The part's items with a validated answer.")
    missing = s.IntegerField(help_text="Those that this version has yet to judge.")
    calls = s.IntegerField()
    input_tokens = s.IntegerField()
    output_tokens = s.IntegerField()
    cost = s.FloatField(allow_null=True, help_text="Null if the model has no prices.")


class PartChoice(s.Serializer[Any]):
    part = s.ChoiceField(PARTS, default=DEVELOPMENT)


class NewVersionRun(PartChoice):
    also = s.ListField(child=s.IntegerField(), default=[], help_text="Other versions' ids.")
    budget = s.FloatField(default=None, allow_null=True)


class VersionRun(s.Serializer[Any]):
    run = RunSerializer(allow_null=True, help_text="Null if no verdict is missing.")


class FitRecord(s.Serializer[Any]):
    trained_in = s.CharField()
    part = s.CharField()
    answers = s.DictField(help_text="The validated answers that it saw, by item id.")
    classifier = s.DictField(help_text="Its terms and weights.")


class FitTarget(s.Serializer[Any]):
    study = s.SlugField(help_text="One in which you are a researcher too.")


class NewTriage(s.Serializer[Any]):
    target = s.FloatField(help_text="The share of all items that may be wrong, such as 0.05.")
    moderator = s.CharField(default="", allow_blank=True, help_text="By default the panel.")
    seed = s.IntegerField(default=None, allow_null=True)


class TriageSummary(s.Serializer[Any]):
    number = s.IntegerField()
    state = s.CharField(help_text="random, unsure, sample, rest, certified, void or abandoned")
    sentences = s.ListField(child=s.CharField())
    problem = s.CharField(help_text="Why it cannot go on, if it cannot.")
    target = s.FloatField()
    seed = s.IntegerField()
    moderator = s.CharField(allow_null=True)
    judges = s.CharField(allow_null=True, help_text="Whose answers were frozen.")
    attempts = s.IntegerField()
    items = s.IntegerField(help_text="Those that it covers.")
    uncovered = s.IntegerField()
    model_labelled = s.IntegerField()
    human_labelled = s.IntegerField()
    awaiting_labels = s.IntegerField()
    unsettled = s.IntegerField(help_text="Disputed, or held up by skips.")
    labels_spent = s.IntegerField()
    labels_saved = s.IntegerField()
    sample = s.IntegerField(allow_null=True)
    errors_allowed = s.IntegerField(allow_null=True)
    rulings_awaited = s.IntegerField()
    most_wrong = s.IntegerField(allow_null=True, help_text="With 95% confidence, once certified.")
    bound = s.FloatField(allow_null=True, help_text="As a share of all covered items.")
    bound_of_model_labelled = s.FloatField(allow_null=True)

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "errors": s.IntegerField(allow_null=True)}
