"""Gold and practice items."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from annotate.models import Purpose
from annotate.rounds import known_items
from annotate.withdrawing import withdraw_items

TAGS = ["gold and practice"]
SET_ASIDE = [Purpose.GOLD.value, Purpose.PRACTICE.value]


class ItemPurpose(serializers.Serializer[Any]):
    purpose = serializers.ChoiceField(Purpose.values)
    expected = serializers.JSONField(default=None, help_text="The right answers.")
    explanation = serializers.CharField(default="", allow_blank=True)


class KnownItem(ItemPurpose):
    number = serializers.IntegerField(read_only=True)
    purpose = serializers.ChoiceField(SET_ASIDE)
    prompt = serializers.CharField()
    response = serializers.CharField(default="")


class KnownColumn(serializers.Serializer[Any]):
    purpose = serializers.ChoiceField(SET_ASIDE)
    column = serializers.CharField()
    explanations = serializers.CharField(default="")
    items = serializers.IntegerField(read_only=True)


class KnownApi(ResearcherApi):
    @extend_schema(responses=KnownItem(many=True), tags=TAGS)
    def get(self, request: Request, study: str) -> Response:
        """The gold and practice items."""
        return self.paged(known_items.known_items(self.study), KnownItem)

    @extend_schema(request=KnownItem, responses={201: KnownItem}, tags=TAGS)
    def post(self, request: Request, study: str) -> Response:
        """Write a new one."""
        given = self.read(KnownItem)
        item = known_items.write_known(
            self.study, answers=given.pop("expected"), by=self.member, **given
        )
        return Response(KnownItem(item).data, status=201)


class KnownColumnApi(ResearcherApi):
    @extend_schema(request=KnownColumn, responses=KnownColumn, tags=TAGS)
    def post(self, request: Request, study: str) -> Response:
        """Set aside every item that has an answer in a column."""
        given = self.read(KnownColumn)
        made = known_items.known_from_column(self.study, by=self.member, **given)
        return Response({**given, "items": made})


class KnownItemApi(ResearcherApi):
    @extend_schema(request=KnownItem, responses=KnownItem, tags=TAGS)
    def put(self, request: Request, study: str, number: int) -> Response:
        """Change one. With another text, it comes back under a new number."""
        item = get_object_or_404(known_items.known_items(self.study), number=number)
        given = self.read(KnownItem)
        item = known_items.edit_known(item, answers=given.pop("expected"), by=self.member, **given)
        return Response(KnownItem(item).data)

    @extend_schema(responses={204: None}, tags=TAGS)
    def delete(self, request: Request, study: str, number: int) -> Response:
        """Withdraw one. It is no longer served, and counts in nobody's score."""
        item = get_object_or_404(self.study.all_items().exclude(purpose="study"), number=number)
        withdraw_items(self.study, self.study.item_set.filter(pk=item.pk), by=self.member)
        return Response(status=204)


class PurposeApi(ResearcherApi):
    @extend_schema(request=ItemPurpose, responses=ItemPurpose, tags=TAGS)
    def put(self, request: Request, study: str, number: int) -> Response:
        """Set an item aside, or make it an ordinary one again."""
        item = get_object_or_404(self.study.all_items(), number=number)
        given = self.read(ItemPurpose)
        chosen = known_items.Known(item, given["expected"], given["explanation"])
        known_items.set_purpose(self.study, given["purpose"], [chosen], by=self.member)
        return Response(ItemPurpose(item).data)
