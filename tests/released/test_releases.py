"""The releases that format 1 wrote verify for ever, and forgeries of them still fail."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from django.core.management import call_command

from common.errors import UserError
from reports.document import html
from reports.releases.verifying.verify import verify_release
from reports.sections import methods
from reports.stats import agreement
from tests.support.releases import forge
from tests.support.site import ROOT


@pytest.fixture
def releases(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "format1/releases.zip").extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["pilot-v1", "pilot-v2", "types-v1"])
def test_each_release_verifies(releases, name):
    said = " ".join(verify_release(releases / name))
    assert ("The audit passed" in said) == (name == "pilot-v2")


def test_verifying_needs_no_django(releases):
    script = (
        "import sys; sys.modules['django'] = None\n"
        "from reports.releases.verifying.verify import verify_release\n"
        "print(*verify_release(sys.argv[1]))"
    )
    said = subprocess.check_output([sys.executable, "-c", script, releases / "pilot-v2"], cwd=ROOT)
    assert b"The audit passed" in said


def test_another_style_sheet_changes_nothing(releases, tmp_path, monkeypatch):
    before = verify_release(releases / "pilot-v2")
    for name in ("document/page.css", "static/reports/report.css"):
        (sheet := tmp_path / "styles" / name).parent.mkdir(parents=True)
        sheet.write_text("body { color: green }")
    monkeypatch.setattr(html, "files", lambda package: tmp_path / "styles")
    assert verify_release(releases / "pilot-v2") == before


@pytest.mark.parametrize(
    "change",
    [(methods, "paragraph", lambda figures: "Other words."), (agreement, "RESAMPLES", 300)],
    ids=["wording", "estimator"],
)
def test_after_a_later_change_it_verifies_and_says_what_it_could_not_confirm(
    releases, monkeypatch, change
):
    monkeypatch.setattr(*change)
    said = " ".join(verify_release(releases / "pilot-v2"))
    assert "The figures follow from the evidence" in said and "The audit passed" in said
    assert "Not confirmed: the intervals and report.html" in said and "version 0.1.0" in said


def test_an_edited_report_is_not_confirmed(releases, capsys):
    forge(releases / "pilot-v2", "report.html", lambda text: text.replace("Findings", "Results"))
    call_command("verify", releases / "pilot-v2")
    said = capsys.readouterr().out
    assert "Not confirmed" in said and "evidence, apart from its intervals and report.html" in said


def test_an_edited_figure_fails(releases):
    def flatter(text):
        manifest = json.loads(text)
        manifest["comparison"][0]["accuracy"]["value"] += 0.001
        return json.dumps(manifest)

    forge(releases / "pilot-v2", "manifest.json", flatter)
    with pytest.raises(UserError, match=r"accuracy\.value for .* but the evidence gives"):
        verify_release(releases / "pilot-v2")
