"""The shapes of the API's requests and replies."""

import json
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from common.errors import UserError
from releases.format2.options import Options, read_options
from releases.same_rows import audits_of
from reports.selection import Selection, SelectionFields


def _options_schema() -> dict[str, Any]:
    """OpenAPI 3.0 has `nullable` where JSON Schema has a choice with null."""
    schema = Options.model_json_schema()
    for field in schema["properties"].values():
        if choices := field.pop("anyOf", None):
            field.update(choices[0], nullable=True)
    return schema


@extend_schema_field(_options_schema())
class OptionsField(serializers.JSONField):
    def get_default(self) -> Any:
        return Options()

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(given := super().to_internal_value(data), dict):
            raise UserError('"options" must be an object, as in {"size": 500}.')
        return read_options(**given)


class NewPreview(SelectionFields):
    options = OptionsField(required=False, help_text="In a multipart request, as JSON text.")
    training = serializers.FileField(default=None, help_text="A file to remove overlap with.")

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        rest = {name: given[name] for name in given if name not in ("where", "ids")}
        return rest | {"selection": Selection.of(given)}


class NewRelease(NewPreview):
    request_id = serializers.RegexField(
        "^[0-9a-f]{1,32}$",
        source="request",
        default="",
        help_text="Sending the same one again makes no second release.",
    )


class ReleasePreview(serializers.Serializer[Any]):
    imported = serializers.IntegerField()
    left_out = serializers.DictField(child=serializers.IntegerField())
    splits = serializers.DictField(child=serializers.IntegerField())
    reference_answers = serializers.IntegerField(source="chat.rows", default=None)
    metadata = serializers.ListField(child=serializers.CharField())
    notices = serializers.ListField(child=serializers.CharField())
    problem = serializers.CharField(help_text="Why it cannot be frozen, if it cannot.")


class ReleaseJob(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text="running, paused, cancelled, failed or done")
    message = serializers.CharField()
    preview = ReleasePreview(allow_null=True)
    release = serializers.IntegerField(allow_null=True)


class Release(serializers.Serializer[Any]):
    version = serializers.IntegerField()
    bytes = serializers.IntegerField()
    sha256 = serializers.CharField()
    manifest = serializers.SerializerMethodField()
    audits = serializers.SerializerMethodField(
        help_text="The numbers of every audit of its rows, earlier or later."
    )

    def get_audits(self, release: Any) -> list[int]:
        return [audit.number for audit in audits_of(release)]

    def get_manifest(self, release: Any) -> dict[str, Any]:
        return dict(json.loads(release.manifest_json))


class LeftOutItem(serializers.Serializer[Any]):
    id = serializers.CharField()
    reason = serializers.CharField()
    like = serializers.CharField(allow_null=True)
    in_train = serializers.BooleanField()
    in_certified = serializers.BooleanField()


class ChangedRow(serializers.Serializer[Any]):
    id = serializers.CharField()
    kind = serializers.CharField(help_text="added, removed, moved or changed")
    before = serializers.CharField()
    after = serializers.CharField()


class AuditDesign(serializers.Serializer[Any]):
    target = serializers.FloatField(help_text="The share that may be wrong, such as 0.05.")
    split = serializers.CharField(default="test")
    sequential = serializers.BooleanField(
        default=False, help_text="Stop as soon as the evidence suffices."
    )

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "errors": serializers.IntegerField(default=0)}


class AuditSize(serializers.Serializer[Any]):
    size = serializers.IntegerField(help_text="For a sequential audit: if it finds no error.")
    most_rows = serializers.IntegerField(required=False, help_text="Of a sequential audit.")


class Auditors(serializers.Serializer[Any]):
    auditors = serializers.ListField(child=serializers.CharField())


class NewAudit(AuditDesign):
    release = serializers.IntegerField()
    auditors = serializers.ListField(child=serializers.CharField(), default=list)


class Audit(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    release = serializers.IntegerField()
    split = serializers.CharField()
    target = serializers.FloatField()
    population = serializers.IntegerField()
    size = serializers.IntegerField()
    most_rows = serializers.IntegerField(required=False, help_text="Of a sequential audit.")
    sequential = serializers.BooleanField()
    done = serializers.IntegerField()
    skips = serializers.IntegerField()
    state = serializers.CharField(help_text="unfinished, abandoned, void, passed or failed")
    most_wrong = serializers.IntegerField(allow_null=True)
    bound = serializers.FloatField(allow_null=True)
    result = serializers.IntegerField(allow_null=True, help_text="The version that carries it.")

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "errors": serializers.IntegerField(allow_null=True)}
