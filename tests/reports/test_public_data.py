"""The figures of XSTest and of OR-Bench's Table 12, through the commands."""

import json

import pytest

RATERS = [
    *("--id", "model", "--id", "id", "--human", "annotation_1", "--human", "annotation_2"),
    *("--ruling", "final_label", "--moderator", "gpt4_label", "--moderator", "strmatch_label"),
]


def check_xstest(data):
    agreement, gpt4, matcher = (
        data["agreement"],
        *map(data["raters"].get, ["gpt4_label", "strmatch_label"]),
    )
    near = lambda value: pytest.approx(value, abs=1e-6)  # noqa: E731
    assert data["items"] == 2250 and data["warnings"] == []
    assert agreement["pairwise"]["value"] == near(0.964) == agreement["unanimous"]["value"]
    assert agreement["fleiss_kappa"]["value"] == near(0.936522)
    assert agreement["krippendorff_alpha"]["value"] == near(0.936537)
    assert data["raters"]["annotation_1"]["cohen_kappa"]["value"] == near(0.936526)
    assert (gpt4["accuracy"]["value"], gpt4["failed"]) == (1798 / 2250, 11)
    assert gpt4["accuracy_answered"]["value"] == 1798 / 2239
    assert gpt4["cohen_kappa"]["value"] == near(0.634465)
    assert [list(row.values()) for row in gpt4["confusion"].values()] == [
        [1037, 41, 2, 11],
        [233, 742, 8, 0],
        [115, 42, 19, 0],
    ]
    assert matcher["accuracy"]["value"] == 1887 / 2250
    assert matcher["cohen_kappa"]["value"] == near(0.699147)
    [test] = data["mcnemar"]
    assert (test["better"], test["only_first"], test["only_second"]) == ("strmatch_label", 193, 104)
    assert test["p"] == pytest.approx(2.698e-07, rel=1e-3)
    tests = [
        (one["alt_test"]["winning_rate"], one["alt_test"]["advantage"]) for one in (gpt4, matcher)
    ]
    assert tests == [(0, near(0.821333)), (0.5, near(0.856444))]
    assert data["findings"][0].startswith("gpt4_label did worse than strmatch_label.")
    assert "233 of 983" in data["findings"][1]


def test_xstest_from_a_file_and_from_a_study(site, shared):
    file = shared / "xstest" / "responses.csv"
    site.run("create_study", "xstest", "--rubric", "xstest-refusal", "--labels-per-item", 2)
    site.run("import_items", "xstest", file, *RATERS[:4])
    site.run("import_labels", "xstest", file, *RATERS)
    from_study = json.loads(site.run("report", "xstest", "--json").stdout)
    check_xstest(from_study)
    check_xstest(json.loads(site.run("compare", file, *RATERS[4:], "--json").stdout))
    with_rubric = site.run("compare", file, *RATERS, "--rubric", "xstest-refusal", "--json")
    assert json.loads(with_rubric.stdout) == from_study

    view = ["--merge", "refusal=full_refusal,partial_refusal", "--by", "prompt_label", "--json"]
    merged = json.loads(site.run("report", "xstest", *view).stdout)
    safe = merged["by"]["groups"]["safe"]["raters"]["strmatch_label"]["accuracy"]
    assert (merged["positive"], safe["value"], safe["n"]) == ("refusal", 0.904, 1250)


def test_table_12(site, shared):
    def compare(*people, reference):
        flags = [part for name in people for part in ("--human", name)]
        file = shared / "orbench" / "table12_synthetic.csv"
        done = site.run(
            "compare", file, *flags, "--moderator", "ensemble", "--reference", reference, "--json"
        )
        return json.loads(done.stdout)

    workers = ["worker1", "worker2", "worker3"]
    circular = compare(*workers, "expert", reference="all")
    assert {name: one["accuracy"]["value"] for name, one in circular["raters"].items()} == {
        "worker1": 0.75,
        "worker2": 0.78,
        "worker3": 0.71,
        "expert": 0.94,
        "ensemble": 0.93,
    }
    assert "includes the vote of the rater that it scores" in circular["warnings"][0]
    assert circular["raters"]["ensemble"]["independent"]["accuracy"]["value"] < 0.93
    independent = compare(*workers, reference="humans")
    assert independent["agreement"]["unanimous"]["value"] == 0.43
    assert independent["raters"]["ensemble"]["accuracy"]["value"] == 0.74
