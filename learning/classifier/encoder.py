"""A sentence encoder's vectors. It is an optional extra, and is loaded when it is first used."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from common.errors import UserError
from common.pretrained import loading
from learning.classifier.features import LONGEST, Case

INSTALL = 'pip install ".[encoder]"'


def with_vectors(encoder: str, cases: Sequence[Case]) -> list[Case]:
    """Of the response if there is one, else of the prompt. `encoder` may be empty, for none."""
    if not encoder or not cases:
        return list(cases)
    texts = [(case.prompt if case.response is None else case.response)[:LONGEST] for case in cases]
    vectors = load(encoder).encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return [
        case._replace(vector=np.asarray(vector, float))
        for case, vector in zip(cases, vectors, strict=True)
    ]


@lru_cache(maxsize=1)
def load(encoder: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise UserError(
            f"An encoder needs an extra that this site lacks. In Juryroom's folder: {INSTALL}"
        ) from error
    with loading("encoder", encoder, example="sentence-transformers/all-MiniLM-L6-v2"):
        return SentenceTransformer(encoder, device="cpu", trust_remote_code=False)
