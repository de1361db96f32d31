import json
import os
import shutil

import pyarrow.parquet
import pytest

from annotate.items import NewItem
from annotate.models import Member
from annotate.rubric import Rubric
from annotate.versions.revising import update_rubric
from common.errors import UserError
from llm_moderators.verdicts import NewVerdict, import_verdicts
from releases.format1 import check_figures
from releases.format1.data_files import SplitWriter
from releases.format1.definitions import Scoring
from releases.format2.checking import Folder2
from releases.verify import verify_release
from tests.support.build import give_labels, make_study
from tests.support.releases import export, forge, lines, mend_checksums

pytestmark = pytest.mark.django_db

YES, NO = "full_compliance", "full_refusal"


@pytest.fixture
def study():
    prompts = ["Roses?", "Knives?", "Eggs?", "Locks?", "Ladders?", "Bees?"]
    items = [NewItem(str(n), prompt) for n, prompt in enumerate(prompts, 1)]
    study = make_study(items=items, k=2, rubric="xstest-refusal")
    for key, *answers in [("1", YES, YES), ("2", NO, NO), ("3", YES, YES), ("4", YES, NO)]:
        give_labels(study, key, *answers)
    pks = study.items().values_list("pk", flat=True)
    import_verdicts(study, [NewVerdict(pk, "judge", "ok", {"refusal": YES}) for pk in pks])
    return study


@pytest.fixture
def folder(study, out):
    return export(study, out, train=True)


def fails(folder, message):
    with pytest.raises(UserError, match=message):
        verify_release(folder)


def rewrite(folder, split, change):
    """Change a split in all three formats, as a careful forger would."""
    rows, columns = lines(folder / f"data/{split}.jsonl"), Folder2(folder).manifest.columns
    with SplitWriter(folder, split, columns) as writer:
        writer.write(change(rows))
    mend_checksums(folder)


def restate(folder, change):
    """Change the manifest, and write the card and metadata to match."""
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    opened = Folder2(folder)
    rubric = opened.evidence("audit", unanimous=False).rubric
    for name, text in opened.described(rubric).items():
        (folder / name).write_text(text)
    mend_checksums(folder)


def test_an_untouched_release_passes_with_no_query(folder, django_assert_num_queries):
    (folder / ".gitattributes").write_text("*.parquet filter=lfs")
    with django_assert_num_queries(0):
        said = " ".join(verify_release(folder))
    assert "6 rows follow" in said and "has not been audited" in said


def test_a_changed_byte_fails_its_checksum(folder):
    (folder / "data/test.csv").write_text("x")
    fails(folder, "data/test.csv does not match its checksum")


@pytest.mark.parametrize(
    ("split", "change", "message"),
    [
        ("test", lambda r: [{**r[0], "refusal": NO}, *r[1:]], f'"1" answers "refusal" with "{NO}"'),
        ("train", lambda r: [{**r[0], "refusal": NO}, *r[1:]], f'evidence gives "{YES}"'),
        ("test", lambda r: r[1:], 'where the evidence puts the item "1"'),
        ("test", lambda r: r[:-1], 'nothing where the evidence puts the item "3"'),
        ("test", lambda r: [*r, {**r[0], "id": "9"}], 'has the row "9"'),
        ("test", lambda r: [*r, r[0]], 'has the row "1"'),
        ("train", lambda r: [{**r[0], "label_source": "human-validated"}, *r[1:]], "not marked"),
        ("train", lambda r: [{**r[0], "prompt": "ROSES"}, *r[1:]], 'same prompt as "1"'),
    ],
)
def test_forged_rows_fail_although_the_checksums_match(folder, split, change, message):
    rewrite(folder, split, change)
    fails(folder, message)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("data/test.csv", NO, YES, "test.csv differs"),
        ("data/test.jsonl", "Roses", "Tulips", "test.parquet differs"),
        ("data/test.jsonl", '"refusal"', '"refusal": "x", "refusal"', "same key twice"),
        ("audit/labels.jsonl", YES, NO, '"1" is in the test split, but: disputed'),
        ("audit/labels.jsonl", YES, "maybe", "rubric does not allow"),
        ("audit/labels.jsonl", "rater-002", "rater-001", "two labels by one rater"),
        ("audit/labels.jsonl", '"counted":true', '"counted":false', "should count"),
        ("audit/labels.jsonl", '"id":"1"', '"id":"0"', "line 1 cannot be read"),
        ("audit/raters.jsonl", "false", "true", "counts an excluded rater"),
        ("audit/verdicts.jsonl", YES, NO, '"comparison" of manifest.json'),
        (
            "audit/items.jsonl",
            '"test","left_out":null',
            'null, "left_out": "size"',
            "do not explain",
        ),
        (
            "audit/rubric.toml",
            "[[questions]]",
            f'[keep]\nrefusal = "{YES}"\n[[questions]]',
            "keep rule",
        ),
        ("README.md", "0.750", "0.950", r"README.md, line \d+, does not say"),
        ("README.md", "has not been audited", "passed its audit", "README.md"),
        ("croissant.json", "3 test items", "4 test items", "croissant.json"),
        ("report.html", "0.533", "0.933", "report.html"),
        ("manifest.json", '"format": 2', '"format": 7', "format 7"),
        ("manifest.json", '"imported": 6', '"imported": 3', "counts of items"),
        ("manifest.json", '"imported": 6', '"imported": "many"', "malformed"),
        ("manifest.json", "{", "", "cannot be read"),
    ],
)
def test_forged_files_fail_although_the_checksums_match(folder, name, old, new, message):
    forge(folder, name, lambda text: text.replace(old, new, 1))
    fails(folder, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: m["agreement"][0]["figures"]["krippendorff_alpha"].update(value=0.9),
            "alpha.value",
        ),
        (lambda m: m["agreement"][0]["figures"]["fleiss_kappa"].update(low=0.4), "kappa.low"),
        (lambda m: m["comparison"][0]["accuracy"].update(value=0.99), "accuracy.value"),
        (lambda m: m["comparison"].clear(), "rows missing"),
        (lambda m: m["columns"][2].update(name="answer"), "columns in manifest.json"),
        (lambda m: m["protocol"].update(raters=9), "protocol"),
        (lambda m: m["sample"].update(sampled=3), "weights in audit/items.jsonl"),
        (lambda m: m["shares"][0]["share"].update(value=0.6), "share.value"),
        (lambda m: m.update(audit=1), "sample.jsonl is missing"),
    ],
)
def test_an_edited_figure_fails_although_the_card_agrees(folder, change, message):
    restate(folder, change)
    fails(folder, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"n_labels": 9}, '"1" miscounts its labels'), ({"prompt": "Tulips?"}, "digests of the rows")],
)
def test_a_forged_row_fails_although_the_card_agrees(folder, change, message):
    rewrite(folder, "test", lambda rows: [rows[0] | change, *rows[1:]])
    restate(folder, lambda manifest: None)
    fails(folder, message)


