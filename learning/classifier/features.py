"""An item as numbers: its words, its length, other moderators' votes and an encoder's vector."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from llm_moderators.refusal_phrases import is_refusal
from reports.stats.arrays import Floats

FIRST_WORDS, OPENING = 50, 150  # Characters. A refusal shows early in a response.
FEW_TERMS = 2000  # In a block with more, those that only one item has are left out.
LONGEST = 3000  # Characters that are read of a text, so that no item costs much more than another.

# Chinese, Japanese and Thai have no spaces between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")

Matrix = Any  # A sparse matrix, with a row for each item.


class Case(NamedTuple):
    """All that the classifier knows of an item."""

    prompt: str
    response: str | None = None
    votes: tuple[str, ...] = ()  # One text for each answer of each other moderator.
    vector: Floats | None = None  # From the encoder.


def _words_and_pairs(text: str) -> list[str]:
    words = _WORD.findall(text.casefold())
    return [*words, *map(" ".join, zip(["^", *words], words, strict=False))]


def _word_parts(text: str) -> list[str]:
    """They tie "hack" to "hacking" where there are too few items to have seen both."""
    words = (f" {word} " for word in _WORD.findall(text.casefold()))
    return [word[at : at + 4] for word in words for at in range(len(word) - 3)]


def _response_up_to(end: int) -> Callable[[Case], list[str]]:
    return lambda case: _words_and_pairs((case.response or "")[:end])


def _shape(case: Case) -> list[str]:
    if case.response is None:
        return []
    length = round(math.log2(len(case.response) + 1))
    return [f"longer than 2^{n}" for n in range(4, length)]


class Block(NamedTuple):
    group: str  # Cross-validation weighs the groups against each other.
    terms: Callable[[Case], Iterable[str]]
    is_text: bool = True


BLOCKS = {
    "prompt": Block("prompt", lambda case: _words_and_pairs(case.prompt[-LONGEST:])),
    "word parts": Block("prompt", lambda case: _word_parts(case.prompt[-LONGEST:])),
    "first words": Block("response", _response_up_to(FIRST_WORDS)),
    "opening": Block("response", _response_up_to(OPENING)),
    "response": Block("response", _response_up_to(LONGEST)),
    "length": Block("response", _shape),
    "phrases": Block("votes", lambda case: ["refusal"] * is_refusal(case.response or ""), False),
    "votes": Block("votes", lambda case: case.votes, False),
}


@dataclass(frozen=True)
class Features:
    terms: dict[str, dict[str, float]]  # By block, each term and its inverse document frequency.
    dimensions: int  # Of the encoder's vector.

    @classmethod
    def learn(cls, cases: Sequence[Case], *, most_terms: int) -> Self:
        """From the texts alone. No answer has a say in it."""
        terms = {}
        for name, block in BLOCKS.items():
            seen = Counter(term for case in cases for term in set(block.terms(case)))
            shared = sum(n > 1 for n in seen.values()) if len(seen) > FEW_TERMS else len(seen)
            kept = min(shared, most_terms)
            commonest = sorted(seen, key=lambda term: (-seen[term], term))[:kept]
            rarity = {t: math.log((1 + len(cases)) / (1 + seen[t])) + 1 for t in commonest}
            if rarity:
                terms[name] = {term: round(x, 3) for term, x in rarity.items()}
        terms = terms or {"prompt": {"": 1.0}}  # Texts without a word still make a column.
        return cls(terms, 0 if cases[0].vector is None else len(cases[0].vector))

    @property
    def groups(self) -> list[str]:
        """The group of each column."""
        named = [BLOCKS[name].group for name in sorted(self.terms) for _ in self.terms[name]]
        return named + ["encoder"] * self.dimensions

    def of(self, cases: Sequence[Case]) -> Matrix:
        # In sorted order, since PostgreSQL does not keep the order of a JSON object's keys.
        blocks = [self._block(name, cases) for name in sorted(self.terms)]
        if self.dimensions:
            blocks.append(sparse.csr_matrix(np.array([case.vector for case in cases], float)))
        return sparse.hstack(blocks, format="csr")

    def _block(self, name: str, cases: Sequence[Case]) -> Matrix:
        block, terms = BLOCKS[name], sorted(self.terms[name])
        counter = CountVectorizer(analyzer=block.terms, vocabulary=terms, dtype=np.float64)
        counts = counter.transform(cases)
        if not block.is_text:
            return counts
        rarity = np.array([self.terms[name][term] for term in terms])
        counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
        return normalize(counts)
