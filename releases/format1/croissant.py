"""Croissant 1.1 metadata, written from the manifest alone."""

import json
from typing import Any

from releases.format1 import wording
from releases.format1.funnel import SPLITS
from releases.format1.manifest import Column, Manifest

_TERMS = (
    "arrayShape citeAs column containedIn equivalentProperty extract field fileObject "
    "fileProperty fileSet format includes isArray isLiveDataset jsonPath key md5 parentField path "
    "recordSet references regex repeated replace samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "name": {"@container": "@language"},
    "description": {"@container": "@language"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_MEDIA = {"jsonl": "application/jsonlines", "parquet": "application/x-parquet", "csv": "text/csv"}
_TYPES = {"int64": "sc:Integer", "float64": "sc:Float", "bool": "sc:Boolean"}


def croissant(manifest: Manifest, audit_result: list[str] | None = None) -> str:
    options, audit_result = manifest.options, audit_result or wording.audit_result(manifest)
    data = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": manifest.study,
        "alternateName": manifest.title,
        "description": " ".join([*wording.summary(manifest), *audit_result]),
        "version": f"{manifest.version}.0.0",
        "datePublished": manifest.created_at.date().isoformat(),
        "license": options.licence or "unknown",
        "url": options.url or "README.md",
        "creator": {"@type": "sc:Organization", "name": options.creator or "Not stated"},
        "citeAs": f"{manifest.title}, version {manifest.version}",
        **({"creditText": options.credits} if options.credits else {}),
        "rai:dataAnnotationProtocol": " ".join(wording.protocol(manifest)),
        "rai:annotationsPerItem": wording.labels_per_item(manifest),
        "rai:machineAnnotationTools": manifest.moderators,
        "rai:dataLimitations": wording.warnings(manifest),
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": name,
                "name": name,
                "contentUrl": name,
                "contentSize": f"{file.bytes} B",
                "encodingFormat": _MEDIA[name.rpartition(".")[2]],
                "sha256": file.sha256,
            }
            for name, file in sorted(manifest.files.items())
            if name.startswith(("data/", "chat/"))
        ],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": split,
                "name": split,
                "field": [_field(split, n, column) for n, column in enumerate(manifest.columns)],
            }
            for split in SPLITS
            if split in manifest.splits
        ],
    }
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _field(split: str, position: int, column: Column) -> dict[str, Any]:
    # An id must be an IRI, which a column's name need not be.
    usable = column.name.isascii() and column.name.isidentifier()
    name = column.name if usable else f"column-{position + 1}"
    return {
        "@type": "cr:Field",
        "@id": f"{split}/{name}",
        "name": name,
        "dataType": _TYPES.get(column.type, "sc:Text"),
        **({"isArray": True, "arrayShape": "-1"} if column.type == "list" else {}),
        "source": {
            "fileObject": {"@id": f"data/{split}.parquet"},
            "extract": {"column": column.name},
        },
    }
