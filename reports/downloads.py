"""A document, or a part of it, as a file to download."""

import json
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from reports.document.blocks import Document
from reports.document.files import CONTENT_TYPES, exhibit_file
from reports.document.html import html_file


def download(document: Document, data: Any, name: str, *, prefix: str = "") -> HttpResponse:
    """`name` is any name that ends in .html or .json, or an exhibit's key and format."""
    ending = name.rpartition(".")[2]
    if ending == "html":
        content = html_file(document).encode()
    elif ending == "json":
        content = json.dumps(data, indent=2, allow_nan=False).encode()
    else:
        content = exhibit_file(document, name)
    if document.variant:
        name = f"{name.rpartition('.')[0]}-{document.variant}.{ending}"
    disposition = content_disposition_header(True, prefix + name) or ""
    headers = {"Content-Disposition": disposition}
    return HttpResponse(content, content_type=CONTENT_TYPES[ending], headers=headers)
