"""Releases and audits in the REST API."""

from typing import Any

from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.api.base import ResearcherApi
from annotate.people.members import find_member
from jobs.models import Job
from releases import audit_results, audits, tasks
from releases import serializers as shapes
from releases.changes import compare
from releases.format1.funnel import REASONS
from releases.models import Audit, Release
from releases.preview import left_out_of, with_reason
from releases.views import archive_response, job_of

_REASON = [OpenApiParameter("reason", str, enum=[*REASONS])]


@extend_schema(tags=["releases"])
class _Api(ResearcherApi):
    def release(self, version: int) -> Release:
        return get_object_or_404(self.study.releases, version=version)

    def audit(self, number: int) -> Audit:
        return get_object_or_404(self.study.audits, number=number)

    def job(self, job: Job, status: int = 202) -> Response:
        release, preview = tasks.release_of(job), tasks.preview_of(job)
        data = {**vars(job), "release": release and release.version, "preview": preview}
        return Response(shapes.ReleaseJob(data).data, status=status)


class ReleasesApi(_Api):
    parser_classes = [JSONParser, MultiPartParser]

    @extend_schema(responses=shapes.Release(many=True), operation_id="releases_list")
    def get(self, request: Request, study: str) -> Response:
        return self.paged(self.study.releases.order_by("version"), shapes.Release)

    @extend_schema(request=shapes.NewRelease, responses={202: shapes.ReleaseJob})
    def post(self, request: Request, study: str) -> Response:
        """Freeze the next version, as a job."""
        return self.job(tasks.start_release(by=self.member, **self.read(shapes.NewRelease)))


class PreviewsApi(_Api):
    parser_classes = [JSONParser, MultiPartParser]

    @extend_schema(request=shapes.NewPreview, responses={202: shapes.ReleaseJob})
    def post(self, request: Request, study: str) -> Response:
        """Work out what a release would hold, as a job."""
        return self.job(tasks.start_preview(by=self.member, **self.read(shapes.NewPreview)))


class JobApi(_Api):
    @extend_schema(responses=shapes.ReleaseJob)
    def get(self, request: Request, study: str, job: int) -> Response:
        """Once it is done, it has its preview or its release's version."""
        return self.job(job_of(self.study, job), 200)


class PreviewLeftOutApi(_Api):
    @extend_schema(responses=shapes.LeftOutItem(many=True), parameters=_REASON)
    def get(self, request: Request, study: str, job: int) -> Response:
        if not (preview := tasks.preview_of(job_of(self.study, job))):
            raise Http404("This job is not a finished preview.")
        items = with_reason(preview.items, request.query_params.get("reason"))
        return self.paged(items, shapes.LeftOutItem)


class ReleaseApi(_Api):
    @extend_schema(responses=shapes.Release)
    def get(self, request: Request, study: str, version: int) -> Response:
        return Response(shapes.Release(self.release(version)).data)


class DownloadApi(_Api):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, study: str, version: int) -> FileResponse:
        """The same bytes every time."""
        return archive_response(self.release(version))


class LeftOutApi(_Api):
    @extend_schema(responses=shapes.LeftOutItem(many=True), parameters=_REASON)
    def get(self, request: Request, study: str, version: int) -> Response:
        items = with_reason(left_out_of(self.release(version)), request.query_params.get("reason"))
        return self.paged(items, shapes.LeftOutItem)


class ChangesApi(_Api):
    @extend_schema(responses=shapes.ChangedRow(many=True))
    def get(self, request: Request, study: str, version: int, since: int) -> Response:
        """The rows that differ from another version's. Each page also has a `summary`."""
        changes = compare(self.release(since), self.release(version))
        response = self.paged(changes.rows, shapes.ChangedRow)
        response.data["summary"] = changes.summary
        return response


class AuditSizeApi(_Api):
    @extend_schema(parameters=[shapes.AuditDesign], responses=shapes.AuditSize)
    def get(self, request: Request, study: str, version: int) -> Response:
        """How many items an audit would need."""
        design, release = self.read(shapes.AuditDesign), self.release(version)
        sizes = {"size": audits.plan_audit(release, **design)}
        if design["sequential"]:
            most = audits.most_rows(release, target=design["target"], split=design["split"])
            sizes["most_rows"] = most
        return Response(sizes)


def _described(audit: Audit) -> dict[str, Any]:
    summary = audit_results.summarise(audit)
    return {
        **summary.model_dump(),
        "sequential": audit.sequential,
        "bound": summary.bound,
        "result": audit.result and audit.result.version,
    }


class AuditsApi(_Api):
    @extend_schema(responses=shapes.Audit(many=True), operation_id="audits_list")
    def get(self, request: Request, study: str) -> Response:
        found = self.study.audits.order_by("number").select_related("result")
        return self.paged([_described(audit) for audit in found], shapes.Audit)

    @extend_schema(request=shapes.NewAudit, responses={201: shapes.Audit})
    def post(self, request: Request, study: str) -> Response:
        """Draw the sample, and put it on the labelling page."""
        given = self.read(shapes.NewAudit)
        people = [find_member(self.study, name) for name in given.pop("auditors")]
        release = self.release(given.pop("release"))
        audit = audits.start_audit(release, by=self.member, people=people, **given)
        return Response(shapes.Audit(_described(audit)).data, status=201)


class AuditApi(_Api):
    @extend_schema(responses=shapes.Audit)
    def get(self, request: Request, study: str, number: int) -> Response:
        return Response(shapes.Audit(_described(self.audit(number))).data)


class AttachApi(_Api):
    @extend_schema(request=None, responses={202: shapes.ReleaseJob})
    def post(self, request: Request, study: str, number: int) -> Response:
        """Attach a complete audit's result as the next version, as a job."""
        return self.job(tasks.start_attaching(self.audit(number), by=self.member))


class AuditorsApi(_Api):
    @extend_schema(request=shapes.Auditors, responses=shapes.Audit)
    def post(self, request: Request, study: str, number: int) -> Response:
        """Add people to an audit that names its auditors."""
        people = [find_member(self.study, name) for name in self.read(shapes.Auditors)["auditors"]]
        audits.add_auditors(audit := self.audit(number), people, by=self.member)
        return Response(shapes.Audit(_described(audit)).data)


class AbandonApi(_Api):
    @extend_schema(request=None, responses=shapes.Audit)
    def post(self, request: Request, study: str, number: int) -> Response:
        """Stop an unfinished audit. Every later card lists it."""
        audits.abandon_audit(audit := self.audit(number), by=self.member)
        return Response(shapes.Audit(_described(audit)).data)
