"""Loading models and tokenizers, with errors that a user can act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common.errors import UserError
from releases.mixing import sha256_of

INSTALL = 'pip install ".[train]"'


def need_extra(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise UserError(
            f"This needs an extra that is not installed. In Juryroom's folder: {INSTALL}"
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each run otherwise.


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise UserError(
            f'The model "{name}" could not be loaded. Give a folder, or a full name on the Hugging '
            f"Face hub such as HuggingFaceTB/SmolLM2-135M-Instruct. ({cause})"
        ) from error


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    with loading(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, dtype: str = "float32") -> Any:
    from transformers import AutoModelForCausalLM

    with loading(name):
        return AutoModelForCausalLM.from_pretrained(name, dtype=dtype, trust_remote_code=False)


def context_of(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


def weights_sha256(name: str) -> list[str] | None:
    """Tells a model in a folder from another that was put in its place."""
    files = [*Path(name).glob("*.safetensors"), *Path(name).glob("pytorch_model*.bin")]
    return [*map(sha256_of, sorted(files))] or None
