import json

import pytest
from django.core.management import CommandError, call_command

from tests.support.site import Site

LABELS = (
    "id,topic,ann,bo,model\n1,x,Safe,safe,safe\n2,x,toxic,toxic,unsafe\n3,y,safe,toxic,\n4,y,,,\n"
)
RATERS = ["--human", "ann", "--human", "bo", "--moderator", "model"]


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    return tmp_path / "labels.csv"


def test_compare_writes_every_output_and_no_data_folder(tmp_path, labels):
    site = Site(tmp_path)
    done = site.run(
        "compare",
        labels,
        *RATERS,
        "--map",
        "unsafe=toxic",
        "--html",
        "out/r.html",
        "--files",
        "out",
    )
    assert (
        "model has an accuracy of 100.0% (if the labelled items were chosen at random)."
        in done.stdout
    )
    assert "Warning: No reference answer for 1 labelled item" in done.stderr
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"r.html", "accuracy.pdf", "accuracy.svg", "agreement.csv", "agreement.tex"} <= written
    assert not site.data.exists()


def test_the_long_form_gives_the_same_report(tmp_path, labels, capsys):
    header, *rows = (line.split(",") for line in LABELS.splitlines())
    lines = [
        f"{r[0]},{r[1]},{who},{said}"
        for r in rows
        for who, said in zip(header[2:], r[2:], strict=True)
    ]
    (tmp_path / "long.csv").write_text("\n".join(["item,topic,who,said", *lines]))
    long = [
        tmp_path / "long.csv",
        "--id",
        "item",
        "--rater",
        "who",
        "--answer",
        "said",
        *RATERS[4:],
    ]
    found = []
    for arguments in ([labels, *RATERS], long):
        call_command("compare", *arguments, "--by", "Topic", "--json")
        found.append(json.loads(capsys.readouterr().out))
    assert found[0] == found[1]
    assert (found[0]["items"], found[0]["options"]) == (4, ["safe", "toxic"])
    with pytest.raises(CommandError, match="a column that describes items"):
        call_command("compare", *long, "--by", "who")


def test_the_report_never_overwrites_the_labels(labels):
    with pytest.raises(CommandError, match="names the file of labels"):
        call_command("compare", labels, *RATERS, "--html", labels)
    assert labels.read_text() == LABELS


def test_compare_takes_rows_for_items_only_where_an_id_has_two_texts(tmp_path):
    site, file = Site(tmp_path), tmp_path / "labels.csv"
    file.write_text("id,prompt,ann,bo,model\n1,a,x,x,x\n1,b,y,y,x\n2,c,x,y,y\n")
    done = site.run("compare", file, *RATERS, "--json")
    assert json.loads(done.stdout)["items"] == 3 and 'id "1" has more than one text' in done.stderr
    refused = site.run("compare", file, *RATERS, "--id", "id", ok=False)
    assert "two different texts, in row 2 and row 3" in refused.stderr
    file.write_text("id,prompt,ann,bo,model\n1,a,x,x,x\n1,a,y,y,x\n")
    assert "twice" in site.run("compare", file, *RATERS, ok=False).stderr


def test_a_full_stop_makes_no_new_class_and_output_is_utf_8_in_any_locale(tmp_path):
    site, file = Site(tmp_path), tmp_path / "labels.csv"
    site.env["PYTHONIOENCODING"] = "ascii"
    file.write_text("ann,bo,model\nSûr.,sûr,sûr\ntoxic,toxic,sûr\n", encoding="utf-8")
    assert "answering “sûr” for “toxic”" in site.run("compare", file, *RATERS).stdout
    data = json.loads(site.run("compare", file, *RATERS, "--json").stdout)
    assert data["agreement"]["pairwise"]["value"] == 1
