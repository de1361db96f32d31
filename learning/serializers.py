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
