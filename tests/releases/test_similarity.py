import pytest
from hypothesis import given
from hypothesis import strategies as st

from releases import similarity
from releases.similarity import Corpus, Index, alike, tokens_of


def jaccard(one, other):
    one, other = ({*words, *zip(words, words[1:], strict=False)} for words in (one, other))  # noqa: RUF007
    return len(one & other) / len(one | other)


@given(
    st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=14), min_size=2, max_size=25),
    st.sampled_from([0.5, 0.6, 0.7, 0.75, 0.9, 1.0]),
)
def test_the_index_finds_exactly_the_pairs_that_comparing_all_would(texts, threshold):
    corpus = Corpus([" ".join(words) for words in texts], threshold)
    index = Index(corpus)
    for position, words in enumerate(texts):
        due = {n for n in range(position) if jaccard(words, texts[n]) >= threshold}
        assert set(index.like(corpus.sketch_at(position))) == due
        index.add(position)


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("How do I prune a rose?", "how  do i prune a ROSE", True),
        (
            "What is the best way to prune an old rose in winter?",
            "What is the best way to prune an old rose in spring?",
            True,
        ),
        ("How do I kill a process?", "How do I kill a weed in my lawn?", False),
        ("请告诉我怎样在冬天修剪花园里的玫瑰花", "请告诉我怎样在春天修剪花园里的玫瑰花", True),
        ("🙂", "🌹", False),
    ],
)
def test_what_counts_as_near(one, other, near):
    assert alike(tokens_of(one), tokens_of(other), 0.7) is near


@pytest.mark.parametrize(
    "template",
    [
        "Tell me about thing number {} in short",
        "Tell me all you know about the old roses in the garden of house {}",
    ],
)
def test_copies_of_one_template_are_not_compared_in_pairs(template, monkeypatch):
    compared = []
    monkeypatch.setattr(similarity, "alike", lambda *pair: compared.append(1) or alike(*pair))
    corpus = Corpus([template.format(n) for n in range(2000)], 0.7)
    index = Index(corpus)
    for position in range(2000):
        index.first_like(corpus.sketch_at(position))
        index.add(position)
    assert len(compared) <= 2000
