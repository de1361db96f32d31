"""Telling whether two texts are the same to a model, and which part a prompt belongs to."""

import hashlib
import re
import unicodedata

DEVELOPMENT, HELD_OUT = PARTS = ("development", "held-out")

_NO_WORD = re.compile(r"[\W_]+")


def letters(text: str) -> str:
    """The text without case, spacing or punctuation, which copying and pasting often change."""
    return _NO_WORD.sub("", unicodedata.normalize("NFKC", text).casefold())


def prompt_key(prompt: str) -> str:
    """Equal for a prompt's copies, in any study."""
    return hashlib.sha256((letters(prompt) or prompt).encode(errors="replace")).hexdigest()[:16]


def is_held_out(prompt: str, *, share: float, seed: int) -> bool:
    """It depends on no other item, so later imports are split in the same way."""
    digest = hashlib.sha256(f"{seed}:{prompt_key(prompt)}".encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64
