"""The site's endpoints: researchers may read their names, and the operator the rest."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import Rule
from annotate.api.base import Api, ResearcherApi
from endpoints.models import Endpoint
from endpoints.pairing import DEFAULT_CONCURRENCY, remove_endpoint, save_endpoint

TAGS = ["endpoints"]


class EndpointChoice(serializers.Serializer[Any]):
    name = serializers.CharField()
    concurrency = serializers.IntegerField(default=DEFAULT_CONCURRENCY)
    requests_per_minute = serializers.IntegerField(
        default=None, allow_null=True, min_value=1, max_value=10**7
    )


class EndpointPair(EndpointChoice):
    id = serializers.IntegerField(read_only=True)
    base_url = serializers.CharField()
    api_key_env = serializers.CharField(
        default="", allow_blank=True, help_text="A variable's name, never the key."
    )


class EndpointChoicesApi(ResearcherApi):
    @extend_schema(responses=EndpointChoice(many=True), tags=TAGS)
    def get(self, request: Request, study: str) -> Response:
        """The endpoints that a study's models may name."""
        return self.paged(Endpoint.objects.order_by("name"), EndpointChoice)


class EndpointsApi(Api):
    rule = Rule.OPERATOR

    @extend_schema(responses=EndpointPair(many=True), tags=TAGS)
    def get(self, request: Request) -> Response:
        """Every endpoint, with its address and the name of its key's variable."""
        return self.paged(Endpoint.objects.order_by("name"), EndpointPair)

    @extend_schema(request=EndpointPair, responses=EndpointPair, tags=TAGS)
    def post(self, request: Request) -> Response:
        """Add an endpoint, or change the one with this name."""
        return Response(EndpointPair(save_endpoint(**self.read(EndpointPair))).data)


class EndpointApi(Api):
    rule = Rule.OPERATOR

    @extend_schema(responses={204: None}, tags=TAGS)
    def delete(self, request: Request, endpoint: int) -> Response:
        """Remove an endpoint that no unfinished run uses."""
        remove_endpoint(get_object_or_404(Endpoint, pk=endpoint))
        return Response(status=204)
