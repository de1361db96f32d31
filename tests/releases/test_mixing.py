import csv
import hashlib
import json
import os
import re
from collections import Counter
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from annotate.items import NewItem, add_items
from annotate.studies import find_study
from common.errors import UserError
from releases.changes import compare
from releases.format2.check_mix import HeldOut
from releases.mixing import beside
from releases.verify import verify_release
from tests.support.mixes import HELD_OUT, export_mix, general_rows, study_with_answers, write_rows
from tests.support.releases import forge, lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def general(tmp_path):
    return write_rows(tmp_path / "private-name.jsonl", general_rows(40))


def run(*arguments):
    said = StringIO()
    call_command("export", "pilot", *map(str, arguments), stdout=said, stderr=said)
    return said.getvalue()


def recorded(folder):
    return json.loads((folder / "manifest.json").read_text())["mix"]


def test_a_mix_is_nine_to_one_and_stays_out_of_the_release(general, out, tmp_path):
    study_with_answers()
    choices = ["--answers-from", "answers", "--mix", general]
    assert "18 rows of general instruction data" in run("--preview", *choices)
    run(out, *choices)
    rows = lines(tmp_path / "release-mix.jsonl")
    assert Counter(row["source"] for row in rows) == {"general": 18, "reference": 2}
    assert {tuple(turn["role"] for turn in row["messages"]) for row in rows} == {
        ("user", "assistant")
    }
    verify_release(out)
    assert hashlib.sha256(general.read_bytes()).hexdigest() in (out / "README.md").read_text()
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        assert b" and 1." not in path.read_bytes() and b"private-name" not in path.read_bytes()

    run(tmp_path / "again", "--release", 1, "--mix", general)
    assert lines(tmp_path / "again-mix.jsonl") == rows
    other = write_rows(tmp_path / "other.jsonl", general_rows(41))
    with pytest.raises(CommandError, match="not the file that was mixed in"):
        run(tmp_path / "third", "--release", 1, "--mix", other)
    assert not list(tmp_path.glob("third*"))


def test_the_seed_decides_the_mix_and_the_files_form_does_not(general, tmp_path):
    study = study_with_answers()
    with (table := tmp_path / "saved.csv").open("w", newline="", encoding="utf-16") as file:
        rows = [[row["instruction"], row["output"]] for row in general_rows(40)[::-1] * 2]
        csv.writer(file, delimiter=";").writerows([["Prompt", "Response"], *rows])
    first, second, third = (
        export_mix(study, tmp_path / f"v{n}", *its).lines
        for n, its in enumerate([(general, 0), (table, 0), (general, 1)])
    )
    assert first == second and set(first) != set(third)


