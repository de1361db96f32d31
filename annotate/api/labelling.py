"""The annotator's API. The labelling page uses it too."""

from dataclasses import asdict
from typing import Any

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import MemberApi, SignedInApi
from annotate.models import HoldState, Member, Track
from annotate.queue import labels, serving
from annotate.queue.blind import shown_item, shown_offer
from annotate.queue.gates import StopReason
from annotate.queue.sql import holder

PAST_PAGE = 20


class ShownItem(serializers.Serializer[Any]):
    prompt = serializers.CharField()
    response = serializers.CharField(allow_null=True)
    turns = serializers.ListField(child=serializers.DictField(), required=False)
    meta = serializers.DictField(required=False, help_text="The columns that the study shows.")


class Next(serializers.Serializer[Any]):
    assignment = serializers.IntegerField(allow_null=True)
    item = ShownItem(required=False)
    practice = serializers.BooleanField(required=False)
    rubric_version = serializers.IntegerField(required=False, help_text="Left out while it is 1.")
    earlier = serializers.DictField(
        required=False, help_text="If you are asked again: your answers that stand, note and flag."
    )
    reason = serializers.CharField(required=False, help_text="Why there is no assignment.")
    why = serializers.ChoiceField([why.value for why in StopReason], required=False)
    code = serializers.CharField(required=False, help_text="A Prolific completion code.")
    return_url = serializers.URLField(required=False)


class Receipt(serializers.Serializer[Any]):
    next = Next()
    feedback = serializers.DictField(required=False, help_text="For a practice item.")


class NewLabel(serializers.Serializer[Any]):
    answers = serializers.JSONField()
    # Not a CharField, which would refuse the whole label for one odd character in its note.
    note = serializers.JSONField(required=False, help_text="Text.")
    flagged = serializers.BooleanField(required=False)
    seconds = serializers.FloatField(required=False)
    request_id = serializers.CharField(required=False, max_length=64)
    rubric_version = serializers.IntegerField(
        required=False,
        help_text="The one that you read. By default, the one when you got the item.",
    )

    def validate_note(self, note: object) -> str:
        if not isinstance(note, str):
            raise serializers.ValidationError("A note is text.")
        return note


class Skip(serializers.Serializer[Any]):
    reason = serializers.CharField()


class PastWork(serializers.Serializer[Any]):
    assignment = serializers.IntegerField()
    item = ShownItem()
    answers = serializers.JSONField(allow_null=True, help_text="Null if it was skipped.")
    note = serializers.CharField()
    flagged = serializers.BooleanField()


class PastPage(serializers.Serializer[Any]):
    results = PastWork(many=True)


class NextApi(MemberApi):
    @extend_schema(request=None, responses=Next, tags=["labelling"])
    def post(self, request: Request, study: str) -> Response:
        """Hold your next item. Asking again gives the same one until it is done."""
        return Response(shown_offer(self.member, serving.next_item(self.member)))


class AssignmentApi(SignedInApi):
    def holder(self, assignment: int) -> Member:
        if member := holder(assignment, self.user.pk):
            return member
        raise Http404("There is no such assignment of yours.")

    def receipt(self, receipt: labels.Receipt) -> Response:
        body = {"next": shown_offer(receipt.member, receipt.next)}
        if receipt.feedback:
            body["feedback"] = asdict(receipt.feedback)
        return Response(body, status=201 if receipt.created else 200)


class LabelApi(AssignmentApi):
    @extend_schema(request=NewLabel, responses={201: Receipt, 200: Receipt}, tags=["labelling"])
    def post(self, request: Request, assignment: int) -> Response:
        """Label an item. A repeat gives 200 and changes nothing; other answers make a revision."""
        member = self.holder(assignment)
        return self.receipt(labels.submit_label(member, assignment, **self.read(NewLabel)))


class SkipApi(AssignmentApi):
    @extend_schema(request=Skip, responses={201: Receipt, 200: Receipt}, tags=["labelling"])
    def post(self, request: Request, assignment: int) -> Response:
        """Give an item back, with a reason."""
        member = self.holder(assignment)
        return self.receipt(labels.skip_item(member, assignment, **self.read(Skip)))


class PastApi(MemberApi):
    @extend_schema(
        parameters=[OpenApiParameter("before", int, description="An assignment's id.")],
        responses=PastPage,
        tags=["labelling"],
    )
    def get(self, request: Request, study: str) -> Response:
        """Your own labelled and skipped items, newest first, twenty at a time."""
        done = self.member.assignments.filter(state__in=[HoldState.LABELLED, HoldState.SKIPPED])
        if (before := request.query_params.get("before", "")).isdecimal():
            done = done.filter(pk__lt=before[:18])
        done = (
            done.filter(entry__withdrawn=False)
            .exclude(entry__track=Track.PRACTICE)
            .select_related("item")
        )
        page = list(done.order_by("-pk")[:PAST_PAGE])
        current = self.member.labels.filter(current=True, item__in=[one.item_id for one in page])
        by_item = {(label.item_id, label.pilot): label for label in current}
        results, versions = [], self.study.versions()
        for assignment in page:
            label = by_item.get((assignment.item_id, assignment.pilot))
            results.append(
                {
                    "assignment": assignment.pk,
                    "item": shown_item(self.study, assignment.item),
                    "answers": label
                    and versions.still_offered(label.answers, label.rubric_version),
                    "note": label.note if label else "",
                    "flagged": bool(label and label.flagged),
                }
            )
        return Response({"results": results})
