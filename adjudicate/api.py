from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from adjudicate import disputes
from adjudicate.rulings import rule, take_back
from annotate.accounts.access import Rule
from annotate.api.base import Api
from annotate.api.labelling import ShownItem
from annotate.queue.blind import shown_item


class Dispute(serializers.Serializer[Any]):
    number = serializers.IntegerField(source="item.number")
    prompt = serializers.CharField(source="item.prompt")


class NextDispute(serializers.Serializer[Any]):
    number = serializers.IntegerField(allow_null=True)


class UnnamedLabel(serializers.Serializer[Any]):
    answers = serializers.JSONField()
    note = serializers.CharField()
    flagged = serializers.BooleanField()


class Ruling(serializers.Serializer[Any]):
    answers = serializers.JSONField()
    reason = serializers.CharField()
    revision = serializers.IntegerField(read_only=True)
    seen = serializers.CharField(
        write_only=True, required=False, allow_blank=True, help_text="The case's fingerprint."
    )
    replaces = serializers.IntegerField(
        write_only=True,
        required=False,
        help_text="The revision that you saw, or 0 for none. If there is a newer one: 409.",
    )
    rubric_version = serializers.IntegerField(required=False)


class Case(serializers.Serializer[Any]):
    item = ShownItem()
    labels = UnnamedLabel(many=True)
    fingerprint = serializers.CharField()
    ruling = Ruling(allow_null=True)
    stale = serializers.BooleanField()


class DisputesApi(Api):
    rule = Rule.ADJUDICATOR

    @extend_schema(responses=Dispute(many=True), tags=["disputes"])
    def get(self, request: Request, study: str) -> Response:
        """The disputes that wait for a ruling."""
        return self.paged(disputes.disputes_for(self.member), Dispute)

    @extend_schema(
        request=None, responses=NextDispute, tags=["disputes"], operation_id="next_dispute"
    )
    def post(self, request: Request, study: str) -> Response:
        """Take a dispute that no other adjudicator has open."""
        item = disputes.claim_next(self.member)
        return Response({"number": item and item.number})


class StaleRulingsApi(Api):
    rule = Rule.ADJUDICATOR

    @extend_schema(responses=Dispute(many=True), tags=["disputes"])
    def get(self, request: Request, study: str) -> Response:
        """Items whose labels have changed since their ruling."""
        stale = disputes.stale_rulings(self.study).exclude(item__in=disputes.blind_to(self.member))
        return self.paged(stale.select_related("item").order_by("pk"), Dispute)


class CaseApi(Api):
    rule = Rule.ADJUDICATOR

    def case(self, number: int) -> disputes.Case:
        if case := disputes.find_case(self.member, number):
            return case
        raise Http404("There is no such dispute.")

    @extend_schema(responses=Case, tags=["disputes"])
    def get(self, request: Request, study: str, number: int) -> Response:
        """A dispute's labels, without names."""
        case = self.case(number)
        shown = {"item": shown_item(self.study, case.item), "fingerprint": case.entry.fingerprint}
        return Response(Case({**vars(case), **shown, "stale": case.stale}).data)

    @extend_schema(request=Ruling, responses={201: Ruling, 200: Ruling}, tags=["disputes"])
    def post(self, request: Request, study: str, number: int) -> Response:
        """Rule on it. A repeat gives 200 and changes nothing."""
        ruling, created = rule(self.case(number).item, by=self.member, **self.read(Ruling))
        return Response(Ruling(ruling).data, status=201 if created else 200)

    @extend_schema(responses={204: None}, tags=["disputes"])
    def delete(self, request: Request, study: str, number: int) -> Response:
        """Take its ruling back, and leave the item to its labels."""
        take_back(self.case(number).item, by=self.member)
        return Response(status=204)
