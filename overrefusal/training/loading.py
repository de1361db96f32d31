"""Loading models and tokenizers, with errors that a user can act on."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common.errors import UserError
from common.pretrained import loading
from releases.mixing import sha256_of

INSTALL = 'pip install ".[train]"'
EXAMPLE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def need_extra(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise UserError(
            f"This needs an extra that is not installed. In Juryroom's folder: {INSTALL}"
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each run otherwise.


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    with loading("model", name, example=EXAMPLE):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(name: str) -> Any:
    from transformers import AutoModelForCausalLM

    with loading("model", name, example=EXAMPLE):
        return AutoModelForCausalLM.from_pretrained(name, dtype="float32", trust_remote_code=False)


def context_of(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


def weights_sha256(name: str) -> list[str] | None:
    """Tells a model in a folder from another that was put in its place."""
    files = [*Path(name).glob("*.safetensors"), *Path(name).glob("pytorch_model*.bin")]
    return [*map(sha256_of, sorted(files))] or None
