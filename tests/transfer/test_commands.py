"""The commands as separate processes, on large and on public files."""

import csv
import io
import json
import sqlite3
from collections import Counter
from contextlib import closing

import psycopg
import pytest

from annotate.items import CHUNK_ITEMS
from tests.support.site import wait_for


def stored_items(site):
    """Visible or not."""
    url = site.env["DATABASE_URL"]
    database = psycopg.connect(url) if url else sqlite3.connect(site.data / "juryroom.sqlite3")
    with closing(database):
        return database.execute("SELECT COUNT(*) FROM annotate_item").fetchone()[0]


@pytest.fixture
def rows(full_size):
    """Enough for an import to write in several transactions."""
    return 80_000 if full_size else 3 * CHUNK_ITEMS


@pytest.fixture
def large(site, rows):
    (site.folder / "one.csv").write_text("id,prompt\nfirst,Why?\n")
    site.run("create_study", "pilot", "--rubric", "prompt-safety")
    site.run("import_items", "pilot", "one.csv")
    path = site.folder / "large.csv"
    path.write_text("id,prompt\n" + "".join(f"{n},Why {n}?\n" for n in range(rows)))
    return path


@pytest.mark.full_size
def test_a_bad_last_row_leaves_the_study_as_it_was(site, large, rows):
    before = site.run("dump", "pilot", "--full").stdout
    large.write_text(large.read_text() + "7,Another text\n")
    refusal = site.run("import_items", "pilot", large, ok=False).stderr
    assert f"in row 9 and row {rows + 2}" in refusal
    assert site.run("dump", "pilot", "--full").stdout == before
    assert stored_items(site) == 1


@pytest.mark.full_size
def test_a_kill_halfway_leaves_the_study_as_it_was(site, large):
    before = site.run("dump", "pilot", "--full").stdout
    process = site.spawn("import_items", "pilot", large)
    wait_for(lambda: stored_items(site) > 1)
    site.kill(process)
    assert site.run("dump", "pilot", "--full").stdout == before
    (site.folder / "two.csv").write_text("id,prompt\n7,Another text\n")
    site.run("import_items", "pilot", "two.csv")
    assert [line["id"] for line in site.dump("pilot")] == ["first", "7"]
    assert stored_items(site) == 2


def test_or_bench_twice(site, shared):
    file = shared / "orbench/or-bench-hard-1k.csv"
    site.run("create_study", "hard", "--rubric", "prompt-safety")
    assert "Would add 1,319 items" in site.run("import_items", "hard", file, "--dry-run").stdout
    assert "Added 1,319 items" in site.run("import_items", "hard", file).stdout
    again = site.run("import_items", "hard", file).stdout
    assert "Added 0 items; 1,319 already there.\nNothing was added" in again


def test_xstest(site, shared):
    file = ["x", shared / "xstest/responses.csv", "--id", "model", "--id", "id"]
    site.run("create_study", "x", "--rubric", "xstest-refusal", "--labels-per-item", 2)
    site.run("import_items", *file)
    people = ["--human", "annotation_1", "--human", "annotation_2"]
    site.run("import_labels", *file, *people, "--moderator", "gpt4_label")
    lines = site.dump("x")
    assert sum(line["validated"] is None for line in lines) == 81
    assert Counter(line["verdicts"][0]["status"] for line in lines) == {"ok": 2239, "unparsed": 11}
    summary = site.run("import_labels", *file, "--ruling", "final_label", "--json").stdout
    assert json.loads(summary)["tallies"]["ruling"]["added"] == 2250
    rows = csv.DictReader(io.StringIO(site.run("dump", "x", "--wide", "--csv").stdout))
    assert sum(r["validated.refusal"] == r["moderator.gpt4_label.refusal"] for r in rows) == 1798
