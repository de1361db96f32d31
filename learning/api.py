"""The hold-out and the loop that improves a moderator, in the REST API."""

from typing import TYPE_CHECKING, Any

from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import Rule, admit
from annotate.api.base import ResearcherApi
from jobs.serializers import RunSerializer
from learning import hold_out, revising, trying
from learning import serializers as shapes
from learning.models import Fit
from llm_moderators.api.panel import TAGS, ModeratorVersion
from llm_moderators.models import Moderator
from llm_moderators.verdict_counts import verdict_counts
from reports.api import CellItem

if TYPE_CHECKING:
    from learning.review import Review


class HoldOutApi(ResearcherApi):
    @extend_schema(responses=shapes.HoldOutSummary, tags=TAGS)
    def get(self, request: Request, study: str) -> Response:
        """The split into development and held-out items. Without one, the reply is 404."""
        if not (split := hold_out.summary(self.study)):
            return Response({"detail": f"{self.study.slug} has no hold-out."}, status=404)
        return Response(shapes.HoldOutSummary(split).data)

    @extend_schema(request=shapes.NewHoldOut, responses=shapes.HoldOutSummary, tags=TAGS)
    def put(self, request: Request, study: str) -> Response:
        """Split the study by prompt."""
        hold_out.hold_out(self.study, by=self.member, **self.read(shapes.NewHoldOut))
        return self.get(request, study)

    @extend_schema(responses={204: None}, tags=TAGS)
    def delete(self, request: Request, study: str) -> Response:
        """End the hold-out."""
        hold_out.end_hold_out(self.study, by=self.member)
        return Response(status=204)


class _VersionApi(ResearcherApi):
    def version(self, id: int) -> Moderator:
        return get_object_or_404(self.study.moderators, pk=id)

    def review(self, id: int, query: dict[str, Any]) -> "Review":
        from learning.review import Review, usual_baseline

        judge = self.version(id)
        baseline = self.version(query["against"]) if "against" in query else usual_baseline(judge)
        return Review(self.study, judge, baseline, query.get("question"), query.get("option"))


def _described(judge: Moderator, status: int = 200) -> Response:
    return Response(ModeratorVersion(verdict_counts([judge])[0]).data, status=status)


class ReviewApi(_VersionApi):
    @extend_schema(parameters=[shapes.ReviewQuery], responses=OpenApiTypes.OBJECT, tags=TAGS)
    def get(self, request: Request, study: str, moderator: int) -> Response:
        """A version's accuracy, and a paired test against another. It makes no call."""
        return Response(self.review(moderator, self.read(shapes.ReviewQuery)).as_json())


class ReviewItemsApi(_VersionApi):
    @extend_schema(parameters=[shapes.ReviewItemsQuery], responses=CellItem(many=True), tags=TAGS)
    def get(self, request: Request, study: str, moderator: int) -> Response:
        """The development items that a version got wrong, fixed or broke, with all remarks."""
        from reports.cells import cases

        query = self.read(shapes.ReviewItemsQuery)
        review = self.review(moderator, query)
        judges = [review.source, *filter(None, [review.baseline])]
        ids = review.listed(query["show"])
        return self.paged(ids, CellItem, lambda shown: cases(self.study, shown, judges=judges))


class RevisionsApi(_VersionApi):
    @extend_schema(request=shapes.NewRevision, responses={201: ModeratorVersion}, tags=TAGS)
    def post(self, request: Request, study: str, moderator: int) -> Response:
        """A draft with another prompt or other examples. Edits of a draft go into that draft."""
        given = self.read(shapes.NewRevision)
        base = self.version(moderator)
        given["remove"] = revising.marks_of(self.study, given["remove"], among=base)
        return _described(revising.revise(self.study, base, by=self.member, **given), 201)

    @extend_schema(responses=ModeratorVersion, tags=TAGS)
    def delete(self, request: Request, study: str, moderator: int) -> Response:
        """Discard this draft. The reply is the version that it was based on."""
        return _described(revising.discard(self.study, self.version(moderator), by=self.member))


class SuggestionsApi(_VersionApi):
    @extend_schema(request=shapes.NewSuggestion, responses={202: RunSerializer}, tags=TAGS)
    def post(self, request: Request, study: str, moderator: int) -> Response:
        """Have a model read this version's development errors, and write a new version."""
        from learning.suggesting import suggest

        given = self.read(shapes.NewSuggestion)
        job = suggest(self.study, self.version(moderator), by=self.member, **given)
        return Response(RunSerializer(job).data, status=202)


class VersionRunsApi(_VersionApi):
    @extend_schema(parameters=[shapes.PartChoice], responses=shapes.RunCost, tags=TAGS)
    def get(self, request: Request, study: str, moderator: int) -> Response:
        """What it would cost to run this version on a part's labelled items."""
        ids = hold_out.labelled_ids(self.study, self.read(shapes.PartChoice)["part"])
        plan = trying.Plan.of(self.study, self.version(moderator), ids)
        return Response(shapes.RunCost(plan).data)

    @extend_schema(request=shapes.NewVersionRun, responses={202: shapes.VersionRun}, tags=TAGS)
    def post(self, request: Request, study: str, moderator: int) -> Response:
        """Run it there. On the held-out part this is recorded, and shows its score from then on."""
        given = self.read(shapes.NewVersionRun)
        given["also"] = [*map(self.version, given["also"])]
        job = trying.run_version(self.study, self.version(moderator), by=self.member, **given)
        return Response(shapes.VersionRun({"run": job}).data, status=202)


class FitApi(_VersionApi):
    @extend_schema(responses=shapes.FitRecord, tags=TAGS)
    def get(self, request: Request, study: str, moderator: int) -> Response:
        """What a learned moderator's version saw, and what it learned."""
        fit = get_object_or_404(Fit, moderator=self.version(moderator))
        return Response(shapes.FitRecord(fit).data)

    @extend_schema(request=shapes.FitTarget, responses={201: ModeratorVersion}, tags=TAGS)
    def post(self, request: Request, study: str, moderator: int) -> Response:
        """Put this fit on the panel of another study with the same questions and options."""
        from learning.lending import copy_learned

        there = admit(self.user, Rule.RESEARCHER, self.read(shapes.FitTarget)["study"])
        assert there
        return _described(copy_learned(self.version(moderator), there.study, by=there), 201)
