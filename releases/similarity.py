"""Finding near duplicates exactly, without comparing all pairs.

Two texts are alike by the Jaccard similarity of their words and pairs of adjacent words. With
those in order of rarity, alike texts must share one of their first few (prefix filtering), so only
these are indexed. Unlike MinHash this misses no pair, and `verify` can hold a release to it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.uint64]

# Thai, kana and Han are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SLACK = 1e-9  # Keeps a pair that is exactly at the threshold from being lost to rounding.
_CROWD = 4096  # Bytes of postings that are tried before the rest.


def words_of(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(text) or text.split() or [""]


def tokens_of(text: str) -> Tokens:
    words = [crc32(word.encode()) for word in words_of(text)]
    pairs = [(a + 1 << 32 | b) % 2**64 for a, b in pairwise(words)]
    return np.fromiter({*words, *pairs}, np.uint64) * _MIX


def alike(one: Tokens, other: Tokens, threshold: float) -> bool:
    shared = len(set(one.tolist()).intersection(other.tolist()))
    return shared >= threshold * (len(one) + len(other) - shared) - _SLACK


class Sketch(NamedTuple):
    tokens: Tokens
    bits: Tokens  # Two texts' bits differ in no more places than their tokens do.
    head: list[int]  # Of two alike texts, the shorter one's head meets the other's head or tail.
    tail: list[int]


class Corpus:
    """Texts, known by their positions, and how common each token is among them."""

    def __init__(self, texts: Sequence[str], threshold: float) -> None:
        self.threshold = threshold
        self.tokens = [tokens_of(text) for text in texts]
        self.sizes = np.array([len(tokens) for tokens in self.tokens])
        self._counts = np.zeros(2**22, np.uint32)
        for tokens in self.tokens:
            self._counts[tokens >> 42] += 1
        self._width = 64 * (2 + int(np.quantile(self.sizes, 0.95) if texts else 0) // 64)
        self.bits = np.zeros((self._width // 64, len(texts)), np.uint64)

    def sketch(self, tokens: Tokens) -> Sketch:
        size, threshold = len(tokens), self.threshold
        head = size - ceil(2 * threshold / (1 + threshold) * size - _SLACK) + 1
        prefix = size - ceil(threshold * size - _SLACK) + 1
        rarest = tokens[np.lexsort((tokens, self._counts[tokens >> 42]))[:prefix]]
        slots = (rarest >> 46).tolist()
        # By the high bits. In the low ones a pair is its second word, and the two would cancel out.
        places = (tokens >> 44).astype(np.intp) % self._width
        bits = np.packbits(np.bincount(places, minlength=self._width) & 1).view(np.uint64)
        return Sketch(tokens, bits, slots[:head], slots[head:])

    def sketch_at(self, position: int) -> Sketch:
        return self.sketch(self.tokens[position])


class Index:
    """Some of a corpus's texts, to be searched for those that are like another."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._heads: dict[int, bytearray] = defaultdict(bytearray)
        self._tails: dict[int, bytearray] = defaultdict(bytearray)

    def add(self, position: int, sketch: Sketch | None = None) -> None:
        sketch = sketch or self.corpus.sketch_at(position)
        self.corpus.bits[:, position] = sketch.bits
        packed = position.to_bytes(4, "little")
        for slot in sketch.head:
            self._heads[slot] += packed
        for slot in sketch.tail:
            self._tails[slot] += packed

    def like(self, sketch: Sketch, *, skip: NDArray[np.bool_] | None = None) -> Iterator[int]:
        """The positions of the alike texts, lazily and perhaps more than once."""
        corpus, threshold = self.corpus, self.corpus.threshold
        lists = [*map(self._heads.get, sketch.head + sketch.tail)]
        lists += map(self._tails.get, sketch.head)
        postings = b"".join(filter(None, lists))
        # Among thousands of copies of one template, the first few already hold a match.
        for part in filter(None, (postings[:_CROWD], postings[_CROWD:])):
            found = np.frombuffer(part, "<u4").astype(np.intp)
            if skip is not None:
                found = found[~skip[found]]
            apart = np.bitwise_count(corpus.bits.take(found, 1) ^ sketch.bits[:, None]).sum(
                0, np.int32
            )
            room = (corpus.sizes.take(found) + len(sketch.tokens)) * (
                (1 - threshold) / (1 + threshold)
            )
            for position in dict.fromkeys(found[apart <= room + _SLACK].tolist()):
                if alike(sketch.tokens, corpus.tokens[position], threshold):
                    yield position

    def first_like(self, sketch: Sketch) -> int | None:
        return next(self.like(sketch), None)