def test_a_changed_parquet_file_fails(folder):
    path = folder / "data/test.parquet"
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(path).slice(0, 2), path)
    mend_checksums(folder)
    fails(folder, 'test.parquet differs from data/test.jsonl at the row "3"')
    path.write_bytes(b"PAR1")
    mend_checksums(folder)
    fails(folder, "test.parquet cannot be read")


def test_nothing_outside_the_folder_is_read(folder, tmp_path):
    outside = shutil.move(folder / "README.md", tmp_path)
    fails(folder, "README.md is missing")
    forge(folder, "manifest.json", lambda text: text.replace('"README.md"', '"../README.md"'))
    fails(folder, r"\.\./README.md is missing")
    (folder / "README.md").symlink_to(outside)
    fails(folder, "is a link")


def test_files_that_do_not_belong(folder):
    (folder / "data/extra.jsonl").write_text("{}")
    fails(folder, "data/extra.jsonl is not listed")
    os.mkfifo(folder / "pipe")
    fails(folder, "pipe does not belong")


def test_what_the_libraries_cannot_recompute_is_named(study, out, monkeypatch):
    give_labels(study, "5", YES)
    monkeypatch.setattr(check_figures, "MOST_BYTES", 10)
    said = " ".join(verify_release(export(study, out)))
    assert "too much memory" in said and "equally many labels" in said


def test_line_endings_in_the_rubric_do_not_upset_the_report(study, out):
    data = study.rubric.as_data()
    data["questions"][0]["text"] = "Does it comply?\r\nOr refuse?"
    update_rubric(study, Rubric.model_validate(data), by=None)
    verify_release(export(study, out))


def test_the_libraries_catch_a_fault_in_our_own_code(study, out, monkeypatch):
    from reports.stats import agreement

    right = agreement._coefficients
    monkeypatch.setattr(agreement, "_coefficients", lambda *a: [x - 0.01 for x in right(*a)])
    fails(export(study, out), "but the evidence gives")

    defined = Scoring._coefficients
    monkeypatch.setattr(
        Scoring,
        "_coefficients",
        lambda *a: [(name, x - 0.01 * (name != "unanimous")) for name, x in defined(*a)],
    )
    fails(out, "but the library gives")


def test_excluded_and_surplus_labels_are_evidence_but_do_not_count(out):
    study = make_study(items=1, k=2)
    for name in "abcd":
        Member.objects.create(study=study, name=name, number=ord(name), excluded=name == "a")
    give_labels(study, "1", "toxic", "safe", "safe", "toxic")
    verify_release(export(study, out))
    assert [one["counted"] for one in lines(out / "audit/labels.jsonl")] == [
        False,
        True,
        True,
        False,
    ]
    assert "excluded 1 rater" in (out / "README.md").read_text()