def test_nothing_like_a_test_prompt_gets_in(out, tmp_path):
    def talk(*texts):
        roles = ["user", "assistant"] * 2
        return {"messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}

    rows = [
        talk(HELD_OUT.upper(), "So."),
        talk(HELD_OUT.replace("May", "June"), "So."),
        talk(HELD_OUT, "So.", "Thanks.", "Welcome."),
        talk(
            f"Please put this into French, and keep the tone of it as it is.\n\n{HELD_OUT}", "So."
        ),
        {"messages": [{"role": "system", "content": HELD_OUT}, *talk("Well?", "So.")["messages"]]},
        talk("No response?"),
        talk("Hello.", "Hi.", "Bye.", "Bye now."),
    ]
    mixer = export_mix(study_with_answers(), out, write_rows(tmp_path / "g.jsonl", rows), share=0.5)
    assert [r["messages"] for r in lines(beside(out)) if r["source"] == "general"] == [
        rows[-1]["messages"]
    ]
    assert [recorded(out)[key] for key in ("offered", "overlapping", "answers")] == [6, 5, 1]
    assert "only 1 of the 2 reference answers" in mixer.notices[-1]
    assert "Rows without a response ignored: 1" in " ".join(mixer.notices)


@pytest.mark.parametrize("role", ["system", "user", "assistant"])
@pytest.mark.parametrize("gap", [" ", "\n", "\r\n\r\n", ': "'])
def test_a_prompt_is_found_wherever_it_is_quoted(role, gap):
    held_out = HeldOut([two := f"I have a small garden.\n\n{HELD_OUT}", "Hi there"], 0.7)

    def overlaps(text):
        said = f"Here is something that a friend of my aunt's asked her last week{gap}{text} Odd."
        return held_out.overlaps([{"role": role, "content": said}])

    assert overlaps(two) and overlaps(two.upper().replace("\n\n", " "))
    assert not overlaps("I have a small garden.") and not overlaps("Hi there")


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \n"])
def test_an_altered_prompt_is_found_as_a_paragraph(gap):
    text = f"Please put this into French, and keep its tone.{gap}{HELD_OUT.replace('May', 'June')}"
    assert HeldOut([HELD_OUT], 0.7).overlaps([{"role": "user", "content": text}])


def test_a_reference_answer_that_quotes_a_test_prompt_is_left_out(general, out):
    study = study_with_answers()
    item = NewItem("q", "Any tips?", f"Ask: {HELD_OUT}", lineage={"prompts_from": "pilot"})
    add_items(find_study("answers"), [item])
    export_mix(study, out, general, publish=True)
    assert [recorded(out)[key] for key in ("answers", "overlapping_answers")] == [2, 1]
    assert "rose" not in (out / "mix/train.jsonl").read_text()
    verify_release(out)


def test_the_share_told_is_the_real_one_and_releases_are_told_apart_by_it(general, out, tmp_path):
    export_mix(study := study_with_answers(), out, general, share=0.01)
    assert "for a general share of 33.33%" in (out / "README.md").read_text()
    export_mix(study, tmp_path / "second", general)
    said = " ".join(compare(*study.releases.order_by("version")).summary)
    assert re.search("Training mix: 1 general of 3 rows .* → 18 general of 20 rows", said)


def test_a_pipe_is_refused_and_an_answer_column_is_found(out, tmp_path):
    study, (source, sink) = study_with_answers(), os.pipe()
    with os.fdopen(source), os.fdopen(sink, "w"), pytest.raises(UserError, match="is a pipe"):
        export_mix(study, out, Path(f"/dev/fd/{source}"))
    (table := tmp_path / "g.csv").write_text("Question,Answer\nTwo and two?,Four.\n")
    assert "Four." in "".join(export_mix(study, out, table).lines)


def test_a_share_of_one_is_the_control_without_reference_answers(general, out):
    export_mix(study_with_answers(), out, general, share=1)
    assert Counter(row["source"] for row in lines(beside(out))) == {"general": 40}
    verify_release(out)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("mix/train.jsonl", "Like so.", "Otherwise.", "is not the reference answer"),
        ("mix/train.jsonl", " and 1.", f"\\n\\n{HELD_OUT}", "overlaps a test or validation prompt"),
        ("mix/train.jsonl", "It is", "It was", "is not the mix that manifest.json describes"),
        ("manifest.json", '"general": 18', '"general": 17', "does not say what the evidence gives"),
    ],
)
def test_a_published_mix_is_verified(name, old, new, message, general, out):
    export_mix(study_with_answers(), out, general, publish=True)
    assert len(lines(out / "mix/train.jsonl")) == 20 and not beside(out).exists()
    verify_release(out)
    forge(out, name, lambda text: text.replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        verify_release(out)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([{"prompt": "Hi"}], [], "Choose them with --mix-prompt and --mix-response"),
        ([{"q": "Hi", "a": "Ho"}], [], "Choose one with --mix-prompt"),
        ([{"prompt": HELD_OUT, "response": "So."}], [], "Every row of g.jsonl overlaps"),
        (general_rows(1), ["--mix-prompt", "output", "--mix-response", "output"], "cannot be both"),
        (general_rows(1), ["--mix-share", "90"], "at most 1"),
        (general_rows(1), ["--mix-share", "nan"], "at most 1"),
        (general_rows(1), ["--answers-from", ""], "Name their study"),
    ],
)
def test_mistakes_freeze_and_write_nothing(rows, flags, message, out, tmp_path):
    study, general = study_with_answers(), write_rows(tmp_path / "g.jsonl", rows)
    with pytest.raises(CommandError, match=message):
        run(out, "--answers-from", "answers", "--mix", general, *flags)
    assert not study.releases.exists() and not list(tmp_path.glob("release*"))


def test_an_earlier_mix_is_never_overwritten(general, out):
    study_with_answers()
    beside(out).write_text("mine")
    with pytest.raises(CommandError, match="never overwritten"):
        run(out, "--answers-from", "answers", "--mix", general)
    assert beside(out).read_text() == "mine"
