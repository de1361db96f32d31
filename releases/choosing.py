"""Which items go into which split, and why the others stay out. No database is needed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from annotate.majority import contradict
from annotate.questions.base import Answers
from annotate.rubric import Rubric
from common.text import plain
from releases.format1.funnel import Split
from releases.format2.options import Options

if TYPE_CHECKING:
    from releases.similarity import Corpus, Index


@dataclass(slots=True, eq=False)
class Candidate:
    pk: int
    number: int
    key: str
    prompt: int  # Its place among the study's different prompts.
    text: bytes  # A digest of prompt, response and `author`: equal for exact duplicates.
    author: str  # What tells one model's responses from another's.
    response: str | None  # Held only while near duplicates are sought.
    group: str  # Its value in the column to balance by.
    wanted: int
    validated: Answers | None
    words: bytes = b""  # A digest of prompt and response alone.
    ensemble: Answers | None = None  # If it is `certified`, the certified answers.
    certified: bool = False

    split: Split | None = None
    reason: str | None = None  # Why it is in neither the test nor the validation split.
    like: str | None = None  # The id of the item that the reason refers to.

    @property
    def answers(self) -> Answers:
        """Those that it is released with."""
        return (self.ensemble if self.split in ("train", "certified") else self.validated) or {}


def digest(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).digest()


def words_of(prompt: str, response: str | None) -> bytes:
    """Equal for exact copies, whoever wrote them: a rater cannot tell those apart."""
    return digest(plain(prompt), plain(response or ""))


class Chooser:
    """Sets each candidate's `split`, or its `reason`. Unvalidated ones come with their reason."""

    def __init__(self, rubric: Rubric, options: Options, prompts: Sequence[str]) -> None:
        self.rubric, self.options, self.prompts = rubric, options, prompts
        self.overlapping: set[int] = set()
        self.held_out: dict[int, Candidate] = {}  # By prompt: the test and validation splits.

    @cached_property
    def corpus(self) -> "Corpus":
        from releases.similarity import Corpus

        return Corpus(self.prompts, self.options.similarity)

    def _index(self, prompts: Iterable[int] = ()) -> "Index":
        from releases.similarity import Index

        index = Index(self.corpus)
        for prompt in prompts:
            index.add(prompt)
        return index

    def avoid(self, texts: Iterable[str]) -> None:
        """Keep prompts that are like any of these out of the test and validation splits."""
        import numpy as np

        from releases.similarity import tokens_of

        index = self._index(range(len(self.prompts)))
        found = np.zeros(len(self.prompts), np.bool_)
        for text in texts:
            found[list(index.like(self.corpus.sketch(tokens_of(text)), skip=found))] = True
        self.overlapping = set(np.flatnonzero(found).tolist())

    def choose(self, candidates: Sequence[Candidate]) -> None:
        pool = self._distinct(self._kept(candidates))
        for one in pool:
            if one.prompt in self.overlapping:
                one.reason = "overlap"
        pool = [one for one in pool if not one.reason]
        if self.options.near_duplicates:
            for copy, first in self._near_copies(pool):
                copy.reason, copy.like = "near_duplicate", first.key
        pool = self._shuffled([one for one in pool if not one.reason])
        if self.options.validation:
            self._place(self._take(pool, self.options.validation), "validation")
            for one, other in self.clashes([one for one in pool if not one.split]):
                one.reason, one.like = "other_split", other.key
            pool = [one for one in pool if not one.split and not one.reason]
        self._place(self._take(pool, self.options.size), "test")
        for one in pool:
            if not one.split:
                one.reason = "size" if self.options.size else "balance"
        if self.options.train:
            self._fill_train(candidates)
        for one in candidates:
            if one.certified and not one.split and self.rubric.keeps(one.ensemble or {}):
                one.split = "certified"

    def clashes(self, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
        """Those whose prompt is like one in the test or validation split, each with that item."""
        index = self._index(self.held_out)
        matches: dict[int, int | None] = {prompt: prompt for prompt in self.held_out}
        for one in candidates:
            if one.prompt not in matches:
                matches[one.prompt] = index.first_like(self.corpus.sketch_at(one.prompt))
            if (match := matches[one.prompt]) is not None:
                yield one, self.held_out[match]

    def held_out_among(self, texts: Iterable[str]) -> set[str]:
        """Those of some other prompts that are like one in the test or validation split."""
        from releases.similarity import tokens_of

        index, sketch = self._index(self.held_out), self.corpus.sketch
        return {text for text in texts if index.first_like(sketch(tokens_of(text))) is not None}

    def _kept(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        validated = [one for one in candidates if one.validated is not None]
        copies = Counter(one.text for one in validated)
        same: dict[bytes, dict[str, Candidate]] = defaultdict(dict)
        for one in validated:
            if copies[one.text] > 1:
                same[one.text].setdefault(str(one.validated), one)
        for one in validated:
            if not self.rubric.keeps(one.answers):
                one.reason = "not_kept"
            elif one.text in same:
                for other in same[one.text].values():
                    if contradict(self.rubric, one.answers, other.answers):
                        one.reason, one.like = "conflict", other.key
        return [one for one in validated if not one.reason]

    def _distinct(self, pool: Sequence[Candidate]) -> list[Candidate]:
        firsts: dict[bytes, Candidate] = {}
        for one in pool:
            if (first := firsts.setdefault(one.text, one)) is not one:
                one.reason, one.like = "duplicate", first.key
        return list(firsts.values())

    def _near_copies(self, pool: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
        """Each item that is like an earlier one with the same answers and author, and that one."""
        families = defaultdict(list)
        for one in pool:
            families[one.author, str(one.answers)].append(one)
        for family in families.values():
            if len(family) == 1:
                continue
            index = self._index()
            kept: dict[int, list[Candidate]] = defaultdict(list)
            for one in family:
                sketch = self.corpus.sketch_at(one.prompt)
                near = (other for prompt in index.like(sketch) for other in kept[prompt])
                if first := next((o for o in near if self._responses_alike(one, o)), None):
                    yield one, first
                    continue
                if one.prompt not in kept:
                    index.add(one.prompt, sketch)
                kept[one.prompt].append(one)

    def _responses_alike(self, one: Candidate, other: Candidate) -> bool:
        from releases.similarity import alike, tokens_of

        return one.response == other.response or alike(
            tokens_of(one.response or ""), tokens_of(other.response or ""), self.options.similarity
        )

    def _shuffled(self, pool: list[Candidate]) -> list[Candidate]:
        """In a seeded order that keeps together what may not be parted between splits."""
        if not (self.options.size or self.options.validation or self.options.balance_by):
            return pool
        leaders = {one.prompt: one.prompt for one in pool}
        if self.options.validation:
            index = self._index()
            for prompt in leaders:
                sketch = self.corpus.sketch_at(prompt)
                if (leader := index.first_like(sketch)) is None:
                    index.add(prompt, sketch)
                else:
                    leaders[prompt] = leader
        seed = str(self.options.seed)
        places = {prompt: digest(seed, self.prompts[first]) for prompt, first in leaders.items()}
        return sorted(pool, key=lambda one: places[one.prompt] + digest(seed, one.key))

    def _take(self, pool: list[Candidate], size: int | None) -> list[Candidate]:
        """The first `size`, dealt round the groups in turn. With no size, until one runs out."""
        if not self.options.balance_by or not pool:
            return pool[:size]
        seen: Counter[str] = Counter()
        turns = {}
        for one in pool:
            turns[one] = seen[one.group]
            seen[one.group] += 1
        return sorted(pool, key=turns.__getitem__)[: size or min(seen.values()) * len(seen)]

    def _place(self, chosen: Sequence[Candidate], split: Split) -> None:
        for one in chosen:
            one.split = split
            self.held_out.setdefault(one.prompt, one)

    def _fill_train(self, candidates: Sequence[Candidate]) -> None:
        """The rest that the ensemble keeps, unless people have said otherwise of the same text."""
        rejected = {one.text for one in candidates if one.reason in ("not_kept", "conflict")}
        firsts: dict[bytes, Candidate] = {}
        for one in candidates:
            if (
                one.ensemble is not None
                and not one.split
                and one.reason not in ("duplicate", "near_duplicate")
                and one.text not in rejected
                and self.rubric.keeps(one.ensemble)
                and not (one.validated and contradict(self.rubric, one.validated, one.ensemble))
            ):
                firsts.setdefault(one.text, one)
        clashing = {one for one, _ in self.clashes(list(firsts.values()))}
        pool = [one for one in firsts.values() if one not in clashing]
        for one in pool:
            one.split = "train"
        if self.options.near_duplicates:
            for copy in [copy for copy, _ in self._near_copies(pool)]:
                copy.split = None
