"""Pilots: their agreement, the items that people split on, and adopting their labels."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from annotate.models import Round, RoundKind
from annotate.rounds import pilots
from juryroom.api.rounds import TAGS, Progress
from reports.pilots import PilotResult, pilot_results
from transfer.withdrawing import undo_adoption


class Pilot(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="round.pk")
    name = serializers.CharField(source="round.name")
    progress = Progress()
    rubric_versions = serializers.ListField(child=serializers.IntegerField())
    people = serializers.IntegerField()
    adopted = serializers.BooleanField()
    agreement = serializers.SerializerMethodField()

    def get_agreement(self, result: PilotResult) -> dict[str, Any]:
        """By question, then by measure."""
        return {
            question: {name: figure.as_json() for name, figure in figures.items()}
            for question, figures in result.agreement.items()
        }


class PilotLabel(serializers.Serializer[Any]):
    by = serializers.CharField(source="member.name")
    answers = serializers.JSONField()
    note = serializers.CharField()
    flagged = serializers.BooleanField()


class Split(serializers.Serializer[Any]):
    number = serializers.IntegerField(source="item.number")
    id = serializers.CharField(source="item.key")
    prompt = serializers.CharField(source="item.prompt")
    dissent = serializers.FloatField(help_text="The share of pairs of people who differ.")
    labels = PilotLabel(many=True)


class Adopted(serializers.Serializer[Any]):
    labels = serializers.IntegerField()


class PilotsApi(ResearcherApi):
    @extend_schema(responses=Pilot(many=True), tags=TAGS)
    def get(self, request: Request, study: str) -> Response:
        """The pilots, with how well people agreed in each."""
        return self.paged(pilot_results(self.study), Pilot)


class _PilotApi(ResearcherApi):
    def pilot(self, round: int) -> Round:
        return get_object_or_404(self.study.rounds, pk=round, kind=RoundKind.PILOT)


class SplitsApi(_PilotApi):
    @extend_schema(responses=Split(many=True), tags=TAGS)
    def get(self, request: Request, study: str, round: int) -> Response:
        """The items that people split on, flagged or wrote about, the worst first."""
        return self.paged(pilots.splits(self.pilot(round)), Split)


class AdoptionApi(_PilotApi):
    @extend_schema(request=None, responses=Adopted, tags=TAGS)
    def post(self, request: Request, study: str, round: int) -> Response:
        """Count its labels as the items' own."""
        return Response({"labels": pilots.adopt(self.pilot(round), by=self.member)})

    @extend_schema(responses={204: None}, tags=TAGS)
    def delete(self, request: Request, study: str, round: int) -> Response:
        """Undo that."""
        undo_adoption(self.pilot(round), by=self.member)
        return Response(status=204)
