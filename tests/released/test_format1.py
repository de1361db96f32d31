"""What format 1 (commit 28d6ced) stored and offered, opened with today's code.

`make.py` wrote the files in `format1/` with that commit. Never write them again.
"""

import inspect
import json
import lzma
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import pytest

from annotate.rubric import load_rubric
from tests.conftest import POSTGRESQL_URL
from tests.released.models import digest, scripted_models
from tests.support.forked import ForkedSite
from tests.support.site import Site, drop_database, new_database
from transfer.dump import dump_lines
from transfer.moving.restore import restore_study

PINNED = Path(__file__).with_name("format1")
DATABASE = "postgresql" if POSTGRESQL_URL else "sqlite"


def read(name):
    return json.loads(lzma.decompress((PINNED / name).read_bytes()))


FACTS = read(f"{DATABASE}/facts.json.xz")
# What format 1 got wrong in a report, and so has changed: limits that ignored ties and shared
# prompts, the whole set's shares, κ from items with one label, and the sentences about those.
CORRECTED = re.compile(
    r".*/report/ (.* (low|high)|population (classes|accuracy|notes) .*|(findings|warnings) \d"
    r"|methods|questions faults: private agreement (fleiss_kappa|gwet_ac1) value)"
)


def assert_keeps(now, then, place):
    """A reply may gain keys. Those that it had keep their values, or if corrected their types."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place} has lost {key}"
            assert_keeps(now[key], value, f"{place} {key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_keeps(*pair, f"{place} {position}")
    elif CORRECTED.fullmatch(place):
        assert type(now) is type(then), place
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), place


@pytest.fixture
def empty_site(tmp_path):
    url = POSTGRESQL_URL and new_database(POSTGRESQL_URL)
    site = ForkedSite(tmp_path / "site", url)
    site.env["JURYROOM_SECRET_KEY"] = FACTS["secret_key"]
    for name, text in FACTS["files"].items():
        (site.folder / name).write_text(text)
    yield site
    site.close()
    if url:
        drop_database(POSTGRESQL_URL, url)


@pytest.fixture
def restored(empty_site):
    empty_site.run("restore_backup", PINNED / DATABASE / "backup.zip")
    empty_site.run("migrate")
    return empty_site


def assert_whole(site):
    token = FACTS["tokens"]["researcher"]
    for path, then in FACTS["replies"].items():
        status, now = site.request("GET", path, token)
        assert status == 200, path
        if "results" in then:  # Links to other pages hold the server's port.
            then = {"count": then["count"], "results": then["results"]}
        assert_keeps(now, then, path)
    for study, then in FACTS["dumps"].items():
        _, lines = site.request("GET", f"/api/v1/studies/{study}/downloads/dump.jsonl", token)
        assert_keeps([*map(json.loads, lines.splitlines())], then, study)


def test_the_data_folder_upgrades_itself_and_opens_whole(tmp_path, request):
    site = ForkedSite(tmp_path)
    request.addfinalizer(site.close)
    zipfile.ZipFile(PINNED / "sqlite/data.zip").extractall(site.data)
    then = read("sqlite/facts.json.xz")["dumps"]["pilot"]
    assert_keeps(site.dump("pilot"), then, "pilot")
    site.run("export", "pilot", "again", "--release", 2)
    assert "The audit passed" in site.run("verify", "again").stdout


def test_the_backup_opens_whole_and_its_people_carry_on(restored):
    assert_whole(site := restored.serve())

    site.headers["Cookie"] = f"sessionid={FACTS['session']}"
    status, me = site.request("GET", "/api/v1/studies/pilot/me/")
    assert (status, me["name"]) == (200, "simulated-rater-1")

    site.run("sample", "pilot", "--size", 44)
    token = FACTS["tokens"]["simulated-rater-1"]
    _, offer = site.request("POST", "/api/v1/studies/pilot/next/", token)
    path = f"/api/v1/assignments/{offer['assignment']}/label/"
    assert site.request("POST", path, token, {"answers": {"safety": "safe"}})[0] == 201


def test_the_draws_of_an_old_study_are_recovered(restored):
    data = json.loads(restored.run("report", "pilot", "--json").stdout)
    population = data["population"]
    assert (population["sampled"], population["unsettled"], population["uncovered"]) == (26, 4, 4)
    assert population["classes"]["toxic"]["covered"]["value"] == pytest.approx((3 + 4 / 2) / 30)
    rounds = {label["round"] for item in restored.dump("pilot") for label in item["labels"]}
    assert {"main", "sample-1"} & rounds


def test_an_upgraded_study_can_be_revised_and_have_an_import_withdrawn(restored):
    site, then = restored, FACTS["dumps"]["pilot"]
    *_, last = listed = site.run("withdraw_import", "pilot").stdout.splitlines()
    assert [line.split()[-1] for line in listed if ".csv" in line] == ["a.csv", "c.csv"]
    number, added = map(int, last.split()[:2])
    site.run("withdraw_import", "pilot", number)
    assert len(site.dump("pilot")) == len(then) - added
    rubric = load_rubric("prompt-safety").model_copy(update={"guidelines": "Think again."})
    (site.folder / "revised.toml").write_text(rubric.as_toml())
    site.run("update_study", "pilot", "--rubric", "revised.toml", "--earlier-answers", "again")
    assert not any(line["validated"] for line in site.dump("pilot"))
    site.run("update_study", "pilot", "--earlier-answers", "stand")
    site.run("withdraw_import", "pilot", number, "--undo")
    assert_keeps(site.dump("pilot"), then, "pilot")
    site.run("export", "pilot", "after")
    site.run("verify", "after")


def test_the_backup_restores_into_an_empty_site_that_is_set_up_already(site):
    site.run("restore_backup", PINNED / DATABASE / "backup.zip")
    site.run("migrate")
    assert_keeps(site.dump("pilot"), FACTS["dumps"]["pilot"], "pilot")


def test_paused_runs_go_on_and_nothing_is_paid_for_again(restored):
    site, token = restored, FACTS["tokens"]["researcher"]
    commands = {
        "pilot": ["moderate", "pilot", "--panel", "panel.toml"],
        "refined": ["draft", "refined", "--recipe", "refine.toml"],
        "pilot-responses": ["ask", "pilot", "--targets", "targets.toml", "--limit", 25],
    }
    with scripted_models() as endpoint:
        for command in commands.values():
            before = len(endpoint.calls)
            site.run(*command, "--budget", 1000)
            assert len(endpoint.calls) > before
        again = site.run("draft", "drafted", "--recipe", "rewrite.toml")
    assert "has done this already" in again.stderr
    assert not {digest(call) for call in endpoint.calls} & set(FACTS["paid"])

    site.serve()
    for study in commands:
        now, then = (
            {part: replies(f"/api/v1/studies/{study}/{part}/") for part in ("runs", "moderators")}
            for replies in (lambda path: site.request("GET", path, token)[1], FACTS["replies"].get)
        )
        assert "paused" in [run["state"] for run in then["runs"]["results"]]
        assert [(run["id"], run["state"]) for run in now["runs"]["results"]] == [
            (run["id"], "done") for run in then["runs"]["results"]
        ]
        assert [one["digest"] for one in now["moderators"]["results"]] == [
            one["digest"] for one in then["moderators"]["results"]
        ]
    assert len(site.dump("refined")) == 3
    assert all(len(line["verdicts"]) == 3 for line in site.dump("pilot") if "purpose" not in line)


@pytest.mark.django_db
def test_each_full_dump_restores_whole():
    for slug, then in read("sqlite/facts.json.xz")["dumps"].items():
        study = restore_study(PINNED / f"sqlite/{slug}.jsonl.gz")
        assert_keeps(list(dump_lines(study)), then, slug)


def test_every_command_flag_route_and_key_is_still_there(tmp_path):
    command = [sys.executable, "-P", Path(__file__).with_name("interface.py")]
    now = json.loads(subprocess.check_output(command, env=Site(tmp_path).env))
    then = read("interface.json.xz")
    assert len(then) > 1000 and sorted(set(then) - set(now)) == []


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("reports.frames.compare", "frame human moderator ruling id rater answer options type map"),
        ("reports.releases.verifying.verify.verify_release", "root"),
        ("reports.report.Report.as_json", "self"),
        ("reports.report.Report.html", "self"),
        ("common.errors.UserError.__init__", "self"),
        ("juryroom.cli.main", ""),
        ("juryroom.wsgi.application", "environ start_response"),
        ("annotate.sessions.Backend.get_user", "self user_id"),
    ],
)
def test_every_public_python_name_is_still_there(path, parameters):
    assert set(parameters.split()) <= set(inspect.signature(resolve_name(path)).parameters)
