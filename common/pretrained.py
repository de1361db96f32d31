"""The error for a pretrained model that cannot be loaded."""

from collections.abc import Iterator
from contextlib import contextmanager

from common.errors import UserError


@contextmanager
def loading(kind: str, name: str, *, example: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise UserError(
            f'The {kind} "{name}" could not be loaded. Give a folder, or a full name on the '
            f"Hugging Face hub such as {example}. ({cause})"
        ) from error
