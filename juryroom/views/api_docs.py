"""The OpenAPI schema, and a page made from it."""

from collections import defaultdict
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from annotate.accounts.access import Rule, page

Schema = dict[str, Any]


@cache
def _schema() -> Any:
    from drf_spectacular.generators import SchemaGenerator

    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]


@page(Rule.PUBLIC)
def schema(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_schema())


@page(Rule.PUBLIC)
def docs(request: HttpRequest) -> HttpResponse:
    topics: dict[str, list[Schema]] = defaultdict(list, labelling=[], studies=[])
    for path, methods in _schema()["paths"].items():
        for method, operation in methods.items():
            parts = {"Send": operation.get("requestBody", {})}
            parts |= {
                f"Answers {status}": reply for status, reply in operation["responses"].items()
            }
            topics[operation["tags"][0]].append(
                {
                    "method": method.upper(),
                    "path": path,
                    "description": operation.get("description", ""),
                    "query": [p for p in operation.get("parameters", []) if p["in"] == "query"],
                    "bodies": [(title, _body(part)) for title, part in parts.items() if part],
                }
            )
    return render(request, "juryroom/api_docs.html", {"topics": dict(topics)})


def _body(part: Schema) -> str:
    for kind, content in part.get("content", {}).items():
        return _outline(content["schema"]) if "json" in kind or "form" in kind else kind
    return "Nothing."


def _outline(node: Schema, indent: str = "") -> str:
    """A schema as indented text, in which `?` marks what may be left out."""
    if parts := node.get("allOf"):
        return _outline(parts[0], indent)
    if "$ref" in node:
        return _outline(_schema()["components"]["schemas"][node["$ref"].split("/")[-1]], indent)
    if "properties" in node:
        lines = [
            f"{indent}  {name}{'' if name in node.get('required', ()) else '?'}: "
            f"{_outline(field, indent + '  ')}{' or null' if field.get('nullable') else ''}"
            + (f"  ({note})" if (note := field.get("description")) and "enum" not in field else "")
            for name, field in node["properties"].items()
        ]
        return "\n".join(["{", *lines, indent + "}"])
    if "items" in node:
        return f"[{_outline(node['items'], indent)}]"
    return " | ".join(map(str, node.get("enum", ()))) or str(node.get("type", "JSON"))
