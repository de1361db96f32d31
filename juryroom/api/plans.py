"""The planner."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from juryroom.planner.aims import AIMS
from juryroom.planner.plans import carry_out, make_plan


class PlanChoices(s.Serializer[Any]):
    aim = s.ChoiceField([*AIMS])
    rows = s.IntegerField(required=False, help_text="For split.")
    margin = s.FloatField(required=False, help_text="In points, for rate and compare.")
    target = s.FloatField(required=False, help_text="For certified, such as 0.05.")
    moderator = s.CharField(required=False, help_text="For certified. By default the panel.")
    labels = s.IntegerField(required=False, help_text="The budget, from now on.")
    money = s.FloatField(required=False, help_text="The budget. It needs hourly.")
    hourly = s.FloatField(required=False)


class Plan(s.Serializer[Any]):
    sentences = s.ListField(child=s.CharField())
    items = s.IntegerField()
    labels = s.IntegerField()
    hours = s.FloatField()
    money = s.FloatField(allow_null=True)
    budget = s.IntegerField(allow_null=True, help_text="In labels.")
    reaches_aim = s.BooleanField()
    can_start = s.BooleanField()
    notes = s.ListField(child=s.CharField(), help_text="What the figures rest on.")
    steps = s.ListField(child=s.CharField(), help_text="What a POST does.")


@extend_schema(tags=["rounds"])
class PlanApi(ResearcherApi):
    @extend_schema(parameters=[PlanChoices], responses=Plan)
    def get(self, request: Request, study: str) -> Response:
        """What a budget buys towards an aim."""
        return Response(make_plan(self.study, **self.read(PlanChoices)).as_json())

    @extend_schema(request=PlanChoices, responses={201: Plan})
    def post(self, request: Request, study: str) -> Response:
        """Set up that plan's rounds and settings."""
        plan = carry_out(self.study, by=self.member, **self.read(PlanChoices))
        return Response(plan.as_json(), status=201)
