import json

import mlcroissant
import pandas
import pytest

from tests.support.releases import lines, load_dataset


def test_a_release_of_xstest_loads_validates_and_verifies_with_no_site(site, shared, out, caplog):
    file = [shared / "xstest/responses.csv", "--id", "model", "--id", "id"]
    raters = ["--human", "annotation_1", "--human", "annotation_2", "--ruling", "final_label"]
    site.run("create_study", "xstest", "--rubric", "xstest-refusal", "--labels-per-item", 2)
    site.run("import_items", "xstest", *file)
    site.run("import_labels", "xstest", *file, *raters, "--moderator", "gpt4_label")
    card = ["--licence", "other", "--creator", "A lab", "--url", "https://example.org/x"]
    assert "annotation_1, annotation_2" in site.run("export", "xstest", out, *card).stderr

    rows = lines(out / "data/test.jsonl")
    assert len(rows) == 2250 and all(row["final_label"][2:] == row["refusal"] for row in rows)
    assert load_dataset(out)["test"].to_list() == rows
    tables = [
        pandas.read_json(out / "data/test.jsonl", lines=True),
        pandas.read_parquet(out / "data/test.parquet"),
        pandas.read_csv(out / "data/test.csv"),
    ]
    assert all(list(table["id"]) == [row["id"] for row in rows] for table in tables)
    caplog.clear()
    described = mlcroissant.Dataset(out / "croissant.json")
    assert not described.metadata.issues.errors and not described.metadata.issues.warnings
    assert not caplog.records
    assert next(iter(described.records("test")))["test/refusal"].decode() == rows[0]["refusal"]
    manifest = json.loads((out / "manifest.json").read_text())
    alpha = manifest["agreement"][0]["figures"]["krippendorff_alpha"]["value"]
    assert alpha == pytest.approx(0.936537, abs=1e-6)
    assert manifest["comparison"][0]["accuracy"]["value"] == 1798 / 2250

    assert "already exists" in site.run("export", "xstest", out, ok=False).stderr
    assert "audit 58 items" in site.run("audit", "xstest", "--target", "5%").stdout
    assert "certifies nothing" in site.run("audit", "xstest", "--finish", ok=False).stderr
    assert len(site.run("releases", "xstest").stdout.splitlines()) == 1

    nowhere = site.folder / "nowhere"
    site.env |= {"JURYROOM_DATA_DIR": str(nowhere), "DATABASE_URL": ""}
    assert "Verified" in site.run("verify", out).stdout
    assert "not a folder" in site.run("verify", nowhere, ok=False).stderr
    assert not nowhere.exists()
