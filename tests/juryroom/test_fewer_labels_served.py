"""Stopping early, a budget and a triage, with crowds at work on real servers."""

import json
import zlib

from tests.support.crowd import SAFE, Crowd, fill, stored, tokens_for
from tests.support.site import wait_for


def as_they_like(name, prompt):
    toxic = zlib.crc32(f"{name} {prompt}".encode()) % 4 == 0
    return {"answers": {"safety": "toxic"}} if toxic else SAFE


def test_a_racing_crowd_gives_a_third_label_just_where_the_first_two_differ(site):
    fill(site, 120, "--stop-early")
    tokens = tokens_for(site, 8)
    site.serve("--processes", 3)
    for _ in range(2):  # Someone may leave before the last second label asks for a third.
        assert Crowd(site, tokens, answer=as_they_like).finish().faults == []
    for line in site.dump("pilot"):
        given = [label["answers"]["safety"] for label in line["labels"] if label["counted"]]
        assert len(given) == len(line["labels"]) == 2 + (given[0] != given[1])
        assert line["validated"] == {"safety": given[-1]}


def test_a_racing_crowd_spends_the_budget_and_no_more(site):
    fill(site, 100, "--label-budget", 70)
    tokens = tokens_for(site, 8)
    assert Crowd(site.serve("--processes", 3), tokens).finish().faults == []
    assert len(stored(site)) == 70


def test_a_triage_goes_on_by_itself_after_a_kill_and_moves_with_its_study(site):
    fill(site, 200, "--labels-per-item", 1)
    rows = [f"{n},{'toxic' if n > 120 else 'safe'},{1 - n / 500}" for n in range(200)]
    (site.folder / "model.csv").write_text("\n".join(["id,model,sure", *rows]))
    site.run("import_labels", "pilot", "model.csv", "--moderator", "model", "--confidence", "sure")
    tokens, lead = tokens_for(site, 3), site.token("pilot", "lead", "researcher")
    url = "/api/v1/studies/pilot/triage/"
    assert site.serve().request("POST", url, lead, {"target": 0.05, "seed": 1})[0] == 201
    wait_for(lambda: Crowd(site, tokens).finish().acknowledged)
    site.kill(site.server)
    site.serve()

    def certified():
        Crowd(site, tokens).finish()
        found = site.request("GET", url, lead)[1]
        return found["state"] == "certified" and found

    done = wait_for(certified)
    assert len(stored(site)) == done["human_labelled"] == 200 - done["model_labelled"] < 150
    (site.folder / "whole.jsonl").write_text(site.run("dump", "pilot", "--full").stdout)
    site.run("restore_study", "whole.jsonl", "--as", "moved")
    assert json.loads(site.run("triage", "moved", "--json").stdout) == done
    site.run("export", "moved", "release")
    assert "The certificate for" in site.run("verify", "release").stdout
    assert "Traceback" not in site.log
