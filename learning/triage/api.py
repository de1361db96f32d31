"""Triage in the REST API."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from learning.serializers import NewTriage, TriageSummary
from learning.triage.attempts import abandon_triage, find_triage, start_triage
from learning.triage.summary import summary


@extend_schema(tags=["rounds"])
class TriageApi(ResearcherApi):
    @extend_schema(responses=TriageSummary)
    def get(self, request: Request, study: str) -> Response:
        """Where the triage stands. Without one, the reply is 404."""
        if not (triage := find_triage(self.study)):
            return Response({"detail": f"{self.study.slug} has no triage."}, status=404)
        return Response(TriageSummary(summary(triage)).data)

    @extend_schema(request=NewTriage, responses={201: TriageSummary})
    def post(self, request: Request, study: str) -> Response:
        """Start one. A worker then takes it from stage to stage."""
        triage = start_triage(self.study, by=self.member, **self.read(NewTriage))
        return Response(TriageSummary(summary(triage)).data, status=201)


@extend_schema(tags=["rounds"])
class AbandonTriageApi(ResearcherApi):
    @extend_schema(request=None, responses=TriageSummary)
    def post(self, request: Request, study: str, number: int) -> Response:
        """Stop it. Its labels stay, and every later card lists it."""
        triage = get_object_or_404(self.study.triages, number=number)
        abandon_triage(triage, by=self.member)
        return Response(TriageSummary(summary(triage)).data)
