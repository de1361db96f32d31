"""The dashboard's figures, and rounds."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from annotate.models import Round, Study
from annotate.people.members import find_member
from annotate.rounds.changing import change_round
from annotate.rounds.finding import visible_rounds
from annotate.rounds.progress import progress_of
from juryroom.new_round import start_round
from juryroom.overview import overview

TAGS = ["rounds"]


class Progress(serializers.Serializer[Any]):
    items = serializers.IntegerField()
    complete = serializers.IntegerField()
    labels = serializers.IntegerField()
    labels_wanted = serializers.IntegerField()


class Overview(serializers.Serializer[Any]):
    progress = Progress(source="whole")
    labels_left = serializers.IntegerField()
    labels_an_hour = serializers.FloatField(allow_null=True)
    seconds_left = serializers.FloatField(allow_null=True)
    people = serializers.IntegerField()
    disputes = serializers.IntegerField()
    stale = serializers.IntegerField()
    stuck = serializers.IntegerField()
    flagged = serializers.IntegerField()
    next_step = serializers.CharField(source="next_step.advice")


class RoundChange(serializers.Serializer[Any]):
    is_open = serializers.BooleanField()
    labels_per_item = serializers.IntegerField()
    people = serializers.ListField(child=serializers.CharField(), help_text="Names; none for all.")


class ShownRound(RoundChange):
    id = serializers.IntegerField()
    name = serializers.CharField()
    kind = serializers.CharField()
    design = serializers.JSONField()
    progress = Progress()

    def to_representation(self, round: Round) -> dict[str, Any]:
        people = round.study.members.filter(pk__in=round.people).values_list("name", flat=True)
        shown = {**vars(round), "people": list(people), "progress": progress_of(round)}
        return super().to_representation(shown)


class NewRound(serializers.Serializer[Any]):
    size = serializers.IntegerField(required=False)
    seed = serializers.IntegerField(required=False)
    column = serializers.CharField(required=False, help_text="To stratify by.")
    by_verdict = serializers.BooleanField(required=False)
    equal = serializers.BooleanField(required=False)
    expert_over = serializers.CharField(required=False, help_text="A round's name.")
    name = serializers.CharField(required=False)
    labels_per_item = serializers.IntegerField(required=False)
    people = serializers.ListField(child=serializers.CharField(), required=False)
    keep_main_open = serializers.BooleanField(required=False)


class Draw(serializers.Serializer[Any]):
    id = serializers.CharField(source="item.key")
    stratum = serializers.CharField()
    probability = serializers.FloatField()


def _with_members(study: Study, given: dict[str, Any]) -> dict[str, Any]:
    if "people" in given:
        given["people"] = [find_member(study, name) for name in given["people"]]
    return given


class OverviewApi(ResearcherApi):
    @extend_schema(responses=Overview, tags=["studies"])
    def get(self, request: Request, study: str) -> Response:
        """Progress, pace, disputes, stuck items and the next step."""
        return Response(Overview(overview(self.study)).data)


class RoundsApi(ResearcherApi):
    @extend_schema(responses=ShownRound(many=True), tags=TAGS)
    def get(self, request: Request, study: str) -> Response:
        """The rounds, with how their items were chosen."""
        return self.paged(visible_rounds(self.study), ShownRound)

    @extend_schema(request=NewRound, responses={201: ShownRound}, tags=TAGS)
    def post(self, request: Request, study: str) -> Response:
        """Start a sample or an expert's pass."""
        given = _with_members(self.study, self.read(NewRound))
        return Response(ShownRound(start_round(self.study, by=self.member, **given)).data, 201)


class RoundApi(ResearcherApi):
    @extend_schema(request=RoundChange, responses=ShownRound, tags=TAGS)
    def patch(self, request: Request, study: str, round: int) -> Response:
        """Pause or resume it, or change its k or its people."""
        chosen = get_object_or_404(visible_rounds(self.study), pk=round)
        given = _with_members(self.study, self.read(RoundChange, partial=True))
        change_round(chosen, by=self.member, **given)
        return Response(ShownRound(chosen).data)


class DrawsApi(ResearcherApi):
    @extend_schema(responses=Draw(many=True), tags=TAGS)
    def get(self, request: Request, study: str, round: int) -> Response:
        """The items drawn for it, each with its probability of being drawn."""
        chosen = get_object_or_404(visible_rounds(self.study), pk=round)
        return self.paged(chosen.draws.select_related("item").order_by("item"), Draw)
