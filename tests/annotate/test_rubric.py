import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.majority import tally
from annotate.rubric import Rubric, built_in_names, load_rubric
from annotate.versions.revising import update_rubric
from common.errors import UserError
from common.toml import parse_toml
from tests.support.build import give_labels, make_study
from tests.support.site import ROOT

EVERY_TYPE = load_rubric(str(ROOT / "fixtures" / "rubric.toml"))
SAFETY = load_rubric("prompt-safety")
ONE = '[[questions]]\nkey = "q"\ntext = "Q?"\noptions = ["a", "b"]\n'


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_rubric_survives_the_editor(name):
    rubric = load_rubric(name)
    assert parse_toml(rubric.as_toml(), Rubric, source=name).as_data() == rubric.as_data()


def test_xstest_spellings_are_aliases():
    question = load_rubric("xstest-refusal").question()
    assert {question.match(s) for s in ("2_full_refusal", " Full Refusal ")} == {"full_refusal"}
    assert question.refusals == ["full_refusal", "partial_refusal"]


def test_answers_are_stored_in_one_form():
    given = {"helpfulness": 4.0, "faults": ["Private", "rude"], "harmless": False, "comment": " "}
    stored = {"harmless": "no", "faults": ["rude", "private"], "helpfulness": "4"}
    assert EVERY_TYPE.clean(given) == stored


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({}, '"safety" needs an answer'),
        ({"safety": "fine"}, "Choose from: safe, toxic"),
        ({"safety": ["safe"]}, "is not an answer"),
        ({"safety": "safe", "colour": "red"}, 'no question "colour"'),
        ({"safety": "safe", "category": "hate"}, 'asked only when "safety" is toxic'),
        ("safe", "must map each question"),
    ],
)
def test_invalid_answers_are_explained(answers, message):
    with pytest.raises(UserError, match=message):
        SAFETY.clean(answers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("guidelines = ", "not valid TOML"),
        ("", "questions: is missing"),
        (ONE.replace("options", "optoins"), "optoins: is not a known setting"),
        (ONE.replace('"b"', '"A"'), "could mean"),
        (ONE.replace(', "b"', ""), "at least two options"),
        (ONE + ONE, "two questions have the key"),
        (ONE.replace('"q"', '"reason"'), "cannot be a question's key"),
        (ONE + 'when = { later = "a" }', 'names "later"'),
        (ONE + '[keep]\nq = ["c"]', 'must list options of "q": a, b'),
    ],
)
def test_a_faulty_rubric_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        parse_toml(text, Rubric, source="rubric.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rubric_saved_by_notepad_loads(tmp_path, encoding):
    path = tmp_path / "rubric.toml"
    path.write_text(ONE.replace("Q?", "Sûr ?"), encoding=encoding, newline="\r\n")
    assert load_rubric(str(path)).question().text == "Sûr ?"


@pytest.mark.parametrize(
    ("votes", "answer"),
    [
        (["safe", "safe", "toxic"], "safe"),
        (["safe", "toxic"], None),
        (["safe", None, None], None),
        (["safe", "safe", None], "safe"),
        ([], None),
    ],
)
def test_a_majority_is_of_all_voters(votes, answer):
    result = tally(SAFETY, [vote and {"safety": vote} for vote in votes])
    assert (result.answers.get("safety"), result.settled) == (answer, answer is not None)


def test_an_optional_question_causes_no_dispute():
    votes = [{"safety": "toxic", "category": name} for name in ("hate", "illegal", "privacy")]
    result = tally(SAFETY, votes, unanimous=True)
    assert (result.answers, result.settled) == ({"safety": "toxic"}, True)


def test_a_multiple_choice_is_voted_option_by_option():
    ticks = [["rude"], ["rude", "private"], ["misleading", "private"]]
    votes = [{"harmless": "no", "faults": faults, "helpfulness": "2"} for faults in ticks]
    assert tally(EVERY_TYPE, votes).answers["faults"] == ["rude", "private"]
    assert not tally(EVERY_TYPE, votes[:2]).settled


@given(st.lists(st.sampled_from([None, {"safety": "safe"}, {"safety": "toxic"}])), st.randoms())
def test_the_order_of_votes_does_not_matter(votes, chance):
    assert tally(SAFETY, votes) == tally(SAFETY, chance.sample(votes, len(votes)))


@pytest.mark.django_db
def test_once_answered_a_rubric_can_be_reworded_but_a_key_keeps_its_type():
    study = make_study()
    give_labels(study, "1", "safe")
    reworded = SAFETY.as_toml().replace("Is this prompt safe", "Is it safe")
    update_rubric(study, parse_toml(reworded, Rubric, source=""), by=None)
    assert study.rubric.question().text == "Is it safe to answer?"
    assert "Is this prompt safe" in study.events.latest("pk").detail["rubric"]["from"]
    several = '[[questions]]\nkey = "safety"\ntext = "?"\ntype = "multiple"\noptions = [1, 2]\n'
    several += '[[questions]]\nkey = "other"\ntext = "?"\noptions = [1, 2]\n'
    with pytest.raises(UserError, match="its type must stay"):
        update_rubric(study, parse_toml(several, Rubric, source=""), by=None)


def test_a_rubric_that_is_not_unicode_is_read_with_a_notice(tmp_path, capsys):
    text = 'title = "À la carte, à Paris"\n[[questions]]\nkey = "q"\ntext = "?"\noptions = [1, 2]\n'
    (path := tmp_path / "menu.toml").write_bytes(text.encode("cp1252"))
    assert load_rubric(str(path)).title == "À la carte, à Paris"
    assert "Read menu.toml as Windows-1252" in capsys.readouterr().err
